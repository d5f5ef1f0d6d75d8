"""Relevance and fairness metrics on plain arrays. Nothing here loads TensorFlow.

Scores come first and options are keyword-only. A higher score ranks earlier, and the order of the rows
never matters. Groups can be any values; a missing one, or the integer -1, marks a row of unknown group,
and the rows of known group then stand for all. Weights are relative, so equal ones change nothing.
A metric that lacks the rows or pairs it needs raises `tf_fair.errors.UndefinedMetricError` with the cause.
"""

import importlib
from typing import TYPE_CHECKING, Any

from tf_fair.metrics._certificate import certified_parity_gap
from tf_fair.metrics._decisions import equalized_odds, impact_ratio, statistical_parity
from tf_fair.metrics._exposure import exposure_ratio, ndkl, top_k_share
from tf_fair.metrics._information import mutual_information
from tf_fair.metrics._pairs import auc, gpa, gpa_matrix
from tf_fair.metrics._position_bias import PositionBias, position_bias
from tf_fair.metrics._relevance import ndcg
from tf_fair.metrics._rnd import rnd

if TYPE_CHECKING:
    from tf_fair.budgets import Budget

__all__ = [
    "Budget",
    "PositionBias",
    "auc",
    "certified_parity_gap",
    "equalized_odds",
    "exposure_ratio",
    "gpa",
    "gpa_matrix",
    "impact_ratio",
    "mutual_information",
    "ndcg",
    "ndkl",
    "position_bias",
    "rnd",
    "statistical_parity",
    "top_k_share",
]


def __getattr__(name: str) -> Any:
    # A released path to a class of `budgets`, which is built on this package.
    if name == "Budget":
        return importlib.import_module("tf_fair.budgets").Budget
    raise AttributeError(f"module 'tf_fair.metrics' has no attribute {name!r}")
