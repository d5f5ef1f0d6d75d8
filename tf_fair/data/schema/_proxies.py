"""Finds the inputs that give the group away by themselves, for all rows or for some."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from tf_fair.data._messages import listing, quote
from tf_fair.data._names import find_columns, get_column, name_key
from tf_fair.data.cells._distinct import Distinct
from tf_fair.data.cells._missing import blank_table
from tf_fair.data.cells._values import to_days
from tf_fair.data.schema._columns import CategoricalColumn, Column, NumericColumn, TextColumn, VectorColumn
from tf_fair.data.schema._leaks import duplicates

if TYPE_CHECKING:
    from tf_fair.data.schema._schema import Schema

_MOST_ROWS, _MOST_ROWS_TO_FIT = 10_000, 2_000
_MOST_BINS, _ROWS_PER_BIN, _MOST_WORDS = 128, 10, 500
_FEWEST_MEMBERS = 10
# The explained share of a membership's variance. With two equal groups, 89% of guesses are then right.
_DETERMINING = 0.6
# A value is a group's own if outsiders are this much rarer among its rows than among all.
_RARER = 50
_FEWEST_EXPECTED_OUTSIDERS = 7  # That none comes is then luck once in a thousand times.
_NOTABLE_SHARE_OF_GROUP = 0.25
_FOREGONE_SHARE = 0.9  # To be in so large a group is no news.


class Proxy(NamedTuple):
    column: str
    sentence: str


class _Target(NamedTuple):
    title: str
    codes: np.ndarray  # -1 where unknown


def find_proxies(schema: "Schema", frame: pd.DataFrame) -> list[Proxy]:
    """Judges each input alone. Several that tell the group only together are for the leakage probes."""
    frame = frame.iloc[np.random.default_rng(0).permutation(len(frame))[:_MOST_ROWS]]
    frame, sensitive = blank_table(frame, schema.task.missing), schema.task.sensitive
    crossing, *singles = schema.groupings()
    targets = [_Target(f"the sensitive column {quote(one.title)}", one.read(frame).codes) for one in singles]
    targets = targets or [_Target("the group", crossing.read(frame).codes)]
    if crossing.is_pooled:
        for name in sensitive:
            codes = Distinct.of(get_column(frame, name)).ignoring_case().codes
            targets.append(_Target(f"the sensitive column {quote(name)}", codes))
    inputs = [column for column in schema.features if name_key(column.name) not in map(name_key, sensitive)]
    proxies = []
    for column, header in zip(inputs, find_columns(frame, [one.name for one in inputs]), strict=True):
        if finding := next(_findings(column, column.read(frame[header]), targets), None):
            proxies.append(Proxy(column.name, f"Column {quote(column.name)} {finding}."))
    return proxies


def _findings(column: Column, values: np.ndarray, targets: Sequence[_Target]) -> Iterator[str]:
    """The gravest first."""
    partial = []
    for title, codes in targets:
        if values.ndim == 1 and duplicates(values, np.where(codes < 0, np.nan, codes)):
            yield f"duplicates {title}, so the model sees it"
        known, codes = values[codes >= 0], codes[codes >= 0]
        if np.count_nonzero(np.bincount(codes) >= _FEWEST_MEMBERS) < 2:
            continue
        if isinstance(column, TextColumn | VectorColumn):
            cells, codes = _guesses(column, known, codes)
        else:
            cells = _cells(column, known)
        is_determined, is_revealed = _given_away(cells, codes)
        if is_determined.mean() > 0.5:
            yield f"all but determines {title}, so the model in effect sees it"
        elif (is_told := is_determined | is_revealed).any():
            example = ""
            if isinstance(column, CategoricalColumn):
                usual = pd.Series(known[is_told]).value_counts().index[:2]
                example = f", such as those with {listing(usual)}"
            partial.append(f"gives {title} away for {is_told.mean():.0%} of the rows{example}")
    yield from partial


def _cells(column: Column, values: np.ndarray) -> np.ndarray:
    """Each row's category or range of numbers, from 0. Missing values are one more."""
    if isinstance(column, NumericColumn):
        numbers = to_days(pd.Series(values)) if column.is_date else values
        rising = np.sort(numbers[~np.isnan(numbers)])
        edges = rising[:: max(_ROWS_PER_BIN, len(rising) // _MOST_BINS)]
        # Both sides, so that a value which many rows share has a range of its own.
        ranges = edges.searchsorted(numbers, "left") + edges.searchsorted(numbers, "right")
        values = np.where(np.isnan(numbers), -1, ranges)
    return pd.factorize(values)[0]


def _guesses(
    column: TextColumn | VectorColumn, values: np.ndarray, codes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """What a linear model of some rows guesses for the others, and their own groups."""
    from sklearn.linear_model import Ridge

    is_text = isinstance(column, TextColumn)
    points = (
        column.word_flags(values, _MOST_WORDS)
        if isinstance(column, TextColumn)
        else column.standardised(values)
    )
    fitted = min(len(codes) // 2, _MOST_ROWS_TO_FIT)
    model = Ridge(alpha=1 if is_text else points.shape[1])
    model.fit(points[:fitted], np.eye(codes.max() + 1)[codes[:fitted]])
    return model.predict(points[fitted:]).argmax(axis=1), codes[fitted:]


def _given_away(cells: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row: whether the cells all but determine who is in its group, and whether its cell does."""
    counts = np.zeros((cells.max() + 1, codes.max() + 1))
    np.add.at(counts, (cells, codes), 1)
    sizes, members = counts.sum(axis=1, keepdims=True), counts.sum(axis=0)
    shares, is_large = members / len(codes), members >= _FEWEST_MEMBERS
    # Each row is guessed from the others in its cell, so that rare values prove nothing.
    inside, outside = ((counts - own + shares / 10) / np.maximum(sizes - 0.9, 0.1) for own in (1, 0))
    errors = (counts * (1 - inside) ** 2 + (sizes - counts) * outside**2).sum(axis=0)
    is_determined = is_large & (errors <= (1 - _DETERMINING) * members * (1 - shares))

    expected = sizes * (1 - shares)
    is_own = (expected >= _FEWEST_EXPECTED_OUTSIDERS) & (sizes - counts <= expected / _RARER)
    is_own &= shares < _FOREGONE_SHARE
    is_notable = (is_large & ((counts * is_own).sum(axis=0) >= _NOTABLE_SHARE_OF_GROUP * members)).any()
    return is_determined[codes], is_own[cells, codes] & is_notable
