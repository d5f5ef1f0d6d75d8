"""Finds the shifts that keep the most relevance within the limits, for any scorer's plain arrays."""

from tf_fair.budgets.solver._problem import TOO_BLIND, Problem, Solution
from tf_fair.budgets.solver._shifts import KNOT_COUNT, LOGIT_SHARE, Shifts
