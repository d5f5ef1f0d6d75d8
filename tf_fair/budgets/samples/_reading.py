"""Reads who a table's rows are. It knows nothing of scores."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from tf_fair.budgets.samples._coverage import absent_groups, small_groups
from tf_fair.budgets.samples._population import Partition, Population
from tf_fair.data import Label, Schema, Targets, Task
from tf_fair.data._limits import MAX_GROUPS
from tf_fair.data._messages import listing, quote
from tf_fair.data._names import find_columns, get_column, name_key
from tf_fair.data.cells._missing import blank_table
from tf_fair.data.schema._grouping import Grouping, single_tasks
from tf_fair.data.schema._label import encode_label
from tf_fair.data.schema._targets import (
    encode_counts,
    encode_positions,
    encode_queries,
    encode_weights,
    first_position,
    query_names,
    read_targets,
)
from tf_fair.errors import InputError
from tf_fair.metrics import PositionBias

if TYPE_CHECKING:
    from tf_fair.budgets._budget import Budget

_ONE_LIST = "One list cannot stand for others. Add lists, or leave out --query if all rows compete."


def read_population(
    frame: pd.DataFrame,
    task: Task,
    *,
    budget: "Budget | None" = None,
    schema: Schema | None = None,
    as_trained: bool = False,
    position_bias: PositionBias | None = None,
    keep: np.ndarray | None = None,
) -> Population:
    """Finds, checks and encodes the task's columns. `Population.align` then picks out any scores.

    Rows without a query, or of weight 0 outside a model's lists, are left out. A row with a count is there
    so many times.

    Args:
        frame: The table.
        task: Names its columns.
        budget: Says which groups the limits are held for.
        schema: A model's. It gives the label's encoding, and the groups that the rows should cover.
        as_trained: The groups are the schema's, in its order, and other values are unknown. The table may
            lack columns that a model can do without. Otherwise the groups are those of the table.
        position_bias: Turns the task's positions into chances of having been seen.
        keep: Marks the rows to read.
    """
    if budget is not None:
        budget.check_measurable(task)
    separately = budget is not None and budget.separately
    table = _task_columns(frame, task, as_trained)
    # In the lists that a model serves, a row takes its place whatever it weighs.
    is_served_in_lists = schema is not None and task.query is not None
    counts, notes = _times_counted(table, replace(task, weight=None) if is_served_in_lists else task)
    is_read = counts > 0 if keep is None else (counts > 0) & keep
    if not is_read.any():
        raise InputError("No row is left to measure. " + " ".join(notes))
    everyone, table = table[counts > 0], table[is_read]

    shown: list[Grouping] = []
    if as_trained and schema is not None:
        groupings = schema.groupings()
    else:
        groupings, shown = _find_groupings(table, task, separately, notes)
    label = None
    if task.label is not None and schema is not None:
        label = schema.label
    elif task.label is not None:
        _, label = encode_label(get_column(table, task.label), task.positive, task.gain)
    targets = _read_rows(table, task, label, groupings, position_bias)
    copies = np.repeat(np.arange(len(table)), counts[is_read])
    people = _population(task, label, groupings, targets.take(copies), budget, schema)

    obstacle = None
    if absent := absent_groups(people, task, schema, None if is_read.sum() == len(everyone) else everyone):
        obstacle = f"No audited row is of {listing(absent)}. Add such rows, or merge small groups."
        notes.append(f"No figure covers {listing(absent)}, of which no row could be audited.")
    elif task.query is not None and people.query_count == 1:
        obstacle = _ONE_LIST
    elif empty := _empty_columns(table, task.within, task.person):
        obstacle = (
            f"{listing(empty)} is empty in every row, so it cannot say who these people are. Fill it in."
        )
        notes.append(obstacle)
    is_corrected = task.position is not None and task.propensity is None and position_bias is not None
    if is_corrected and position_bias is not None and position_bias.caution:
        notes.append(position_bias.caution)
    tables = [Partition.of_members(one, *one.read(table)).take(copies) for one in shown]
    return replace(
        people,
        source_rows=np.flatnonzero(is_read)[copies],
        index=frame.index,
        tables=tuple(tables),
        obstacle=obstacle,
        position_bias=position_bias if is_corrected else None,
        notes=tuple(notes),
    )


def population_of(schema: Schema, targets: Targets, budget: "Budget | None" = None) -> Population:
    """The second half of `read_population`, for training, which holds rows that are already encoded."""
    return _population(schema.task, schema.label, schema.groupings(), targets, budget, schema)


def _population(
    task: Task,
    label: Label | None,
    groupings: Sequence[Grouping],
    targets: Targets,
    budget: "Budget | None",
    schema: Schema | None,
) -> Population:
    """`groupings` has the crossing, and then each sensitive column's own groups."""
    groups, columns = Partition.of_members(groupings[0], targets.groups, targets.probabilities), []
    if budget is not None and budget.separately and targets.columns is not None:
        for one, codes in zip(groupings[1:], targets.columns.T, strict=True):
            columns.append(Partition.of_members(one, codes, targets.estimates if one.estimates else None))
    strata = None
    if targets.strata is not None:
        codes, names = pd.factorize(targets.strata, sort=True)
        strata = Partition.of(codes, names.tolist(), str(task.within))
    people = Population.of(
        groups,
        targets.labels,
        targets.queries,
        targets.weights,
        columns=columns,
        label=label,
        propensities=None if targets.propensities is None else np.nan_to_num(targets.propensities, nan=1),
        high_is_bad=task.high_is_bad,
        strata=strata,
        persons=targets.persons,
    )
    people = replace(people, heaviest=schema.heaviest_weight if schema else 0.0)
    if budget is None or budget.min_group_share is None:
        return people
    return replace(people, exempt=small_groups(people, budget.min_group_share, schema))


