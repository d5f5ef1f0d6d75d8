"""Runs a SavedModel's signatures by tensor name in a graph session, as TensorFlow Serving does."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow.core.framework.tensor_pb2 import TensorProto
from tensorflow.core.protobuf import meta_graph_pb2
from tensorflow.python.saved_model.loader_impl import SavedModelLoader

from tf_fair.serving._layout import loadable_path
from tf_fair.serving.runtime._tensor_protos import fill_tensor

Inputs = Mapping[str, np.ndarray | TensorProto]


class SignatureSession:
    """One loaded version. Safe to call from several threads; unloaded with its last reference.

    `tf.saved_model.load` would rebuild Python objects instead, and hide faults that the server meets.
    """

    def __init__(self, folder: Path) -> None:
        # By default TensorFlow would take nearly all of a GPU's memory.
        config = tf.compat.v1.ConfigProto(allow_soft_placement=True, gpu_options={"allow_growth": True})
        self._session = tf.compat.v1.Session(graph=tf.Graph(), config=config)
        with loadable_path(folder) as path, self._session.graph.as_default():
            # What `tf.compat.v1.saved_model.load` calls, less its advice to use `tf.saved_model.load`.
            loader = SavedModelLoader(path)
            signatures = loader.get_meta_graph_def_from_tags(["serve"]).signature_def
            # Strings are fed as messages, which TensorFlow reads far faster than Python objects.
            self._messages = {
                info.name: tf.compat.v1.placeholder(tf.string)
                for signature in signatures.values()
                for info in signature.inputs.values()
                if info.dtype == tf.string.as_datatype_enum
            }
            strings = {name: tf.io.parse_tensor(fed, tf.string) for name, fed in self._messages.items()}
            loader.load(self._session, ["serve"], input_map=strings)
        self.signatures: dict[str, meta_graph_pb2.SignatureDef] = dict(signatures)

    def run(self, signature: str, inputs: Inputs, outputs: Sequence[str] = ()) -> dict[str, np.ndarray]:
        """The named outputs, or all of them. Strings may come as messages.

        Raises ValueError if an input's shape is not the signature's.
        """
        definition = self.signatures[signature]
        fetches = {name: definition.outputs[name].name for name in outputs or definition.outputs}
        feeds: dict[tf.Tensor | str, bytes | np.ndarray] = {}
        for name, values in inputs.items():
            info = definition.inputs[name]
            if info.name in self._messages:
                feeds[self._messages[info.name]] = _serialised(
                    name, values, tf.TensorShape(info.tensor_shape)
                )
            else:
                feeds[info.name] = values
        return self._session.run(fetches, feeds)


def _serialised(name: str, strings: np.ndarray | TensorProto, shape: tf.TensorShape) -> bytes:
    message = strings
    if not isinstance(message, TensorProto):
        fill_tensor(message := TensorProto(), np.asarray(strings, object))
    if not shape.is_compatible_with(found := tf.TensorShape(message.tensor_shape)):
        raise ValueError(f'The input "{name}" must have the shape {shape}, not {found}.')
    return message.SerializeToString()
