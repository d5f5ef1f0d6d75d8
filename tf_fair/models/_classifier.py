"""The adversarial fair classifier (thesis section 5.1)."""

from collections.abc import Mapping, Sequence
from typing import Unpack

import keras

from tf_fair.budgets import Budget
from tf_fair.data import Schema
from tf_fair.layers import CurveEncoder
from tf_fair.layers._weights import register
from tf_fair.models._base import ModelOptions, Space
from tf_fair.models._budgeted import BUDGET_SPACE, DEFAULT_REGULARIZATION, BudgetedModel, limits_on
from tf_fair.models._direct_ranker import REVERSAL_SPACE, add_adversary, choose_encoder
from tf_fair.models._heads import ClassificationHead
from tf_fair.models._leakage import USUAL_MARGIN, add_bottleneck, leakage_space
from tf_fair.models._share_gap import add_share_gap


@register
class AdversarialClassifier(BudgetedModel):
    """A binary or multi-class classifier whose encoder works against a network that predicts the group.

    `predict` gives a score to rank by: the positive class's probability, or the expected grade.
    `predict_probabilities` and `predict_labels` answer in the user's own labels.

    Args:
        hidden_units: The encoder's layers.
        activation: Their activation.
        encoder: Your own layer from `[rows, features]` to `[rows, width]`, in place of that encoder.
        curves: As in `AdversarialRanker`.
        fairness_weight: The strength of the reversed gradient. By default 1, or 0 under a budget.
        adversary_units: The adversary's hidden layers.
        gap_weight: As in `CorrectionRanker`.
        budget: Its limits on decisions are met as in `ConstrainedRanker`.
        margin: As in `ConstrainedRanker`.
        regularization: As in `ConstrainedRanker`, and only with curves or under a budget.
        estimate_group: False leaves the budget to the remedy `training`, and shifts no score.
        max_leakage: As in `AdversarialRanker`, with a code for each class but the first. No score is then
            shifted, since that would pass the codes by.
        leakage_margin: As in `AdversarialRanker`.
    """

    method = "classifier"
    variable_settings = (*BudgetedModel.variable_settings, "gap_weight")

    def __init__(
        self,
        schema: Schema,
        *,
        hidden_units: Sequence[int] = (32, 16),
        activation: str = "tanh",
        encoder: keras.layers.Layer | None = None,
        curves: bool | None = None,
        fairness_weight: float | None = None,
        adversary_units: Sequence[int] = (16,),
        gap_weight: float | None = None,
        budget: Budget | None = None,
        margin: float = 1.0,
        regularization: float | None = None,
        estimate_group: bool = True,
        max_leakage: float | None = None,
        leakage_margin: float = USUAL_MARGIN,
        seed: int = 0,
        **options: Unpack[ModelOptions],
    ) -> None:
        network = choose_encoder(
            schema,
            encoder,
            curves=curves,
            usual=False,
            noise=options.get("noise"),
            regularization=regularization,
            hidden_units=hidden_units,
            activation=activation,
            seed=seed,
        )
        super().__init__(schema, network, ClassificationHead(schema, seed=seed), seed=seed, **options)
        if encoder is None and isinstance(network, CurveEncoder):
            regularization = network.regularization
            self.record_settings(curves=True)
        elif regularization is None:
            regularization = DEFAULT_REGULARIZATION
        add_bottleneck(self, max_leakage, leakage_margin)
        estimate_group = estimate_group and max_leakage is None
        limits = limits_on(budget, "decisions") if estimate_group else {}
        add_adversary(
            self, float(not limits) if fairness_weight is None else fairness_weight, adversary_units
        )
        add_share_gap(self, gap_weight)
        if limits:
            self._hold(limits, margin=margin, regularization=regularization)
        self.record_settings(hidden_units=hidden_units, activation=activation, encoder=encoder)
        self.record_settings(budget=budget, margin=margin, regularization=regularization)
        if not estimate_group:
            self.record_settings(estimate_group=False)

    @classmethod
    def search_space(cls, schema: Schema, budget: Budget | None) -> Space:
        hiding = leakage_space(budget)
        own = BUDGET_SPACE if limits_on(budget, "decisions") and not hiding else REVERSAL_SPACE
        return super().search_space(schema, budget) | own | hiding

    @classmethod
    def classifies(cls, settings: Mapping[str, object]) -> bool:
        return True
