"""What `fit`, `evaluate` and `predict` accept: a DataFrame, a dict of columns or a `tf.data.Dataset`."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import tensorflow as tf

from tf_fair.data import Column, NumericColumn, Schema, find_columns
from tf_fair.errors import InputError
from tf_fair.layers import Prepared, TableInput
from tf_fair.training._rows import Rows, prepare

Data: TypeAlias = pd.DataFrame | Mapping[str, Any] | tf.data.Dataset
Columns = dict[str, tf.Tensor]

# Small batches are joined inside tf.data, which spares Python a round for each.
_ROWS_PER_PIECE = 2**14


def as_frame(x: Any) -> pd.DataFrame:
    if isinstance(x, pd.DataFrame):
        return x
    if not isinstance(x, Mapping):
        raise InputError(
            "Pass a DataFrame, a dict of columns or a tf.data.Dataset of such dicts, not "
            f"{type(x).__name__}: columns are matched by name."
        )
    columns = {name: _as_series(values, name) for name, values in x.items()}
    lengths = {name: len(values) for name, values in columns.items()}
    if len(set(lengths.values())) > 1:
        raise InputError(f"All columns must be equally long, but their lengths are {lengths}.")
    return pd.DataFrame(columns)


def as_rows(table_input: TableInput, x: Any, y: Any = None) -> Rows:
    """All of `x`, with the labels `y` if they are given apart."""
    if isinstance(x, Rows):
        return x
    if isinstance(x, tf.data.Dataset):
        refuse_labels_beside_dataset(y)
        return join_rows(table_input, _all_pieces(table_input.schema, x, with_targets=True))
    frame = as_frame(x)
    if y is not None:
        labels = _as_series(y, "y")
        if len(labels) != len(frame):
            raise InputError(f"`y` has {len(labels):,} labels, but `x` has {len(frame):,} rows.")
        frame = frame.assign(**{table_input.schema.task.label: labels.array})
    return Rows.from_frame(table_input, frame)


def as_prepared(table_input: TableInput, x: Data) -> Prepared:
    """The features of all of `x`."""
    schema = table_input.schema
    if not isinstance(x, tf.data.Dataset):
        return prepare(table_input, schema.inputs(as_frame(x)))
    parts = [_prepare_piece(table_input, piece) for piece in _all_pieces(schema, x, with_targets=False)]
    return Prepared(*(tf.concat(values, 0) for values in zip(*parts, strict=True)))


def refuse_labels_beside_dataset(y: Any) -> None:
    if y is not None:
        raise InputError("A dataset brings its own labels, so leave `y` out.")


def target_names(schema: Schema) -> list[str]:
    task = schema.task
    return [task.label, *task.sensitive, *([task.query] if task.query else [])]


def pieces(schema: Schema, dataset: tf.data.Dataset, *, with_targets: bool) -> tf.data.Dataset:
    """The needed columns as flat tensors, from elements `columns` or `(columns, label[, group])`."""
    targets = target_names(schema)
    needed = [column.name for column in schema.features] + (targets if with_targets else [])

    def by_name(columns: Any, *beside: Any) -> dict[str, Any]:
        if not isinstance(columns, Mapping):
            raise InputError("A dataset must yield a dict of columns by name, alone or first in a tuple.")
        return {**columns, **dict(zip(targets, beside, strict=False))}

    spec = dataset.element_spec
    present = by_name(*spec) if isinstance(spec, tuple) else by_name(spec)
    headers = find_columns(pd.DataFrame(columns=list(present)), needed)

    @tf.autograph.experimental.do_not_convert
    def select(*element: Any) -> Columns:
        columns = by_name(*element)
        return {name: tf.reshape(columns[header], [-1]) for name, header in zip(needed, headers, strict=True)}

    return dataset.map(select).rebatch(_ROWS_PER_PIECE)


def read_pieces(dataset: tf.data.Dataset) -> Iterator[Columns]:
    """One pass. tf.data wraps what a generator raises, and this gives an `InputError` its type back."""
    try:
        yield from dataset
    except tf.errors.OpError as error:
        if found := re.search(r"\bInputError: (.*)", error.message):
            raise InputError(found[1]) from error
        raise


def join_rows(table_input: TableInput, parts: list[Columns]) -> Rows:
    schema = table_input.schema
    columns = {name: tf.concat([part[name] for part in parts], 0) for name in parts[0]}
    targets = pd.DataFrame({name: _as_series(columns[name], name) for name in target_names(schema)})
    return Rows(schema, _prepare_piece(table_input, columns), schema.targets(targets))


def _all_pieces(schema: Schema, dataset: tf.data.Dataset, *, with_targets: bool) -> list[Columns]:
    if dataset.cardinality() == tf.data.INFINITE_CARDINALITY:
        raise InputError("The dataset repeats for ever, so it cannot be scored. Leave `repeat()` out.")
    if not (parts := list(read_pieces(pieces(schema, dataset, with_targets=with_targets)))):
        raise InputError("The dataset is empty.")
    return parts


def _prepare_piece(table_input: TableInput, columns: Columns) -> Prepared:
    features = table_input.schema.features
    return prepare(table_input, {column.name: _read(column, columns[column.name]) for column in features})


def _read(column: Column, values: tf.Tensor) -> Any:
    """By the rules and checks of a DataFrame's column, so that both give the same scores."""
    if values.dtype != tf.string or (isinstance(column, NumericColumn) and not column.is_date):
        return column.read(_as_series(values, column.name))
    distinct, position = tf.unique(values)
    try:
        texts = column.read(pd.Series(_decoded(distinct), name=column.name))
    except InputError:
        # Again on every row, so that the message names the right one.
        return column.read(_as_series(values, column.name))
    return tf.gather(tf.constant(texts, tf.string), position)


def _as_series(values: Any, name: str) -> pd.Series:
    """One column, by position. Keras users often shape one as `[rows, 1]`."""
    if isinstance(values, pd.Series):
        return values.reset_index(drop=True).rename(name)
    if isinstance(values, tf.Tensor) and values.dtype == tf.string and values.shape.rank == 1:
        distinct, position = tf.unique(values)
        return pd.Series(_decoded(distinct)[position.numpy()], dtype=object, name=name)
    array = np.asarray(values)
    if array.shape[1:] not in ((), (1,)) or not array.ndim:
        raise InputError(f"`{name}` must hold one value per row, but has the shape {list(array.shape)}.")
    return pd.Series(array.ravel(), name=name)


def _decoded(texts: tf.Tensor) -> np.ndarray:
    return np.array([text.decode(errors="replace") for text in texts.numpy()], object)
