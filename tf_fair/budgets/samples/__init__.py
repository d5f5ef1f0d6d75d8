"""Ranked people, their resamples, and the gaps between groups that every limit is made of."""

from tf_fair.budgets.samples._bootstrap import (
    CONFIDENCE,
    NORMAL_QUANTILE,
    TAIL,
    Bootstrap,
    Estimate,
    rate,
    spread_around,
)
from tf_fair.budgets.samples._decisions import NO_TRUTHS, DecisionCounts, Decisions
from tf_fair.budgets.samples._gaps import Gaps, RateGaps, group_pairs
from tf_fair.budgets.samples._pairs import PairFigures
from tf_fair.budgets.samples._population import Partition, Population
from tf_fair.budgets.samples._sample import Sample
