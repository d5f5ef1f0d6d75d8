"""Relevance and fairness metrics on plain arrays. Nothing here loads TensorFlow.

Scores come first and options are keyword-only. A higher score ranks earlier, and the order of the rows
never matters. Groups can be any values; a missing one, or the integer -1, marks a row that keeps its
place in the ranking but belongs to no group. A metric that lacks the rows or pairs it needs raises
`tf_fair.errors.UndefinedMetricError` with the cause.
"""

from tf_fair.metrics._budget import Budget
from tf_fair.metrics._certificate import certified_parity_gap
from tf_fair.metrics._decisions import equalized_odds, statistical_parity
from tf_fair.metrics._exposure import exposure_ratio, ndkl, top_k_share
from tf_fair.metrics._information import mutual_information
from tf_fair.metrics._pairs import auc, gpa, gpa_matrix
from tf_fair.metrics._relevance import ndcg
from tf_fair.metrics._rnd import rnd

__all__ = [
    "Budget",
    "auc",
    "certified_parity_gap",
    "equalized_odds",
    "exposure_ratio",
    "gpa",
    "gpa_matrix",
    "mutual_information",
    "ndcg",
    "ndkl",
    "rnd",
    "statistical_parity",
    "top_k_share",
]
