"""The adversarial fair classifier (thesis section 5.1)."""

from collections.abc import Sequence
from typing import Any

import keras

from tf_fair.data import Schema
from tf_fair.layers._weights import register
from tf_fair.metrics import Budget
from tf_fair.models._base import FairModel
from tf_fair.models._constraints import DEFAULT_AIM, constraints
from tf_fair.models._direct_ranker import add_adversary, default_encoder
from tf_fair.models._heads import ClassificationHead


@register
class AdversarialClassifier(FairModel):
    """A binary or multi-class classifier whose encoder works against a network that predicts the group.

    `predict` gives a score to rank by: the positive class's probability, or the expected grade.
    `predict_probabilities` and `predict_labels` answer in the user's own labels.

    Args:
        hidden_units: The encoder's layers.
        activation: Their activation.
        encoder: Your own layer from `[rows, features]` to `[rows, width]`, in place of that encoder.
        fairness_weight: The strength of the reversed gradient. By default 1, or 0 under a budget.
        adversary_units: The adversary's hidden layers.
        budget: Its `max_parity` and `max_equalized_odds` are trained for, as in `ConstrainedRanker`.
        aim: The fraction of each limit at which the training rows are held.
    """

    method = "classifier"

    def __init__(
        self,
        schema: Schema,
        *,
        hidden_units: Sequence[int] = (32, 16),
        activation: str = "tanh",
        encoder: keras.layers.Layer | None = None,
        fairness_weight: float | None = None,
        adversary_units: Sequence[int] = (16,),
        budget: Budget | None = None,
        aim: float = DEFAULT_AIM,
        seed: int = 0,
        **options: Any,
    ) -> None:
        network = default_encoder(encoder, hidden_units, activation, seed)
        super().__init__(schema, network, ClassificationHead(schema, seed=seed), seed=seed, **options)
        limits = constraints(
            budget or Budget(), aim, group_count=len(schema.groups), class_count=self.head.outputs
        )
        add_adversary(
            self, float(not limits) if fairness_weight is None else fairness_weight, adversary_units
        )
        for limit in limits:
            self.add_term(limit)
        self.record_settings(hidden_units=hidden_units, activation=activation, encoder=encoder)
        self.record_settings(budget=budget, aim=aim)
