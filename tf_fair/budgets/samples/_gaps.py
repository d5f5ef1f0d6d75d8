"""Signed gaps between groups, with the bounds that intervals, verdicts and proofs all come from."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from tf_fair.budgets.samples._bootstrap import TAIL
from tf_fair.metrics._arrays import divide

if TYPE_CHECKING:
    from tf_fair.budgets.samples._sample import Sample

_GROSS_GAP, _GROSS_RATIO = 0.2, 0.5
# A gap is well measured if its standard error is at most this many times the smallest of its kind.
_MOST_ERROR_RATIO = 2.5
# Resamples of fewer units than this say too little of their own spread to prove anything.
_FEWEST_UNITS = 20
# A list that shuts one group out also lifts the other's rate.
_RATIO_PER_UNFAIR_SHARE = 3

Bounds = tuple[np.ndarray, np.ndarray]


def group_pairs(count: int) -> np.ndarray:
    """Every two of so many groups, `[2, pairs]`."""
    return np.array(np.triu_indices(count, 1))


def signed_gaps(rates: np.ndarray, sides: np.ndarray, is_ratio: bool) -> np.ndarray:
    """Differences, or logarithms of ratios, between the columns of `rates` that `sides` pairs."""
    with np.errstate(divide="ignore", invalid="ignore"):
        levels = np.log(rates) if is_ratio else rates
        return levels[:, sides[0]] - levels[:, sides[1]]


@dataclass(frozen=True, kw_only=True)
class Gaps:
    """One kind of comparison between groups, such as of their true positive rates. 0 is even.

    Attributes:
        replicates: `[1 + resamples, gaps]`: from the rows as they are, then from each resample.
        groups: `[2, gaps]`: who is compared. A group that is set against all others is named twice.
        support: For each gap, how many independent units its thinner side rests on.
        chance: What luck alone gives each gap, if it is a sum of absolute values.
        allowance: How much more each gap may be in the population, by its definition and not by luck.
        is_ratio: Whether the gaps are logarithms of ratios.
        of_lists: Whether the units are whole lists. `Limit.measure` sets it.
        estimator: Where groups are estimated, which of the estimates that flank the truth this is.
        by_stratum: If these gaps are pooled over strata, gives those within each, the strata innermost.
    """

    replicates: np.ndarray
    groups: np.ndarray
    support: np.ndarray
    chance: np.ndarray | float = 0.0
    allowance: np.ndarray | float = 0.0
    is_ratio: bool = False
    of_lists: bool = False
    estimator: str | None = None
    by_stratum: Callable[[], "Gaps"] | None = None

    @property
    def sizes(self) -> np.ndarray:
        """NaN for a gap that lacks rows."""
        return np.abs(self.replicates[0])

    @cached_property
    def errors(self) -> np.ndarray:
        """Standard errors. Half a unit's weight stands in for what resamples of very few cannot show."""
        spread = np.ma.masked_invalid(self.replicates[1:]).std(axis=0).filled(0)
        return np.maximum(spread, 0.5 / np.maximum(self.support, 1))

    @property
    def steady(self) -> np.ndarray:
        """The signed gaps for the solver, which cannot use an infinite one."""
        return self.replicates[0]

    @property
    def growth_for_bounds(self) -> np.ndarray:
        """How many times these rows it takes before the bounds can be trusted."""
        return _FEWEST_UNITS / np.maximum(self.support, 0.5)

    @property
    def growth_to_be_sound(self) -> np.ndarray:
        """The released name of `growth_for_bounds`, which a subclass may override."""
        return self.growth_for_bounds

    @property
    def is_sound(self) -> np.ndarray:
        return (self.growth_to_be_sound <= 1) & ~np.isnan(self.sizes)

    def bounds(self, tail: float) -> Bounds:
        """The least and the most that each gap's size can be, each wrong with the chance `tail`."""
        low, high = self.signed_bounds(tail)
        return np.maximum(np.maximum(low, -high), 0), np.maximum(high, -low) + self.allowance

    def signed_bounds(self, tail: float) -> Bounds:
        freedom = np.maximum(np.minimum(self.support, len(self.replicates) - 1) - 1, 1)
        reach = -special.stdtrit(freedom, tail)
        # Where a few units make the gap, a sample with fewer of them also looks surer (Cornish and Fisher).
        lean = self._skews * (2 * special.ndtri(tail) ** 2 + 1) / 6
        below, above = (
            # Half a unit more, because gaps move in steps.
            np.hypot((reach + np.maximum(side * lean, 0)) * self.errors, self.unseen(tail))
            + 0.5 / np.maximum(self.support, 1)
            for side in (-1, 1)
        )
        return self.replicates[0] - below, self.replicates[0] + above

    def unseen(self, tail: float) -> np.ndarray:
        """What wholly unfair lists would add, if they are so rare that a sample can hold none of them."""
        share = 1 - tail ** (1 / np.maximum(self.support, 1))
        return share * self.of_lists * (_RATIO_PER_UNFAIR_SHARE if self.is_ratio else 1)

    @cached_property
    def _skews(self) -> np.ndarray:
        drawn = np.ma.masked_invalid(self.replicates[1:])
        return (((drawn - drawn.mean(axis=0)) / self.errors) ** 3).mean(axis=0).filled(0)

    @cached_property
    def counted(self) -> np.ndarray:
        """Which gaps a headline figure rests on. A group counts in all of its pairs, or in none.

        A group that is measured far less sharply than others counts if it surely differs from the highest of
        those, or is surely not far from it. So a few rows' luck never sets the mark for everyone else.
        """
        is_defined = ~np.isnan(self.sizes)
        if len(self.replicates) == 1 or not is_defined.any():
            return is_defined
        low, high = self.bounds(TAIL)
        is_near = high < (-np.log(_GROSS_RATIO) if self.is_ratio else _GROSS_GAP)
        is_sharp = is_defined & (self.errors <= _MOST_ERROR_RATIO * self.errors[is_defined].min())
        first, second = self.groups
        if (first == second).any():
            return is_defined & (is_sharp | is_near | (low > self.chance))

        sharp = np.unique(self.groups[:, is_sharp])
        leads = np.nan_to_num(self.steady) * np.isin(self.groups, sharp).all(axis=0)
        size = self.groups.max() + 1
        top = sharp[(np.bincount(first, leads, size) - np.bincount(second, leads, size))[sharp].argmax()]
        is_above_top = np.where(first == top, self.replicates[0] < 0, self.replicates[0] > 0)
        # Whoever is above the top becomes the mark for the others, and must be near to all of them.
        unclear = self.groups[:, np.isin(self.groups, sharp).any(axis=0) & is_defined & ~is_near]
        is_clear = ~np.isin(np.where(first == top, second, first), unclear)
        shows = (low > self.chance) | np.where(is_above_top, is_clear, is_near)
        kept = np.union1d(sharp, self.groups[:, (self.groups == top).any(axis=0) & is_defined & shows])
        return is_defined & np.isin(self.groups, kept).all(axis=0)


