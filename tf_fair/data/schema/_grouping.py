"""How rows get their group: from sensitive columns, from each group's probability, or from both."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from tf_fair.data._limits import MAX_CROSSED_GROUPS, MAX_GROUPS
from tf_fair.data._messages import first_cell, listing, quote
from tf_fair.data._names import find_column, get_column
from tf_fair.data.cells._distinct import Distinct, find_value, match_texts
from tf_fair.data.cells._values import to_numbers
from tf_fair.data.schema._groups import CROSS, GroupValues, find_groups, match_groups, match_values
from tf_fair.data.schema._task import Task
from tf_fair.errors import InputError

ESTIMATED = "estimated group"
# Probabilities are often rounded, so their sum may miss 1 by this much in a row, and on average.
_ROUNDING, _MEAN_ROUNDING = 0.05, 0.005
_CATCH_ALLS = ("other", "others", "unknown", "none")


class Members(NamedTuple):
    """Who is in which group.

    Attributes:
        codes: Each row's group, -1 if unknown. Where groups are estimated, a fixed draw from the next.
        probabilities: `[rows, groups]` if they are estimated. A row of unknown group has zeros.
    """

    codes: np.ndarray
    probabilities: np.ndarray | None = None


@dataclass(frozen=True)
class Grouping:
    """One division of people into groups, which can be applied to any table.

    Attributes:
        title: Its name in a report.
        columns: The sensitive columns that are crossed.
        names: The groups.
        values: Each group's value in every column, and last its estimated group. May be empty without those.
        literal_columns: The columns in which a word such as NA is a name.
        is_pooled: Group 1 is one value, and group 0 all the rest.
        estimates: Each estimated group's name, and the column of its probability.
    """

    title: str
    columns: tuple[str, ...]
    names: tuple[str, ...]
    values: GroupValues = ()
    literal_columns: tuple[str, ...] = ()
    is_pooled: bool = False
    estimates: tuple[tuple[str, str], ...] = ()

    @classmethod
    def find(cls, frame: pd.DataFrame, task: Task, *, separately: bool = False) -> "Grouping":
        """The crossing of all that the task calls sensitive. Held `separately`, it may be larger."""
        most = MAX_CROSSED_GROUPS if separately else MAX_GROUPS
        recorded = recorded_column(frame, task)
        columns = tuple(name for name in task.sensitive if name != recorded)
        titles = [str(find_column(frame, name)).strip() for name in columns]
        if not task.group_probability:
            _, names, values, literal = find_groups(frame, columns, task.protected, most)
            return cls(CROSS.join(titles), columns, names, values, literal, task.protected is not None)

        estimated = estimated_names(task.group_probability)
        probabilities = _read_probabilities(frame, task.group_probability)
        if not probabilities.any():
            raise InputError("No row has every probability that --group-probability names.")
        if probabilities[:, -1].sum() <= _MEAN_ROUNDING * probabilities.sum() and len(estimated) > 2:
            estimated = estimated[:-1]
        known = find_groups(frame, columns, None, most // len(estimated)) if columns else None
        values = tuple((*parts, name) for parts in (known.values if known else [()]) for name in estimated)
        names, title = tuple(map(CROSS.join, values)), CROSS.join([*titles, ESTIMATED])
        literal = known.literal_columns if known else ()
        grouping = cls(title, columns, names, values, literal, estimates=task.group_probability)
        if task.protected is None:
            return grouping
        index = find_value(task.protected, names, "protected", quote(title))
        rest = names[1 - index] if len(names) == 2 else f"not {names[index]}"
        return replace(grouping, names=(rest, names[index]), values=((), values[index]), is_pooled=True)

    def read(self, frame: pd.DataFrame) -> Members:
        """A value that is none of the groups counts as unknown, or if pooled among the rest."""
        if not self.estimates:
            return Members(
                match_groups(
                    frame, self.columns, self.names, self.is_pooled, self.values, self.literal_columns
                )
            )
        shares = _read_probabilities(frame, self.estimates)
        # For each row, the group that it is in if it is of each estimated one.
        groups = np.column_stack(
            [
                match_values(frame, self.columns, self.values, self.is_pooled, self.literal_columns, name)
                for name in estimated_names(self.estimates)
            ]
        )
        shares = np.where(groups < 0, 0, shares)
        shares /= np.maximum(shares.sum(axis=1, keepdims=True), 1e-12)
        rows, probabilities = np.arange(len(frame)), np.zeros((len(frame), len(self.names)))
        np.add.at(probabilities, (rows[:, None], groups), shares)
        drawn = (shares.cumsum(axis=1) > np.random.default_rng(0).random((len(frame), 1))).argmax(axis=1)
        return Members(np.where(shares.any(axis=1), groups[rows, drawn], -1), probabilities)


def single_tasks(frame: pd.DataFrame, task: Task) -> list[Task]:
    """A task for each sensitive attribute by itself, the estimated one last. None if there is only one."""
    recorded = recorded_column(frame, task)
    tasks = [Task(None, name) for name in task.sensitive if name != recorded]
    tasks += [Task(None, group_probability=task.group_probability)] if task.group_probability else []
    return tasks if len(tasks) > 1 else []


def estimated_names(estimates: Sequence[tuple[str, str]]) -> list[str]:
    """The estimated groups, and last the one that takes what their probabilities leave."""
    names = [name for name, _ in estimates]
    return [*names, f"not {names[0]}" if len(names) == 1 else "all others"]


def recorded_column(frame: pd.DataFrame, task: Task) -> str | None:
    """The sensitive column that holds the estimated groups themselves, for the rows where they are known."""
    names = [name for name, _ in task.group_probability if name.lower() not in _CATCH_ALLS]
    for column in task.sensitive if names else ():
        texts = Distinct.of(get_column(frame, column)).texts
        if not texts or (match_texts(texts, names) >= 0).any():
            return column
    return None


def _read_probabilities(frame: pd.DataFrame, estimates: Sequence[tuple[str, str]]) -> np.ndarray:
    """`[rows, estimated_names]`, with zeros for a row that lacks any."""
    columns = []
    for _, name in estimates:
        series = get_column(frame, name)
        columns.append(to_numbers(series))
        if (is_outside := (columns[-1] < 0) | (columns[-1] > 1 + 1e-6)).any():
            raise InputError(
                f"{first_cell(series, is_outside)}, but a probability is from 0 to 1, such as 0.25 for 25%."
            )
    totals = np.sum(columns, axis=0)
    if (too_much := totals > 1 + _ROUNDING).any():
        raise InputError(
            f"In {too_much.sum():,} rows {listing([name for _, name in estimates])} add up to more than 1, "
            f"and up to {np.nanmax(totals):.3g}. --group-probability takes the groups of one attribute."
        )
    return np.where(np.isnan(totals)[:, None], 0, np.column_stack([*columns, np.maximum(1 - totals, 0)]))
