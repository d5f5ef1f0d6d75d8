"""Builds the serving signatures around one trace of the model, and saves them.

A server that batches joins unrelated requests on axis 0, so every input and output has that axis and
nothing is computed across it. Signatures work on blocks of stacked columns, one for each type:
TensorFlow takes milliseconds to trace, save and load each op, so none may be repeated for every column.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tf_fair.budgets._rerank import exact_shares
from tf_fair.data import NumericColumn, VectorColumn
from tf_fair.data.schema._columns import Column
from tf_fair.export import _lists
from tf_fair.export._saving import Block, Outputs, Signature, save_signatures, trace
from tf_fair.export._servable import Servable
from tf_fair.layers._raw_columns import GroupReader
from tf_fair.serving._manifest import Manifest, digest

_MAX_SCHEMA_COPIES = 1024


class InputType(NamedTuple):
    """Of a column's values in the signatures."""

    dtype: tf.DType
    cell: tuple[int, ...] = ()

    @classmethod
    def of(cls, column: Column) -> "InputType":
        if isinstance(column, VectorColumn):
            return cls(tf.float32, (column.length,))
        if isinstance(column, NumericColumn) and not column.is_date:
            return cls(tf.as_dtype(column.dtype))
        return cls(tf.string)

    def __str__(self) -> str:
        return f"{self.dtype.name}{list(self.cell) or ''}"

    def blank(self) -> tf.Tensor:
        return tf.constant("" if self.dtype == tf.string else np.nan, self.dtype, self.cell)


def save(model: Servable, manifest: Manifest, folder: Path) -> None:
    """Writes the SavedModel, which holds only the variables that scoring reads."""
    signatures = _Signatures(model, manifest)
    root = tf.Module()
    root.weights = list(signatures.traced.variables)
    root.lookup_tables = signatures.lookup_tables
    save_signatures(root, signatures.by_name(), folder)


