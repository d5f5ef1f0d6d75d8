"""Audits of anyone's scores: figures with intervals, leakage, reasons and a report. Needs no TensorFlow."""

from tf_fair.audit._audit import audit_scores
from tf_fair.audit._comparison import Scorer, compare_scorers
from tf_fair.audit._evidence import ModelEvidence
from tf_fair.audit._measure import Measurement, measure
from tf_fair.audit.inputs import Audited, cut_at, given_decisions, read_population
from tf_fair.audit.leakage import Leakage, measure_leakage
from tf_fair.audit.reasons import explain_scores, reference_row
from tf_fair.report import (
    Comparison,
    Report,
    plot_group_shares,
    plot_position_bias,
    plot_score_distributions,
    plot_trade_off,
)

__all__ = [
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