def _task_columns(frame: pd.DataFrame, task: Task, may_lack: bool) -> pd.DataFrame:
    needed = (*task.group_columns, *filter(None, [task.query])) if may_lack else task.target_columns
    find_columns(frame, needed)
    present = set(map(name_key, frame.columns))
    headers = find_columns(frame, [name for name in task.target_columns if name_key(name) in present])
    single = find_columns(frame, [name for name in task.single_role_columns if name_key(name) in present])
    shared = [name for name in (task.within, task.person) if name and name_key(name) != name_key(task.query)]
    single += find_columns(frame, [name for name in shared if name_key(name) in present])
    if repeated := [header for header in single if single.count(header) > 1]:
        raise InputError(f"Column {quote(repeated[0])} is named twice. Give each flag its own column.")
    return blank_table(frame[list(dict.fromkeys(headers))], task.missing)


def _empty_columns(table: pd.DataFrame, *names: str | None) -> list[str]:
    present = [name for name in names if name and name_key(name) in map(name_key, table.columns)]
    return [name for name in present if not query_names(get_column(table, name)).texts]


def _times_counted(table: pd.DataFrame, task: Task) -> tuple[np.ndarray, list[str]]:
    """How many people each row gives, and a note on each cause of there being none."""
    present, counts, notes = set(map(name_key, table.columns)), np.ones(len(table), np.int64), []
    for name, state, times in (
        (task.query, "empty", lambda series: encode_queries(series) >= 0),
        (task.weight, "0", lambda series: encode_weights(series) > 0),
        (task.count, "0", encode_counts),
    ):
        if name is not None and name_key(name) in present:
            found = times(get_column(table, name))
            counts *= found
            if not found.all():
                notes.append(f"Rows left out because {quote(name)} is {state}: {np.sum(found == 0):,}.")
    return counts, notes


def _find_groupings(
    table: pd.DataFrame, task: Task, separately: bool, notes: list[str]
) -> tuple[list[Grouping], list[Grouping]]:
    """Those that `_population` takes, and those that get a table in the report."""
    singles, columns = single_tasks(table, task), []
    if separately and singles and task.protected is not None:
        raise InputError("--protected makes two groups of the crossing, so leave it or --separately out.")
    for single in singles:
        try:
            columns.append(Grouping.find(table, single))
        except InputError as error:
            if separately:
                raise
            notes.append(f"There is no separate table for {listing(single.group_columns)}. {error}")
    try:
        crossing = Grouping.find(table, task)
    except InputError:
        if not (separately and columns):
            raise
        notes.append(
            f"The sensitive columns cross into more than {MAX_GROUPS} groups, or fewer than two. So the "
            f"crossing has no table, and figures without a limit are for {quote(columns[0].title)}."
        )
        return [columns[0], *columns], columns
    groupings = [crossing, *columns] if separately else [crossing]
    if task.protected is None:
        return groupings, [*columns, crossing]
    # Too many values to list is the very case that `protected` is for.
    with contextlib.suppress(InputError):
        unpooled = Grouping.find(table, replace(task, protected=None))
        if len(unpooled.names) == 2:
            return groupings, [*columns, crossing]
        columns.append(unpooled)
    return groupings, [
        *columns,
        replace(crossing, title=f"{crossing.title}: {crossing.names[1]} and the rest"),
    ]


def _read_rows(
    table: pd.DataFrame,
    task: Task,
    label: Label | None,
    groupings: Sequence[Grouping],
    position_bias: PositionBias | None,
) -> Targets:
    """The rows' targets, each of which is one person."""
    present = set(map(name_key, table.columns))
    label = label if name_key(task.label) in present else None
    targets = read_targets(table, replace(task, count=None, position=None), label, groupings)
    if task.query is not None:
        targets = targets._replace(queries=_by_name(get_column(table, task.query)))
    if position_bias is None or task.propensity is not None or name_key(task.position) not in present:
        return targets
    column = get_column(table, str(task.position))
    lists = targets.queries if targets.queries is not None and targets.queries.any() else None
    shown = encode_positions(column, first_position(column, lists))
    # No click on a row that was never shown says nothing.
    return targets._replace(
        labels=np.where(shown < 0, np.nan, targets.labels),
        propensities=np.where(shown < 0, np.nan, position_bias.at(shown)),
    )


def _by_name(series: pd.Series) -> np.ndarray:
    """Numbers queries by name, since their order of appearance would let the file's order steer a seed."""
    codes = encode_queries(series)
    firsts = np.unique(codes, return_index=True)[1]
    return np.argsort(np.argsort(series.iloc[firsts].astype(str).str.strip().to_numpy(object)))[codes]
