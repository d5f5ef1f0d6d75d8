"""Labelled rows, made ready once for any number of epochs and models."""

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import tensorflow as tf

from tf_fair.data import Schema, Targets
from tf_fair.errors import InputError
from tf_fair.layers import Prepared, TableInput
from tf_fair.metrics import gains
from tf_fair.training._batch import Batch
from tf_fair.training._sampling import Sampler, make_sampler

# Fairness budgets are steered by whole-list metrics of at most this many training rows.
_MOST_MONITORED_ROWS = 30_000


class NoLabelledRowsError(InputError):
    """A table cannot be used without them, but one window of a stream can be skipped."""


class Tensors(NamedTuple):
    """One entry per row."""

    prepared: Prepared
    labels: tf.Tensor
    classes: tf.Tensor
    gains: tf.Tensor
    groups: tf.Tensor

    def take(self, index: Any) -> "Tensors":
        return tf.nest.map_structure(lambda values: tf.gather(values, index), self)

    def as_batch(self, weights: tf.Tensor, group_count: int) -> Batch:
        labels, classes, row_gains, groups = (tf.reshape(values, weights.shape) for values in self[1:])
        return Batch(labels, classes, row_gains, tf.one_hot(groups, group_count), weights)


class Rows:
    """Rows that have a label, with what training and evaluation need of them."""

    def __init__(self, schema: Schema, prepared: Prepared, targets: Targets) -> None:
        self.schema = schema
        usable = ~np.isnan(targets.labels)
        if targets.queries is not None:
            usable &= targets.queries >= 0
        if not usable.any():
            needed = " and ".join(f"`{name}`" for name in (schema.task.label, schema.task.query) if name)
            raise NoLabelledRowsError(f"No row has a value in {needed}.")
        if not usable.all():
            prepared, targets = _take(prepared, targets, np.flatnonzero(usable))
        self.prepared, self.targets = prepared, targets
        self._samplers: dict[bool, Sampler] = {}

    @classmethod
    def from_frame(cls, table_input: TableInput, frame: pd.DataFrame) -> "Rows":
        schema = table_input.schema
        return cls(schema, prepare(table_input, schema.inputs(frame)), schema.targets(frame))

    def __len__(self) -> int:
        return len(self.targets.labels)

    @functools.cached_property
    def gains(self) -> np.ndarray:
        row_gains = gains(self.targets.labels, self.schema.label.gain)
        return row_gains / (row_gains.max() or 1.0)

    @functools.cached_property
    def classes(self) -> np.ndarray:
        return class_codes(self.schema, self.targets.labels)

    @functools.cached_property
    def tensors(self) -> Tensors:
        labels = self.targets.labels
        if self.schema.label.gain == "linear":
            # Such labels have an arbitrary unit, and may be too large for float32 to tell apart.
            labels = (labels - labels.mean()) / (labels.std() or 1.0)
        return Tensors(
            self.prepared,
            tf.constant(labels, tf.float32),
            tf.constant(self.classes, tf.int32),
            tf.constant(self.gains, tf.float32),
            tf.constant(self.targets.groups, tf.int32),
        )

    @functools.cached_property
    def has_order(self) -> bool:
        """Whether any list holds two different labels."""
        labels, queries = self.targets.labels, self.targets.queries
        if queries is None:
            return bool(np.ptp(labels))
        one_label_of_each = np.zeros(queries.max() + 1)
        one_label_of_each[queries] = labels
        return not np.array_equal(one_label_of_each[queries], labels)

    def check_learnable(self, *, by_query: bool) -> None:
        """Refuses rows from which training would silently learn nothing."""
        task = self.schema.task
        if not np.ptp(self.targets.labels):
            raise InputError(f"All training rows have the same `{task.label}`. Add rows with another one.")
        if by_query and not self.has_order:
            raise InputError(
                f"No `{task.query}` has two rows that differ in `{task.label}`, so there is no order to "
                "learn. Name another column with --query, or leave it out to rank one list."
            )

    def sampler(self, *, by_query: bool) -> Sampler:
        if by_query not in self._samplers:
            labels, groups, queries = self.targets.labels, self.targets.groups, self.targets.queries
            self._samplers[by_query] = make_sampler(labels, groups, queries if by_query else None)
        return self._samplers[by_query]

    @functools.cached_property
    def monitored(self) -> "Rows":
        """These rows, or a fixed sample of whole queries if they are many."""
        if len(self) <= _MOST_MONITORED_ROWS:
            return self
        units = np.arange(len(self)) if self.targets.queries is None else self.targets.queries
        turn = np.random.default_rng(0).permutation(units.max() + 1)[units]
        last_turn = np.partition(turn, _MOST_MONITORED_ROWS)[_MOST_MONITORED_ROWS]
        return Rows(self.schema, *_take(self.prepared, self.targets, np.flatnonzero(turn <= last_turn)))


def class_values(schema: Schema) -> np.ndarray:
    """What `schema.targets` gives for each of the label's classes."""
    return schema.label.encode(pd.Series(schema.label.classes)) if schema.label.classes else np.zeros(0)


def class_codes(schema: Schema, labels: np.ndarray) -> np.ndarray:
    """Each label's index among the classes, or -1 if it is none of them."""
    return pd.Index(class_values(schema)).get_indexer(labels)


def prepare(table_input: TableInput, inputs: Mapping[str, Any]) -> Prepared:
    """`inputs` holds arrays or tensors. Strings are named as such, since an empty array does not show it."""
    return table_input.prepare(
        {
            name: tf.convert_to_tensor(values, tf.string if values.dtype is np.dtype(object) else None)
            for name, values in inputs.items()
        }
    )


def _take(prepared: Prepared, targets: Targets, index: np.ndarray) -> tuple[Prepared, Targets]:
    queries = None if targets.queries is None else targets.queries[index]
    return (
        Prepared(*(tf.gather(values, index) for values in prepared)),
        Targets(targets.labels[index], targets.groups[index], queries),
    )
