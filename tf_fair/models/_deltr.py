"""DELTR (Zehlike and Castillo 2020)."""

from collections.abc import Sequence
from typing import Unpack

import keras

from tf_fair.budgets import Budget
from tf_fair.data import Schema
from tf_fair.layers._weights import register
from tf_fair.models._base import FairModel, ModelOptions, Space
from tf_fair.models._direct_ranker import default_encoder
from tf_fair.models._heads import ListwiseHead
from tf_fair.models._terms import Exposure


@register
class DELTR(FairModel):
    """A listwise ranker that is penalised when a group gets less exposure than the rest.

    Args:
        fairness_weight: The paper's gamma divided by the square of the list's length, so that one value
            suits lists of any length.
        protected_only: Guards `schema.protected` alone, as the paper does, and not every group.
        hidden_units: The encoder's layers. `()` gives the paper's linear model.
        activation: Their activation.
        encoder: Your own layer from `[rows, features]` to `[rows, width]`, in place of that encoder.
        list_size: A query with more rows is sampled down to this many in each step.
    """

    method = "deltr"

    def __init__(
        self,
        schema: Schema,
        *,
        fairness_weight: float = 1.0,
        protected_only: bool = False,
        hidden_units: Sequence[int] = (32, 16),
        activation: str = "tanh",
        encoder: keras.layers.Layer | None = None,
        list_size: int = 512,
        seed: int = 0,
        **options: Unpack[ModelOptions],
    ) -> None:
        network = default_encoder(encoder, hidden_units, activation, seed)
        super().__init__(
            schema, network, ListwiseHead(schema, list_size=list_size, seed=seed), seed=seed, **options
        )
        guarded = [schema.protected] if protected_only else range(len(schema.groups))
        self.add_term(Exposure(guarded, fairness_weight=fairness_weight))
        self.record_settings(hidden_units=hidden_units, activation=activation, encoder=encoder)
        self.record_settings(
            fairness_weight=fairness_weight, protected_only=protected_only, list_size=list_size
        )

    @classmethod
    def search_space(cls, schema: Schema, budget: Budget | None) -> Space:
        return super().search_space(schema, budget) | {"fairness_weight": (0.05, 200.0, 3.0)}
