"""The interpretable fair ranker (thesis section 5.3)."""

from collections.abc import Sequence
from typing import Any, Unpack

from tf_fair._checks import check_count
from tf_fair.budgets import Budget
from tf_fair.data import Schema
from tf_fair.layers import CorrectionEncoder
from tf_fair.layers._weights import register
from tf_fair.models._base import FairModel, ModelOptions, Space
from tf_fair.models._direct_ranker import add_adversary
from tf_fair.models._heads import PairwiseHead
from tf_fair.models._share_gap import add_share_gap


@register
class CorrectionRanker(FairModel):
    """An `AdversarialRanker` whose encoder adds a readable correction to each of a person's columns.

    The score is linear in the corrected row. `corrections` and `mean_corrections` show what was added. For
    another head, pass a `CorrectionEncoder` as that model's `encoder`.

    Args:
        hidden_units: As in `CorrectionEncoder`.
        scaling: As in `CorrectionEncoder`.
        keep_valid: As in `CorrectionEncoder`.
        fairness_weight: The strength of the reversed gradient.
        adversary_units: The adversary's hidden layers.
        gap_weight: Adds a term that is not in the thesis, with this weight: the squared gap between
            groups' rates of selection, at all depths of the ranking.
        pair_loss: As in `DirectRanker`.
    """

    method = "corrections"
    variable_settings = (*FairModel.variable_settings, "gap_weight")

    def __init__(
        self,
        schema: Schema,
        *,
        hidden_units: Sequence[int] = (32, 16),
        scaling: str = "standard",
        keep_valid: bool = False,
        fairness_weight: float = 1.0,
        adversary_units: Sequence[int] = (16,),
        gap_weight: float | None = None,
        pair_loss: str = "logistic",
        seed: int = 0,
        **options: Unpack[ModelOptions],
    ) -> None:
        check_count("seed", seed, least=0)
        shape: dict[str, Any] = {"hidden_units": hidden_units, "scaling": scaling, "keep_valid": keep_valid}
        super().__init__(
            schema,
            CorrectionEncoder(schema, **shape, seed=seed, name="encoder"),
            PairwiseHead(schema, pair_loss=pair_loss, list_size=16, seed=seed),
            seed=seed,
            **options,
        )
        add_adversary(self, fairness_weight, adversary_units)
        add_share_gap(self, gap_weight)
        self.record_settings(**shape, pair_loss=pair_loss)

    @classmethod
    def search_space(cls, schema: Schema, budget: Budget | None) -> Space:
        # The adversary alone leaves the top of the ranking uneven, and collapses it when it is strong.
        fairer: Space = {"fairness_weight": (0.05, 2.0, 0.5), "gap_weight": (1.0, 5.0, 2.0)}
        return super().search_space(schema, budget) | fairer
