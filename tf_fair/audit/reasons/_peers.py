"""Whom a person is compared with: people who only just got the favourable decision."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from tf_fair.data import CategoricalColumn, NumericColumn, Schema, TextColumn
from tf_fair.data.cells._dates import iso_dates
from tf_fair.data.schema._columns import Column
from tf_fair.errors import InputError

Inputs = dict[str, np.ndarray]
Merit = Callable[[Inputs], np.ndarray]  # A score of which more is better for the person.

PEER_COUNT = 32
_DRAWS, _ROUNDS, _WORDS_PER_TEXT = 4096, 6, 20


class Peers(NamedTuple):
    """`rows` is `[people, PEER_COUNT]`: where in `inputs` each person's peers are."""

    inputs: Inputs
    rows: np.ndarray


def peers_at_cut(
    schema: Schema, merit: Merit, cut: float, people: int, table: pd.DataFrame | None = None
) -> Peers:
    """The rows of `table`, or made-up ones, that are just past a threshold. Everyone gets the same."""
    inputs = _made_up(schema, merit, cut) if table is None else schema.inputs(table)
    merits = merit(inputs)
    past = np.count_nonzero(merits >= cut)
    if table is not None and past < PEER_COUNT:
        raise InputError(
            f"Reasons need {PEER_COUNT} peers who are past the cut, and {past} are. Give more rows."
        )
    nearest = np.argsort(-merits, kind="stable")[: max(past, PEER_COUNT)][-PEER_COUNT:]
    return Peers(inputs, np.broadcast_to(nearest, (people, PEER_COUNT)))


def peers_in_lists(inputs: Inputs, merits: np.ndarray, is_adverse: np.ndarray, lists: np.ndarray) -> Peers:
    """The lowest who got the favourable decision in the person's own list, or themselves if nobody did."""
    people, favoured = np.flatnonzero(is_adverse), np.flatnonzero(~is_adverse)
    favoured = favoured[np.lexsort((merits[favoured], lists[favoured]))]
    first, end = (
        np.searchsorted(lists[favoured], lists[people], side)[:, None] for side in ("left", "right")
    )
    places = first + np.arange(PEER_COUNT) % np.maximum(end - first, 1)
    return Peers(inputs, np.where(end > first, np.append(favoured, 0)[places], people[:, None]))


def _made_up(schema: Schema, merit: Merit, cut: float) -> Inputs:
    random = np.random.default_rng(0)
    drawn = schema.inputs(pd.DataFrame({one.name: _draw(one, random) for one in schema.features}))
    for _ in range(_ROUNDS):
        if np.count_nonzero((merits := merit(drawn)) >= cut) >= PEER_COUNT:
            break
        # Columns that are drawn apart seldom reach a high cut, so the best tenth's values are drawn again.
        best = np.argsort(-merits)[: _DRAWS // 10]
        drawn = {name: values[random.choice(best, _DRAWS)] for name, values in drawn.items()}
    return drawn


def _draw(column: Column, random: np.random.Generator) -> pd.Series:
    """Values that are spread like the training rows', as far as the schema remembers those."""
    values: np.ndarray | list
    if isinstance(column, NumericColumn):
        values = random.choice(np.round(column.quantiles) if column.whole else column.quantiles, _DRAWS)
        values = iso_dates(values) if column.is_date else values
    elif isinstance(column, CategoricalColumn):
        values = _choose(column.categories, column.shares, _DRAWS, random)
    elif isinstance(column, TextColumn):
        words = _choose(column.vocabulary or ("",), (), _DRAWS * _WORDS_PER_TEXT, random)
        values = list(map(" ".join, words.reshape(_DRAWS, -1)))
    else:
        values = list(random.normal(column.mean, column.std, (_DRAWS, column.length)))
    return pd.Series(values).mask(random.random(_DRAWS) < (column.missing_share or 0))


def _choose(
    values: tuple[str, ...], shares: tuple[float, ...], count: int, random: np.random.Generator
) -> np.ndarray:
    """Without recorded shares, by Zipf's law, since the most frequent value comes first."""
    weights = np.array(shares) if shares else 1 / np.arange(1, len(values) + 1)
    return random.choice(np.array(values, object), count, p=weights / weights.sum())
