"""One file for each limit."""

from tf_fair.budgets.limits._figure import Figure
from tf_fair.budgets.limits._limit import LIMITS, Limit, Reading

# isort: off
# In the order of flags and reports.
from tf_fair.budgets.limits._impact_ratio import ImpactRatio
from tf_fair.budgets.limits._exposure_ratio import ExposureRatio
from tf_fair.budgets.limits._rnd import Rnd
from tf_fair.budgets.limits._gpa import Gpa
from tf_fair.budgets.limits._parity import Parity
from tf_fair.budgets.limits._equalized_odds import EqualizedOdds

__all__ = [
    "LIMITS",
    "EqualizedOdds",
    "ExposureRatio",
    "Figure",
    "Gpa",
    "ImpactRatio",
    "Limit",
    "Parity",
    "Reading",
    "Rnd",
]
