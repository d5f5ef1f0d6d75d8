"""Turns limits into the rates of selection that a network's training should aim at, and corrects the aims.

A batch shows each group's rate only roughly. So the rates are measured on all rows between rounds of
training, and what is still missing is added to the aim (the method of multipliers).
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from tf_fair.budgets._rule import Rule
from tf_fair.budgets._selection import Selection
from tf_fair.budgets.limits._limit import Limit
from tf_fair.budgets.samples._population import Partition, Population
from tf_fair.budgets.samples._sample import Sample
from tf_fair.metrics._arrays import divide

OTHER_DEPTHS = (0.01, 0.02, 0.05, 0.1, 0.2)
_WHOLE_LIST = (0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.7)
_ON_ERRORS = ("equalized_odds", "gpa")
_LARGEST_CORRECTION = 3.0


class Cut(NamedTuple):
    """A top share, and among whom its rates are compared: 0 for all, 1 for good outcomes and -1 for bad."""

    share: float
    outcome: int = 0


class RateAims:
    """Rates are `[cuts, groups]` and relative to everyone's, with the groups of all divisions in one row.

    Args:
        plain: The plain scorer's sample, with its decisions.
        limits: As in `Budget.rules`.
        selection: Who is selected. None for a classifier, whose decisions are those of each sample.
        is_good: Each row's outcome: 1 for good, -1 for bad and 0 for unknown.

    Attributes:
        cuts: Those that the limits hold, and the other depths at which no harm may be done.
        room_at_start: The plain scorer's unevenness, as a multiple of what its tightest limit allows.
        memberships: `[crossed groups, groups]`: who belongs to each group that is held.
    """

    def __init__(
        self, plain: Sample, limits: Mapping[Limit, float], selection: Selection | None, is_good: np.ndarray
    ) -> None:
        population = self.population = plain.population
        self.is_good, self.selection = is_good, selection
        self.weights = np.ones(len(is_good)) if population.weights is None else population.weights
        self.decided = self._decided_shares(plain)
        allowed: dict[Cut, float] = {}
        for limit, value in limits.items():
            for cut in self._cuts_of(limit, plain):
                allowed[cut] = min(allowed.get(cut, 1.0), _allowed_part(limit, value, plain))
        others = [Cut(share) for share in OTHER_DEPTHS if selection is not None and Cut(share) not in allowed]
        self.cuts, self.allowed = [*allowed, *others], np.array(list(allowed.values()))
        self.room_at_start = 1 / float(self.allowed.min())
        self.memberships = np.hstack([_memberships(population, held) for held in population.held])
        self._plain, self._noise = self._rates(plain, population.strata)
        self._corrections = np.zeros_like(self._plain)

    def update(self, sample: Sample, room: float) -> tuple[np.ndarray, np.ndarray]:
        """The next round's aims, and which of them are in force.

        `room` is the part of what each limit allows that may be left: 1 at the limit, 0 for even rates and
        below that for the other group ahead. A rate that is far enough without help is left alone.
        """
        held = len(self.allowed)
        near = 1 + np.minimum(room * self.allowed, 1)[:, None] * (self._plain[:held] - 1)
        far = 1 + np.minimum(room * self.allowed, 0)[:, None] * (self._plain[:held] - 1)
        ends = np.array(
            [np.vstack([near, self._plain[held:]]), np.vstack([far, np.ones_like(self._plain[held:])])]
        )
        low, high = ends.min(axis=0), ends.max(axis=0)
        # A band narrower than its noise would have the network learn single rows.
        spare = np.maximum(self._noise - (high - low), 0) / 2
        spare[:held] *= room > 0

        rates = self._rates(sample, self.population.strata)[0]
        reached = np.clip(rates + self._corrections, low - spare, high + spare)
        self._corrections = np.clip(
            rates + self._corrections - reached, -_LARGEST_CORRECTION, _LARGEST_CORRECTION
        )
        # A batch knows no strata.
        pooled = rates if self.population.strata is None else self._rates(sample, None)[0]
        return reached - self._corrections + pooled - rates, self._corrections != 0

    def _decided_shares(self, sample: Sample) -> list[float]:
        shares = [np.average(cut.decided * cut.chances, weights=self.weights) for cut in sample.cuts]
        if self.selection is not None and self.selection.shares:
            return list(self.selection.shares)
        return np.clip(shares, 0.005, 0.995).tolist()

    def _cuts_of(self, limit: Limit, plain: Sample) -> list[Cut]:
        """Even rates at these cuts keep the limit."""
        seen = float(np.mean(plain.ranking.positions <= plain.k))
        if limit.needs == "decisions":
            shares = self.decided
        elif limit.metric == "exposure_ratio" and seen < max(_WHOLE_LIST):
            shares = [seen / 4, seen]
        else:
            shares = list(_WHOLE_LIST)
        return [
            Cut(share, outcome)
            for share in shares
            for outcome in ((1, -1) if limit.metric in _ON_ERRORS else (0,))
        ]

    def _rates(self, sample: Sample, strata: Partition | None) -> tuple[np.ndarray, np.ndarray]:
        """Those selected over those who would be at their stratum's rate, and its standard error."""
        others = tuple({cut.share for cut in self.cuts} - set(self.decided))
        decisions = [*sample.cuts, *(Rule(Selection(others)).cut(sample).cuts if others else ())]
        selected = {
            share: one.decided * one.chances
            for share, one in zip((*self.decided, *others), decisions, strict=True)
        }
        codes = np.zeros(len(self.weights), int) if strata is None else strata.codes
        found, due = [], []
        for cut in self.cuts:
            counted = self.weights * (self.is_good == cut.outcome if cut.outcome else 1)
            chosen = counted * selected[cut.share]
            for held in self.population.held:
                is_known = held.codes < len(held.names)
                rates = divide(np.bincount(codes, chosen * is_known), np.bincount(codes, counted * is_known))
                found.append(held.totals(chosen))
                due.append(held.totals(counted * np.nan_to_num(rates)[codes]))
        observed, expected = (np.concatenate(counts).reshape(len(self.cuts), -1) for counts in (found, due))
        return np.nan_to_num(divide(observed, expected), nan=1.0), 1 / np.sqrt(np.maximum(expected, 1))


def _allowed_part(limit: Limit, value: float, plain: Sample) -> float:
    """How much of the plain scorer's unevenness the limit allows."""
    figure = limit.measure(plain).value
    if not limit.excess(figure, value) > 0:
        return 1.0
    return max((1 - value) / (1 - figure) if limit.is_ratio else value / figure, 0.05)


def _memberships(population: Population, held: Partition) -> np.ndarray:
    crossed = population.groups
    counts = np.zeros((len(crossed.names) + 1, len(held.names) + 1), np.float32)
    np.add.at(counts, (crossed.codes, held.codes), 1)
    return (counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))[:-1, :-1]
