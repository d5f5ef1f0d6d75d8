"""Builds the serving signatures around one trace of the model, and saves them.

A server that batches joins unrelated requests on axis 0, so every input and output has that axis and
nothing is computed across it.
"""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import absl.logging
import numpy as np
import tensorflow as tf

from tf_fair.data import NumericColumn, Schema
from tf_fair.export._input_names import choose_input_names
from tf_fair.export._servable import Servable
from tf_fair.serving import Manifest, digest

Outputs = dict[str, tf.Tensor]

_MAX_SCHEMA_COPIES = 1024


def describe(model: Servable) -> Manifest:
    input_names, length_input = choose_input_names([feature.name for feature in model.schema.features])
    return Manifest(model.schema, input_names, length_input, tuple(model.correction_names))


def input_dtypes(schema: Schema) -> dict[str, tf.DType]:
    """Numbers are fed as floats; categories, text and dates as strings."""
    return {
        feature.name: tf.float32 if isinstance(feature, NumericColumn) and not feature.is_date else tf.string
        for feature in schema.features
    }


def save(model: Servable, manifest: Manifest, folder: Path) -> None:
    """Writes the SavedModel, which holds only the variables that scoring reads."""
    dtypes = input_dtypes(manifest.schema)
    shared = _trace(model, dtypes)
    root = tf.Module()
    root.weights = list(shared.variables)
    root.lookup_tables = list(model.table_input.lookup_tables)
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    with _without_parameter_warnings():
        signatures = _signatures(shared, manifest, dtypes)
        tf.saved_model.save(root, str(folder), signatures=signatures, options=options)


@contextmanager
def _without_parameter_warnings() -> Iterator[None]:
    """TensorFlow warns that it respells `hours-per-week`, but does so only for its own use."""

    def is_wanted(record: logging.LogRecord) -> bool:
        return "not a valid tf.function parameter name" not in str(record.msg)

    logger = absl.logging.get_absl_logger()
    logger.addFilter(is_wanted)
    try:
        yield
    finally:
        logger.removeFilter(is_wanted)


def _trace(model: Servable, dtypes: dict[str, tf.DType]) -> Any:
    """The model as a function of columns that must all have one shape, with a given number of axes."""

    @tf.function(autograph=False)
    def serve(columns: Sequence[tf.Tensor], axes: tf.Tensor) -> Outputs:
        with tf.control_dependencies([_check_shapes(columns, axes)]):
            rows = {name: tf.reshape(column, [-1]) for name, column in zip(dtypes, columns, strict=True)}
        return model.serve(rows)

    # Shapes are left unknown here. Declared ones would be trusted, and the server does not check them.
    specs = [tf.TensorSpec(None, dtype) for dtype in dtypes.values()]
    return serve.get_concrete_function(specs, tf.TensorSpec([], tf.int32))


def _check_shapes(columns: Sequence[tf.Tensor], axes: tf.Tensor) -> tf.Operation:
    ranks = tf.stack([tf.rank(column) for column in columns])
    shapes = [tf.shape(column) for column in columns]
    has_axes = tf.Assert(
        tf.reduce_all(ranks == axes),
        ["Wrong shape: every column must have this many axes:", axes, "but they have", ranks],
        summarize=20,
    )
    with tf.control_dependencies([has_axes]):
        sizes = tf.stack(shapes)
    return tf.Assert(
        tf.reduce_all(sizes == sizes[0]),
        ["Wrong shape: all columns must be of one size, but their sizes are", sizes],
        summarize=20,
    )


def _signatures(shared: Any, manifest: Manifest, dtypes: dict[str, tf.DType]) -> dict[str, Any]:
    def column_specs(*shape: None) -> list[tf.TensorSpec]:
        return [tf.TensorSpec(shape, dtype, manifest.input_names[name]) for name, dtype in dtypes.items()]

    def serve(columns: Sequence[tf.Tensor], axes: int = 1) -> Outputs:
        return shared(list(columns), tf.constant(axes))

    def select(*names: str) -> Callable[..., Outputs]:
        def signature(*columns: tf.Tensor) -> Outputs:
            outputs = serve(columns)
            return {name: outputs[name] for name in names}

        return signature

    def rank(lengths: tf.Tensor, *columns: tf.Tensor) -> Outputs:
        scores = serve(columns, axes=2)["score"]
        return _rank_lists(tf.reshape(scores, tf.shape(columns[0])), lengths)

    def score_examples(examples: tf.Tensor) -> Outputs:
        features = {
            name: tf.io.FixedLenFeature([], dtype, "" if dtype == tf.string else np.nan)
            for name, dtype in dtypes.items()
        }
        parsed = tf.io.parse_example(examples, features)
        return {"score": serve([parsed[name] for name in dtypes])["score"]}

    def probabilities(*columns: tf.Tensor) -> Outputs:
        values = serve(columns)["probabilities"]
        classes = [str(value) for value in manifest.schema.label.classes]
        return {"probabilities": values, "classes": tf.broadcast_to(classes, tf.shape(values))}

    def schema(known_digests: tf.Tensor) -> Outputs:
        # One reply for each entry, as batching demands; capped, or a small request could fill the memory.
        text, asked = manifest.to_json(), known_digests[:_MAX_SCHEMA_COPIES]
        return {"schema": tf.where(asked == digest(text), "", text)}

    lengths = tf.TensorSpec([None], tf.int32, manifest.length_input)
    functions: dict[str, tuple[Callable[..., Outputs], list[tf.TensorSpec]]] = {
        "serving_default": (select("score"), column_specs(None)),
        "represent": (select("representation"), column_specs(None)),
        "rank": (rank, [lengths, *column_specs(None, None)]),
        "score_examples": (score_examples, [tf.TensorSpec([None], tf.string, "examples")]),
        "schema": (schema, [tf.TensorSpec([None], tf.string, "known_digest")]),
    }
    if "probabilities" in shared.structured_outputs:
        functions["probabilities"] = (probabilities, column_specs(None))
    if "corrections" in shared.structured_outputs:
        functions["corrections"] = (select("corrections", "score"), column_specs(None))
    return {
        name: tf.function(function, autograph=False).get_concrete_function(*specs)
        for name, (function, specs) in functions.items()
    }


def _rank_lists(scores: tf.Tensor, lengths: tf.Tensor) -> Outputs:
    """Ranks the first `lengths[i]` items of each list from 1. Padding gets score 0 and rank 0."""
    lists, items = tf.shape(scores)[0], tf.shape(scores)[1]
    one_each = tf.Assert(
        tf.reduce_all(tf.shape(tf.raw_ops.PlaceholderWithDefault(input=lengths, shape=None)) == [lists]),
        ["Wrong shape: there must be one length for each of this many lists:", lists],
    )
    in_range = tf.Assert(
        tf.reduce_all((lengths >= 0) & (lengths <= items)),
        ["A list's length must lie between 0 and the number of items sent:", items],
    )
    with tf.control_dependencies([one_each, in_range]):
        is_item = tf.range(items) < tf.reshape(lengths, [lists, 1])
    # top_k keeps equal values in order, and sorting a permutation inverts it.
    order = tf.math.top_k(tf.where(is_item, scores, -np.inf), k=items).indices
    ranks = tf.math.top_k(-order, k=items).indices + 1
    return {"score": tf.where(is_item, scores, 0.0), "rank": tf.where(is_item, ranks, 0)}
