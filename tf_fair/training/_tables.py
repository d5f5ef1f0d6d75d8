"""What tables and datasets share on their way to `Rows`."""

from collections.abc import Collection

import numpy as np
import pandas as pd
import tensorflow as tf

from tf_fair.data import Schema, Targets
from tf_fair.data._names import find_columns
from tf_fair.errors import InputError
from tf_fair.metrics._arrays import as_weights

# Columns of our own, for what a user gives beside theirs.
LIST, WEIGHT = "(list)", "(sample weight)"


def target_names(schema: Schema) -> list[str]:
    """The columns without which rows cannot train."""
    task = schema.task
    return [schema.label.name, *task.group_columns, *([task.query] if task.query else [])]


def header_of(name: str, headers: Collection[str]) -> str | None:
    """The header that a table would match to `name`, if any does."""
    try:
        return find_columns(pd.DataFrame(columns=list(headers)), [name])[0]
    except InputError:
        return None


def optional_names(schema: Schema, headers: Collection[str]) -> list[str]:
    """Which of the task's other columns, such as the weight, are among `headers`."""
    needed = target_names(schema)
    return [name for name in schema.task.target_columns if name not in needed and header_of(name, headers)]


def padding_label(schema: Schema, headers: Collection[str]) -> str | None:
    """The header of the labels, if -1 among them marks padding and is no value of its own."""
    is_value = schema.label.minimum < 0 or -1 in schema.label.classes
    return None if is_value else header_of(schema.label.name, headers)


def targets_of(schema: Schema, frame: pd.DataFrame) -> Targets:
    """The table's targets, with padded lists as its queries and `sample_weight` times its own weights."""
    query = schema.task.query
    if query and LIST in frame and header_of(query, frame.columns) is None:
        frame = frame.assign(**{query: frame[LIST]})
    targets = schema.targets(frame)
    if LIST in frame and query is None:
        targets = targets._replace(queries=pd.factorize(frame[LIST])[0])
    if WEIGHT in frame and len(frame):
        weights = frame[WEIGHT].to_numpy()
        as_weights(weights, len(frame))
        own = 1.0 if targets.weights is None else targets.weights
        targets = targets._replace(weights=own * weights.astype(float))
    return targets


def as_series(values: object, name: str) -> pd.Series:
    """One column, by position. Keras users often shape one as `[rows, 1]`."""
    if isinstance(values, pd.Series):
        return values.reset_index(drop=True).rename(name)
    if isinstance(values, tf.Tensor) and values.dtype == tf.string and values.shape.rank == 1:
        distinct, position = tf.unique(values)
        return pd.Series(decoded(distinct)[position.numpy()], dtype=object, name=name)
    array = np.asarray(values)
    if array.shape[1:] not in ((), (1,)) or not array.ndim:
        raise InputError(f"`{name}` must hold one value per row, but has the shape {list(array.shape)}.")
    return pd.Series(array.ravel(), name=name)


def decoded(texts: tf.Tensor) -> np.ndarray:
    return np.array([text.decode(errors="replace") for text in texts.numpy()], object)
