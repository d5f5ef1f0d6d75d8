"""Audits of anyone's scores: figures with intervals, leakage, reasons and a report. Needs no TensorFlow."""

from tf_fair.audit._audit import audit_scores
from tf_fair.audit._evidence import ModelEvidence
from tf_fair.audit._explain import explain_scores, reference_row
from tf_fair.audit._leakage import Leakage, measure_leakage
from tf_fair.report import Report, plot_group_shares, plot_score_distributions, plot_trade_off

__all__ = [
    "Leakage",
    "ModelEvidence",
    "Report",
    "audit_scores",
    "explain_scores",
    "measure_leakage",
    "plot_group_shares",
    "plot_score_distributions",
    "plot_trade_off",
]
