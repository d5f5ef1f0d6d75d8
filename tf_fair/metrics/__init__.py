"""Relevance and fairness metrics on plain arrays. Nothing here loads TensorFlow.

Scores come first and options are keyword-only. A higher score ranks earlier, and the order of the rows
never matters. Groups can be any values; a missing one, or the integer -1, marks a row of unknown group,
and the rows of known group then stand for all. Weights are relative, so equal ones change nothing.
A metric that lacks the rows or pairs it needs raises `tf_fair.errors.UndefinedMetricError` with the cause.
"""

import importlib
from typing import TYPE_CHECKING, Any

from tf_fair.metrics._arrays import (
    as_codes,
    as_groups,
    as_numbers,
    as_vector,
    as_weights,
    check_same_rows,
    divide,
)
from tf_fair.metrics._certificate import certified_parity_gap
from tf_fair.metrics._decisions import (
    MOST_CLASSES,
    NO_ONE_SELECTED,
    NO_SHARED_LABELS,
    cross_count,
    equalized_odds,
    error_rate_counts,
    impact_ratio,
    labels_are_shared,
    statistical_parity,
)
from tf_fair.metrics._exposure import (
    NO_KNOWN_TOP,
    NO_SHARED_LIST,
    chance_of_top,
    exposure_by_list,
    exposure_ratio,
    lowest_over_highest,
    ndkl,
    ndkl_by_list,
    top_k_share,
)
from tf_fair.metrics._information import as_matrix, mutual_information
from tf_fair.metrics._pairs import NO_PAIRS_BOTH_WAYS, auc, count_pairs, gpa, gpa_matrix, mirror_gaps
from tf_fair.metrics._position_bias import PositionBias, position_bias
from tf_fair.metrics._ranking import Ranking, rank, stable_order, with_ties
from tf_fair.metrics._relevance import NO_LABEL_DIFFERS, gains, ndcg, ndcg_by_list, random_ndcg
from tf_fair.metrics._rnd import NO_MIXED_LIST, rnd, rnd_by_list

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
