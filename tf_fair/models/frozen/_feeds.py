"""Which of a table's columns go to which input of a stock Keras model, and in what form."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import keras
import numpy as np
import pandas as pd
import tensorflow as tf

from tf_fair.data._messages import listing, quote
from tf_fair.data._names import as_names, find_columns, name_key
from tf_fair.data.cells._vectors import holds_vectors, to_vectors
from tf_fair.errors import InputError

# From an input's name to its column or columns. A model with one input needs only the columns.
Inputs: TypeAlias = Mapping[str, str | Sequence[str]] | Sequence[str | Sequence[str]] | str | None
# Feeds or tensors, in the dict, list or single value that the model's `call` takes.
Nested: TypeAlias = Any

_EXACT_IN_FLOAT32 = 2**24
_MOST_FORMS, _QUOTED_CHARACTERS = 32, 800


@dataclass(frozen=True)
class Feed:
    """One input of a model. `shape` is that of one row, and `dtype` is None if the model declares none."""

    name: str
    shape: tuple[int | None, ...]
    dtype: tf.DType | None = None
    columns: tuple[str, ...] = ()

    @property
    def spec(self) -> tf.TensorSpec:
        return tf.TensorSpec([None, *self.shape], self.dtype)

    @property
    def is_of_floats(self) -> bool:
        return self.dtype is None or self.dtype.is_floating

    def tensor(self, columns: Mapping[str, tf.Tensor], rows: tf.Tensor | int) -> tf.Tensor:
        """The input, from `[rows]` and `[rows, length]` columns. One without columns is never read."""
        if not self.columns:
            return tf.zeros([rows, *(size or 1 for size in self.shape)], self.dtype)
        parts = [tf.cast(columns[name], self.dtype) for name in self.columns]
        joined = tf.concat([part if part.shape.rank == 2 else part[:, None] for part in parts], 1)
        return tf.reshape(joined, [-1, *self.shape])


def find_feeds(
    model: keras.Model, frame: pd.DataFrame, inputs: Inputs, offered: Sequence[str] = ()
) -> tuple[Nested, list[bool]]:
    """The model's inputs with their columns and, in flat order, whether its score depends on each.

    A model that has never been called gets a dict of the `offered` columns and of those in `inputs`.
    """
    declared = _declared(model)
    if declared is not None:
        feeds = _with_columns(declared, frame, inputs)
    elif not offered:
        raise InputError("The model has never been called, so its inputs are unknown. Fit it first.")
    elif inputs is None or isinstance(inputs, Mapping):
        keys = {name: Feed(name, (None,)) for name in (*offered, *(inputs or ()))}
        feeds = _with_columns(keys, frame, inputs, flat=True)
    else:
        feeds = _with_columns(Feed("input", (None,)), frame, inputs)
    if isinstance(feeds, dict) and not getattr(model, "inputs", None):
        # A subclass was called with whatever its dataset held. A key that it needs fails in the trace.
        feeds = {name: one for name, one in feeds.items() if not isinstance(one, Feed) or one.columns}
    if lacking := [feed.name for feed in tf.nest.flatten(feeds) if not feed.columns]:
        raise _no_column(lacking[0], frame)
    return _traced(model, feeds, frame)


def _with_columns(declared: Nested, frame: pd.DataFrame, inputs: Inputs, *, flat: bool = False) -> Nested:
    """`flat` feeds a single column as `[rows]` where the model leaves the shape open."""
    feeds: list[Feed] = tf.nest.flatten(declared)
    names, headers = [feed.name for feed in feeds], set(map(name_key, frame.columns))
    if inputs is None or isinstance(inputs, Mapping):
        given = dict(inputs or {})
    elif len(feeds) == 1:
        given = {names[0]: tf.nest.flatten(inputs)}
    elif isinstance(declared, list | tuple) and len(as_list := list(inputs)) == len(feeds):
        given = dict(zip(names, as_list, strict=True))
    else:
        raise InputError(
            f"The model has the inputs {listing(names)}. Give `inputs` as a dict of these names."
        )
    if unknown := [name for name in given if name not in names]:
        raise InputError(f"`inputs` names {quote(unknown[0])}, but the model's are {listing(names, 20)}.")

    def fed(feed: Feed) -> Feed:
        if feed.name not in given and name_key(feed.name) not in headers:
            return feed
        columns = find_columns(frame, as_names(given.get(feed.name, feed.name)))
        is_plain = flat and len(columns) == 1 and not holds_vectors(frame[columns[0]])
        return _fitted(replace(feed, shape=()) if is_plain else feed, frame[columns])

    return tf.nest.map_structure(fed, declared)


def _declared(model: keras.Model) -> Nested:
    """A Functional model's own inputs, else the shapes of a model's first call. None before that."""

    def of_tensor(name: str | None, tensor: Any) -> Feed:
        name = name or tensor.name
        if getattr(tensor, "sparse", False) or getattr(tensor, "ragged", False) or hasattr(tensor, "indices"):
            raise InputError(f"The input {quote(name)} is sparse or ragged, which no column can be.")
        return Feed(name, tuple(tensor.shape[1:]), tf.as_dtype(tensor.dtype))

    def of_shape(name: str, shape: Any) -> Nested:
        if isinstance(shape, Mapping):
            return {key: of_shape(key, part) for key, part in shape.items()}
        if any(isinstance(part, Mapping | Sequence) for part in shape):
            return [of_shape(f"input_{index}", part) for index, part in enumerate(shape)]
        return Feed(name, tuple(shape[1:]))

    if tensors := getattr(model, "inputs", None):
        nested = getattr(model, "input", tensors[0] if len(tensors) == 1 else tensors)
        if isinstance(nested, Mapping) and not any(map(tf.nest.is_nested, nested.values())):
            return {name: of_tensor(name, tensor) for name, tensor in nested.items()}
        return tf.nest.map_structure(lambda tensor: of_tensor(None, tensor), nested)
    shapes = (model.get_build_config() or {}).get("input_shape") if model.built else None
    return None if shapes is None else of_shape("input", shapes)


def _fitted(feed: Feed, columns: pd.DataFrame) -> Feed:
    """The feed of these columns, with any open size and dtype taken from them."""
    width = sum(
        to_vectors(one.dropna()[:100]).shape[1] if holds_vectors(one) else 1 for _, one in columns.items()
    )
    shape = (width,) if feed.shape == (None,) else feed.shape
    if None in shape or math.prod(size or 0 for size in shape) != width:
        raise InputError(
            f"The input {quote(feed.name)} takes the shape {feed.shape} for each row, but "
            f"{listing(list(columns))} gives {width:,}. The model must score each row by itself, and "
            "`inputs` can give one input several columns."
        )
    dtypes = {_dtype_of(one) for _, one in columns.items()}
    if feed.dtype is None and tf.string in dtypes and len(dtypes) > 1:
        raise InputError(f"One input cannot take both text and numbers, as {listing(list(columns))} hold.")
    dtype = feed.dtype or (dtypes.pop() if len(dtypes) == 1 else tf.float32)
    return Feed(feed.name, shape, dtype, tuple(str(header).strip() for header in columns))


def _dtype_of(series: pd.Series) -> tf.DType:
    if isinstance(series.dtype, pd.CategoricalDtype):
        series = series.cat.categories.to_series()
    if series.dtype.kind in "iu":
        return tf.int32 if series.dtype == np.int32 else tf.int64
    if series.dtype.kind == "b":
        return tf.bool
    return tf.float32 if series.dtype.kind == "f" or holds_vectors(series) else tf.string


def _forms(feeds: Nested, frame: pd.DataFrame) -> Iterator[Nested]:
    """A subclass declares no dtypes, and some of its whole numbers may have been cast to floats."""
    whole = [
        feed.name
        for feed in tf.nest.flatten(feeds)
        if (feed.dtype.is_integer or feed.dtype.is_bool)
        and frame[find_columns(frame, feed.columns)].astype(float).abs().max().max() < _EXACT_IN_FLOAT32
    ]
    counts = sorted(range(len(whole) + 1), key=lambda count: min(count, len(whole) - count))
    for cast in itertools.chain.from_iterable(itertools.combinations(whole, count) for count in counts):
        flat = [replace(one, dtype=tf.float32) if one.name in cast else one for one in tf.nest.flatten(feeds)]
        yield tf.nest.pack_sequence_as(feeds, flat)


def _traced(model: keras.Model, feeds: Nested, frame: pd.DataFrame) -> tuple[Nested, list[bool]]:
    """The feeds that the model accepts, and for each whether its output depends on it."""
    errors: list[Exception] = []
    forms = [feeds] if getattr(model, "inputs", None) else itertools.islice(_forms(feeds, frame), _MOST_FORMS)
    for form in forms:
        try:
            return form, _inputs_read(model, form)
        except InputError:
            raise
        except Exception as error:  # A user's `call` can raise anything.
            errors.append(error)
    cause = " ".join(str(errors[0]).split())[-_QUOTED_CHARACTERS:]
    given = [f"{feed.name}: {feed.dtype.name}" for feed in tf.nest.flatten(feeds)]
    raise InputError(
        f"The model fails as a TensorFlow graph on the inputs {listing(given, 20)}. Give the table the "
        "columns and dtypes that it was fitted on, or map columns to its inputs with `inputs`. It said: "
        f"{cause}"
    ) from errors[0]


def _inputs_read(model: keras.Model, feeds: Nested) -> list[bool]:
    specs = [feed.spec for feed in tf.nest.flatten(feeds)]
    function = tf.function(lambda *flat: scores_of(model, tf.nest.pack_sequence_as(feeds, flat)))
    graph = function.get_concrete_function(*specs).graph
    reached, pending = set(), [output.op for output in graph.outputs]
    while pending:
        if (operation := pending.pop()) not in reached:
            reached.add(operation)
            pending += [*(tensor.op for tensor in operation.inputs), *operation.control_inputs]
    return [tensor.op in reached for tensor in graph.inputs[: len(specs)]]


def scores_of(model: keras.Model, inputs: Nested) -> tf.Tensor:
    """The model's one output, or the one called `score`, as `[rows]`."""
    outputs = model(inputs, training=False)
    if isinstance(outputs, Mapping) and "score" in outputs:
        outputs = outputs["score"]
    first, *others = tf.nest.flatten(outputs)
    if others or first.shape.rank == 0 or any(size not in (1, None) for size in first.shape[1:]):
        shapes = ", ".join(str(tuple(one.shape)) for one in (first, *others))
        raise InputError(
            f"The model must give one score for each row, but its outputs have the shapes {shapes}. Choose "
            "the score in a model around it, such as `keras.Model(model.input, model.output[:, 1])`."
        )
    return tf.reshape(tf.cast(first, tf.float64 if first.dtype == tf.float64 else tf.float32), [-1])


def _no_column(name: str, frame: pd.DataFrame) -> InputError:
    return InputError(
        f"The model's input {quote(name)} is not a column of the table, which has "
        f"{listing(list(frame), 12)}. "
        f'Say what it reads, as in inputs={{{quote(name)}: "a column"}} or {{{quote(name)}: ["one", "two"]}}.'
    )
