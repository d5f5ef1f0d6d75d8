"""What a sample shows of one limit's metric: its value, its interval and its bounds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from tf_fair.budgets.samples._bootstrap import CONFIDENCE, Estimate
from tf_fair.budgets.samples._gaps import Gaps
from tf_fair.budgets.samples._population import Partition
from tf_fair.metrics._arrays import divide

if TYPE_CHECKING:
    from tf_fair.budgets.limits._limit import Limit

_CHANCE_OF_A_PROOF = 0.8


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
    def estimate(self) -> Estimate:
        """The value, with an interval that also covers the groups left out of it."""
        if not self.blocks or len(self._replicates) == 1:
            return Estimate(self.value) if self.blocks else Estimate(reason=self.reason)
        tail, is_defined = (1 - CONFIDENCE) / 2, ~np.isnan(self._all(lambda gaps: gaps.sizes))
        low = self._all(lambda gaps: gaps.bounds(tail / is_defined.sum())[0])[is_defined].max()
        high = self._all(lambda gaps: gaps.bounds(tail)[1])[is_defined].max()
        low, high = sorted(self.limit.as_figure(np.array([low, high])))
        return Estimate.within(self.value, low, high, replicates=self.limit.as_figure(self._replicates))

    @property
    def left_out(self) -> list[dict[str, Any]]:
        """Each group that the value passes over: its `name`, its column's `title`, `rows` and own `value`."""
        worst: dict[tuple[str, str, int], float] = {}
        for gaps, partition in self.blocks:
            sizes = partition.sizes
            for index in np.flatnonzero(~gaps.counted & ~np.isnan(gaps.sizes)):
                group = min(gaps.groups[:, index], key=sizes.__getitem__)
                if group in gaps.groups[:, gaps.counted] and gaps.sizes[index] <= self._replicates[0]:
                    continue  # It does count, and this gap would change nothing.
                who = (partition.names[group], partition.title, int(sizes[group]))
                worst[who] = max(worst.get(who, 0.0), gaps.sizes[index])
        return [
            {"name": name, "title": title, "rows": rows, "value": float(self.limit.as_figure(gap))}
            for (name, title, rows), gap in sorted(worst.items(), key=lambda item: -item[1])
        ]

    def at_worst(self, confidence: float) -> float:
        """The population's figure is no worse than this, for any group.

        The bound is wrong only if that of the population's worst gap is, so many gaps cost no confidence.
        """
        if not (self.blocks and self._all(lambda gaps: gaps.is_sound).all()):
            return 0.0 if self.limit.is_ratio else np.inf
        return float(self.limit.as_figure(self._all(lambda gaps: gaps.bounds(1 - confidence)[1]).max()))

    def at_best(self, confidence: float) -> float:
        """The population's figure is at least this unfair. Any gap may be the one that errs, so each pays."""
        if not self.blocks:
            return float(self.limit.as_figure(0.0))
        tail = (1 - confidence) / len(self._all(lambda gaps: gaps.sizes))
        least = self._all(lambda gaps: np.where(gaps.is_sound, gaps.bounds(tail)[0] - gaps.chance, 0))
        return float(self.limit.as_figure(np.nanmax(least, initial=0)))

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
            growth = np.maximum(alone[-1], gaps.growth_to_be_sound)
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
