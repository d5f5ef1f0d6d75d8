"""Builds the serving signatures around one trace of the model, and saves them.

A server that batches joins unrelated requests on axis 0, so every input and output has that axis and
nothing is computed across it. Each signature first stacks its columns into blocks, one for each dtype:
TensorFlow takes milliseconds to trace, save and load each op, so none may be repeated for every column.
"""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import absl.logging
import numpy as np
import tensorflow as tf

from tf_fair.budgets import exact_shares
from tf_fair.data import NumericColumn
from tf_fair.export import _lists
from tf_fair.export._servable import Servable
from tf_fair.layers import GroupReader
from tf_fair.serving import Manifest, digest

Outputs = dict[str, tf.Tensor]

_MAX_SCHEMA_COPIES = 1024
_BLANKS = {tf.float32: np.nan, tf.string: ""}


def save(model: Servable, manifest: Manifest, folder: Path) -> None:
    """Writes the SavedModel, which holds only the variables that scoring reads."""
    signatures = _Signatures(model, manifest)
    root = tf.Module()
    root.weights = list(signatures.traced.variables)
    root.lookup_tables = signatures.lookup_tables
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    with _without_parameter_warnings():
        tf.saved_model.save(root, str(folder), signatures=signatures.by_name(), options=options)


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


class _Signatures:
    def __init__(self, model: Servable, manifest: Manifest) -> None:
        self._model, self._manifest = model, manifest
        # Numbers are fed as floats; categories, text and dates as strings.
        self._dtypes = {
            column.name: tf.float32 if isinstance(column, NumericColumn) and not column.is_date else tf.string
            for column in manifest.schema.features
        }
        blocks = {dtype: [name for name, own in self._dtypes.items() if own == dtype] for dtype in _BLANKS}
        self._blocks = {dtype: names for dtype, names in blocks.items() if names}
        specs = [tf.TensorSpec([len(names), None], dtype) for dtype, names in self._blocks.items()]
        self.traced = _trace(self._serve_blocks, specs)
        self.lookup_tables = list(model.table_input.lookup_tables)
        if manifest.min_shares:
            self._groups = GroupReader(manifest.schema)
            self.lookup_tables += self._groups.lookup_tables

    def by_name(self) -> dict[str, Any]:
        manifest, outputs = self._manifest, self.traced.structured_outputs
        rows, lists = (
            [tf.TensorSpec(shape, dtype, manifest.input_names[name]) for name, dtype in self._dtypes.items()]
            for shape in ([None], [None, None])
        )
        lengths = tf.TensorSpec([None], tf.int32, manifest.length_input)
        mask = tf.TensorSpec([None, None], tf.bool, manifest.mask_input)
        signatures = {
            "serving_default": _trace(self._giving("score", "selected"), rows),
            "represent": _trace(self._giving("representation"), rows),
            "rank": _trace(self._rank, [lengths, *lists]),
            "rank_masked": _trace(self._rank_masked, [mask, *lists]),
            "score_examples": _trace(self._score_examples, [tf.TensorSpec([None], tf.string, "examples")]),
            "schema": _trace(self._schema, [tf.TensorSpec([None], tf.string, "known_digest")]),
        }
        if "probabilities" in outputs:
            signatures["probabilities"] = _trace(self._probabilities, rows)
        if "corrections" in outputs:
            signatures["corrections"] = _trace(self._giving("corrections", "score"), rows)
        if manifest.min_shares:
            groups = [tf.TensorSpec([None, None], tf.string, name) for name in manifest.group_inputs.values()]
            signatures["rerank"] = _trace(self._rerank, [lengths, *lists, *groups])
        return signatures

    def _serve_blocks(self, *blocks: tf.Tensor) -> Outputs:
        columns: Outputs = {}
        for names, block in zip(self._blocks.values(), blocks, strict=True):
            columns |= zip(names, tf.unstack(block), strict=True)
        return self._model.serve({name: columns[name] for name in self._dtypes})

    def _by_dtype(self, columns: Sequence[tf.Tensor]) -> list[list[tf.Tensor]]:
        return [[column for column in columns if column.dtype == dtype] for dtype in self._blocks]

    def _serve(self, columns: Sequence[tf.Tensor], *names: str) -> Outputs:
        outputs = self.traced(*_stack(self._by_dtype(columns), axes=1))
        return {name: outputs[name] for name in names if name in outputs}

    def _giving(self, *names: str) -> Callable[..., Outputs]:
        return lambda *columns: self._serve(columns, *names)

    def _probabilities(self, *columns: tf.Tensor) -> Outputs:
        values = self._serve(columns, "probabilities")["probabilities"]
        classes = [str(value) for value in self._manifest.schema.label.classes]
        return {"probabilities": values, "classes": tf.broadcast_to(classes, tf.shape(values))}

    def _score_examples(self, examples: tf.Tensor) -> Outputs:
        # `tf.io.parse_example` would make each column a default of its own.
        blanks = {dtype: tf.constant(_BLANKS[dtype], dtype) for dtype in self._blocks}
        none = tf.constant([], tf.string)
        parsed = tf.raw_ops.ParseExampleV2(
            serialized=examples,
            dense_keys=list(self._dtypes),
            dense_defaults=[blanks[dtype] for dtype in self._dtypes.values()],
            dense_shapes=[[]] * len(self._dtypes),
            num_sparse=0,
            **dict.fromkeys(["names", "sparse_keys", "ragged_keys"], none),
            **dict.fromkeys(["sparse_types", "ragged_value_types", "ragged_split_types"], ()),
        )
        return self._serve(parsed.dense_values, "score", "selected")

    def _schema(self, known_digests: tf.Tensor) -> Outputs:
        # One reply for each entry, as batching demands; capped, or a small request could fill the memory.
        text, asked = self._manifest.to_json(), known_digests[:_MAX_SCHEMA_COPIES]
        return {"schema": tf.where(asked == digest(text), "", text)}

    def _rank(self, lengths: tf.Tensor, *columns: tf.Tensor) -> Outputs:
        blocks = _stack(self._by_dtype(columns), axes=2)
        return self._ranked(blocks, _lists.mask_of(lengths, *tf.unstack(tf.shape(blocks[0])[1:])))

    def _rank_masked(self, mask: tf.Tensor, *columns: tf.Tensor) -> Outputs:
        masks, *blocks = _stack([[mask], *self._by_dtype(columns)], axes=2)
        return self._ranked(blocks, masks[0])

    def _rerank(self, lengths: tf.Tensor, *columns: tf.Tensor) -> Outputs:
        features, sensitive = columns[: len(self._dtypes)], columns[len(self._dtypes) :]
        groups, *blocks = _stack([sensitive, *self._by_dtype(features)], axes=2)
        mask = _lists.mask_of(lengths, *tf.unstack(tf.shape(groups)[1:]))
        codes = tf.reshape(self._groups(tf.reshape(groups, [len(sensitive), -1])), tf.shape(mask))
        return self._ranked(blocks, mask, tf.where(mask, codes, -1))

    def _ranked(
        self, blocks: Sequence[tf.Tensor], mask: tf.Tensor, groups: tf.Tensor | None = None
    ) -> Outputs:
        """Padding may hold anything, so the model gets it as missing. Its outputs are 0 and false."""
        manifest = self._manifest
        blanked = [tf.where(mask, block, _BLANKS[block.dtype]) for block in blocks]
        served = self.traced(*(tf.reshape(block, [block.shape[0], -1]) for block in blanked))
        outputs = {
            name: tf.reshape(served[name], tf.shape(mask)) for name in ("score", "selected") if name in served
        }
        ranks = outputs["rank"] = _lists.rank(outputs["score"], mask)
        if groups is not None:
            shares = exact_shares(dict.fromkeys(manifest.schema.groups, 0) | manifest.min_shares)
            outputs |= {"rank": _lists.rerank(ranks, groups, list(shares.values())), "score_rank": ranks}
        if manifest.selection and "selected" not in outputs:
            outputs["selected"] = _lists.select(outputs["rank"], mask, manifest.selection)
        return {name: tf.where(mask, values, tf.zeros([], values.dtype)) for name, values in outputs.items()}


def _trace(function: Callable[..., Outputs], specs: Sequence[tf.TensorSpec]) -> Any:
    return tf.function(function, autograph=False).get_concrete_function(*specs)


def _stack(blocks: Sequence[Sequence[tf.Tensor]], axes: int) -> list[tf.Tensor]:
    """Each block's columns as one tensor. All must have one shape, with so many axes.

    The server does not check the declared shapes, and all but the raw ops would trust them.
    """
    shapes = [tf.concat(tf.raw_ops.ShapeN(input=list(block)), 0) for block in blocks]
    found = tf.stack([tf.raw_ops.Size(input=shape) for shape in shapes])
    has_axes = tf.Assert(
        tf.reduce_all(found == [axes * len(block) for block in blocks]),
        [f"Wrong shape: every column must have this many axes: {axes}"],
    )
    with tf.control_dependencies([has_axes]):
        sizes = tf.reshape(tf.concat(shapes, 0), [-1, axes])
    are_alike = tf.Assert(
        tf.reduce_all(sizes == sizes[0]),
        ["Wrong shape: all columns must be of one size, but their sizes are", sizes],
        summarize=20,
    )
    with tf.control_dependencies([are_alike]):
        return [tf.raw_ops.Pack(values=list(block)) for block in blocks]
