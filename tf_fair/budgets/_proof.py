"""Whether a budget holds in the population, and which candidate of a path it can be shown for.

A limit on a gap is two claims: that the group which was behind has come far enough, and that it has not been
taken too far. Along a path the first grows surer and the second less sure. So each is tested from its own
end, in an order that the held-out rows have no part in, until a test fails (fixed-sequence testing). A false
claim is passed only if the first false one of its sequence is, and the two sequences share the risk.
"""

import functools
import itertools
import math
from collections.abc import Callable, Hashable, Iterator, Sequence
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
# In standard errors. A claim whose margin falls by more along the path is one of not going too far.
_CLEAR_FALL = 1.5
# Well under the audit's confidence, so that a step which it may fail for one stratum is passed over.
_DOUBT_OF_A_STRATUM = 0.5
_SHARES_OF_RISK_FOR_OVERSHOOT = (0.02, 0.1, 0.25, 0.5)
_FORECAST_RESAMPLES = 50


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
    """Some people, with the scores that each step of a path gives them, and a classifier's decisions.

    With estimated groups, a step is also measured by its change from the `baseline`, by default step 0.
    """

    population: Population
    scores: Callable[[int], np.ndarray]
    decisions: Callable[[int], Decisions] | None = None
    baseline: Sample | None = None


class Claim(NamedTuple):
    """That some gaps lie between two ends."""

    gaps: Gaps
    least: float
    most: float

    def margins(self, values: np.ndarray) -> np.ndarray:
        """`[steps, 2, gaps]`: how many standard errors `values` lie above the one end and below the other."""
        with np.errstate(invalid="ignore"):
            room = np.stack([values - self.least, self.most - values], axis=1) - self.gaps.allowance
            return np.nan_to_num(room / self.gaps.errors, nan=np.inf, posinf=np.inf, neginf=-np.inf)

    def is_shown(self, tails: np.ndarray) -> np.ndarray:
        """`[2, gaps]`: whether each bound is within its end, and wrong with the chance in `tails`."""
        shown = np.zeros((2, len(self.gaps.sizes)), bool)
        for tail in np.unique(tails):
            low, high = self.gaps.signed_bounds(tail)
            room = np.stack([np.maximum(low, -1e300) - self.least, self.most - high]) - self.gaps.allowance
            shown |= (tails == tail) & (room >= -ROUNDING)
        return shown & self.gaps.is_sound


class Choice(NamedTuple):
    """The step to ship. If it is not proven, it is the one that had the best chance."""

    step: int
    is_proven: bool


