"""Saves signatures that work on blocks of columns, so that they take one input for each column.

`tf.saved_model.save` spends milliseconds on each input of each signature, and a server as much again on the
layers of calls that it makes. So it is given the blocks, and the saved graph then gets one placeholder for
each column, which all signatures share.
"""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import absl.logging
import tensorflow as tf
from tensorflow.core.protobuf.meta_graph_pb2 import MetaGraphDef
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from tensorflow.python.saved_model.fingerprinting_utils import write_fingerprint

from tf_fair.serving._layout import SAVED_MODEL_FILE

Outputs = dict[str, tf.Tensor]


class Block(NamedTuple):
    """Inputs with so many axes each, which a signature's function gets stacked on a new first axis."""

    names: Sequence[str]
    dtype: tf.DType
    axes: int
    cell: tuple[int, ...] = ()  # The shape of one value, which follows those axes.

    @property
    def shape(self) -> tf.TensorShape:
        return tf.TensorShape([*[None] * self.axes, *self.cell])


class Signature(NamedTuple):
    function: Callable[..., Outputs]
    inputs: Sequence[tf.TensorSpec | Block]


def trace(function: Callable[..., Outputs], *specs: tf.TensorSpec, **named: tf.TensorSpec) -> Any:
    return tf.function(function, autograph=False).get_concrete_function(*specs, **named)


def save_signatures(root: tf.Module, signatures: Mapping[str, Signature], folder: Path) -> None:
    with _without_parameter_warnings():
        by_block = {name: trace(one.function, *_specs(one)) for name, one in signatures.items()}
        root.by_column = {
            name: _by_column(by_block[name], one)
            for name, one in signatures.items()
            if any(isinstance(part, Block) for part in one.inputs)
        }
        options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        tf.saved_model.save(root, str(folder), signatures=by_block, options=options)
    saved = SavedModel.FromString((folder / SAVED_MODEL_FILE).read_bytes())
    _feed_by_column(saved.meta_graphs[0], signatures)
    _load_by_column(saved.meta_graphs[0])
    (folder / SAVED_MODEL_FILE).write_bytes(saved.SerializeToString(deterministic=True))
    write_fingerprint(str(folder))


def _specs(signature: Signature) -> list[tf.TensorSpec]:
    # A block's shape is left unknown. A declared one would be trusted, and the server does not check it.
    return [
        tf.TensorSpec(None, part.dtype, f"block_{index}") if isinstance(part, Block) else part
        for index, part in enumerate(signature.inputs)
    ]


def _by_column(by_block: Any, signature: Signature) -> Any:
    """The signature for `tf.saved_model.load`, which builds its own from functions and not from the graph."""

    def call(**respelt: tf.Tensor) -> Outputs:
        inputs = {tensor.op.name: tensor for tensor in respelt.values()}
        return by_block(
            *(
                tf.raw_ops.Pack(values=[inputs[name] for name in part.names])
                if isinstance(part, Block)
                else inputs[part.name]
                for part in signature.inputs
            )
        )

    specs: dict[str, tf.TensorSpec] = {}
    for part in signature.inputs:
        if isinstance(part, Block):
            specs |= {name: tf.TensorSpec(part.shape, part.dtype, name) for name in part.names}
        else:
            specs[part.name] = part
    return trace(call, **specs)


def _feed_by_column(meta_graph: MetaGraphDef, signatures: Mapping[str, Signature]) -> None:
    """Turns each block's placeholder into the stack of its columns' placeholders."""
    nodes, placeholders = (
        {node.name: node for node in meta_graph.graph_def.node},
        dict[tuple[str, int], str](),
    )
    for name, signature in signatures.items():
        inputs = meta_graph.signature_def[name].inputs
        stacks = [
            (nodes[inputs.pop(f"block_{index}").name.removesuffix(":0")], part)
            for index, part in enumerate(signature.inputs)
            if isinstance(part, Block)
        ]
        for stack, block in stacks:
            dtype, shape = block.dtype.as_datatype_enum, block.shape.as_proto()
            stack.op = "Pack"
            stack.attr.clear()
            stack.attr["T"].type, stack.attr["N"].i = dtype, len(block.names)
            for column in block.names:
                if (column, block.axes) not in placeholders:
                    node = meta_graph.graph_def.node.add(name=f"column_{len(placeholders)}", op="Placeholder")
                    node.attr["dtype"].type = dtype
                    node.attr["shape"].shape.CopyFrom(shape)
                    placeholders[column, block.axes] = node.name
                stack.input.append(placeholders[column, block.axes])
                inputs[column].name, inputs[column].dtype = f"{stack.input[-1]}:0", dtype
                inputs[column].tensor_shape.CopyFrom(shape)


def _load_by_column(meta_graph: MetaGraphDef) -> None:
    """Points the `signatures` that Python loads at the functions in `by_column`."""
    objects = meta_graph.object_graph_def.nodes
    parts = {child.local_name: objects[child.node_id] for child in objects[0].children}
    by_column = {child.local_name: child for child in parts["by_column"].children}
    for child in parts["signatures"].children:
        if other := by_column.get(child.local_name):
            child.node_id = other.node_id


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
