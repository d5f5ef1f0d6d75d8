"""What the solver reads off the training rows for one set of shifts: relevance, and each limit's gaps."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tf_fair.budgets._rule import Rule
from tf_fair.budgets._selection import Selection
from tf_fair.budgets.limits._limit import Limit
from tf_fair.budgets.samples._decisions import Decisions
from tf_fair.budgets.samples._gaps import RateGaps
from tf_fair.budgets.samples._sample import Sample
from tf_fair.errors import UndefinedMetricError

if TYPE_CHECKING:
    from tf_fair.budgets.solver._problem import Problem

# Without this share of attention for the whole list, the order below the top would count for nothing.
_WHOLE_LIST_ATTENTION = 0.1
_SHUFFLES = 16
# The logarithm of a ratio of 0.8 is about as grave as a gap of 0.05.
_RATIO_UNIT = 0.2


class Reading(NamedTuple):
    """`gaps` has `[gaps, parts]` for each check. A gap's size is the sum of its absolute parts."""

    relevance: float
    gaps: list[np.ndarray]


def sizes(gaps: np.ndarray) -> np.ndarray:
    """A gap that lacks rows counts as 0."""
    return np.nansum(np.abs(gaps), -1)


class Check:
    """One limit, within one division into groups. The groups of all divisions are numbered in one row."""

    def __init__(self, limit: Limit, value: float, sample: Sample, first_group: int) -> None:
        self.limit, self.partition = limit, sample.partition
        self.unit = _RATIO_UNIT if limit.is_ratio else 1.0
        self.allowed: float | np.ndarray = self.unit * min(limit.as_gap(value), 1e9)
        self._gauge = limit.gauge(sample)
        self.groups = first_group + self._gauge(sample)[1]

    def read(self, sample: Sample) -> np.ndarray:
        return self.unit * self._gauge(sample.by(self.partition))[0]

    def worst(self, sample: Sample) -> float:
        """The largest gap as the report measures it."""
        found = np.concatenate([gaps.sizes for gaps in self.limit.gaps(sample.by(self.partition))])
        return self.unit * np.fmax.reduce(found)

    def noise(self, sample: Sample) -> np.ndarray:
        """The size that each gap has by chance alone."""
        random = np.random.default_rng(0)
        blocks = list(self.limit.gaps(sample.in_random_order(random).by(self.partition)))
        exact = [gaps.binomial_errors for gaps in blocks if isinstance(gaps, RateGaps)]
        if len(exact) == len(blocks):
            errors = np.nan_to_num(np.concatenate(exact))
            return self.unit * errors / self.limit.spread_by_noise
        return np.mean([sizes(self.read(sample.in_random_order(random))) for _ in range(_SHUFFLES)], axis=0)


class Gauge:
    """Reads shifted outputs, `[rows, outputs]`, against each row's `expected` gain or class.

    One output is a ranker's score, and several are a classifier's logits.
    """

    def __init__(self, problem: "Problem", expected: np.ndarray) -> None:
        population, limits, selection, k = problem.population, problem.limits, problem.selection, problem.k
        self.population, self.expected, self.classes = population, expected, problem.targets
        self._selection = selection if any(limit.needs == "decisions" for limit in limits) else None
        self._unshifted = Sample.as_it_is(population, expected[:, 0], k=k or 1)
        self._weights = np.ones(len(expected)) if population.weights is None else population.weights
        if expected.shape[1] == 1:
            self._attention = _attention(self._unshifted, selection, k)
            # Expected gains are far steadier than labels. Centred, they score 1 unshifted and 0 at random.
            self._gains = (expected[:, 0] - np.average(expected[:, 0], weights=self._weights)) * self._weights
            self._gains /= max(np.sum(self._gains[self._unshifted.rows] * self._attention), 1e-12)

        sample, self.checks, self.group_count = self.sample(expected), [], 0
        for partition in population.held:
            for limit, value in limits.items():
                try:
                    self.checks.append(Check(limit, value, sample.by(partition), self.group_count))
                except UndefinedMetricError:
                    continue  # No shift can mend that, and the report says why it is undefined.
            self.group_count += len(partition.names)

    def sample(self, outputs: np.ndarray) -> Sample:
        if outputs.shape[1] > 1:
            names = tuple(map(str, range(outputs.shape[1])))
            decisions = Decisions("", names, outputs.argmax(1), np.ones(len(outputs)), self.classes)
            return self._unshifted.deciding(decisions)
        sample = Sample.as_it_is(self.population, outputs[:, 0], k=self._unshifted.k)
        return sample if self._selection is None else Rule.for_sample(self._selection, sample).cut(sample)

    def read(self, sample: Sample) -> Reading:
        if self.expected.shape[1] > 1:
            chances = np.take_along_axis(self.expected, sample.cuts[0].decided[:, None], 1)[:, 0]
            relevance = np.average(chances, weights=self._weights)
        else:
            relevance = np.sum(self._gains[sample.rows] * self._attention)
        return Reading(float(relevance), [check.read(sample) for check in self.checks])


def _attention(sample: Sample, selection: Selection | None, k: int | None) -> np.ndarray:
    """What each place is worth: being selected or else nDCG's discount, and a little for the rest."""
    lists = sample.ranking
    heights = 1 - (lists.positions - 0.5) / lists.spread(lists.sizes)
    if selection is not None:
        top = sum(
            1 / (1 + (lists.positions / lists.spread(cut)) ** 8) for cut in selection.places(lists.sizes)
        )
    else:
        top = heights if k is None else lists.discounts / (1 + (lists.positions / k) ** 2)
    return top / np.sum(top) + _WHOLE_LIST_ATTENTION * heights / heights.sum()
