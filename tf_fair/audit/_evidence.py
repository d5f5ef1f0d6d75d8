"""What the maker of a model knows beyond its scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from numpy.typing import ArrayLike

from tf_fair.audit.leakage._strongest import Strongest
from tf_fair.data import Schema
from tf_fair.metrics import PositionBias


@dataclass(frozen=True, kw_only=True, eq=False)
class ModelEvidence:
    """Extra material for `audit_scores`. Every field is optional; arrays follow the audited rows.

    Attributes:
        baseline_scores: The scores of the same network without fairness terms.
        decisions: A classifier's predicted classes, encoded as `Schema.targets` encodes labels.
        baseline_decisions: The same for the classifier without fairness terms.
        thresholds: The model's stored score for each top share. They then say who is selected.
        baseline_thresholds: The same for the model without fairness terms.
        with_group_scores: The scores of a rival that may read the group, and is as fair.
        with_group_decisions: Its classes, if it is a classifier.
        advice: What its maker knows would help, to be shown if the budget does not hold.
        unproven: Why these rows prove nothing of this model, whatever their bounds say.
        cautions: What its maker knows that a reader must hear first.
        remedy: What the remedy changed, as the report's `remedy` holds it.
        ties_by_row: Within a list the earlier row wins a tie, as in `score`. Otherwise ties go by lot.
        position_bias: The curve that the model learned from clicks, over positions from 0. Without it the
            audit learns its own.
        schema: Supplies the label's encoding and gain, and the inputs for the leakage analysis.
        representation: The model's representation, `[rows, width]`.
        leakage: What probes that learned from the training rows read of it. A run sets it for `max_leakage`.
        codes: Each row's code, if the representation has finitely many. Gives `certified_parity_gap`.
        code_count: How many codes the encoder can give.
        trials: A search, one row per trial, with the columns `trial`, `method`, `status`, `relevance`,
            `unfairness`, `on_front` and `winner`. Further columns are settings. Figures are from validation.
        trial_axes: What `relevance` and `unfairness` stand for, in that order.
        cross_validation: Maps a metric's key to its `mean`, `std` and `values` over folds.
        model_card: Facts that JSON can hold. They close the report.
    """

    baseline_scores: ArrayLike | None = None
    decisions: ArrayLike | None = None
    baseline_decisions: ArrayLike | None = None
    thresholds: Sequence[float] | None = None
    baseline_thresholds: Sequence[float] | None = None
    with_group_scores: ArrayLike | None = None
    with_group_decisions: ArrayLike | None = None
    advice: Sequence[str] = ()
    unproven: str | None = None
    cautions: Sequence[str] = ()
    remedy: Mapping[str, Any] | None = None
    ties_by_row: bool = False
    position_bias: PositionBias | None = None
    schema: Schema | None = None
    representation: ArrayLike | None = None
    leakage: Strongest | None = None
    codes: ArrayLike | None = None
    code_count: int | None = None
    trials: pd.DataFrame | None = None
    trial_axes: tuple[str, str] = ("relevance", "unfairness")
    cross_validation: Mapping[str, Mapping[str, Any]] | None = None
    model_card: Mapping[str, Any] | None = None
