"""Searches over methods and settings, on KerasTuner."""

from tf_fair.tuning._cross_validation import cross_validate
from tf_fair.tuning._hypermodel import FairHyperModel
from tf_fair.tuning._result import SearchResult
from tf_fair.tuning._search import search, sweep

__all__ = ["FairHyperModel", "SearchResult", "cross_validate", "search", "sweep"]
