"""Whether a column of the log has moved further from the run's rows than luck and the allowance explain."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tf_fair.data import TextColumn
from tf_fair.metrics._arrays import divide
from tf_fair.monitoring._inputs import MOST_CATEGORIES, Aspect, Input, Usual
from tf_fair.monitoring._log import Log, design_effect
from tf_fair.monitoring._sequential import Look

# Of a comparison's chance of error, this goes to the run's own rows, which are a sample too.
_FOR_THE_REFERENCE = 0.5
_TYPICAL_EXCESS = 0.2
# Another machine may round 32-bit scores by this much, which must not carry tied ones past a quantile.
_ROUNDING = 1e-5


@dataclass(frozen=True)
class Comparison:
    """New rows sorted into bins, and the shares that the run's own rows had.

    Attributes:
        source: The column.
        aspect: What is compared.
        bins: Each row's bin, or -1 for a row that has no part in this comparison.
        low: The least that the run's share of each bin was or, if `is_ordered`, of all bins up to it.
        high: The most that it was.
        reference_rows: How many rows those shares come from.
        is_ordered: Whether the bins are ranges of a number.
    """

    source: Input
    aspect: Aspect
    bins: np.ndarray
    low: np.ndarray
    high: np.ndarray
    reference_rows: float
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

    def lacking(self, share: float) -> "Comparison":
        """For a reference that left out this share of the run's rows, which may have been anywhere."""
        return replace(self, low=self.low * (1 - share), high=self.high * (1 - share) + share)

    def luck(self, rows: float, chance: float) -> float:
        """With no more than this chance, so many random rows lie further than this from their population.

        By Hoeffding's inequality for each set of bins; for ordered ones by Massart's, for all at once.
        """
        sets = 2 if self.is_ordered else self._sets
        return float(np.sqrt(np.log(sets / chance) / (2 * max(rows, 1e-9))))

    def luck_ever(self, rows: float, look: Look) -> float:
        """The same for a number of rows that grows. A share's standard error is at most 0.5 / sqrt(rows)."""
        error = 0.5 / np.sqrt(rows)
        return error * look._replace(chance=look.chance / self._sets).margin(error, _TYPICAL_EXCESS)

    @property
    def _sets(self) -> int:
        return 2 * len(self.low) if self.is_ordered else max(2 ** len(self.low) - 2, 1)


def compare_input(source: Input, usual: Usual, rows: float) -> Iterator[Comparison]:
    """The comparisons that `usual`, which comes from so many `rows`, has the facts for."""

    def flagged(aspect: Aspect, flags: np.ndarray, least: float, most: float) -> Comparison:
        low, high = np.array([1 - most, least]), np.array([1 - least, most])
        return Comparison(source, aspect, flags.astype(np.int8), low, high, rows)

    if usual.missing_share is not None:
        yield flagged("missing", source.is_missing, usual.missing_share, usual.missing_share)
    present = max(rows * (1 - (usual.missing_share or 0)), 1)
    if source.texts is None:
        if usual.quantiles:
            yield _compare_numbers(source, usual.quantiles, present)
        return
    slots = source.slots(usual)
    if usual.shares:
        pooled = np.minimum(np.arange(len(usual.shares)), MOST_CATEGORIES)
        shares = np.bincount(pooled, usual.shares) / sum(usual.shares)
        yield Comparison(source, "values", np.append(pooled, -1)[slots], shares, shares, present)
    # Rows like those of training bring new values too, about as often as training saw a value only once.
    known = source.column.vocabulary if isinstance(source.column, TextColumn) else usual.categories
    expected = len(known) / present + 1 - sum(usual.shares or [1])
    yield flagged("unseen", np.where(source.is_missing, -1, slots < 0), 0, min(expected, 1))


def _compare_numbers(source: Input, quantiles: tuple[float, ...], rows: float) -> Comparison:
    """Bins lie between the stored quantiles and on each of them, since many rows may share a value."""
    knots, steps = np.array(quantiles, source.values.dtype).astype(float), len(quantiles) - 1
    is_computed = source.column is None and source.values.dtype == np.float32
    slack = _ROUNDING * np.abs(knots).max() * is_computed
    edges = np.unique([np.nextafter(knots - 2 * slack, -np.inf), knots + 2 * slack])
    low, high = (np.searchsorted(knots, edges + side * slack, "right") for side in (-1, 1))
    low, high = (np.append(np.clip(passed / steps, 0, 1), 1) for passed in (low - 1, high))
    bins = np.where(source.is_missing, -1, np.searchsorted(edges, source.values.astype(float)))
    return Comparison(source, "values", bins, low, high, rows, is_ordered=True)


def compare_histogram(scores: Input, histogram: Mapping[str, Any]) -> Comparison:
    """With the held-out rows' scores, as a report's `score_histogram` holds them."""
    counts = np.sum(histogram["counts"], axis=0)
    bins = np.searchsorted(histogram["edges"][1:-1], scores.values.astype(float), "right")
    below = counts.cumsum() / counts.sum()
    return Comparison(scores, "values", bins, below, below, float(counts.sum()), is_ordered=True)


def judge_drift(
    comparison: Comparison, log: Log, *, allowed: float, chance: float, reference_cluster: float
) -> dict[str, Any]:
    """One entry of the findings' `drift`. `alarm` is false, on all days together, but for `chance`."""
    everything, likeness = slice(None), log.likeness(comparison.source.values)
    doubt = comparison.luck(
        comparison.reference_rows / design_effect(likeness, reference_cluster), chance * _FOR_THE_REFERENCE
    )
    proofs: list[dict[str, Any]] = []
    for look in log.looks(chance * (1 - _FOR_THE_REFERENCE)):
        if (distance := comparison.distance(look.rows)) > allowed:
            rows = np.count_nonzero(comparison.bins[look.rows] >= 0)
            draws = rows / design_effect(likeness, log.cluster_size(look.rows))
            if (least := distance - doubt - comparison.luck_ever(draws, look)) > allowed:
                share = {} if comparison.aspect == "values" else {"share": comparison.shares(look.rows)[1]}
                proofs.append(log.span(look.rows) | share | {"distance": distance, "at_least": least})
    entry = {
        "column": comparison.source.name,
        "aspect": comparison.aspect,
        "distance": comparison.distance(everything),
        "periods": [comparison.distance(part) for part in log.periods],
        "alarm": bool(proofs),
        "evidence": max(proofs, key=lambda proof: proof["at_least"], default=None),
    }
    if comparison.aspect == "values":
        return entry
    return entry | {"share": comparison.shares(everything)[1], "training_share": comparison.low[1]}
