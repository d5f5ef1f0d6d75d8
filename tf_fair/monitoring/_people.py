"""Who a log's rows are, as far as its columns say."""

import warnings
from dataclasses import dataclass, replace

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


@dataclass(frozen=True)
class Logged:
    """A log's people.

    Attributes:
        people: In the table's order.
        recorded: The titles of the divisions whose columns the log has.
        obstacle: Why no limit can be measured, if that is plain from the columns.
        notes: What the rows lack.
    """

    people: Population
    recorded: tuple[str, ...]
    obstacle: str | None
    notes: list[str]


def read_logged(
    frame: pd.DataFrame, task: Task, budget: Budget | None, schema: Schema, position_bias: PositionBias | None
) -> Logged:
    """A column that the log lacks is read as empty, so that the rest can be checked."""
    lacking = [name for name in task.group_columns if not has_column(frame, name)]
    as_trained = task.group_probability == schema.task.group_probability
    if not as_trained:
        task = replace(task, sensitive=tuple(name for name in task.sensitive if name not in lacking))
        lacking = []
    needed = [task.within] if task.within and not has_column(frame, task.within) else []
    if task.query and not (
        has_column(frame, task.query)
        and encode_queries(blank(get_column(frame, task.query), task.missing)).max() >= 0
    ):
        needed.append(task.query)
        task = replace(task, query=None)
    if (task.position or task.propensity) and not (
        has_column(frame, task.propensity) or (position_bias and has_column(frame, task.position))
    ):
        # Clicks that are not corrected for their position would show a gap where there is none.
        task = replace(task, label=None, positive=None, gain=None, position=None, propensity=None)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", DataWarning)
        people = read_population(
            frame.assign(**dict.fromkeys(lacking, np.nan)),
            task,
            budget=budget,
            schema=schema,
            as_trained=as_trained,
            position_bias=position_bias,
        )
    notes = [str(warning.message) for warning in caught if warning.category is DataWarning]
    columns = {one.title: {*one.columns, *dict(one.estimates).values()} for one in schema.groupings()}
    recorded = [one for one in people.divisions if columns.get(one.title, set()).isdisjoint(lacking)]
    if recorded:
        notes += [note for note in people.notes if not note.startswith("No figure covers")]
    if recorded and len(recorded) < len(people.divisions):
        notes.append(
            f"The rows lack {listing(lacking)}, so the limits were checked for the other columns only."
        )
    notes += [
        f"{unknown:,} of {len(people.rows):,} rows have no known {quote(one.title)}. The others stand for "
        "them, "
        "which is right if it is unknown at random."
        for one in recorded
        if 0 < (unknown := one.sizes[-1]) < len(people.rows)
    ]
    absent = needed if recorded else lacking
    obstacle = f"The rows lack {listing(absent)}." if absent else None
    return Logged(people, tuple(one.title for one in recorded), obstacle, notes)


def clusters_of(people: Population) -> np.ndarray | None:
    """The same number for rows that are not independent."""
    return people.queries if people.query_count > 1 else people.persons
