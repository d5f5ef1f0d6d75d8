"""The DirectRanker and its fair forms (thesis section 5.2)."""

from collections.abc import Sequence
from typing import Any

import keras

from tf_fair._checks import check_count
from tf_fair.budgets import Budget
from tf_fair.data import Schema
from tf_fair.layers import MLP, register
from tf_fair.models._base import FairModel, Space
from tf_fair.models._heads import PairwiseHead
from tf_fair.models._terms import Adversary, FlippedHead

REVERSAL_SPACE: Space = {"fairness_weight": (0.05, 20.0, 1.0)}


def default_encoder(
    encoder: keras.layers.Layer | None, hidden_units: Sequence[int], activation: str, seed: int
) -> keras.layers.Layer:
    check_count("seed", seed, least=0)
    return MLP(hidden_units, activation=activation, seed=seed, name="encoder") if encoder is None else encoder


def add_adversary(model: FairModel, fairness_weight: float, adversary_units: Sequence[int]) -> None:
    width, groups = model.representation_width, len(model.schema.groups)
    model.add_term(
        Adversary(
            width, groups, fairness_weight=fairness_weight, hidden_units=adversary_units, seed=model.seed
        )
    )
    model.record_settings(fairness_weight=fairness_weight, adversary_units=adversary_units)


def _add_flipped_head(model: FairModel, fairness_weight: float) -> None:
    width, groups = model.representation_width, len(model.schema.groups)
    model.add_term(FlippedHead(width, groups, fairness_weight=fairness_weight, seed=model.seed))
    model.record_settings(fairness_weight=fairness_weight)


@register
class DirectRanker(FairModel):
    """A pairwise ranker without a fairness term (Köppel et al. 2019).

    It compares two rows by `tanh(w . (g(x1) - g(x2)))`, which is reflexive, antisymmetric and transitive.
    `w . g(x)` is then a score for each row, so ranking is a sort.

    Args:
        hidden_units: The layers of the encoder `g`.
        activation: Their activation.
        encoder: Your own layer from `[rows, features]` to `[rows, width]`, in place of that encoder.
        pair_loss: `"squared"` is the papers' `(1 - output)^2` on every pair alike. `"logistic"` is the
            output's cross-entropy, with pairs weighted by their difference in gain, which suits nDCG.
            `"lambda"` also weights them by their difference in place, as LambdaRank does, for the very top.
        list_size: How many rows of one query are drawn together. All their pairs train.
    """

    method = "direct-ranker"

    def __init__(
        self,
        schema: Schema,
        *,
        hidden_units: Sequence[int] = (32, 16),
        activation: str = "tanh",
        encoder: keras.layers.Layer | None = None,
        pair_loss: str = "logistic",
        list_size: int = 16,
        seed: int = 0,
        **options: Any,
    ) -> None:
        super().__init__(
            schema,
            default_encoder(encoder, hidden_units, activation, seed),
            PairwiseHead(schema, pair_loss=pair_loss, list_size=list_size, seed=seed),
            seed=seed,
            **options,
        )
        self.record_settings(hidden_units=hidden_units, activation=activation, encoder=encoder)
        self.record_settings(pair_loss=pair_loss, list_size=list_size)


@register
class AdversarialRanker(DirectRanker):
    """A `DirectRanker` whose encoder works against a network that predicts the group.

    Args:
        fairness_weight: The strength of the reversed gradient. At 0 this is a plain `DirectRanker`.
        adversary_units: The adversary's hidden layers.
    """

    method = "adversarial"

    def __init__(
        self,
        schema: Schema,
        *,
        fairness_weight: float = 1.0,
        adversary_units: Sequence[int] = (16,),
        **options: Any,
    ) -> None:
        super().__init__(schema, **options)
        add_adversary(self, fairness_weight, adversary_units)

    @classmethod
    def search_space(cls, budget: Budget | None) -> Space:
        # A stronger adversary, and a loss that minds the top, keep more nDCG at the same fairness.
        stronger: Space = {"pair_loss": ["lambda"], "list_size": [32], "adversary_units": [[32, 16]]}
        return super().search_space(budget) | REVERSAL_SPACE | stronger


@register
class FlippedRanker(DirectRanker):
    """A `DirectRanker` whose encoder works against a second output that ranks pairs by group.

    Args:
        fairness_weight: The strength of the reversed gradient.
    """

    method = "flipped"

    def __init__(self, schema: Schema, *, fairness_weight: float = 1.0, **options: Any) -> None:
        super().__init__(schema, **options)
        _add_flipped_head(self, fairness_weight)

    @classmethod
    def search_space(cls, budget: Budget | None) -> Space:
        return super().search_space(budget) | REVERSAL_SPACE


@register
class AdversarialFlippedRanker(AdversarialRanker):
    """An `AdversarialRanker` with the `FlippedRanker`'s output too. One `fairness_weight` serves both."""

    method = "adversarial-flipped"

    def __init__(self, schema: Schema, *, fairness_weight: float = 1.0, **options: Any) -> None:
        super().__init__(schema, fairness_weight=fairness_weight, **options)
        _add_flipped_head(self, fairness_weight)

    @classmethod
    def search_space(cls, budget: Budget | None) -> Space:
        return DirectRanker.search_space(budget) | REVERSAL_SPACE
