"""What is claimed of an alternative, set against the scorer that is in use, on the same people."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tf_fair.budgets._logs import selected_label
from tf_fair.budgets._proof import Claim
from tf_fair.budgets.limits import ImpactRatio
from tf_fair.budgets.samples._gaps import Gaps, RateGaps
from tf_fair.budgets.samples._population import Partition
from tf_fair.budgets.samples._sample import Sample

# Where no limit is held for a division, a group falls under it only by more than luck.
_ERRORS_OF_LUCK = 2.0


@dataclass(frozen=True)
class Incumbent:
    """Its decisions on the seen rows and on the held-out rows.

    Attributes:
        least_ratio: No group that the incumbent keeps at this impact ratio may be pushed under it.
        max_loss: How much of the selected's mean label may be given up, if that is limited.
    """

    seen: Sample
    held_out: Sample
    least_ratio: float
    max_loss: float | None = None

    def claims(self, sample: Sample) -> list[Claim] | None:
        """That the sample's decisions are fairer, and within the tolerance."""
        ours, theirs = _log_ratios(sample), _log_ratios(self._in_place_of(sample))
        if not (ours and theirs and self._worst):
            return None
        # Every gap narrower than one of the incumbent's is also narrower than its widest. Rows on which
        # that one cannot be named again are compared with even treatment, which no candidate beats.
        name, sign = self._worst
        with np.errstate(invalid="ignore"):
            widest = sign * theirs[name][0] if name in theirs else 0.0
            signed = np.stack([replicates for replicates, _ in ours.values()], axis=1)
            wider = np.hstack([signed, -signed]) - np.reshape(widest, (-1, 1))
        support = np.tile([support for _, support in ours.values()], 2)
        claims = [_at_most(wider, support, 0.0, of_lists=sample.has_queries)]
        if self.max_loss is not None:
            is_counted = (sample.selected[0] > 0) & ~np.isnan(sample.labels)
            support = np.array([len(np.unique(sample.units[is_counted]))])
            claims.append(_at_most(self.loss(sample)[:, None], support, self.max_loss))
        return claims

    def loss(self, sample: Sample) -> np.ndarray:
        """Replicates of how much lower the selected's mean label is than under the incumbent."""
        return selected_label(self._in_place_of(sample)) - selected_label(sample)

    def pushed_under(self, sample: Sample) -> list[str]:
        """The groups that keep `least_ratio` against another under the incumbent, and not in the sample."""
        most, population, names = -np.log(self.least_ratio), sample.population, []
        held = [partition.title for partition in population.held]
        others = [partition for partition in population.partitions if partition.title not in held]
        for partition in (*population.held, *others):
            ours, theirs = (_blocks(one, [partition]) for one in (sample, self._in_place_of(sample)))
            for now, before in zip(ours, theirs, strict=False):
                luck = 0 if partition.title in held else _ERRORS_OF_LUCK * now.binomial_errors
                lag = np.sign(now.steady)
                is_pushed = (np.abs(now.steady) > most + luck) & (lag * before.steady <= most)
                lower = np.where(lag > 0, now.groups[1], now.groups[0])
                names += [partition.names[group] for group in lower[is_pushed]]
        return list(dict.fromkeys(names))

    def _in_place_of(self, sample: Sample) -> Sample:
        """The incumbent's decisions meet the sample's own resamples, so that differences are paired."""
        own = self.seen if sample.population is self.seen.population else self.held_out
        return sample.deciding(*own.cuts)

    @cached_property
    def _worst(self) -> tuple[tuple[int, str, str], float] | None:
        """Which gap is the widest on the seen rows, and its sign."""
        gaps = {
            name: found[0] for name, (found, _) in _log_ratios(self.seen).items() if not np.isnan(found[0])
        }
        name = max(gaps, key=lambda name: abs(gaps[name]), default=None)
        return None if name is None else (name, float(np.sign(gaps[name])))


def _blocks(sample: Sample, partitions: Sequence[Partition]) -> list[RateGaps]:
    return [
        gaps for gaps, _ in ImpactRatio().measure(sample, partitions).blocks if isinstance(gaps, RateGaps)
    ]


def _log_ratios(sample: Sample) -> dict[tuple[int, str, str], tuple[np.ndarray, float]]:
    """For each cut, division and two groups: replicates of their rates' log ratio, and its support."""
    return {
        (number, partition.names[first], partition.names[second]): (replicates, support)
        for number, (gaps, partition) in enumerate(ImpactRatio().measure(sample).blocks)
        for first, second, replicates, support in zip(
            *gaps.groups, gaps.replicates.T, gaps.support, strict=True
        )
    }


def _at_most(replicates: np.ndarray, support: np.ndarray, most: float, *, of_lists: bool = False) -> Claim:
    groups = np.zeros((2, len(support)), int)
    return Claim(
        Gaps(replicates=replicates, groups=groups, support=support, of_lists=of_lists), -np.inf, most
    )
