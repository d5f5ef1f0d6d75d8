"""Who a log's rows are, as far as its columns say."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tf_fair.budgets import Budget
from tf_fair.budgets.samples._population import Population
from tf_fair.budgets.samples._reading import read_population
from tf_fair.data import Schema, Task
from tf_fair.data._messages import listing, quote
from tf_fair.data._names import get_column, has_column
from tf_fair.data.cells._missing import blank
from tf_fair.data.schema._targets import encode_queries
from tf_fair.errors import DataWarning
from tf_fair.metrics import PositionBias

# What a log without each of these columns is taken to mean.
_ASSUMED = {
    "weight": "all count alike",
    "count": "each is one person",
    "person": "each is another person. If people repeat, an alarm may be false",
}


@dataclass(frozen=True)
class Logged:
    """A log's people.

    Attributes:
        people: In the table's order.
        task: Names the columns that were read.
        recorded: The titles of the divisions whose columns the log has.
        obstacle: Why no limit can be measured, if that is plain from the columns.
        notes: What the rows lack.
    """

    people: Population
    task: Task
    recorded: tuple[str, ...]
    obstacle: str | None
    notes: list[str]

    @property
    def has_every_column(self) -> bool:
        """Of those that the limits are measured by, the label apart."""
        return len(self.recorded) == len(self.people.divisions) and self.obstacle is None


def read_logged(
    frame: pd.DataFrame, task: Task, budget: Budget | None, schema: Schema, position_bias: PositionBias | None
) -> Logged:
    """A sensitive column that the log lacks is read as empty, so that the rest can be checked."""
    found, as_trained = _as_far_as_logged(frame, task, position_bias), True
    if task.group_probability != schema.task.group_probability:
        found = replace(found, sensitive=tuple(name for name in task.sensitive if has_column(frame, name)))
        as_trained = False
    lacking = [name for name in found.group_columns if as_trained and not has_column(frame, name)]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", DataWarning)
        people = read_population(
            frame.assign(**dict.fromkeys(lacking, np.nan)),
            found,
            budget=budget,
            schema=schema,
            as_trained=as_trained,
            position_bias=position_bias,
        )
    columns = {one.title: {*one.columns, *dict(one.estimates).values()} for one in schema.groupings()}
    recorded = tuple(
        one.title for one in people.divisions if columns.get(one.title, set()).isdisjoint(lacking)
    )
    needed = [
        getattr(task, role) for role in ("within", "query") if getattr(task, role) != getattr(found, role)
    ]
    absent = needed if recorded else lacking
    notes = [str(warning.message) for warning in caught if warning.category is DataWarning]
    notes += [
        f"The rows lack {quote(getattr(task, role))}, so {assumed}."
        for role, assumed in _ASSUMED.items()
        if getattr(task, role) != getattr(found, role)
    ]
    notes += _who_is_left_out(people, recorded, lacking) if recorded else ()
    return Logged(people, found, recorded, f"The rows lack {listing(absent)}." if absent else None, notes)


def _as_far_as_logged(frame: pd.DataFrame, task: Task, position_bias: PositionBias | None) -> Task:
    """The task without the columns that the log lacks, but for the groups'."""
    roles = ("label", "query", "position", "propensity", "within", *_ASSUMED)
    lacking = {role for role in roles if not has_column(frame, getattr(task, role))}
    if (
        "query" not in lacking
        and encode_queries(blank(get_column(frame, str(task.query)), task.missing)).max() < 0
    ):
        lacking.add("query")
    # Clicks that are not corrected for their position would show a gap where there is none.
    is_corrected = "propensity" not in lacking or ("position" not in lacking and position_bias is not None)
    if "label" in lacking or ((task.position or task.propensity) and not is_corrected):
        lacking |= {"label", "positive", "gain", "position", "propensity"}
    unset: dict[str, Any] = dict.fromkeys(lacking)
    return replace(task, **unset)


def _who_is_left_out(people: Population, recorded: tuple[str, ...], lacking: list[str]) -> Iterator[str]:
    # A group without rows is for `judge_groups` to tell.
    yield from (note for note in people.notes if not note.startswith("No figure covers"))
    if len(recorded) < len(people.divisions):
        yield f"The rows lack {listing(lacking)}, so the limits were checked for the other columns only."
    for one in people.divisions:
        if one.title in recorded and 0 < (unknown := one.sizes[-1]) < len(people.rows):
            yield (
                f"{unknown:,} of {len(people.rows):,} rows have no known {quote(one.title)}. The others "
                "stand "
                "for them, which is right if it is unknown at random."
            )
    if people.exempt:
        yield f"--min-group-share leaves {listing([one.name for one in people.exempt])} out of the limits."


def clusters_of(people: Population) -> np.ndarray | None:
    """The same number for rows that are not independent."""
    return people.queries if people.query_count > 1 else people.persons