@dataclass(frozen=True, kw_only=True)
class RateGaps(Gaps):
    """Differences or ratios of groups' rates, whose bounds come from the counts themselves.

    Each rate gets Clopper and Pearson's exact limits, and two rates' limits combine by the method of variance
    estimates recovery. Rows that share a list or a person, or carry weights, are no plain binomial draws, so
    their bounds must also take in those of the resamples.

    Attributes:
        rates: One for each group, or two for each gap.
        trials: How many independent rows each rate is worth.
        is_binomial: Whether the counts alone give the bounds.
        sides: `[2, gaps]`: which rates are compared, unless `groups` says so.
        heaviest: For each rate, how many of its trials the table's heaviest row would be.
    """

    rates: np.ndarray
    trials: np.ndarray
    is_binomial: bool
    sides: np.ndarray | None = None
    heaviest: np.ndarray | float = 1.0

    @classmethod
    def of(
        cls, sample: "Sample", successes: np.ndarray, trials: np.ndarray, *, is_ratio: bool = False
    ) -> "RateGaps":
        """From replicates of both counts, `[1 + resamples, groups]`."""
        # Unequal weights say as much as fewer rows would (Kish).
        worth = 1 if sample.weights is None else divide(sample.tally()[0], sample.tally(sample.weights)[0])
        return cls.of_rates(sample, divide(successes, trials), trials[0] * worth, is_ratio=is_ratio)

    @classmethod
    def of_rates(
        cls,
        sample: "Sample",
        rates: np.ndarray,
        trials: np.ndarray,
        sides: np.ndarray | None = None,
        *,
        is_ratio: bool,
    ) -> "RateGaps":
        """From replicates of the `rates`. Their `trials` take no account of who has several rows."""
        rates, groups, people = np.clip(rates, 0, 1), group_pairs(sample.group_count), sample.population
        owners = np.arange(len(trials))
        if sides is not None:
            owners[sides] = groups
        heaviest: np.ndarray | float = 1.0
        if people.weights is not None:
            totals = (sample.partition.totals(weights) for weights in (people.weights, people.weights**2))
            heaviest = np.fmax(max(people.weights.max(), people.heaviest) * divide(*totals), 1)[owners]
        if people.persons is not None:
            # As many trials as would vary like the resamples, or one for each person (Korn and Graubard).
            variances = np.ma.masked_invalid(rates[1:]).var(axis=0).filled(0)
            fewest = divide(trials, people.rows_per_person(sample.partition)[owners])
            like_resamples = divide(rates[0] * (1 - rates[0]), variances)
            trials = np.where(like_resamples > 0, np.clip(like_resamples, fewest, trials), fewest)
        is_plain = sides is None and people.persons is None and sample.weights is None
        return cls(
            replicates=signed_gaps(rates, groups if sides is None else sides, is_ratio),
            groups=groups,
            support=sample.group_units[groups].min(axis=0),
            is_ratio=is_ratio,
            rates=rates[0],
            trials=trials,
            is_binomial=is_plain and not sample.has_queries,
            sides=sides,
            heaviest=heaviest,
        )

    @property
    def _sides(self) -> np.ndarray:
        return self.groups if self.sides is None else self.sides

    @property
    def smoothed_rates(self) -> np.ndarray:
        """Never 0 or 1, so that their logarithms and variances are of use."""
        return (self.rates * self.trials + 0.5) / (self.trials + 1)

    @property
    def binomial_errors(self) -> np.ndarray:
        """The standard errors that the counts alone give, without any resample."""
        rates = self.smoothed_rates
        variances = divide((1 - rates) * (1 / rates if self.is_ratio else rates), self.trials)
        return np.sqrt(variances[self._sides].sum(axis=0))

    @cached_property
    def errors(self) -> np.ndarray:
        return self.binomial_errors if self.is_binomial else np.fmax(self.binomial_errors, super().errors)

    @property
    def steady(self) -> np.ndarray:
        return np.subtract(*np.log(self.smoothed_rates)[self._sides]) if self.is_ratio else super().steady

    @property
    def growth_for_bounds(self) -> np.ndarray:
        return np.zeros(len(self.support)) if self.is_binomial else super().growth_for_bounds

    def signed_bounds(self, tail: float) -> Bounds:
        hits, misses = self.rates * self.trials, (1 - self.rates) * self.trials
        # The exact limits add one row that goes the other way: with weights, the heaviest (Fay and Feuer).
        lows = np.where(hits > 0, special.betaincinv(hits, misses + self.heaviest, tail), 0)
        highs = np.where(misses > 0, 1 - special.betaincinv(misses, hits + self.heaviest, tail), 1)

        def lowest(first: np.ndarray, second: np.ndarray) -> np.ndarray:
            one, other, low, high = self.rates[first], self.rates[second], lows[first], highs[second]
            if not self.is_ratio:
                return one - other - np.hypot(one - low, high - other)
            # The least ratio r at which the lowest `one - r * other` is still 0.
            above, below, both = low * (2 * one - low), high * (2 * other - high), one * other
            with np.errstate(divide="ignore"):
                return np.log(np.nan_to_num(divide(above, both + np.sqrt(np.abs(both**2 - above * below)))))

        low, high = lowest(*self._sides), -lowest(*self._sides[::-1])
        if self.is_binomial:
            return low, high
        resampled = super().signed_bounds(tail)
        return np.minimum(low, resampled[0]), np.maximum(high, resampled[1])
