"""Searches over methods and settings, on KerasTuner."""

from tf_fair.tuning._cross_validation import cross_validate
from tf_fair.tuning._hypermodel import FairHyperModel
from tf_fair.tuning._result import SearchResult
from tf_fair.tuning._search import Progress, search, sweep
from tf_fair.tuning._settings import (
    BATCH_SIZE,
    build_model,
    check_budget_type,
    check_settings,
    default_method,
    default_settings,
    fit_options,
)

__all__ = ["FairHyperModel", "SearchResult", "cross_validate", "search", "sweep"]
