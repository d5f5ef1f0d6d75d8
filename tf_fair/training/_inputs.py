"""What `fit`, `evaluate` and `predict` accept: a DataFrame, a dict of columns or a `tf.data.Dataset`."""

from collections.abc import Hashable, Mapping
from typing import Any, TypeAlias, TypeVar

import numpy as np
import pandas as pd
import tensorflow as tf

from tf_fair._checks import check_number
from tf_fair.data import Schema
from tf_fair.data._frames import Frame, as_frame, is_table
from tf_fair.data._messages import listing
from tf_fair.data.schema._targets import encode_counts, encode_weights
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
Source = TypeVar("Source", bound=Data | Rows)


def as_rows(table_input: TableInput, x: Data | Rows, y: object = None, sample_weight: object = None) -> Rows:
    """All of `x`, with the labels `y` and the rows' weights if they are given apart."""
    schema = table_input.schema
    if isinstance(x, Rows | tf.data.Dataset):
        refuse_beside_dataset(y=y, sample_weight=sample_weight)
        if isinstance(x, Rows):
            return x.read_by(table_input)
        return join_rows(table_input, all_pieces(schema, x, with_targets=True))
    frame, _ = _as_table(schema, x, y=y, sample_weight=sample_weight)
    return Rows.prepare(table_input, as_columns(schema.inputs(frame)), targets_of(schema, frame))


def read_features(schema: Schema, x: Data) -> tuple[Columns, np.ndarray | None]:
    """The raw feature columns of all of `x` and, if it holds padded lists, where in them the rows stood."""
    if isinstance(x, tf.data.Dataset):
        parts = all_pieces(schema, x, with_targets=False)
        return join_features(schema, parts), lists_of_dataset(parts)
    frame, is_item = _as_table(schema, x)
    return as_columns(schema.inputs(frame)), is_item


def read_weights(schema: Schema, x: Data) -> np.ndarray | None:
    """The weight times the count, for a table that may have no labels. None if it has neither column."""
    if not (schema.task.weight or schema.task.count) or isinstance(x, tf.data.Dataset):
        return None
    frame, factors = _as_table(schema, x)[0], []
    for name, encode in ((schema.task.weight, encode_weights), (schema.task.count, encode_counts)):
        if name and (header := header_of(name, frame.columns)):
            factors.append(encode(frame[header]))
    return np.prod(factors, axis=0) if factors else None


def as_prepared(table_input: TableInput, x: Data) -> Prepared:
    """The features of all of `x`."""
    return table_input.prepare(read_features(table_input.schema, x)[0])


def index_of(x: Data) -> pd.Index | None:
    return x.index if isinstance(x, pd.DataFrame) else None


def first_batches(x: Source, steps: int | None) -> Source:
    if steps is None:
        return x
    if not isinstance(x, tf.data.Dataset):
        raise InputError("`steps` counts a dataset's batches. To use part of a table, pass that part.")
    return x.take(steps)


def refuse_beside_dataset(**arguments: object) -> None:
    for name, values in arguments.items():
        if values is not None:
            raise InputError(f"A dataset brings its own labels and weights, so leave `{name}` out.")


def weights_of_classes(schema: Schema, class_weight: Mapping[Hashable, float] | None) -> tuple[float, ...]:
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


def _as_table(schema: Schema, x: Data, **beside: object) -> tuple[pd.DataFrame, np.ndarray | None]:
    """A row for each item, with any `y` and `sample_weight`; and where the items of padded lists stood."""
    if not (is_table(x) or isinstance(x, Mapping)):
        raise InputError(
            "Pass a DataFrame, a dict of columns or a tf.data.Dataset of such dicts, not "
            f"{type(x).__name__}: columns are matched by name."
        )
    x, headers = with_vector_cells(schema, x), {"y": schema.label.name, "sample_weight": WEIGHT}
    named = {f"x[{name!r}]": values for name, values in x.items()} if isinstance(x, Mapping) else {"x": x}
    check_same_rows(**named, **beside)
    given = {name: values for name, values in beside.items() if values is not None}
    if not isinstance(x, Mapping):
        frame = as_frame(x, "x")
    elif any(map(is_padded, in_one_form(x).values())):
        if MASK in [column.name for column in schema.features]:
            raise InputError(
                f"In padded lists `{MASK}` marks the padding, so give that feature another name."
            )
        lists = in_one_form({**x, **{headers[name]: values for name, values in given.items()}})
        label = padding_label(schema, lists) if beside else None  # Scoring takes no notice of labels.
        return flatten_lists(lists, label=label, query=LIST), item_mask(lists, label)
    else:
        columns = {name: as_series(values, name) for name, values in x.items()}
        if len(set((lengths := {name: len(values) for name, values in columns.items()}).values())) > 1:
            raise InputError(f"All columns must be equally long, but their lengths are {lengths}.")
        frame = pd.DataFrame(columns)
    for name, values in given.items():
        if len(column := as_series(values, name)) != len(frame):
            unit = "labels" if name == "y" else "weights"
            raise InputError(f"`{name}` has {len(column):,} {unit}, but `x` has {len(frame):,} rows.")
        frame = frame.assign(**{headers[name]: column.array})
    return frame, None