class _Signatures:
    def __init__(self, model: Servable, manifest: Manifest) -> None:
        self._model, self._manifest = model, manifest
        self._blocks: dict[InputType, list[str]] = {}
        for column in manifest.schema.features:
            self._blocks.setdefault(InputType.of(column), []).append(column.name)
        self._cells = [cell for _, cell in self._blocks]
        specs = [
            tf.TensorSpec([len(names), None, *cell], dtype) for (dtype, cell), names in self._blocks.items()
        ]
        self.traced = trace(self._serve_blocks, *specs)
        self.lookup_tables = list(model.lookup_tables)
        if manifest.min_shares:
            self._groups = GroupReader(manifest.schema)
            self.lookup_tables += self._groups.lookup_tables

    def by_name(self) -> dict[str, Signature]:
        manifest, outputs = self._manifest, self.traced.structured_outputs
        rows, lists = (
            [
                Block([manifest.input_names[name] for name in names], dtype, axes, cell)
                for (dtype, cell), names in self._blocks.items()
            ]
            for axes in (1, 2)
        )
        lengths = tf.TensorSpec([None], tf.int32, manifest.length_input)
        signatures = {
            "serving_default": Signature(self._giving("score", "selected"), rows),
            "rank": Signature(self._rank, [lengths, *lists]),
            "rank_masked": Signature(
                self._rank_masked, [Block([str(manifest.mask_input)], tf.bool, 2), *lists]
            ),
            "score_examples": Signature(self._score_examples, [tf.TensorSpec([None], tf.string, "examples")]),
            "schema": Signature(self._schema, [tf.TensorSpec([None], tf.string, "known_digest")]),
        }
        if "representation" in outputs:
            signatures["represent"] = Signature(self._giving("representation"), rows)
        if "probabilities" in outputs:
            signatures["probabilities"] = Signature(self._probabilities, rows)
        if "corrections" in outputs:
            signatures["corrections"] = Signature(self._giving("corrections", "score"), rows)
        if manifest.min_shares:
            groups = Block(list(manifest.group_inputs.values()), tf.string, 2)
            signatures["rerank"] = Signature(self._rerank, [lengths, groups, *lists])
        return signatures

    def _serve_blocks(self, *blocks: tf.Tensor) -> Outputs:
        columns: Outputs = {}
        for names, block in zip(self._blocks.values(), blocks, strict=True):
            columns |= zip(names, tf.unstack(block), strict=True)
        return self._model.serve({name: columns[name] for name in self._manifest.input_names})

    def _serve(self, blocks: Sequence[tf.Tensor], *names: str) -> Outputs:
        outputs = self.traced(*_checked(blocks, self._cells, axes=1))
        return {name: outputs[name] for name in names if name in outputs}

    def _giving(self, *names: str) -> Callable[..., Outputs]:
        return lambda *blocks: self._serve(blocks, *names)

    def _probabilities(self, *blocks: tf.Tensor) -> Outputs:
        values = self._serve(blocks, "probabilities")["probabilities"]
        classes = [str(value) for value in self._manifest.schema.label.classes]
        return {"probabilities": values, "classes": tf.broadcast_to(classes, tf.shape(values))}

    def _score_examples(self, examples: tf.Tensor) -> Outputs:
        # `tf.io.parse_example` would make each column a default of its own. An example has no 64-bit
        # floats, so those come as text.
        blanks = {own: tf.constant("nan") if own.dtype == tf.float64 else own.blank() for own in self._blocks}
        types = {name: own for own, names in self._blocks.items() for name in names}
        none = tf.constant([], tf.string)
        parsed = tf.raw_ops.ParseExampleV2(
            serialized=examples,
            dense_keys=list(types),
            dense_defaults=[blanks[own] for own in types.values()],
            dense_shapes=[own.cell for own in types.values()],
            num_sparse=0,
            **dict.fromkeys(["names", "sparse_keys", "ragged_keys"], none),
            **dict.fromkeys(["sparse_types", "ragged_value_types", "ragged_split_types"], ()),
        )
        columns, blocks = dict(zip(types, parsed.dense_values, strict=True)), []
        for own, names in self._blocks.items():
            block = tf.raw_ops.Pack(values=[columns[name] for name in names])
            blocks.append(tf.strings.to_number(block, tf.float64) if own.dtype == tf.float64 else block)
        return self._serve(blocks, "score", "selected")

    def _schema(self, known_digests: tf.Tensor) -> Outputs:
        # One reply for each entry, as batching demands; capped, or a small request could fill the memory.
        text, asked = self._manifest.to_json(), known_digests[:_MAX_SCHEMA_COPIES]
        return {"schema": tf.where(asked == digest(text), "", text)}

    def _rank(self, lengths: tf.Tensor, *blocks: tf.Tensor) -> Outputs:
        blocks = _checked(blocks, self._cells, axes=2)
        return self._ranked(blocks, _lists.mask_of(lengths, tf.shape(blocks[0])[1], tf.shape(blocks[0])[2]))

    def _rank_masked(self, *blocks: tf.Tensor) -> Outputs:
        masks, *features = _checked(blocks, [(), *self._cells], axes=2)
        return self._ranked(features, masks[0])

    def _rerank(self, lengths: tf.Tensor, *blocks: tf.Tensor) -> Outputs:
        groups, *features = _checked(blocks, [(), *self._cells], axes=2)
        mask = _lists.mask_of(lengths, tf.shape(groups)[1], tf.shape(groups)[2])
        codes = tf.reshape(self._groups(_flat(groups)), tf.shape(mask))
        return self._ranked(features, mask, tf.where(mask, codes, -1))

    def _ranked(
        self, blocks: Sequence[tf.Tensor], mask: tf.Tensor, groups: tf.Tensor | None = None
    ) -> Outputs:
        """Padding may hold anything, so the model gets it as missing. Its outputs are 0 and false."""
        manifest = self._manifest
        blanked = [
            tf.where(mask[..., None] if own.cell else mask, block, own.blank())
            for own, block in zip(self._blocks, blocks, strict=True)
        ]
        served = self.traced(*map(_flat, blanked))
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


def _flat(block: tf.Tensor) -> tf.Tensor:
    return tf.reshape(block, [tf.shape(block)[0], -1, *block.shape[3:]])


def _checked(
    blocks: Sequence[tf.Tensor], cells: Sequence[tuple[int, ...]], axes: int
) -> tuple[tf.Tensor, ...]:
    """The same blocks, if all their columns have one shape of so many axes before their cells' shapes.

    Stacking checks within a block, and reshaping checks a vector's length.
    """
    pairs = list(zip(blocks, cells, strict=True))
    found = tf.stack([tf.rank(block) - 1 - len(cell) for block, cell in pairs])
    beside = ", besides that of a vector" if any(cells) else ""
    has_axes = tf.Assert(
        tf.reduce_all(found == axes),
        [f"Wrong shape: every column must have this many axes: {axes}{beside}, but they have", found],
    )
    with tf.control_dependencies([has_axes]):
        sizes = tf.stack([tf.shape(block)[1 : 1 + axes] for block in blocks])
    are_alike = tf.Assert(
        tf.reduce_all(sizes == sizes[0]),
        ["Wrong shape: all columns must be of one size, but their sizes are", sizes],
        summarize=20,
    )
    with tf.control_dependencies([are_alike]):
        # `tf.ensure_shape` would let the graph optimiser take the axes for granted, and drop the check.
        shape = tf.unstack(sizes[0], axes)
        return tuple(tf.reshape(block, [tf.shape(block)[0], *shape, *cell]) for block, cell in pairs)
