"""Limits on unfairness, the solver that meets them and the proof that they hold. Needs no TensorFlow."""

from tf_fair.budgets._budget import Budget
from tf_fair.budgets._logs import measure_limits, selected_label
from tf_fair.budgets._proof import ROUNDING, errors_to_spare, is_proven, least_proven_strength, rows_needed
from tf_fair.budgets._rerank import exact_shares, rerank, shares_by_group
from tf_fair.budgets._selection import Selection
from tf_fair.budgets.limits import LIMITS, EqualizedOdds, Figure, ImpactRatio, Limit, Parity, Reading
from tf_fair.budgets.samples import (
    CONFIDENCE,
    NO_TRUTHS,
    NORMAL_QUANTILE,
    TAIL,
    Bootstrap,
    Decisions,
    Estimate,
    Gaps,
    Partition,
    Population,
    RateGaps,
    Sample,
    group_pairs,
    rate,
    spread_around,
)
from tf_fair.budgets.solver import KNOT_COUNT, LOGIT_SHARE, TOO_BLIND, Problem, Shifts, Solution

__all__ = ["LIMITS", "Budget", "Gaps", "Limit", "RateGaps", "Sample", "rerank"]
