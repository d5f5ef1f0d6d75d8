"""What `fit`, `evaluate` and `predict` accept: a DataFrame, a dict of columns or a `tf.data.Dataset`."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import tensorflow as tf

from tf_fair._checks import check_number
from tf_fair.data import Schema
from tf_fair.data._frames import Frame, as_frame, is_table
from tf_fair.data._messages import listing
from tf_fair.data.schema._targets import encode_weights
from tf_fair.errors import InputError
from tf_fair.layers import TableInput
from tf_fair.layers._table_input import Prepared
from tf_fair.metrics._arrays import check_same_rows
from tf_fair.training._datasets import all_pieces, join_features, join_rows, lists_of_dataset
from tf_fair.training._padding import MASK, flatten_lists, in_one_form, is_padded, item_mask
from tf_fair.training._rows import Columns, Rows, as_columns
from tf_fair.training._tables import LIST, WEIGHT, as_series, header_of, padding_label, targets_of
from tf_fair.training._vectors import with_vector_cells

Data: TypeAlias = Frame | Mapping[str, Any] | tf.data.Dataset


def as_rows(table_input: TableInput, x: Any, y: Any = None, sample_weight: Any = None) -> Rows:
    """All of `x`, with the labels `y` and the rows' weights if they are given apart."""
    schema = table_input.schema
    if isinstance(x, Rows | tf.data.Dataset):
        refuse_beside_dataset(y=y, sample_weight=sample_weight)
        if isinstance(x, Rows):
            return x.read_by(table_input)
        return join_rows(table_input, all_pieces(schema, x, with_targets=True))
    beside = {"y": y, "sample_weight": sample_weight}
    _check_kind(x)
    x = with_vector_cells(schema, x)
    check_same_rows(**({"x": x} if is_table(x) else _by_text(x)) | beside)
    names = {"y": schema.label.name, "sample_weight": WEIGHT}
    given = {name: values for name, values in beside.items() if values is not None}
    if _holds_lists(schema, x):
        columns = {**x, **{names[name]: values for name, values in given.items()}}
        frame = flatten_lists(columns, label=padding_label(schema, columns), query=LIST)
    else:
        frame = _as_frame(x)
        for name, values in given.items():
            column = as_series(values, name)
            if len(column) != len(frame):
                unit = "labels" if name == "y" else "weights"
                raise InputError(f"`{name}` has {len(column):,} {unit}, but `x` has {len(frame):,} rows.")
            frame = frame.assign(**{names[name]: column.array})
    return Rows.prepare(table_input, as_columns(schema.inputs(frame)), targets_of(schema, frame))


def read_features(schema: Schema, x: Data) -> tuple[Columns, np.ndarray | None]:
    """The raw feature columns of all of `x` and, if it holds padded lists, where in them the rows stood."""
    if isinstance(x, tf.data.Dataset):
        parts = all_pieces(schema, x, with_targets=False)
        return join_features(schema, parts), lists_of_dataset(parts)
    _check_kind(x)
    x = with_vector_cells(schema, x)
    if _holds_lists(schema, x):
        return as_columns(schema.inputs(flatten_lists(x, query=LIST))), item_mask(in_one_form(x))
    return as_columns(schema.inputs(_as_frame(x))), None


def read_weights(schema: Schema, x: Data) -> np.ndarray | None:
    """The weight column of a table that may have no labels, if the task and the table have one."""
    if schema.task.weight is None or isinstance(x, tf.data.Dataset):
        return None
    x = with_vector_cells(schema, x)
    frame = flatten_lists(x, query=LIST) if _holds_lists(schema, x) else _as_frame(x)
    header = header_of(schema.task.weight, frame.columns)
    return None if header is None else encode_weights(frame[header])


def as_prepared(table_input: TableInput, x: Data) -> Prepared:
    """The features of all of `x`."""
    return table_input.prepare(read_features(table_input.schema, x)[0])


def index_of(x: Data) -> pd.Index | None:
    return x.index if isinstance(x, pd.DataFrame) else None


def first_batches(x: Any, steps: int | None) -> Any:
    if steps is not None and not isinstance(x, tf.data.Dataset):
        raise InputError("`steps` counts a dataset's batches. To use part of a table, pass that part.")
    return x if steps is None else x.take(steps)


def refuse_beside_dataset(**arguments: Any) -> None:
    for name, values in arguments.items():
        if values is not None:
            raise InputError(f"A dataset brings its own labels and weights, so leave `{name}` out.")


def weights_of_classes(schema: Schema, class_weight: Mapping[Any, float] | None) -> tuple[float, ...]:
    """Keras's `class_weight`, whose keys are the user's labels or their indices, as one weight a class."""
    if not class_weight:
        return ()
    classes = schema.label.classes
    if not classes:
        raise InputError(f"`{schema.label.name}` is a number without classes. Use `sample_weight`.")
    keys = classes if set(class_weight) <= set(classes) else range(len(classes))
    for key, weight in class_weight.items():
        if key not in keys:
            raise InputError(f"`class_weight` names {key!r}, but the classes are {listing(classes)}.")
        check_number("class_weight", weight)
    return tuple(float(class_weight.get(key, 1)) for key in keys)


def _check_kind(x: Any) -> None:
    if not (is_table(x) or isinstance(x, Mapping)):
        raise InputError(
            "Pass a DataFrame, a dict of columns or a tf.data.Dataset of such dicts, not "
            f"{type(x).__name__}: columns are matched by name."
        )


def _holds_lists(schema: Schema, x: Any) -> bool:
    holds_lists = isinstance(x, Mapping) and any(map(is_padded, in_one_form(x).values()))
    if holds_lists and MASK in [column.name for column in schema.features]:
        raise InputError(f"In padded lists `{MASK}` marks the padding, so give that feature another name.")
    return holds_lists


def _by_text(columns: Mapping[Any, Any]) -> dict[str, Any]:
    return {f"x[{name!r}]": values for name, values in columns.items()}


def _as_frame(x: Frame | Mapping[str, Any]) -> pd.DataFrame:
    if not isinstance(x, Mapping):
        return as_frame(x, "x")
    check_same_rows(**_by_text(x))
    columns = {name: as_series(values, name) for name, values in x.items()}
    lengths = {name: len(values) for name, values in columns.items()}
    if len(set(lengths.values())) > 1:
        raise InputError(f"All columns must be equally long, but their lengths are {lengths}.")
    return pd.DataFrame(columns)
