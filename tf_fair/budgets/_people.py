"""The keywords that say who the rows are, which every job takes beside its task and budget."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypedDict, Unpack

from tf_fair.budgets._budget import Budget
from tf_fair.data import Task


class People(TypedDict, total=False):
    """`Task` documents the first four, and `Budget` the last."""

    within: str | None
    person: str | None
    count: str | None
    group_probability: Mapping[str, str] | Sequence[str] | None
    min_group_share: float | None


def with_people(task: Task, budget: Budget | None, **people: Unpack[People]) -> tuple[Task, Budget | None]:
    """The task and the budget, with the keywords that are given in place of their own."""
    if unknown := sorted(people.keys() - People.__annotations__.keys()):
        raise TypeError(f"Got an unexpected keyword argument '{unknown[0]}'.")
    given = {name: value for name, value in people.items() if value is not None}
    if "min_group_share" in given:
        options = {} if budget is None else budget.to_dict()
        options["min_group_share"] = given.pop("min_group_share")
        budget = Budget(**options)
    task = replace(task, **given) if given else task  # type: ignore[arg-type]
    if budget is not None:
        budget.check_measurable(task)
    return task, budget
