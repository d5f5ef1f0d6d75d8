"""What is claimed of an alternative, set against the scorer that is in use, on the same people."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tf_fair.budgets._logs import selected_label
from tf_fair.budgets._proof import Claim
from tf_fair.budgets.limits import ImpactRatio
from tf_fair.budgets.samples._gaps import Gaps, RateGaps
from tf_fair.budgets.samples._population import Partition
from tf_fair.budgets.samples._sample import Sample

# Where no limit is held for a division, a group falls under it only by more than luck.
_ERRORS_OF_LUCK = 2.0
# With fewer selected of a group, resamples say little, and the incumbent's gap is taken at its exact bound.
_FEWEST_TO_RESAMPLE, _NEGLIGIBLE_RISK = 20, 0.001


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
        (name, sign), widest = self._worst, np.zeros(1)
        if name in theirs and theirs[name].support >= _FEWEST_TO_RESAMPLE:
            widest = sign * theirs[name].replicates
        elif name in theirs:
            widest = np.array([min(sign * end for end in theirs[name].surely_within())])
        with np.errstate(invalid="ignore"):
            signed = np.stack([one.replicates for one in ours.values()], axis=1)
            wider = np.hstack([signed, -signed]) - widest[:, None]
        support = np.tile([one.support for one in ours.values()], 2)
        claims = [_at_most(wider, support, 0.0, of_lists=sample.has_queries)]
        if self.max_loss is not None:
            is_counted = (sample.selected[0] > 0) & ~np.isnan(sample.labels)
            support = np.array([len(np.unique(sample.units[is_counted]))])
            claims.append(_at_most(self.worst_loss(sample)[:, None], support, self.max_loss))
        return claims

    def more_unlabelled(self, sample: Sample) -> np.ndarray:
        """Replicates of how much more of the selected lack a label than under the incumbent."""
        now, before = (
            one.bootstrap.mean_of(
                one.units, np.isnan(one.labels).astype(float), one.selected[0] * _weights(one)
            )
            for one in (sample, self._in_place_of(sample))
        )
        return np.maximum(now - before, 0)

    def worst_loss(self, sample: Sample) -> np.ndarray:
        """`loss`, if those further rows without a label have the lowest.

        Often only those whom the incumbent chose have one, and nothing is known of whom it passed over.
        """
        lowest = 0 if (sample.population.yes_or_no >= 0).any() else np.nanmin(sample.labels, initial=np.inf)
        with np.errstate(invalid="ignore"):
            return self.loss(sample) + self.more_unlabelled(sample) * (selected_label(sample) - lowest)

    def loss(self, sample: Sample) -> np.ndarray:
        """Replicates of how much lower the selected's mean label is than under the incumbent."""
        return selected_label(self._in_place_of(sample)) - selected_label(sample)

    def pushed_under(self, sample: Sample) -> list[str]:
        """The groups that keep `least_ratio` against another under the incumbent, and not in the sample."""
        most, population, names = -np.log(self.least_ratio), sample.population, []
        held = [(partition.title, partition.names) for partition in population.held]
        others = [one for one in population.partitions if (one.title, one.names) not in held]
        for number, partition in enumerate((*population.held, *others)):
            ours, theirs = (_blocks(one, [partition]) for one in (sample, self._in_place_of(sample)))
            for now, before in zip(ours, theirs, strict=False):
                luck = 0 if number < len(held) else _ERRORS_OF_LUCK * now.binomial_errors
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
        gaps = {name: one.replicates[0] for name, one in _log_ratios(self.seen).items()}
        gaps = {name: gap for name, gap in gaps.items() if not np.isnan(gap)}
        name = max(gaps, key=lambda name: abs(gaps[name]), default=None)
        return None if name is None else (name, float(np.sign(gaps[name])))


def _blocks(sample: Sample, partitions: Sequence[Partition]) -> list[RateGaps]:
    return [
        gaps for gaps, _ in ImpactRatio().measure(sample, partitions).blocks if isinstance(gaps, RateGaps)
    ]


class _LogRatio(NamedTuple):
    """Of two groups' rates. `support` is how many of the thinner side get the favourable decision."""

    gaps: Gaps
    place: int
    support: float

    @property
    def replicates(self) -> np.ndarray:
        return self.gaps.replicates[:, self.place]

    def surely_within(self) -> list[float]:
        return [float(ends[self.place]) for ends in self.gaps.signed_bounds(_NEGLIGIBLE_RISK)]


def _log_ratios(sample: Sample) -> dict[tuple[int, str, str], _LogRatio]:
    """For each cut, division and two groups."""
    favoured = [1 - one if sample.population.high_is_bad else one for one in sample.selected]
    found = {}
    for number, (gaps, partition) in enumerate(ImpactRatio().measure(sample).blocks):
        codes, count = partition.codes[sample.rows], len(partition.names) + 1
        fewest = np.min([np.bincount(codes, one, count) for one in favoured], axis=0)
        support = fewest[gaps.groups].min(axis=0)
        if len(gaps.replicates) > 1:  # Without resamples, a sample takes all of its rows for one unit.
            support = np.minimum(gaps.support, support)
        for place, (first, second) in enumerate(gaps.groups.T):
            found[number, partition.names[first], partition.names[second]] = _LogRatio(
                gaps, place, support[place]
            )
    return found


def _weights(sample: Sample) -> np.ndarray | float:
    return 1.0 if sample.weights is None else sample.weights


def _at_most(replicates: np.ndarray, support: np.ndarray, most: float, *, of_lists: bool = False) -> Claim:
    groups = np.zeros((2, len(support)), int)
    return Claim(
        Gaps(replicates=replicates, groups=groups, support=support, of_lists=of_lists), -np.inf, most
    )
