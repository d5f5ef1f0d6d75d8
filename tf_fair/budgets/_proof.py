"""Whether a budget holds in the population, and which candidate of a path it can be shown for.

A limit on a gap is two claims: that the group which was behind has come far enough, and that it has not been
taken too far. Along a path the first grows surer and the second less sure. So each is tested from its own
end, in an order that the held-out rows have no part in, until a test fails (fixed-sequence testing). A false
claim is passed only if the first false one of its sequence is, and the two sequences share the risk.
"""

import functools
import itertools
import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from tf_fair.budgets._budget import Budget
from tf_fair.budgets._rule import Rule
from tf_fair.budgets._selection import Selection
from tf_fair.budgets.samples._decisions import Decisions
from tf_fair.budgets.samples._gaps import Gaps
from tf_fair.budgets.samples._population import Population
from tf_fair.budgets.samples._sample import Sample

ROUNDING = 1e-12
# In standard errors of the held-out rows. A test this far within its limit all but surely passes.
_SURE = 4.0
# In standard errors of the seen rows: the room that is left where no proof is asked.
_ROOM = 2.0
_SHARES_OF_RISK_FOR_OVERSHOOT = (0.02, 0.1, 0.25, 0.5)
PROOF_RESAMPLES, _FORECAST_RESAMPLES = 200, 50


def is_proven(budget: Budget, sample: Sample) -> bool:
    """Whether every limit's bound is within it. A false yes has a chance of at most 1 - confidence.

    If any limit, group, column or cut fails in the population, a yes needs that one's own bound to err.
    So testing them all at once costs no confidence (an intersection-union test).
    """
    return all(
        limit.excess(limit.measure(sample).at_worst(budget.proof_confidence), value) <= ROUNDING
        for limit, value in budget.rules.items()
    )


class Scored(NamedTuple):
    """Some people, with the scores that each step of a path gives them, and a classifier's decisions."""

    population: Population
    scores: Callable[[int], np.ndarray]
    decisions: Callable[[int], Decisions] | None = None


class Choice(NamedTuple):
    """The step to ship. If it is not proven, it is the one that had the best chance."""

    step: int
    is_proven: bool


