"""What a run remembers of each column, set beside the same column of new rows."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tf_fair.data import CategoricalColumn, NumericColumn, Schema, VectorColumn
from tf_fair.data.cells._values import to_days
from tf_fair.data.schema._columns import Column
from tf_fair.metrics._arrays import divide

_MOST_CATEGORIES = 20


@dataclass(frozen=True)
class Comparison:
    """New rows sorted into bins, and the shares that the run's own rows had.

    Attributes:
        column: Its name, or None for the scores.
        aspect: What is compared.
        bins: Each row's bin, or -1 for a row that has no part in this comparison.
        low: The least that the run's share of each bin was or, if `is_ordered`, of all bins up to it.
        high: The most that it was.
        reference_rows: How many rows those shares come from.
        is_ordered: Whether the bins are ranges of a number.
        values: Each row's value as some number, to see how alike the rows of one list are.
    """

    column: str | None
    aspect: Literal["values", "missing", "unseen"]
    bins: np.ndarray
    low: np.ndarray
    high: np.ndarray
    reference_rows: float
    values: np.ndarray
    is_ordered: bool = False

    def shares(self, rows: slice) -> np.ndarray:
        counts = np.bincount(self.bins[rows] + 1, minlength=len(self.low) + 1)[1:]
        return divide(counts, counts.sum())

    def distance(self, rows: slice) -> float:
        """The share of rows that moved: Kolmogorov's distance if ordered, else the total variation."""
        shares = self.shares(rows)
        if not self.is_ordered:
            return float(np.maximum(shares - self.high, 0).sum())
        return float(np.maximum(shares.cumsum() - self.high, self.low - shares.cumsum()).max().clip(0))

    def luck(self, rows: float, chance: float) -> float:
        """With no more than this chance, so many random rows lie further than this from their population.

        By Hoeffding's inequality for each set of bins; for ordered ones by Massart's, for all at once.
        """
        sets = 2 if self.is_ordered else max(2 ** len(self.low) - 2, 1)
        return float(np.sqrt(np.log(sets / chance) / (2 * max(rows, 1e-9))))


def compare_inputs(schema: Schema, frame: pd.DataFrame) -> Iterator[list[Comparison]]:
    """For each feature, the comparisons that the schema has the facts for."""
    inputs = schema.inputs(frame)
    for column in schema.features:
        yield list(_compare(column, inputs[column.name], sum(schema.group_sizes)))


def _compare(column: Column, values: np.ndarray, rows: int) -> Iterator[Comparison]:
    if isinstance(column, VectorColumn):
        column, values = column.as_distance(), column.distance(values)
    if isinstance(column, NumericColumn):
        codes = to_days(pd.Series(values)) if column.is_date else values
        is_missing = np.isnan(codes)
    else:
        (codes, distinct), is_missing = pd.factorize(values), values == ""

    def flagged(aspect: Any, flags: np.ndarray, least: float, most: float) -> Comparison:
        low, high = np.array([1 - most, least]), np.array([1 - least, most])
        return Comparison(column.name, aspect, flags.astype(np.int8), low, high, rows, codes)

    share = column.missing_share if getattr(column, "has_missing", True) else 0.0
    if share is not None:
        yield flagged("missing", is_missing, share, share)
    present = max(rows * (1 - (share or 0)), 1)
    if isinstance(column, NumericColumn):
        yield _compare_numbers(column, codes, present)
        return

    if isinstance(column, CategoricalColumn):
        known, slots = column.categories, pd.Index(column.categories).get_indexer(distinct)[codes]
        is_unseen, dropped = slots < 0, 1 - sum(column.shares or [1])
        if column.shares:
            pooled = np.minimum(np.arange(len(known)), _MOST_CATEGORIES)
            shares = np.bincount(pooled, column.shares) / sum(column.shares)
            bins = np.append(pooled, -1)[slots]
            yield Comparison(column.name, "values", bins, shares, shares, present, codes)
    else:
        known, is_unseen, dropped = column.vocabulary, ~_has_known_word(distinct, column.vocabulary)[codes], 0
    # Rows like those of training bring new values too, about as often as training saw a value only once.
    yield flagged("unseen", np.where(is_missing, -1, is_unseen), 0, min(len(known) / present + dropped, 1))


def _compare_numbers(column: NumericColumn, numbers: np.ndarray, rows: float) -> Comparison:
    """Bins lie between the stored quantiles and on each of them, since many rows may share a value."""
    knots = np.array(column.quantiles, column.dtype)
    edges, steps = np.unique(knots), len(knots) - 1
    bins = np.searchsorted(edges, numbers, "left") + np.searchsorted(edges, numbers, "right")
    # So many quantiles lie in each bin or before it.
    passed = np.repeat([0, *np.searchsorted(knots, edges, "right")], 2)[1:]
    low, high = np.clip([(passed - 1) / steps, passed / steps], 0, 1)
    return Comparison(
        column.name, "values", np.where(np.isnan(numbers), -1, bins), low, high, rows, numbers, True
    )


def _has_known_word(texts: np.ndarray, vocabulary: tuple[str, ...]) -> np.ndarray:
    words = pc.split_pattern_regex(pc.utf8_lower(pa.array(texts, pa.large_string())), r"[^\pL\pN]+")
    is_known = pc.is_in(pc.list_flatten(words), pa.array(vocabulary, pa.large_string()))
    owners = pc.list_parent_indices(words).to_numpy()
    return np.bincount(owners, is_known.to_numpy(zero_copy_only=False), len(texts)) > 0


def compare_scores(histogram: Mapping[str, Any], scores: np.ndarray) -> Comparison:
    """With the held-out rows' scores, as a report's `score_histogram` holds them."""
    counts = np.sum(histogram["counts"], axis=0)
    bins, below = np.searchsorted(histogram["edges"][1:-1], scores, "right"), counts.cumsum() / counts.sum()
    return Comparison(None, "values", bins, below, below, float(counts.sum()), scores, True)
