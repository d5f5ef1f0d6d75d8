"""From raw columns to a stock Keras model's inputs."""

import dataclasses
from collections.abc import Collection, Mapping, Sequence

import keras
import numpy as np
import pandas as pd
import tensorflow as tf

from tf_fair.data import CategoricalColumn, NumericColumn, Task, VectorColumn
from tf_fair.data._messages import listing, notify, quote
from tf_fair.data._names import name_key
from tf_fair.data.schema._columns import Column
from tf_fair.errors import InputError
from tf_fair.models.frozen._columns import describe_fed, read_columns
from tf_fair.models.frozen._feeds import Feed, Inputs, Nested, find_feeds, scores_of

Arrays = Mapping[str, np.ndarray]

_TRIED_ROWS = 64
_UNKNOWN_TEXT, _UNKNOWN_INTEGER = "a value that no model knows", 1 - 2.0**31


@dataclasses.dataclass(frozen=True)
class Wiring:
    """A model, and the columns that feed it.

    Attributes:
        feeds: Its inputs.
        is_read: For each, in flat order, whether the score depends on it. Training may use the others.
        columns: What the feeds' columns hold.
        filled: Those whose missing values become the typical one: the median, the mean or the most frequent.
    """

    model: keras.Model
    feeds: Nested
    is_read: Sequence[bool]
    columns: Sequence[Column]
    filled: Collection[str] = ()

    @classmethod
    def of(
        cls, model: keras.Model, frame: pd.DataFrame, task: Task, inputs: Inputs, offered: Sequence[str] = ()
    ) -> "Wiring":
        """A missing number reaches the model as NaN only where `frame` shows that the model deals with it."""
        feeds, is_read = find_feeds(model, frame, inputs, offered)
        columns = describe_fed(feeds, frame, task)
        numeric = {one.name for one in columns if isinstance(one, NumericColumn | VectorColumn)}
        wiring, rows = cls(model, feeds, is_read, columns, numeric), read_columns(columns, frame, task)
        gaps = {
            name: np.flatnonzero(np.isnan(rows[name]).reshape(len(frame), -1).any(axis=1)) for name in numeric
        }
        gappy = sorted(name for name in numeric if len(gaps[name]))
        kept = {
            name
            for name in gappy
            if name not in wiring.looked_up
            and dataclasses.replace(wiring, filled=numeric - {name})._accepts(rows, gaps[name][:_TRIED_ROWS])
        }
        strict = {
            name for name in wiring.looked_up if name not in numeric and not wiring._takes(rows, name, "")
        }
        gappy += sorted(name for name in strict if (rows[name] == "").any())
        if filled := [name for name in gappy if name not in kept]:
            notify(
                f"The model gives no score where {listing(filled)} is missing. It gets a typical value "
                "there: the median, the mean vector or the most frequent text. The export does the same."
            )
        return dataclasses.replace(wiring, filled=numeric - kept | strict)

    def for_scoring(self) -> "Wiring":
        """Without the columns on which the score does not depend."""
        flat = zip(tf.nest.flatten(self.feeds), self.is_read, strict=True)
        feeds = [feed if is_read else dataclasses.replace(feed, columns=()) for feed, is_read in flat]
        columns = [one for one in self.columns if any(one.name in feed.columns for feed in feeds)]
        return dataclasses.replace(self, feeds=tf.nest.pack_sequence_as(self.feeds, feeds), columns=columns)

    @property
    def looked_up(self) -> list[str]:
        """The columns that feed strings or integers."""
        feeds: list[Feed] = tf.nest.flatten(self.feeds)
        return list(dict.fromkeys(name for feed in feeds if not feed.is_of_floats for name in feed.columns))

    def closed_columns(self, rows: Arrays) -> list[str]:
        """Those whose lookup or embedding has no place for an unknown value."""
        return [
            name
            for name in self.looked_up
            if not self._takes(rows, name, _UNKNOWN_TEXT if rows[name].dtype == object else _UNKNOWN_INTEGER)
        ]

    def tensors(self, raw: Mapping[str, tf.Tensor | np.ndarray]) -> Nested:
        """What the model is called with."""
        columns = {one.name: tf.convert_to_tensor(raw[one.name]) for one in self.columns}
        columns |= {
            one.name: _filled(one, columns[one.name]) for one in self.columns if one.name in self.filled
        }
        count = tf.shape(next(iter(columns.values())))[0]
        return tf.nest.map_structure(lambda feed: feed.tensor(columns, count), self.feeds)

    def scores(self, raw: Mapping[str, tf.Tensor | np.ndarray]) -> tf.Tensor:
        return scores_of(self.model, self.tensors(raw))

    def _takes(self, rows: Arrays, name: str, value: str | float) -> bool:
        """Whether a row with that value gets a score. The row is one without other gaps, if there is any."""
        gaps = sum(
            (pd.isna(one) | (one == "" if one.dtype == object else False)).reshape(len(one), -1).any(axis=1)
            for one in rows.values()
        )
        row = {key: values[[np.argmin(gaps)]] for key, values in rows.items()}
        return self._accepts(row | {name: np.full_like(row[name], value)}, np.arange(1))

    def _accepts(self, rows: Arrays, which: np.ndarray) -> bool:
        try:
            return bool(
                np.isfinite(self.scores({name: values[which] for name, values in rows.items()})).all()
            )
        except tf.errors.InvalidArgumentError:
            return False


def check_roles(columns: Sequence[Column], task: Task, use_group: bool) -> None:
    """Refuses a model that reads what it must not, or what is not known when a person is scored."""
    if not columns:
        raise InputError("The model's score depends on none of the table's columns.")
    if task.increasing or task.decreasing:
        raise InputError(
            "tf-fair cannot guarantee the direction of a model that it did not train. Leave `increasing` and "
            "`decreasing` out of the task."
        )
    read = {name_key(column.name) for column in columns}
    for role in ("label", "position", "propensity"):
        if (name := getattr(task, role)) is not None and name_key(name) in read:
            raise InputError(
                f"The model reads {quote(name)}, which is the task's {role} and so is not known when a "
                "person is scored. Fit it without that column."
            )
    if not use_group and (sensitive := [name for name in task.group_columns if name_key(name) in read]):
        raise InputError(
            f"The model reads the sensitive column {listing(sensitive)}. Fit it without, or say so with "
            "`use_group=True` where that is lawful. The report and the export then open with a notice."
        )


def _filled(column: Column, values: tf.Tensor) -> tf.Tensor:
    if isinstance(column, NumericColumn | VectorColumn):
        typical = column.mean if isinstance(column, VectorColumn) else column.median
        return tf.where(tf.math.is_nan(values), tf.constant(typical, values.dtype), values)
    known = column.categories if isinstance(column, CategoricalColumn) else column.vocabulary
    return tf.where(values == "", known[0], values)
