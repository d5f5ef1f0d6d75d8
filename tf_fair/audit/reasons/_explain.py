"""Why a person got their score: Shapley values of the input columns."""

import math
from collections.abc import Callable, Mapping
from typing import Any, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from tf_fair._checks import check_count
from tf_fair.audit.reasons._words import reasons_in_words
from tf_fair.data import Schema
from tf_fair.data._frames import Frame, as_frame, is_table
from tf_fair.data._names import find_columns
from tf_fair.errors import InputError

_Inputs = dict[str, np.ndarray]
_CELLS_PER_CALL = 500_000
_MOST_ROWS_PER_CALL = 16_384
_ALWAYS_EXACT_COLUMNS = 8


def explain_scores(
    score_function: Callable[[_Inputs], ArrayLike],
    frame: Frame,
    schema: Schema,
    *,
    reference: Frame | Mapping[str, Any] | None = None,
    reasons: int = 3,
    permutations: int = 16,
    seed: int = 0,
) -> pd.DataFrame:
    """Divides the difference between each row's score and a reference's among the input columns.

    A column's attribution is the change in score when it goes from the reference's value to the person's,
    averaged over orders in which the columns could change (its Shapley value). Up to eight columns, all
    orders count. With more, seeded orders do, each with its reverse and the same for everyone, so a row's
    result never depends on the other rows. Either way the attributions add up to the difference.

    They describe the model, not the world: changing a column is no promise of a better outcome.

    Args:
        score_function: Maps a dict like `schema.inputs(frame)` to one score per row.
        frame: The people to explain.
        schema: Names and reads the input columns.
        reference: A table of one row, or a dict of the values that differ from `schema.reference_row()`,
            which is the default.
        reasons: How many raising and how many lowering columns to put in words.
        permutations: How many orders to sample. Odd numbers are rounded up.
        seed: Fixes the orders.

    Returns:
        One row per row of `frame`, with its index: `score`, `reference_score`, `raised_by` and
        `lowered_by` in words, and `attribution_<column>` for every input column.
    """
    frame = as_frame(frame)
    check_count("reasons", reasons)
    check_count("permutations", permutations, least=2, most=10_000)
    check_count("seed", seed, least=0)
    reference = reference_row(schema, reference)
    people, typical = schema.inputs(frame), schema.inputs(reference)
    names = list(people)
    coalitions, weights = _design(len(names), permutations, seed)
    per_call = rows_per_call(people)

    def score(inputs: _Inputs) -> np.ndarray:
        return checked_scores(score_function(inputs), len(inputs[names[0]]))

    reference_score = score(typical)[0]
    scores, attributions = np.empty(len(frame)), np.empty((len(frame), len(names)))
    rows_per_chunk = max(1, per_call // len(coalitions))
    for start in range(0, len(frame), rows_per_chunk):
        rows = np.arange(start, min(start + rows_per_chunk, len(frame)))
        person, coalition = np.divmod(np.arange(len(rows) * len(coalitions)), len(coalitions))
        parts = np.array_split(np.arange(len(person)), math.ceil(len(person) / per_call))
        mixed = (_mix(people, typical, rows[person[part]], coalitions[coalition[part]]) for part in parts)
        values = np.concatenate([score(inputs) for inputs in mixed]).reshape(len(rows), -1)
        scores[rows] = values[:, -1]
        attributions[rows] = (weights @ (values - reference_score).T).T

    _settle_rounding(attributions, scores - reference_score, people, typical)
    return pd.DataFrame(
        {
            "score": scores,
            "reference_score": reference_score,
            **reasons_in_words(attributions, frame, reference, schema, reasons),
            **{f"attribution_{name}": column for name, column in zip(names, attributions.T, strict=True)},
        },
        index=frame.index,
    )


def reference_row(schema: Schema, reference: Frame | Mapping[str, Any] | None) -> pd.DataFrame:
    if is_table(reference):
        if len(given := as_frame(reference, "reference")) != 1:
            raise InputError(f"`reference` must have one row, but has {len(given):,}.")
        return given
    row, changes = schema.reference_row(), dict({} if reference is None else cast(Mapping, reference))
    for header, value in zip(find_columns(row, changes), changes.values(), strict=True):
        row[header] = [value]
    return row


def rows_per_call(inputs: _Inputs) -> int:
    cells_per_row = sum(math.prod(values.shape[1:]) for values in inputs.values())
    return int(np.clip(_CELLS_PER_CALL // cells_per_row, 1, _MOST_ROWS_PER_CALL))


def _design(count: int, permutations: int, seed: int) -> tuple[np.ndarray, sparse.csr_array]:
    """Which columns take the person's value in each trial, and each trial's weight in each attribution.

    The last trial is the person. No trial is the bare reference, whose score is subtracted from all.
    """
    if count <= _ALWAYS_EXACT_COLUMNS or 2**count <= count * permutations:
        coalitions = (np.arange(1, 2**count)[:, None] >> np.arange(count)) & 1 == 1
        share = np.array([1 / (count * math.comb(count - 1, others)) for others in range(count)] + [0])
        sizes = coalitions.sum(axis=1, keepdims=True)
        return coalitions, sparse.csr_array(np.where(coalitions, share[sizes - 1], -share[sizes]).T)

    rng = np.random.default_rng(seed)
    forward = [rng.permutation(count) for _ in range(math.ceil(permutations / 2))]
    orders = np.array([*forward, *(order[::-1] for order in forward)])
    coalitions = np.concatenate([np.argsort(order) <= np.arange(count)[:, None] for order in orders])
    # Trial i of an order adds its column i, so it counts for that column and against the next.
    trials = np.arange(orders.size).reshape(orders.shape)
    columns = np.concatenate([orders.ravel(), orders[:, 1:].ravel()])
    signs = np.where(np.arange(len(columns)) < orders.size, 1, -1) / len(orders)
    return coalitions, sparse.csr_array(
        (signs, (columns, np.concatenate([trials.ravel(), trials[:, :-1].ravel()])))
    )


def _mix(people: _Inputs, typical: _Inputs, rows: np.ndarray, coalitions: np.ndarray) -> _Inputs:
    return {
        name: np.where(own if values.ndim == 1 else own[:, None], values[rows], typical[name])
        for (name, values), own in zip(people.items(), coalitions.T, strict=True)
    }


def checked_scores(result: ArrayLike, rows: int) -> np.ndarray:
    scores = np.asarray(result, dtype=np.float64)
    if scores.shape not in ((rows,), (rows, 1)):
        raise InputError(
            f"`score_function` must give one score for each of {rows:,} rows, not {scores.shape}."
        )
    if not np.isfinite(scores).all():
        raise InputError(
            "`score_function` gave a score that is missing or infinite, so nothing adds up to it."
        )
    return scores.ravel()


def _settle_rounding(attributions: np.ndarray, totals: np.ndarray, people: _Inputs, typical: _Inputs) -> None:
    """Clears the dust that float32 models leave on columns that equal the reference's, keeping the sums."""
    for column, (name, values) in zip(attributions.T, people.items(), strict=True):
        is_same = (values == typical[name]) | (pd.isna(values) & pd.isna(typical[name]))
        column[is_same if values.ndim == 1 else is_same.all(axis=1)] = 0
    attributions[np.abs(attributions) < 1e-12 * np.abs(attributions).max(axis=1, keepdims=True)] = 0
    largest = np.abs(attributions).argmax(axis=1)
    attributions[np.arange(len(totals)), largest] += totals - attributions.sum(axis=1)
