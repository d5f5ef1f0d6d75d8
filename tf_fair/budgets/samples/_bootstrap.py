"""Bootstrap resamples, and the intervals made from them.

Throughout, "replicates" are arrays whose first entry is from the rows as they are, and whose other entries
are from one resample each.
"""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse, special

from tf_fair.metrics._arrays import divide

CONFIDENCE = 0.95
NORMAL_QUANTILE = float(special.ndtri((1 + CONFIDENCE) / 2))
TAIL = (1 - CONFIDENCE) / 2
_NO_WIDTH = 1e-9
_MOST_DENSE_CELLS = 250_000


@dataclass(frozen=True)
class Estimate:
    """A figure with its interval, or the reason why there is no figure."""

    value: float | None = None
    interval: tuple[float, float] | None = None
    reason: str | None = None
    replicates: np.ndarray | None = field(default=None, compare=False, repr=False)

    @classmethod
    def within(
        cls, value: float, low: float, high: float, most: float = 1.0, replicates: np.ndarray | None = None
    ) -> "Estimate":
        """Keeps the interval within what is possible. One without width is no interval."""
        low, high = min(max(low, 0.0), value), max(min(high, most), value)
        return cls(value, (float(low), float(high)) if high - low > _NO_WIDTH else None, None, replicates)

    def to_dict(self) -> dict[str, Any]:
        return {"value": self.value, "interval": self.interval}


@dataclass(frozen=True)
class Bootstrap:
    """How often each unit is drawn, `[1 + resamples, units]`. The first row is all ones."""

    weights: np.ndarray

    @classmethod
    def draw(cls, unit_count: int, resamples: int, rng: np.random.Generator) -> "Bootstrap":
        drawn = [
            np.bincount(one, minlength=unit_count)
            for one in rng.integers(unit_count, size=(resamples, unit_count))
        ]
        return cls(np.vstack([np.ones(unit_count, dtype=np.int64), *drawn]))

    def across(self, other: "Bootstrap") -> "Bootstrap":
        """For units that are one of these and one of `other`'s, which is innermost.

        Both draws' deviations add up, and so do their variances. That errs on the wide side.
        """
        return Bootstrap(
            (self.weights[:, :, None] + other.weights[:, None] - 1).reshape(len(self.weights), -1)
        )

    @cached_property
    def _as_floats(self) -> np.ndarray:
        return self.weights.astype(np.float64)

    def total(self, per_unit: np.ndarray) -> np.ndarray:
        """Replicates of the sum over the first axis of `[units, ...]`."""
        # einsum keeps off the BLAS threads, which cost more than they save on a busy machine.
        return np.einsum("ru,u...->r...", self._as_floats, per_unit)

    def total_of(self, units: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Replicates of the sum of `values`, each of which belongs to one of the `units`."""
        shape = (self.weights.shape[1], len(units))
        membership = sparse.csc_array((np.ones(len(units)), units, np.arange(len(units) + 1)), shape)
        return self.total(membership @ values)

    def mean_of(self, units: np.ndarray, values: np.ndarray, weights: np.ndarray | float = 1.0) -> np.ndarray:
        """Replicates of the weighted mean of the values that are not NaN."""
        counted = weights * ~np.isnan(values)
        return divide(self.total_of(units, counted * np.nan_to_num(values)), self.total_of(units, counted))

    def tally(
        self, units: np.ndarray, cells: np.ndarray, shape: tuple[int, ...], weights: np.ndarray | None = None
    ) -> np.ndarray:
        """Replicates of a table of counts, where `cells` holds each row's flat index into `shape`."""
        size, unit_count = math.prod(shape), self.weights.shape[1]
        if unit_count * size > max(_MOST_DENSE_CELLS, len(units)):
            values = np.ones(len(units)) if weights is None else weights.astype(np.float64)
            by_unit = sparse.csr_array((values, (cells, units)), (size, unit_count))
            return (by_unit @ self._as_floats.T).T.reshape(-1, *shape)
        counts = np.bincount(units * size + cells, weights, unit_count * size)
        return self.total(counts.reshape(unit_count, *shape))


AS_IT_IS = Bootstrap(np.ones((1, 1), dtype=np.int64))


def spread_around(
    replicates: np.ndarray, cause: str = "", *, most: float = 1.0, least_error: float = 0.0
) -> Estimate:
    """The percentile interval, moved so that the resamples' median falls on the estimate.

    Resampling adds noise, which a sum of absolute values such as rND turns into an upward bias. Unmoved,
    the interval of a fair ranking would lie wholly above its own estimate. `least_error` is a
    standard error to assume where resamples of very few rows cannot show theirs.
    """
    value, resampled = float(replicates[0]), replicates[1:][~np.isnan(replicates[1:])]
    if math.isnan(value):
        return Estimate(reason=cause)
    if len(resampled) < 2:
        return Estimate(value)
    low, middle, high = np.quantile(resampled, [TAIL, 0.5, 1 - TAIL])
    least = NORMAL_QUANTILE * least_error
    low, high = value - max(middle - low, least), value + max(high - middle, least)
    return Estimate.within(value, low, high, most, replicates)


def rate(successes: np.ndarray, trials: np.ndarray) -> Estimate:
    """A share, from replicates of both counts.

    The interval also spans Wilson's, because no resample of "0 out of 8" ever shows a success.
    """
    estimate = spread_around(divide(successes, trials), "There are no rows.")
    if estimate.value is None or len(trials) == 1:
        return estimate
    share, doubt = min(estimate.value, 1.0), NORMAL_QUANTILE**2 / trials[0]
    middle, reach = share + doubt / 2, math.sqrt(doubt * share * (1 - share) + doubt**2 / 4)
    low, high = estimate.interval or (share, share)
    low, high = min(low, (middle - reach) / (1 + doubt)), max(high, (middle + reach) / (1 + doubt))
    return Estimate.within(share, low, high, replicates=estimate.replicates)
