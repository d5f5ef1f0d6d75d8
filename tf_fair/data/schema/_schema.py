"""What a model remembers of its training table."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd

from tf_fair.data._frames import Frame, as_frame
from tf_fair.data._limits import check_width
from tf_fair.data._messages import listing, notify, spell_number
from tf_fair.data._names import find_columns, get_column, name_key
from tf_fair.data.cells._dates import iso_dates
from tf_fair.data.cells._missing import blank, blank_table
from tf_fair.data.schema._columns import CategoricalColumn, Column, NumericColumn, TextColumn, VectorColumn
from tf_fair.data.schema._grouping import ESTIMATED, Grouping, recorded_column
from tf_fair.data.schema._groups import CROSS, GroupValues, Membership
from tf_fair.data.schema._inference import column_roles, infer_features
from tf_fair.data.schema._label import NO_LABEL, Label, encode_label
from tf_fair.data.schema._leaks import Leaks
from tf_fair.data.schema._proxies import find_proxies
from tf_fair.data.schema._scores import ScoreColumn
from tf_fair.data.schema._targets import (
    Targets,
    encode_counts,
    encode_queries,
    encode_weights,
    first_position,
    read_targets,
)
from tf_fair.data.schema._task import Task
from tf_fair.errors import InputError

_KINDS: dict[str, type] = {
    "numeric": NumericColumn,
    "categorical": CategoricalColumn,
    "text": TextColumn,
    "vector": VectorColumn,
    "score": ScoreColumn,
}
_KIND_NAMES = {column_class: kind for kind, column_class in _KINDS.items()}


@dataclass(frozen=True)
class Schema:
    """The features, label and groups of a task, as found in the training rows.

    Make one with `Schema.infer`. To override it, set a column's kind in the `Task`, or change any part
    with `dataclasses.replace`.

    Attributes:
        task: The task that it was inferred for.
        features: The model's inputs, in table order. Never the label, sensitive or query columns.
        label: The outcome.
        groups: The groups' names.
        protected: The index in `groups` of the group that the task names, else of the smallest.
        group_sizes: How many training rows each group has.
        first_position: The number that the position column gives to the top of a list: 0 or 1.
        group_values: Each group's value in every sensitive column, if an "&" leaves the names unclear.
        literal_columns: The sensitive columns in which a word such as NA names a group, and is no gap.
        recorded_column: The sensitive column that gives the estimated groups where they are known.
        heaviest_weight: The greatest weight of a training row, over their mean. 0 without weights.
    """

    task: Task
    features: tuple[Column, ...]
    label: Label
    groups: tuple[str, ...]
    protected: int
    group_sizes: tuple[int, ...]
    first_position: int = 1
    group_values: GroupValues = ()
    literal_columns: tuple[str, ...] = ()
    recorded_column: str | None = None
    heaviest_weight: float = 0.0

    @classmethod
    def infer(
        cls, frame: Frame, task: Task, *, score: str | None = None, separately: bool = False
    ) -> "Schema":
        """Describes the training rows. Pass no others, or their statistics leak into the model.

        `score` names a column of another system's scores, which becomes a `ScoreColumn`. `separately` allows
        a larger crossing of the sensitive columns, for which no limit will be held.
        """
        frame = as_frame(frame)
        column_roles(frame, task)
        check_width(frame.shape[1])
        frame = blank_table(frame, task.missing)
        label, first, heaviest = NO_LABEL, 1, 0.0
        counts = None if task.count is None else encode_counts(get_column(frame, task.count))
        if task.label is not None:
            _, label = encode_label(get_column(frame, task.label), task.positive, task.gain)
        if task.weight is not None:
            weights = encode_weights(get_column(frame, task.weight))
            heaviest = float(weights.max() / weights[weights > 0].mean())
        if task.position is not None:
            queries = None if task.query is None else encode_queries(get_column(frame, task.query))
            first = first_position(get_column(frame, task.position), queries)
        grouping = Grouping.find(frame, task, separately=separately)
        groups, names, values = grouping.read(frame).codes, grouping.names, grouping.values
        sizes = np.bincount(groups + 1, counts, len(names) + 1)[1:].astype(int)
        protected = 1 if task.protected is not None else int(sizes.argmin())
        is_unclear = len(task.sensitive) > 1 and any(
            CROSS in f" {part} " for parts in values for part in parts
        )
        if not (is_unclear or task.group_probability):
            values = ()
        schema = cls(
            task,
            (),
            label,
            names,
            protected,
            tuple(sizes.tolist()),
            first,
            values,
            grouping.literal_columns,
            recorded_column(frame, task),
            heaviest,
        )

        leaks = Leaks(label.name, schema.targets(frame).labels)
        schema = replace(schema, features=infer_features(frame, task, leaks, score))
        for name, sentence in find_proxies(schema, frame):
            notify(sentence if name_key(name) == name_key(score) else f"{sentence} --drop leaves it out.")
        return schema

    def inputs(self, frame: Frame) -> dict[str, np.ndarray]:
        """One array per feature, with an entry for every row.

        Numbers are of their column's `dtype` and vectors float32 `[rows, length]`, with NaN where missing.
        Categories, text and dates (`YYYY-MM-DD`) are strings, with "" where missing. Columns may come in any
        order or case, and others are ignored.
        """
        frame = as_frame(frame)
        headers = find_columns(frame, [column.name for column in self.features])
        return {
            column.name: column.read(blank(frame[header], self.task.missing))
            for column, header in zip(self.features, headers, strict=True)
        }

    def targets(self, frame: Frame) -> Targets:
        """The encoded label, group, query, weight, position and propensity of every row.

        A table may lack the last three, as one of judged lists does. That gets a warning.
        """
        frame = as_frame(frame)
        return read_targets(frame, self.task, self.label, self.groupings(), self.first_position)

    def check_groups_are_known(self) -> None:
        """Refuses a use that reads each person's group, if the task only estimates it."""
        if self.task.group_probability:
            raise InputError(
                "This needs each person's group, and --group-probability only estimates it. Do without "
                "--use-group and --min-share, or name the groups with --sensitive alone."
            )

    def group_codes(self, frame: pd.DataFrame) -> np.ndarray:
        """Each row's index into `groups`, -1 if missing or unseen. Only the sensitive columns are read."""
        self.check_groups_are_known()
        sensitive = blank_table(frame[find_columns(frame, self.task.sensitive)], self.task.missing)
        return self.groupings()[0].read(sensitive).codes

    def groupings(self) -> list[Grouping]:
        """How a table's rows get these groups, and then those of each of several sensitive attributes."""
        estimates, titles, literal = self.task.group_probability, self._titles, self.literal_columns
        columns, is_pooled = titles[: len(titles) - bool(estimates)], self.task.protected is not None
        found = [
            Grouping(
                CROSS.join(titles), columns, self.groups, self.group_values, literal, is_pooled, estimates
            )
        ]
        for title, names, _ in memberships if len(memberships := self.memberships()) > 1 else ():
            single = Grouping(title, (title,), names, tuple(zip(names)), literal)
            found.append(single if title in columns else replace(single, columns=(), estimates=estimates))
        return found

    @property
    def _titles(self) -> tuple[str, ...]:
        crossed = (name for name in self.task.sensitive if name != self.recorded_column)
        return (*crossed, ESTIMATED) if self.task.group_probability else tuple(crossed)

    def memberships(self) -> list[Membership]:
        """For each sensitive column: its name, its values, and each group's index among them.

        With one column, or with `protected`, there is one entry, whose values are the groups.
        """
        titles = self._titles
        values = self.group_values or [name.split(CROSS) for name in self.groups]
        if (
            len(titles) == 1
            or self.task.protected is not None
            or {len(parts) for parts in values} != {len(titles)}
        ):
            return [Membership(CROSS.join(titles), self.groups, np.arange(len(self.groups)))]
        return [Membership.of(title, column) for title, *column in zip(titles, *values, strict=True)]

    @property
    def directions(self) -> dict[str, int]:
        """1 for each feature that the task calls increasing, and -1 for each decreasing one."""
        signs = {name_key(name): 1 for name in self.task.increasing}
        signs |= {name_key(name): -1 for name in self.task.decreasing}
        return {column.name: sign for column in self.features if (sign := signs.get(name_key(column.name)))}

    def reference_row(self) -> pd.DataFrame:
        """One made-up row of medians, mean vectors, most frequent categories and empty text."""
        return pd.DataFrame({column.name: [_typical(column)] for column in self.features})

    def summary(self) -> pd.DataFrame:
        """One row per feature: its kind, its values and whether any were missing in training."""
        rows = [
            {
                "column": column.name,
                "kind": "date" if getattr(column, "is_date", False) else _KIND_NAMES[type(column)],
                "values": _value_range(column),
                "has_missing": getattr(column, "has_missing", None),
            }
            for column in self.features
        ]
        return pd.DataFrame(rows).set_index("column")

    def to_dict(self) -> dict[str, Any]:
        """The schema as strict JSON data. What format 1 lacks is left out unless it is needed."""
        data: dict[str, Any] = {
            "task": self.task.to_dict(),
            "features": [
                {"kind": _KIND_NAMES[type(column)], **_with_sequences(list, _recorded(column))}
                for column in self.features
            ],
            "label": _with_sequences(list, asdict(self.label)),
            "groups": list(self.groups),
            "protected": self.protected,
            "group_sizes": list(self.group_sizes),
        }
        if self.task.position is not None:
            data["first_position"] = self.first_position
        if self.group_values:
            data["group_values"] = list(map(list, self.group_values))
        if self.literal_columns:
            data["literal_columns"] = list(self.literal_columns)
        if self.recorded_column is not None:
            data["recorded_column"] = self.recorded_column
        if self.heaviest_weight:
            data["heaviest_weight"] = self.heaviest_weight
        return data

    def agrees_with(self, stored: Mapping[str, Any]) -> bool:
        """Whether a stored schema describes the same task and rows, though format 1 recorded less of them."""
        return Schema.from_dict(stored)._essentials() == self._essentials()

    def _essentials(self) -> "Schema":
        features = [
            replace(column, distinct=()) if isinstance(column, NumericColumn) else column
            for column in self.features
        ]
        # The label holds the gain that applies, whether the task names it or not.
        return replace(
            self,
            task=replace(self.task, gain=None),
            features=tuple(features),
            group_values=(),
            heaviest_weight=0.0,
        )

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Schema":
        """The inverse of `to_dict`."""
        try:
            features = [_with_sequences(tuple, column) for column in data["features"]]
            return cls(
                Task(**data["task"]),
                tuple(_KINDS[column.pop("kind")](**column) for column in features),
                Label(**_with_sequences(tuple, data["label"])),
                tuple(data["groups"]),
                int(data["protected"]),
                tuple(data["group_sizes"]),
                int(data.get("first_position", 1)),
                tuple(map(tuple, data.get("group_values", ()))),
                tuple(data.get("literal_columns", ())),
                data.get("recorded_column"),
                float(data.get("heaviest_weight", 0)),
            )
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"The saved schema is damaged, or from a newer tf-fair: {error!r}.") from error


def _recorded(column: Column) -> dict[str, Any]:
    """The column's fields, without those that hold their default, as all do that format 1 lacks."""
    return {
        field.name: value
        for field in fields(column)
        if (value := getattr(column, field.name)) != field.default
    }


def _with_sequences(sequence: type, entries: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: sequence(value) if isinstance(value, list | tuple) else value for key, value in entries.items()
    }


def _typical(column: Column) -> float | str | np.ndarray:
    if isinstance(column, VectorColumn):
        return np.array(column.mean, np.float32)
    if isinstance(column, NumericColumn):
        return iso_dates(np.array([column.median]))[0] if column.is_date else column.median
    return column.categories[0] if isinstance(column, CategoricalColumn) else ""


def _value_range(column: Column) -> str:
    if isinstance(column, CategoricalColumn):
        return listing(column.categories, 3)
    if isinstance(column, TextColumn):
        return f"{len(column.vocabulary):,} words"
    if isinstance(column, VectorColumn):
        return f"{column.length:,} numbers"
    if column.is_date:
        return " to ".join(iso_dates(np.array([column.minimum, column.maximum])))
    return f"{spell_number(column.minimum)} to {spell_number(column.maximum)}"
