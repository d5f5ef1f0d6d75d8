"""Labelled rows, made ready once for any number of epochs and models."""

import functools
from collections.abc import Hashable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
import tensorflow as tf
from numpy.typing import ArrayLike

from tf_fair._checks import check_number
from tf_fair.data import Schema, Targets
from tf_fair.data._messages import listing, notify
from tf_fair.errors import InputError
from tf_fair.layers import TableInput
from tf_fair.layers._layout import Layout
from tf_fair.layers._table_input import Prepared
from tf_fair.metrics import PositionBias
from tf_fair.metrics._relevance import gains
from tf_fair.training._batch import Batch, Step
from tf_fair.training._sampling import Drawing, Sampler, make_sampler

Columns = dict[str, tf.Tensor]

# Fairness budgets are steered by whole-list metrics of at most this many training rows.
_MOST_MONITORED_ROWS = 30_000


class NoLabelledRowsError(InputError):
    """A table cannot be used without them, but one window of a stream can be skipped."""


class Tensors(NamedTuple):
    """One entry per row."""

    inputs: Prepared | Columns
    given_labels: tf.Tensor
    propensities: tuple[tf.Tensor, ...]  # one tensor for clicks, and otherwise none
    labels: tf.Tensor
    classes: tf.Tensor
    gains: tf.Tensor
    groups: tf.Tensor  # an index or, where groups are estimated, a probability for each

    def take(self, index: ArrayLike) -> "Tensors":
        return tf.nest.map_structure(lambda values: tf.gather(values, index), self)

    def as_data(self, weights: tf.Tensor, group_count: int, seed: tf.Tensor | None) -> tuple[Step, tf.Tensor]:
        """The `(x, y)` of a step, for rows that make lists of the shape of `weights`."""
        labels, classes, gain = (
            tf.reshape(one, weights.shape) for one in (self.labels, self.classes, self.gains)
        )
        groups = self.groups if self.groups.dtype.is_floating else tf.one_hot(self.groups, group_count)
        batch = Batch(labels, classes, gain, tf.reshape(groups, [*weights.shape, group_count]), weights)
        seen = tf.reshape(self.propensities[0], weights.shape) if self.propensities else None
        return Step(self.inputs, batch, seed, seen), self.given_labels


