"""Audits of anyone's scores: figures with intervals, leakage, reasons and a report. Needs no TensorFlow."""

from tf_fair.audit._audit import audit_scores
from tf_fair.audit._evidence import ModelEvidence
from tf_fair.audit.leakage._leakage import Leakage, measure_leakage
from tf_fair.audit.reasons._explain import explain_scores
from tf_fair.report._alternatives import Alternatives
from tf_fair.report._comparison import Comparison
from tf_fair.report._plots import (
    plot_group_shares,
    plot_position_bias,
    plot_score_distributions,
    plot_trade_off,
)
from tf_fair.report._report import Report

__all__ = [
    "Alternatives",
    "Comparison",
    "Leakage",
    "ModelEvidence",
    "Report",
    "audit_scores",
    "explain_scores",
    "measure_leakage",
    "plot_group_shares",
    "plot_position_bias",
    "plot_score_distributions",
    "plot_trade_off",
]