@dataclass(frozen=True, kw_only=True)
class Candidates:
    """A path's steps, from the plain scorer at 0. Thresholds and the order of tests come from `seen`."""

    budget: Budget
    length: int
    seen: Scored
    selection: Selection | None = None
    k: int = 500
    seed: int = 0

    def choose(self) -> int:
        """Without a proof: the first step that keeps the budget with some room, or else the nearest."""
        return _first_reaching(self._margins.min(axis=(1, 2)), _ROOM)

    def prove(self, held_out: Scored) -> Choice:
        """The first step for which `held_out` proves the budget.

        `held_out` may be `seen` itself only where the steps cut two groups at order statistics of their own
        scores. Every step between two that pass is then as safe as they are.
        """
        risk = 1 - self.budget.proof_confidence
        margins = self._margins * math.sqrt(
            len(held_out.population.labels) / len(self.seen.population.labels)
        )
        overall = margins.min(axis=(1, 2))
        # Held-out rows that pass a step which the seen rows fail would most likely be lucky.
        steps = np.flatnonzero(overall >= 0)
        if not len(steps):
            steps = np.array([np.argmax(overall)])
        with np.errstate(invalid="ignore"):
            is_overshoot = margins[steps[0]] - margins[steps[-1]] > 0.5
        enough, not_too_far = (
            np.where(part, margins, np.inf).min(axis=(1, 2)) for part in (~is_overshoot, is_overshoot)
        )
        share = _share_for_overshoot(risk, enough[steps], not_too_far[steps]) if is_overshoot.any() else 0.0
        share = 0.5 if held_out is self.seen else share
        tails = np.where(is_overshoot, share, 1 - share) * risk

        @functools.cache
        def passes(step: int) -> np.ndarray:
            return self._claims_shown(self.sample(step, held_out, PROOF_RESAMPLES), tails)

        def sequence(
            margin: np.ndarray, tested: np.ndarray, claims: np.ndarray
        ) -> "itertools.takewhile[int]":
            order = tested[np.argsort(-margin[tested], kind="stable")].tolist()
            return itertools.takewhile(lambda step: passes(step)[claims].all(), order)

        if len(sure := steps[overall[steps] >= _SURE - special.ndtri(risk)]):
            steps = steps[steps <= sure[0]]
        if far_enough := set(sequence(enough, steps, ~is_overshoot)):
            proven: list[int] = []
            for step in sequence(not_too_far, steps, is_overshoot):
                proven += far_enough & {step}
                if step == min(far_enough):
                    break
            if proven:
                return Choice(min(proven), True)
        return Choice(_first_reaching(overall, _ROOM - special.ndtri(risk)), False)

    def sample(self, step: int, rows: Scored, resamples: int = 0) -> Sample:
        """These rows as that step would serve them."""
        scores = rows.scores(step)
        if resamples:
            sample = Sample.of(rows.population, scores, k=self.k, resamples=resamples, seed=self.seed)
        else:
            sample = Sample.as_it_is(rows.population, scores, k=self.k)
        if rows.decisions is not None:
            return sample.as_served().deciding(rows.decisions(step))
        if self.selection is None:
            return sample.as_served()
        seen = sample if rows is self.seen else self.sample(step, self.seen)
        return Rule.for_sample(self.selection, seen).cut(sample)

    def _gaps(self, sample: Sample) -> dict[Hashable, tuple[Gaps, float]] | None:
        """Each block of gaps with its limit, under a name that other rows share. None if one is undefined."""
        found: dict[Hashable, tuple[Gaps, float]] = {}
        for limit, value in self.budget.rules.items():
            if not (blocks := limit.measure(sample).blocks):
                return None
            for number, (gaps, partition) in enumerate(blocks):
                found[limit, number, partition.names, len(gaps.sizes)] = gaps, limit.as_gap(value)
        return found

    @functools.cached_property
    def _seen_gaps(self) -> list[dict[Hashable, tuple[np.ndarray, float]]]:
        found = (self._gaps(self.sample(step, self.seen)) or {} for step in range(self.length))
        return [{name: (gaps.steady, most) for name, (gaps, most) in one.items()} for one in found]

    @functools.cached_property
    def _reference(self) -> dict[Hashable, tuple[Gaps, float]]:
        """The gaps of the fairest step, whose standard errors stand for those of all."""
        excess = [
            max((np.nanmax(np.abs(gaps), initial=0) - most for gaps, most in one.values()), default=np.inf)
            for one in self._seen_gaps
        ]
        return self._gaps(self.sample(int(np.argmin(excess)), self.seen, _FORECAST_RESAMPLES)) or {}

    @functools.cached_property
    def _margins(self) -> np.ndarray:
        """`[steps, 2, gaps]`: how many standard errors the seen rows are above and below a limit's ends."""
        blocks = [np.full((self.length, 2, 1), np.inf if self._reference else -np.inf)]
        for name, (gaps, most) in self._reference.items():
            lacking = np.full(len(gaps.sizes), np.inf), most
            signed = np.array([one.get(name, lacking)[0] for one in self._seen_gaps])
            room = most - gaps.allowance + np.stack([signed, -signed], axis=1)
            blocks.append(np.nan_to_num(room / gaps.errors, nan=np.inf, posinf=np.inf, neginf=-np.inf))
        return np.concatenate(blocks, axis=2)

    def _claims_shown(self, sample: Sample, tails: np.ndarray) -> np.ndarray:
        """`[2, gaps]`, as in `_margins`. The first column stands for gaps that the seen rows lack."""
        found, shown, start = self._gaps(sample), np.zeros(tails.shape, bool), 1
        if found is None:
            return shown
        for name, (seen, _) in self._reference.items():
            block, start = slice(start, start + len(seen.sizes)), start + len(seen.sizes)
            shown[:, block] = _within(*found.pop(name), tails[:, block]) if name in found else True
        shown[:, 0] = all(_within(gaps, most, tails[:, :1]).all() for gaps, most in found.values())
        return shown


def _within(gaps: Gaps, most: float, tails: np.ndarray) -> np.ndarray:
    """`[2, gaps]`: whether each lower and each upper bound keeps the limit, wrong with the chance `tails`."""
    shown = np.zeros((2, len(gaps.sizes)), bool)
    for tail in np.unique(tails):
        low, high = gaps.signed_bounds(tail)
        shown |= (tails == tail) & (np.stack([-low, high]) + gaps.allowance <= most + ROUNDING)
    return shown & gaps.is_sound


def _first_reaching(margins: np.ndarray, wanted: float) -> int:
    """The first index with the wanted margin, or else the best one."""
    return int(np.argmax(margins >= min(wanted, margins.max())))


def _share_for_overshoot(risk: float, enough: np.ndarray, not_too_far: np.ndarray) -> float:
    """As little of the risk as leaves a step that is likely to pass both sequences."""
    shares = np.array(_SHARES_OF_RISK_FOR_OVERSHOOT)[:, None]
    spare = np.minimum(
        enough + special.ndtri((1 - shares) * risk), not_too_far + special.ndtri(shares * risk)
    )
    return _SHARES_OF_RISK_FOR_OVERSHOOT[_first_reaching(spare.max(axis=1), 1.0)]
