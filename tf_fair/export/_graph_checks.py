"""Reads a SavedModel's graph for ops that a server cannot run, or cannot run on a GPU."""

from collections.abc import Iterator
from pathlib import Path

import tensorflow as tf
from tensorflow.core.framework.node_def_pb2 import NodeDef
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from tensorflow.python.framework import kernels, op_def_registry

_HOST_TYPES = {tf.string.as_datatype_enum, tf.variant.as_datatype_enum}


def unservable_ops(path: str | Path) -> list[str]:
    """Says which ops in a version's signatures would fail on a server or make its scores vary.

    These are calls into Python, random numbers, changes to variables, anything that needs XLA (which
    the server switches off) and ops that are pinned to a device. A servable version gives `[]`.
    """
    return sorted({fault for node in _signature_nodes(Path(path)) if (fault := _fault(node))})


def _fault(node: NodeDef) -> str | None:
    if "PyFunc" in node.op:
        return f"{node.op} calls Python, and the server has none"
    if "Random" in node.op or "seed" in node.attr or node.op.startswith(("Rng", "StatelessTruncated")):
        return f"{node.op} draws random numbers, so one row would get different scores"
    if node.op.startswith(("Assign", "ResourceScatter")):
        return f"{node.op} changes a variable, so one request would affect the next"
    if node.op.startswith("Xla") or ("_XlaMustCompile" in node.attr and node.attr["_XlaMustCompile"].b):
        return f"{node.op} needs XLA (jit_compile=True), which the server switches off"
    if node.device:
        return f"{node.op} is pinned to {node.device}, but the server must choose the device"
    return None


def ops_without_gpu_kernel(path: str | Path) -> list[str]:
    """The ops on floating-point numbers in a version's signatures that a GPU server runs on its CPU.

    It asks TensorFlow's kernel registry, so it needs a build with GPU support, but no GPU. Ops on strings
    (parsing, table lookup) always run on the CPU and are not listed, nor is index arithmetic.
    """
    if not tf.test.is_built_with_gpu_support():
        raise RuntimeError("This build of TensorFlow has no GPU kernels to look up.")
    nodes = _signature_nodes(Path(path))
    return sorted({node.op for node in nodes if _is_numeric(node) and not _has_gpu_kernel(node)})


def _type_attributes(node: NodeDef) -> dict[str, int]:
    """The node's dtypes, with the defaults that saving strips put back."""
    return {
        attr.name: node.attr.get(attr.name, attr.default_value).type
        for attr in op_def_registry.get(node.op).attr
        if attr.type == "type"
    }


def _is_numeric(node: NodeDef) -> bool:
    definition = op_def_registry.get(node.op)
    if definition is None:  # A call of a function by its name. Its body is visited too.
        return False
    fixed = [arg.type for arg in [*definition.input_arg, *definition.output_arg] if arg.type]
    dtypes = {*fixed, *_type_attributes(node).values()}
    return not dtypes & _HOST_TYPES and any(tf.as_dtype(dtype).is_floating for dtype in dtypes)


def _has_gpu_kernel(node: NodeDef) -> bool:
    dtypes = _type_attributes(node)
    return any(
        kernel.device_type in ("GPU", "DEFAULT")
        and all(dtypes[rule.name] in rule.allowed_values.list.type for rule in kernel.constraint)
        for kernel in kernels.get_registered_kernels_for_op(node.op).kernel
    )


def _signature_nodes(folder: Path) -> Iterator[NodeDef]:
    """Every node of the functions that the signatures call. Saving and restoring are left out."""
    meta_graph = SavedModel.FromString((folder / "saved_model.pb").read_bytes()).meta_graphs[0]
    uncalled = {function.signature.name: function for function in meta_graph.graph_def.library.function}
    roots = {
        output.name.partition(":")[0]
        for signature in meta_graph.signature_def.values()
        for output in signature.outputs.values()
    }
    pending = [node for node in meta_graph.graph_def.node if node.name in roots]
    while pending:
        node = pending.pop()
        yield node
        mentioned = [func.name for value in node.attr.values() for func in (value.func, *value.list.func)]
        for name in uncalled.keys() & {node.op, *mentioned}:
            pending.extend(uncalled.pop(name).node_def)
