"""A ranker that meets a fairness budget."""

from typing import Unpack

from tf_fair.budgets import Budget
from tf_fair.data import Schema
from tf_fair.errors import InputError
from tf_fair.layers._weights import register
from tf_fair.models._base import Space
from tf_fair.models._budgeted import BUDGET_SPACE, DEFAULT_REGULARIZATION, BudgetedModel, limits_on
from tf_fair.models._direct_ranker import DirectRanker, RankerOptions


@register
class ConstrainedRanker(DirectRanker, BudgetedModel):
    """A `DirectRanker` that gives up only as much relevance as its budget asks.

    It learns each person's expected gain and, from the same columns, their chance of being in each group.
    After each epoch it solves for the shift by those chances that keeps the most relevance within the budget.
    `fit` logs what the training rows then have of each limited metric. The group itself is never an input.

    Args:
        budget: Any limits. Those on decisions, such as `min_impact_ratio`, need `top_share` or `top_k`.
        margin: How far below each limit the training rows are held, in standard errors, so that new rows
            meet it too. Small tables and small groups thus get more room.
        regularization: As in `CurveEncoder`. Without curves it is 2 by default.
    """

    method = "constrained"

    def __init__(
        self,
        schema: Schema,
        *,
        budget: Budget | None = None,
        margin: float = 1.0,
        **options: Unpack[RankerOptions],
    ) -> None:
        super().__init__(schema, **options)
        if (regularization := options.get("regularization")) is None:
            regularization = self.settings.get("regularization", DEFAULT_REGULARIZATION)
        limits = limits_on(budget, *(("ranking",) if self.selection is None else ("ranking", "decisions")))
        if not budget:
            raise InputError(
                "The `constrained` method needs a budget on its scores, such as `--min-impact-ratio` or "
                "`--max-rnd`."
            )
        for limit in budget.rules:
            if limit not in limits and (limit.always_proven or not limits):
                raise InputError(
                    f"`{limit.flag}` needs to know who is selected. Give `--top-share` or `--top-k`, or let "
                    "`--method classifier` decide. A limit on the ranking, such as `--max-rnd`, needs none."
                )
        self._hold(limits, margin=margin, regularization=regularization)
        self.record_settings(budget=budget, margin=margin, regularization=regularization)

    @classmethod
    def search_space(cls, schema: Schema, budget: Budget | None) -> Space:
        # Under a proof, the run works out the margin that will pass.
        margin: Space = {} if budget and budget.needs_proof else {"margin": BUDGET_SPACE["margin"]}
        return super().search_space(schema, budget) | margin
