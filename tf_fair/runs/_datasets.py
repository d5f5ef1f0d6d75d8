"""Reads a `tf.data.Dataset` of columns into a table, so that a job can divide its rows."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import tensorflow as tf

from tf_fair.data import Task, _limits
from tf_fair.data._messages import quote
from tf_fair.errors import InputError
from tf_fair.training._datasets import read_pieces
from tf_fair.training._tables import as_series, header_of

_Columns = Mapping[str, tf.Tensor]
_ROWS_PER_PIECE = 2**12


def read_dataset(dataset: tf.data.Dataset, task: Task, argument: str) -> pd.DataFrame:
    """One pass over `columns`, `(columns, label)` or `(columns, label, weight or group)`, batched or not."""
    cardinality = dataset.cardinality()
    if cardinality == tf.data.INFINITE_CARDINALITY:
        raise InputError(f"`{argument}` repeats for ever, and a job reads it whole. Leave `repeat()` out.")
    pieces, rows = [], 0
    try:
        for piece in read_pieces(_in_pieces(dataset, task, argument)):
            pieces.append(pd.DataFrame({name: _as_column(values, name) for name, values in piece.items()}))
            rows += len(pieces[-1])
            if cardinality == tf.data.UNKNOWN_CARDINALITY and rows > _limits.MAX_UNCOUNTED_ROWS:
                raise InputError(
                    f"`{argument}` has not ended after {_limits.MAX_UNCOUNTED_ROWS:,} rows. If it does "
                    "end, give its length with `tf.data.experimental.assert_cardinality`."
                )
    except tf.errors.OpError as error:
        raise InputError(f"Cannot read `{argument}` as columns of one length. {error.message}") from error
    if not pieces:
        raise InputError(f"`{argument}` is an empty dataset.")
    return pd.concat(pieces, ignore_index=True)


def _in_pieces(dataset: tf.data.Dataset, task: Task, argument: str) -> tf.data.Dataset:
    """Large batches of columns. Joining them inside tf.data spares Python a round for each row."""
    specs = _by_name(dataset.element_spec, task, argument)
    for name, spec in specs.items():
        if not isinstance(spec, tf.TensorSpec) or spec.shape.rank is None:
            raise InputError(f"Column {quote(name)} of `{argument}` must be a dense tensor of known rank.")
    shapes = {name: spec.shape for name, spec in specs.items()}
    # A batch's columns share their first dimension, and one row's scalars and vectors do not.
    is_batched = all(shape.rank for shape in shapes.values()) and (
        len({shape[0] for shape in shapes.values()} - {None}) <= 1
    )
    scalars = {header_of(name, shapes) for name in task.target_columns}
    for name, shape in shapes.items():
        widths = [width for width in shape[int(is_batched) :] if width != 1]
        if len(widths) > (0 if name in scalars else 1):
            raise InputError(
                f"Column {quote(name)} of `{argument}` has the shape {shape}, but a job takes one person a "
                "row. `tf_fair.training.flatten_lists` turns padded lists into rows."
            )

    @tf.autograph.experimental.do_not_convert
    def named(*element: _Columns | tf.Tensor) -> _Columns:
        return _by_name(element, task, argument)

    columns = dataset.map(named)
    return columns.rebatch(_ROWS_PER_PIECE) if is_batched else columns.batch(_ROWS_PER_PIECE)


def _by_name(element: _Columns | tuple, task: Task, argument: str) -> dict[str, tf.Tensor]:
    """An element's tensors, or their specs, under the names that the task gives them."""
    parts = element if isinstance(element, tuple) else (element,)
    if not 1 <= len(parts) <= 3 or not isinstance(parts[0], Mapping):
        raise InputError(f"`{argument}` must yield a dict of columns by name, alone or first in a tuple.")
    columns = dict(parts[0])
    for position, part in enumerate(parts[1:]):
        if isinstance(part, Mapping):
            columns |= part
            continue
        name = _third_name(columns, part.dtype, task) if position else task.label
        if name is None:
            role = "weight" if position else "label"
            raise InputError(f"`{argument}` yields a {role} beside its columns. Name it in `Task({role}=)`.")
        columns[header_of(name, columns) or name] = part
    return columns


def _third_name(columns: _Columns, dtype: tf.DType, task: Task) -> str | None:
    """As in a model's `fit`: the group if the columns lack it, and else Keras's sample weight."""
    absent = [name for name in task.sensitive if header_of(name, columns) is None]
    return absent[0] if absent and not dtype.is_floating else task.weight


def _as_column(values: tf.Tensor, name: str) -> pd.Series:
    """A vector is one cell, as it is in a table that was read from Parquet."""
    values = tf.reshape(values, [len(values), -1])
    if values.shape[1] == 1:
        return as_series(values[:, 0], name)
    cells = np.asarray(as_series(tf.reshape(values, [-1]), name)).reshape(values.shape)
    return pd.Series(list(cells), dtype=object)
