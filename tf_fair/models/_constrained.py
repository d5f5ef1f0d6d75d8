"""A ranker trained directly under a fairness budget."""

from typing import Any

from tf_fair.data import Schema
from tf_fair.errors import InputError
from tf_fair.layers._weights import register
from tf_fair.metrics import Budget
from tf_fair.models._constraints import DEFAULT_AIM, constraints
from tf_fair.models._direct_ranker import DirectRanker


@register
class ConstrainedRanker(DirectRanker):
    """A `DirectRanker` that gives up only as much relevance as a limit on rND or GPA asks.

    There is no weight to guess: one multiplier per limit follows the metric of the training rows, which
    `fit` logs as `rnd` or `gpa`. Train it with a falling learning rate (`CosineDecay`) so that it settles.

    Args:
        budget: With `max_rnd`, `max_gpa` or both.
        aim: The fraction of each limit at which the training rows are held. The rest is room for new rows
            to differ, so small tables and small groups need a lower aim.
    """

    method = "constrained"

    def __init__(
        self,
        schema: Schema,
        *,
        budget: Budget | None = None,
        aim: float = DEFAULT_AIM,
        list_size: int = 32,
        **options: Any,
    ) -> None:
        super().__init__(schema, list_size=list_size, **options)
        limits = constraints(budget or Budget(), aim, group_count=len(schema.groups))
        if not limits:
            raise InputError(
                "The `constrained` method needs a budget: give `--max-rnd`, `--max-gpa` or both."
            )
        for limit in limits:
            self.add_term(limit)
        self.record_settings(budget=budget, aim=aim)