class Rows:
    """Rows that have a label and some weight, with what training and evaluation need of them."""

    def __init__(self, layout: Layout, columns: Columns, prepared: Prepared, targets: Targets) -> None:
        self.layout, self.columns, self.prepared, self.targets = layout, columns, prepared, targets
        self.schema = layout.schema
        self._rescaled: dict[str, Rows] = {}
        self._samplers: dict[Hashable, Sampler] = {}
        self._corrected: tuple[PositionBias, Rows] | None = None

    @classmethod
    def prepare(cls, table_input: TableInput, columns: Columns, targets: Targets) -> "Rows":
        """Keeps the rows that can be used."""
        schema = table_input.schema
        if schema.label.kind == "absent":
            targets = targets._replace(labels=np.zeros(len(targets.labels)))
        usable = ~np.isnan(targets.labels)
        if targets.queries is not None:
            usable &= targets.queries >= 0
        if not usable.any():
            needed = " and ".join(f"`{name}`" for name in (schema.task.label, schema.task.query) if name)
            raise NoLabelledRowsError(f"No row has a value in {needed}.")
        if targets.weights is not None and not (usable := usable & (targets.weights > 0)).any():
            raise NoLabelledRowsError("Every row with a label has the weight 0.")
        rows = cls(table_input.layout, columns, table_input.prepare(columns), targets)
        return rows if usable.all() else rows.take(np.flatnonzero(usable))

    def read_by(self, table_input: TableInput) -> "Rows":
        """These rows for a model that may rank its numbers in another way than they were prepared in."""
        layout = table_input.layout
        if layout.schema is not self.schema and layout.schema != self.schema:
            raise InputError("These rows were made ready for a model of another schema. Pass the table.")
        if layout.scaling == self.layout.scaling:
            return self
        if layout.scaling not in self._rescaled:
            prepared = table_input.prepare(self.columns)
            self._rescaled[layout.scaling] = Rows(layout, self.columns, prepared, self.targets)
        return self._rescaled[layout.scaling]

    def take(self, index: np.ndarray) -> "Rows":
        inputs = tf.nest.map_structure(lambda values: tf.gather(values, index), (self.columns, self.prepared))
        return Rows(self.layout, inputs[0], inputs[1], self.targets.take(index))

    def seen_by(self, curve: PositionBias | None) -> "Rows":
        """These rows with the curve's propensities, if they have positions and none of their own."""
        if curve is None or self.targets.positions is None or self.targets.propensities is not None:
            return self
        if self._corrected is None or self._corrected[0] is not curve:
            targets = self.targets._replace(propensities=curve.at(self.targets.positions))
            self._corrected = curve, Rows(self.layout, self.columns, self.prepared, targets)
        return self._corrected[1]

    def split(self, share: float) -> tuple["Rows", "Rows"]:
        """The first rows and the last `share` of them, as Keras splits, but in whole queries or persons."""
        check_number("validation_split", share, most=1.0)
        options = (self.targets.queries, self.targets.persons, np.arange(len(self)))
        units = pd.factorize(next(codes for codes in options if codes is not None))[0]
        is_last = (np.cumsum(np.bincount(units)) > int(len(self) * (1 - share)))[units]
        if is_last.all() or not is_last.any():
            raise InputError(f"`validation_split={share}` leaves no rows to train on, or none to validate.")
        return self.take(np.flatnonzero(~is_last)), self.take(np.flatnonzero(is_last))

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
        labels, seen, estimated = self.targets.labels, self.targets.propensities, self.targets.probabilities
        if self.schema.label.gain == "linear":
            # Such labels have an arbitrary unit, and may be too large for float32 to tell apart.
            labels = (labels - labels.mean()) / (labels.std() or 1.0)
        return Tensors(
            self.prepared,
            tf.constant(self.targets.labels, tf.float32),
            () if seen is None else (tf.constant(seen, tf.float32),),
            tf.constant(labels, tf.float32),
            tf.constant(self.classes, tf.int32),
            tf.constant(self.gains, tf.float32),
            tf.constant(self.targets.groups, tf.int32)
            if estimated is None
            else tf.constant(estimated, tf.float32),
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
        if task.label is None:
            return
        if not np.ptp(self.targets.labels):
            raise InputError(f"All training rows have the same `{task.label}`. Add rows with another one.")
        if by_query and not self.has_order:
            raise InputError(
                f"No `{task.query}` has two rows that differ in `{task.label}`, so there is no order to "
                "learn. Name another column with --query, or leave it out to rank one list."
            )

    def check_groups(self) -> None:
        """Refuses rows on which fairness terms would silently do nothing."""
        groups, sensitive = self.targets.groups, listing(self.schema.task.group_columns)
        present = np.unique(groups[groups >= 0])
        if not len(present):
            raise InputError(
                f"No training row's {sensitive} is one of the groups {listing(self.schema.groups)}, so the "
                "model would learn no fairness."
            )
        if len(present) == 1:
            notify(f"The training rows hold one group of {sensitive} alone, so they teach no fairness.")

    def for_drawing(self, drawing: Drawing) -> tuple[Tensors, Sampler]:
        key = (drawing.by_query, drawing.oversamples, drawing.class_weights)
        if key not in self._samplers:
            (labels, groups, queries), weights = self.targets, self.targets.weights
            if drawing.class_weights:
                weights = np.array([*drawing.class_weights, 1])[self.classes] * (
                    1 if weights is None else weights
                )
            self._samplers[key] = make_sampler(
                labels,
                groups,
                queries if drawing.by_query else None,
                weights,
                oversamples=drawing.oversamples,
            )
        tensors = self.tensors._replace(inputs=self.columns) if drawing.raw_columns else self.tensors
        return tensors, self._samplers[key]

    @functools.cached_property
    def monitored(self) -> "Rows":
        """These rows, or a fixed sample of whole queries if they are many."""
        if len(self) <= _MOST_MONITORED_ROWS:
            return self
        units = np.arange(len(self)) if self.targets.queries is None else self.targets.queries
        turn = np.random.default_rng(0).permutation(units.max() + 1)[units]
        last_turn = np.partition(turn, _MOST_MONITORED_ROWS)[_MOST_MONITORED_ROWS]
        return self.take(np.flatnonzero(turn <= last_turn))


def class_values(schema: Schema) -> np.ndarray:
    """What `schema.targets` gives for each of the label's classes."""
    return schema.label.encode(pd.Series(schema.label.classes)) if schema.label.classes else np.zeros(0)


def class_codes(schema: Schema, labels: np.ndarray) -> np.ndarray:
    """Each label's index among the classes, or -1 if it is none of them."""
    return pd.Index(class_values(schema)).get_indexer(labels)


def as_columns(inputs: Mapping[str, np.ndarray | tf.Tensor]) -> Columns:
    """`inputs` holds arrays or tensors. Strings are named as such, since an empty array does not show it."""
    return {
        name: tf.convert_to_tensor(values, tf.string if values.dtype is np.dtype(object) else None)
        for name, values in inputs.items()
    }
