"""A column of vectors has one axis more than the others, which must not be taken for a list's items."""

from collections.abc import Mapping
from typing import TypeVar

import numpy as np
import tensorflow as tf

from tf_fair.data import Schema, VectorColumn
from tf_fair.data._names import name_key
from tf_fair.data.cells._vectors import as_cells
from tf_fair.errors import InputError

Table = TypeVar("Table")
Tensors = dict[str, tf.Tensor]


def _vector_headers(schema: Schema, columns: Mapping[str, object]) -> dict[str, VectorColumn]:
    wanted = {name_key(column.name): column for column in schema.features if isinstance(column, VectorColumn)}
    return {header: wanted[name_key(header)] for header in columns if name_key(header) in wanted}


def with_vector_cells(schema: Schema, x: Table) -> Table | dict[str, object]:
    """A dict of arrays with each vector as one cell, as a table holds it. A table stays as it is."""
    if not isinstance(x, Mapping):
        return x
    columns = dict(x)
    for header in _vector_headers(schema, x):
        values = x[header].to_tensor() if isinstance(x[header], tf.RaggedTensor) else x[header]
        array = np.array(values, object) if isinstance(values, list | tuple) else np.asarray(values)
        if array.ndim > 1 and (array.dtype != object or np.isscalar(array.flat[0])):
            array = as_cells(array)
        columns[header] = array
    return columns


def set_vectors_aside(schema: Schema, columns: Mapping[str, tf.Tensor]) -> tuple[Tensors, Tensors]:
    """In the graph: the columns with a number in place of each vector, and the vectors that they number."""
    numbered, vectors = dict(columns), {}
    for header, column in _vector_headers(schema, columns).items():
        values = tf.cast(columns[header], tf.float32)
        if values.shape.rank is None:
            values = tf.ensure_shape(values, [None, None])
        if not values.shape[-1:].is_compatible_with([column.length]):
            raise InputError(
                f"`{header}` takes vectors of {column.length:,} numbers, but has the shape {values.shape}."
            )
        sizes = tf.unstack(tf.shape(values))
        vectors[column.name] = tf.reshape(values, [-1, sizes[-1]])
        numbers = tf.reshape(tf.range(tf.shape(vectors[column.name])[0]), sizes[:-1])
        numbered[header] = tf.ensure_shape(numbers, values.shape[:-1])
    return numbered, vectors


def with_vectors(columns: Tensors, vectors: Tensors) -> Tensors:
    """Undoes `set_vectors_aside`, however the rows have been arranged since."""
    return columns | {name: tf.gather(values, columns[name]) for name, values in vectors.items()}
