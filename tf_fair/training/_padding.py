"""Between rows and the padded `(lists, items)` tensors in which TF-Ranking's users hold their data."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
import tensorflow as tf

from tf_fair.data import Schema
from tf_fair.data.cells._vectors import as_cells
from tf_fair.errors import InputError
from tf_fair.training._vectors import set_vectors_aside, with_vectors

MASK = "mask"
_MOST_PADDED_VALUES = 2**22


def is_padded(values: object) -> bool:
    """Whether this is `[lists, items]`. A single column is how Keras users often shape plain rows."""
    shape = _shape(values)
    return len(shape) == 2 and shape[1] != 1


def in_one_form(columns: Mapping[str, Any]) -> dict[str, Any]:
    """TF-Ranking's ragged and `[lists, items, 1]` columns, and KerasRS's dict of labels, as padded ones."""
    plain = dict(columns)
    for name, values in columns.items():
        if isinstance(values, Mapping) and "labels" in values:
            plain |= {MASK: values[MASK]} if MASK in values else {}
            values = values["labels"]
        if isinstance(values, tf.RaggedTensor):
            plain.setdefault(MASK, tf.sequence_mask(values.row_lengths()))
            values = values.to_tensor()
        plain[name] = values[..., 0] if hasattr(values, "shape") and _shape(values)[2:] == (1,) else values
    return plain


def flatten_lists(
    columns: Mapping[str, Any], *, label: str | None = None, query: str = "list"
) -> pd.DataFrame:
    """A table with one row for each item of some padded lists, for `Schema.infer` or an audit.

    Args:
        columns: `[lists, items]` arrays by name, or `[lists, items, length]` for vectors. One of `[lists]`
            holds a value for each whole list. Padding is where the one called `"mask"` is false.
        label: Padding is also where this column is -1.
        query: The column that numbers the lists. It is added, unless `columns` has it.
    """
    arrays = {name: _as_array(values) for name, values in in_one_form(columns).items()}
    is_item = item_mask(arrays, label)
    arrays = {query: np.arange(len(is_item))} | {
        name: values for name, values in arrays.items() if name != MASK
    }
    return pd.DataFrame(
        {name: _spread(name, values, is_item.shape)[is_item] for name, values in arrays.items()}
    )


def item_mask(columns: Mapping[str, tf.Tensor | np.ndarray], label: str | None = None) -> np.ndarray:
    """`[lists, items]`, false for padding."""
    shape = next((np.shape(values) for values in columns.values() if is_padded(values)), None)
    if shape is None:
        raise InputError("No column has the shape [lists, items].")
    is_item = _spread(MASK, np.asarray(columns.get(MASK, np.ones(shape))), shape).astype(bool)
    return is_item if label is None else is_item & (_spread(label, np.asarray(columns[label]), shape) != -1)


def spread_over_items(columns: Mapping[str, tf.Tensor]) -> dict[str, tf.Tensor]:
    """Gives each `[lists]` or `[lists, 1]` tensor the `[lists, items]` shape of the others."""
    shape = tf.shape(next(values for values in columns.values() if is_padded(values)))
    return {
        name: tf.broadcast_to(values if values.shape.rank == 2 else values[:, None], shape)
        for name, values in columns.items()
    }


def as_items(
    schema: Schema, inputs: Mapping[str, tf.Tensor]
) -> tuple[dict[str, tf.Tensor], tf.Tensor | None]:
    """In the graph: `[rows]` columns and, if they came with two axes, which places in them hold an item."""
    inputs = in_one_form(inputs)
    columns = {column.name: tf.convert_to_tensor(inputs[column.name]) for column in schema.features}
    numbered, vectors = set_vectors_aside(schema, columns)
    if all(values.shape.rank != 2 for values in numbered.values()):
        return columns, None
    columns = spread_over_items(numbered) if any(map(is_padded, numbered.values())) else numbered
    is_item = tf.ones(tf.shape(next(iter(columns.values()))), tf.bool)
    if MASK in inputs and MASK not in columns:
        is_item &= tf.cast(inputs[MASK], tf.bool)
    return with_vectors(
        {name: tf.reshape(values, [-1]) for name, values in columns.items()}, vectors
    ), is_item


def padded_lists(queries: np.ndarray | None, rows: int) -> Iterator[np.ndarray]:
    """Row numbers as `[lists, items]` with -1 for padding, in blocks of bounded size."""
    lists = np.zeros(rows, int) if queries is None else np.unique(queries, return_inverse=True)[1]
    sizes, order = np.bincount(lists), np.argsort(lists, kind="stable")
    starts, left = np.cumsum(sizes) - sizes, np.argsort(-sizes, kind="stable")
    while len(left):
        places = np.arange(max(sizes[left[0]], 2))  # Lists of one item would pass for pointwise rows.
        block, left = np.split(left, [max(1, _MOST_PADDED_VALUES // len(places))])
        yield np.where(places < sizes[block, None], order.take(starts[block, None] + places, mode="clip"), -1)


def _shape(values: object) -> tuple[int | None, ...]:
    shape = values.shape if hasattr(values, "shape") else np.asarray(values, object).shape
    return () if isinstance(shape, tf.TensorShape) and shape.rank is None else tuple(shape)


def _as_array(values: object) -> np.ndarray:
    array = np.asarray(values)
    if array.dtype.kind in "OS":
        decode = np.frompyfunc(
            lambda cell: cell.decode(errors="replace") if isinstance(cell, bytes) else cell, 1, 1
        )
        return decode(array)
    return as_cells(array) if array.ndim == 3 else array


def _spread(name: str, values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    if values.shape not in (shape, shape[:1], (shape[0], 1)):
        raise InputError(
            f"`{name}` has the shape {list(values.shape)}, but the lists need {list(shape)} or {[shape[0]]}."
        )
    return np.broadcast_to(values.reshape(shape[0], -1), shape)
