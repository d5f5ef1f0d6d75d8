"""What a model remembers of its training table."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from tf_fair.data._cells import Distinct
from tf_fair.data._columns import CategoricalColumn, Column, NumericColumn, TextColumn
from tf_fair.data._dates import iso_dates
from tf_fair.data._inference import column_roles, infer_features
from tf_fair.data._limits import check_width
from tf_fair.data._messages import listing, quote, spell_number
from tf_fair.data._names import find_columns, get_column
from tf_fair.data._targets import Label, Targets, encode_groups, encode_label, encode_queries, match_groups
from tf_fair.data._task import Task
from tf_fair.errors import InputError

_KINDS: dict[str, type] = {"numeric": NumericColumn, "categorical": CategoricalColumn, "text": TextColumn}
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
    """

    task: Task
    features: tuple[Column, ...]
    label: Label
    groups: tuple[str, ...]
    protected: int
    group_sizes: tuple[int, ...]

    @classmethod
    def infer(cls, frame: pd.DataFrame, task: Task) -> "Schema":
        """Describes the training rows. Pass no others, or their statistics leak into the model."""
        column_roles(frame, task)
        check_width(frame.shape[1])
        labels, label = encode_label(get_column(frame, task.label), task.positive)
        groups, names = encode_groups(frame, task.sensitive, task.protected)
        sizes = np.bincount(groups[groups >= 0])
        protected = 1 if task.protected is not None else int(sizes.argmin())

        targets = {
            f"the label {quote(label.name)}": labels,
            "the group": np.where(groups < 0, np.nan, groups),
        }
        if len(task.sensitive) > 1 or task.protected is not None:
            for name in task.sensitive:
                codes = Distinct.of(get_column(frame, name)).ignoring_case().codes
                targets[f"the sensitive column {quote(name)}"] = np.where(codes < 0, np.nan, codes)
        return cls(task, infer_features(frame, task, targets), label, names, protected, tuple(sizes.tolist()))

    def inputs(self, frame: pd.DataFrame) -> dict[str, np.ndarray]:
        """One array per feature, with an entry for every row.

        Numbers are float32, with NaN where missing. Categories, text and dates (`YYYY-MM-DD`) are strings,
        with "" where missing. Columns may come in any order or case, and others are ignored.
        """
        headers = find_columns(frame, [column.name for column in self.features])
        return {
            column.name: column.read(frame[header])
            for column, header in zip(self.features, headers, strict=True)
        }

    def targets(self, frame: pd.DataFrame) -> Targets:
        """The encoded label, group and query of every row."""
        task = self.task
        return Targets(
            self.label.encode(get_column(frame, task.label)),
            match_groups(frame, task.sensitive, self.groups, pooled=task.protected is not None),
            None if task.query is None else encode_queries(get_column(frame, task.query)),
        )

    def reference_row(self) -> pd.DataFrame:
        """One made-up row of medians, most frequent categories and empty text."""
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
        """The schema as strict JSON data."""
        return {
            "task": _with_sequences(list, asdict(self.task)),
            "features": [
                {"kind": _KIND_NAMES[type(column)], **_with_sequences(list, vars(column))}
                for column in self.features
            ],
            "label": _with_sequences(list, asdict(self.label)),
            "groups": list(self.groups),
            "protected": self.protected,
            "group_sizes": list(self.group_sizes),
        }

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
            )
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"The saved schema is damaged, or from a newer tf-fair: {error!r}.") from error


def _with_sequences(sequence: type, fields: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: sequence(value) if isinstance(value, list | tuple) else value for key, value in fields.items()
    }


def _typical(column: Column) -> float | str:
    if isinstance(column, NumericColumn):
        return iso_dates(np.array([column.median]))[0] if column.is_date else column.median
    return column.categories[0] if isinstance(column, CategoricalColumn) else ""


def _value_range(column: Column) -> str:
    if isinstance(column, CategoricalColumn):
        return listing(column.categories, 3)
    if isinstance(column, TextColumn):
        return f"{len(column.vocabulary):,} words"
    if column.is_date:
        return " to ".join(iso_dates(np.array([column.minimum, column.maximum])))
    return f"{spell_number(column.minimum)} to {spell_number(column.maximum)}"
