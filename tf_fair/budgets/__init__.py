"""Limits on unfairness, the solver that meets them and the proof that they hold. Needs no TensorFlow."""

from tf_fair.budgets._budget import Budget
from tf_fair.budgets._rerank import rerank
from tf_fair.budgets.limits._limit import LIMITS, Limit
from tf_fair.budgets.samples._gaps import Gaps, RateGaps
from tf_fair.budgets.samples._sample import Sample

__all__ = ["LIMITS", "Budget", "Gaps", "Limit", "RateGaps", "Sample", "rerank"]
