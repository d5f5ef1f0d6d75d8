"""What a sample shows of one limit's metric: its value, its interval and its bounds."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy import special

from tf_fair.budgets.samples._bootstrap import CONFIDENCE, Estimate
from tf_fair.budgets.samples._gaps import Gaps
from tf_fair.budgets.samples._population import Partition
from tf_fair.metrics._arrays import divide

if TYPE_CHECKING:
    from tf_fair.budgets.limits._limit import Limit

_CHANCE_OF_A_PROOF = 0.8


class StratumGap(NamedTuple):
    """The figure between two groups in the stratum of this index, and the best that it can truly be."""

    stratum: int
    behind: str
    ahead: str
    value: float
    at_best: float


@dataclass(frozen=True)
class Figure:
    """The worst of some gaps between groups. Without any `blocks` it is undefined, for a `reason`."""

    limit: "Limit"
    blocks: Sequence[tuple[Gaps, Partition]]
    reason: str | None = None

    def _all(self, of_block: Callable[[Gaps], np.ndarray]) -> np.ndarray:
        return np.concatenate([of_block(gaps) for gaps, _ in self.blocks], axis=-1)

    @cached_property
    def _replicates(self) -> np.ndarray:
        return np.fmax.reduce(self._all(lambda gaps: np.abs(gaps.replicates[:, gaps.counted])), axis=1)

    @property
    def value(self) -> float:
        """The worst of the gaps that the rows can show, or NaN."""
        return float(self.limit.as_figure(self._replicates[0])) if self.blocks else np.nan

    def counting_as(self, other: "Figure") -> float:
        """The value over the gaps that `other`, a figure of the same groups, rests on."""
        if not (self.blocks and other.blocks):
            return self.value
        sizes = self._all(lambda gaps: gaps.sizes)[other._all(lambda gaps: gaps.counted)]
        return float(self.limit.as_figure(np.fmax.reduce(sizes)))

    @cached_property
    def by_estimator(self) -> dict[str, "Figure"]:
        """Where groups are estimated, the figure under each estimator. The truth is taken to lie between."""
        names = dict.fromkeys(gaps.estimator for gaps, _ in self.blocks if gaps.estimator)
        return {
            name: Figure(self.limit, [block for block in self.blocks if block[0].estimator in (name, None)])
            for name in names
        }

    @property
    def _flanks(self) -> list["Figure"]:
        return list(self.by_estimator.values()) if len(self.by_estimator) > 1 else [self]

    @cached_property
    def estimate(self) -> Estimate:
        """The value with its interval, which spans those of all estimators."""
        if not self.blocks or len(self._replicates) == 1:
            return Estimate(self.value) if self.blocks else Estimate(reason=self.reason)
        tail = (1 - CONFIDENCE) / 2
        low = min(flank._counted_bound(tail, 0) for flank in self._flanks)
        low, high = sorted(self.limit.as_figure(np.array([low, self._counted_bound(tail, 1)])))
        return Estimate.within(self.value, low, high, replicates=self.limit.as_figure(self._replicates))

    def _counted_bound(self, tail: float, side: int) -> float:
        """The lower (0) or upper (1) bound of the worst counted gap. Any of them may err in the lower."""
        shared = tail if side else tail / max(self._all(lambda gaps: ~np.isnan(gaps.sizes)).sum(), 1)
        return float(self._all(lambda gaps: gaps.bounds(shared)[side][gaps.counted]).max(initial=0))

    @property
    def left_out(self) -> list[dict[str, Any]]:
        """Each group that the value passes over: its `name`, its column's `title`, `rows` and own `value`."""
        worst: dict[tuple[str, str, int], float] = {}
        makers = set()
        for gaps, partition in self.blocks:
            sizes, counting = partition.sizes, gaps.groups[:, gaps.counted]
            for group in gaps.groups[:, gaps.counted & (gaps.sizes == self._replicates[0])].T[:1].ravel():
                makers.add((partition.names[group], partition.title))
            for index in np.flatnonzero(~gaps.counted & ~np.isnan(gaps.sizes)):
                group = min(gaps.groups[:, index], key=lambda one: (one in counting, sizes[one]))
                who = (partition.names[group], partition.title, int(sizes[group]))
                worst[who] = max(worst.get(who, 0.0), gaps.sizes[index])
        return [
            {"name": name, "title": title, "rows": rows, "value": float(self.limit.as_figure(gap))}
            for (name, title, rows), gap in sorted(worst.items(), key=lambda item: -item[1])
            if (name, title) not in makers
        ]

    def at_worst(self, confidence: float) -> float:
        """The population's figure is no worse than this, for any group, and no stratum is surely worse.

        The bound is wrong only if that of the population's worst gap is, so many gaps cost no confidence.
        """
        if not (self.blocks and self._all(lambda gaps: gaps.is_sound).all()):
            return 0.0 if self.limit.is_ratio else np.inf
        most = self._all(lambda gaps: gaps.bounds(1 - confidence)[1]).max()
        return float(self.limit.as_figure(max(most, self._surely_in_a_stratum(confidence))))

    def at_best(self, confidence: float) -> float:
        """The population, or a stratum, is at least this unfair. Any gap may err, so they share the risk."""
        if any(gaps.by_stratum for gaps, _ in self.blocks):
            confidence = (1 + confidence) / 2
        pooled = self.limit.as_gap(self.pooled_at_best(confidence))
        return float(self.limit.as_figure(max(pooled, self._surely_in_a_stratum(confidence))))

    def pooled_at_best(self, confidence: float) -> float:
        """`at_best` without a look at single strata."""
        return float(self.limit.as_figure(min(flank._surely_pooled(confidence) for flank in self._flanks)))

    def _surely_pooled(self, confidence: float) -> float:
        if not self.blocks:
            return 0.0
        tail = (1 - confidence) / len(self._all(lambda gaps: gaps.sizes))
        least = self._all(lambda gaps: np.where(gaps.is_sound, gaps.bounds(tail)[0] - gaps.chance, 0))
        return float(np.nanmax(least, initial=0))

    def _surely_in_a_stratum(self, confidence: float) -> float:
        return max((self.limit.as_gap(one.at_best) for one in self.in_strata(confidence)[:1]), default=0.0)

    @cached_property
    def _strata(self) -> list[tuple[Gaps, Partition]]:
        return [(gaps.by_stratum(), partition) for gaps, partition in self.blocks if gaps.by_stratum]

    def in_strata(self, confidence: float) -> list[StratumGap]:
        """Each stratum's surest gap, the gravest first. All `at_best` hold together with this confidence."""
        if len(self._flanks) > 1:
            first, *others = (
                {one.stratum: one for one in flank.in_strata(confidence)} for flank in self._flanks
            )
            agreed = [[one, *(other.get(one.stratum) for other in others)] for one in first.values()]
            found = [min(filter(None, ones), key=self._gravity) for ones in agreed if all(ones)]
            return sorted(found, key=self._gravity, reverse=True)
        looks = sum(int((~np.isnan(gaps.sizes)).sum()) for gaps, _ in self._strata)
        gravest: dict[int, StratumGap] = {}
        for gaps, partition in self._strata:
            pairs = math.comb(len(partition.names), 2)
            least = np.nan_to_num(gaps.bounds((1 - confidence) / max(looks, 1))[0]).reshape(pairs, -1)
            sizes = np.nan_to_num(gaps.sizes, nan=-1, posinf=np.inf).reshape(pairs, -1)
            for stratum, pair in enumerate(np.lexsort((sizes, least), axis=0)[-1]):
                if sizes[pair, stratum] >= 0:
                    index = pair * sizes.shape[1] + stratum
                    names = [partition.names[group] for group in gaps.groups[:, index]]
                    behind, ahead = names if gaps.replicates[0, index] < 0 else names[::-1]
                    value, best = (float(self.limit.as_figure(one[pair, stratum])) for one in (sizes, least))
                    one = StratumGap(stratum, behind, ahead, value, best)
                    gravest[stratum] = max(gravest.get(stratum, one), one, key=self._gravity)
        return sorted(gravest.values(), key=self._gravity, reverse=True)

    def _gravity(self, gap: StratumGap) -> tuple[float, float]:
        return self.limit.excess(gap.at_best, 0), self.limit.excess(gap.value, 0)

    def growth_needed(
        self, limit: float, confidence: float, gap: float | None = None, errors_worse: float = 0.0
    ) -> tuple[float, str]:
        """How many times these rows would likely prove the limit, and which group asks for the most.

        The population's gaps are taken to be those of the sample, `errors_worse` standard errors wider, or
        all to be `gap`.
        """
        reach, needs, alone = special.ndtri(confidence) + special.ndtri(_CHANCE_OF_A_PROOF), [], []
        for gaps, partition in self.blocks:
            sizes = np.where(gaps.counted, gaps.sizes, self._replicates[0]) if gap is None else gap
            sizes = np.maximum(sizes + errors_worse * gaps.errors, 0) if errors_worse else sizes
            room = np.broadcast_to(self.limit.as_gap(limit) - sizes, gaps.errors.shape)
            doubt = reach * gaps.errors + (0 if gap is None else gaps.chance)
            alone.append(divide(doubt, room) ** 2)
            growth = np.maximum(alone[-1], gaps.growth_for_bounds)
            growth = np.maximum(growth, divide(1.5 * gaps.unseen(1 - confidence), np.abs(room)))
            worst = int(np.argmax(growth))  # NaN, where nothing would do, counts as the highest.
            thinner = min(gaps.groups[:, worst], key=partition.sizes.__getitem__)
            needs.append(
                (float(np.nan_to_num(growth[worst], nan=np.inf, posinf=np.inf)), partition.names[thinner])
            )
        most, group = max(needs)
        if np.isfinite(most):
            most = max(most, _growth_for_all(np.concatenate(alone), confidence))
        return most, group


def _growth_for_all(alone: np.ndarray, confidence: float) -> float:
    """At which all gaps pass together as often as each would at its growth `alone`, were they independent."""
    bound, alone = special.ndtri(confidence), np.maximum(alone, 1e-12)
    tried = alone.max() * np.geomspace(1, 10, 200)
    errors_within = (bound + special.ndtri(_CHANCE_OF_A_PROOF)) * np.sqrt(tried[:, None] / alone)
    chances = special.ndtr(errors_within - bound).prod(axis=1)
    return float(np.interp(_CHANCE_OF_A_PROOF, chances, tried))