@dataclass(frozen=True, kw_only=True)
class Candidates:
    """A path's steps, from the plain scorer at 0. Thresholds and the order of tests come from `seen`.

    Attributes:
        thresholds: Each step's, if the path places them itself.
        further_claims: What must be proven of a sample beside the budget. None if it is undefined.
        is_barred: Rules out a step by its sample of the seen rows, unless that would leave none.
    """

    budget: Budget
    length: int
    seen: Scored
    selection: Selection | None = None
    k: int = 500
    seed: int = 0
    resamples: int = 200
    thresholds: Sequence[float] = ()
    further_claims: Callable[[Sample], list[Claim] | None] = lambda sample: []
    is_barred: Callable[[Sample], bool] = lambda sample: False

    @functools.cached_property
    def eligible(self) -> np.ndarray:
        """The steps of which every claim holds on the seen rows. Others could pass only by luck."""
        steps = np.flatnonzero(self._margins.min(axis=(1, 2)) >= 0)
        allowed = steps[[not self._seen_steps[step][1] for step in steps]] if len(steps) else steps
        return allowed if len(allowed) else steps

    def choose(self) -> int:
        """Without a proof: the first step that keeps the budget with some room, or else the nearest."""
        return _first_reaching(self._margins.min(axis=(1, 2)), _ROOM)

    def prove(
        self, held_out: Scored, *, risk: float | None = None, prefer: Callable[[int], float] | None = None
    ) -> Choice:
        """The first step for which `held_out` proves every claim, or the one that `prefer` rates highest.

        `risk` is the chance of a false proof, by default what the budget's confidence leaves. `held_out` may
        be `seen` itself only where the steps cut two groups at order statistics of their own scores. Every
        step between two that pass is then as safe as they are.
        """
        risk = risk or 1 - self.budget.proof_confidence
        row_ratio = len(held_out.population.labels) / len(self.seen.population.labels)
        margins, noise = self._margins * math.sqrt(row_ratio), math.sqrt(1 + row_ratio)
        overall = margins.min(axis=(1, 2))
        steps = self.eligible if len(self.eligible) else np.array([np.argmax(overall)])
        with np.errstate(invalid="ignore"):
            is_overshoot = margins[steps[0]] - margins[steps[-1]] > _CLEAR_FALL
        enough, not_too_far = (
            np.where(claims, margins, np.inf).min(axis=(1, 2)) for claims in (~is_overshoot, is_overshoot)
        )
        share = _share_for_overshoot(risk, margins[steps], is_overshoot, noise) if is_overshoot.any() else 0.0
        if held_out is self.seen or (share and self.further_claims(self.sample(steps[0], self.seen))):
            share = 0.5  # The seen rows flatter a model's own relevance, so their forecast is of no use.
        tails = np.where(is_overshoot, share, 1 - share) * risk

        @functools.cache
        def passes(step: int) -> np.ndarray:
            return self._claims_shown(self.sample(step, held_out, self.resamples), tails)

        def sequence(margin: np.ndarray, claims: np.ndarray) -> Iterator[int]:
            order = steps[np.argsort(-margin[steps], kind="stable")].tolist()
            return itertools.takewhile(lambda step: passes(step)[claims].all(), order)

        if prefer is None and len(sure := steps[overall[steps] >= _SURE - special.ndtri(risk)]):
            steps = steps[steps <= sure[0]]
        far_enough, proven = set(sequence(enough, ~is_overshoot)), set[int]()
        for step in sequence(not_too_far, is_overshoot) if far_enough else ():
            proven |= far_enough & {step}
            if step == min(far_enough) and prefer is None:
                break
        if not proven:
            return Choice(_first_reaching(overall, _ROOM - special.ndtri(risk)), False)
        return Choice(min(proven) if prefer is None else max(proven, key=prefer), True)

    def sample(self, step: int, rows: Scored, resamples: int = 0) -> Sample:
        """These rows as that step would serve them."""
        sample = self._decided(step, rows, resamples)
        if not rows.population.has_estimated_groups or (rows.baseline is None and self.length == 1):
            return sample
        return sample.after(rows.baseline or self._decided(0, rows, 0))

    def _decided(self, step: int, rows: Scored, resamples: int) -> Sample:
        scores = rows.scores(step)
        if resamples:
            sample = Sample.of(rows.population, scores, k=self.k, resamples=resamples, seed=self.seed)
        else:
            sample = Sample.as_it_is(rows.population, scores, k=self.k)
        if rows.decisions is not None:
            return sample.as_served().deciding(rows.decisions(step))
        if self.selection is None:
            return sample.as_served()
        if step not in self._rules and rows is self.seen and not self.thresholds:
            self._rules[step] = Rule.for_sample(self.selection, sample)
        return self.rule(step).cut(sample)

    def rule(self, step: int) -> Rule:
        """What the step is tested by, and so what must be stored with it."""
        if self.thresholds:
            return Rule(self.selection, (self.thresholds[step],))
        if step not in self._rules:
            self.sample(step, self.seen)
        return self._rules[step]

    @functools.cached_property
    def _rules(self) -> dict[int, Rule]:
        return {}

    def _claims(self, sample: Sample) -> dict[Hashable, Claim] | None:
        """Each under a name that it has on other rows too. None if a figure is undefined."""
        found: dict[Hashable, Claim] = {}
        for limit, value in self.budget.rules.items():
            if not (blocks := limit.measure(sample).blocks):
                return None
            for number, (gaps, partition) in enumerate(blocks):
                most = limit.as_gap(value)
                found[limit, number, partition.names, len(gaps.sizes)] = Claim(gaps, -most, most)
        if (further := self.further_claims(sample)) is None:
            return None
        return found | {(number, len(claim.gaps.sizes)): claim for number, claim in enumerate(further)}

    @functools.cached_property
    def _seen_steps(self) -> list[tuple[dict[Hashable, np.ndarray], bool]]:
        """Each step's gaps, which are none if a figure is undefined, and whether it is barred."""
        found = []
        for step in range(self.length):
            claims = self._claims(sample := self.sample(step, self.seen)) or {}
            is_barred = self.is_barred(sample) or self._fails_a_stratum(sample)
            found.append(({name: claim.gaps.steady for name, claim in claims.items()}, is_barred))
        return found

    @property
    def _seen_gaps(self) -> list[dict[Hashable, np.ndarray]]:
        return [gaps for gaps, _ in self._seen_steps]

    def _fails_a_stratum(self, sample: Sample) -> bool:
        """The pooled figure is proven, but a stratum that is surely past a limit misses the budget."""
        return sample.population.strata is not None and any(
            limit.excess(one.at_best, value) > 0
            for limit, value in self.budget.rules.items()
            for one in limit.measure(sample).in_strata(_DOUBT_OF_A_STRATUM)[:1]
        )

    @functools.cached_property
    def _reference(self) -> dict[Hashable, Claim]:
        """The claims of the most even step, whose standard errors stand for those of all."""
        widths = [np.nansum(np.abs(next(iter(one.values()), np.inf))) for one in self._seen_gaps]
        return (
            self._claims(
                self.sample(int(np.argmin(widths)), self.seen, min(self.resamples, _FORECAST_RESAMPLES))
            )
            or {}
        )

    @functools.cached_property
    def _margins(self) -> np.ndarray:
        """`Claim.margins` on the seen rows. The first column stands for claims that only other rows have."""
        is_usable = np.array([bool(one and self._reference) for one in self._seen_gaps])
        blocks = [np.where(is_usable, np.inf, -np.inf)[:, None, None].repeat(2, axis=1)]
        for name, claim in self._reference.items():
            lacking = np.full(len(claim.gaps.sizes), np.nan)
            blocks.append(claim.margins(np.array([one.get(name, lacking) for one in self._seen_gaps])))
        return np.concatenate(blocks, axis=2)

    def _claims_shown(self, sample: Sample, tails: np.ndarray) -> np.ndarray:
        """`[2, gaps]`, as in `_margins`."""
        found, shown, start = self._claims(sample), np.zeros(tails.shape, bool), 1
        if found is None:
            return shown
        for name, seen in self._reference.items():
            block, start = slice(start, start + len(seen.gaps.sizes)), start + len(seen.gaps.sizes)
            shown[:, block] = found.pop(name).is_shown(tails[:, block]) if name in found else True
        shown[:, 0] = all(claim.is_shown(tails[:, :1]).all() for claim in found.values())
        return shown


def _first_reaching(margins: np.ndarray, wanted: float) -> int:
    """The first index with the wanted margin, or else the best one."""
    return int(np.argmax(margins >= min(wanted, margins.max())))


def _share_for_overshoot(risk: float, margins: np.ndarray, is_overshoot: np.ndarray, noise: float) -> float:
    """The least share that gives a proof about its best chance. Held-out margins differ by `noise`."""
    chances = []
    for share in _SHARES_OF_RISK_FOR_OVERSHOOT:
        spare = margins + special.ndtri(np.where(is_overshoot, share, 1 - share) * risk)
        chances.append(special.ndtr(spare / noise).prod(axis=(1, 2)).max())
    return _SHARES_OF_RISK_FOR_OVERSHOOT[_first_reaching(np.array(chances), 0.998 * max(chances))]
