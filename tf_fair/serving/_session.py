"""Runs a SavedModel's signatures by tensor name in a graph session, as TensorFlow Serving does."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf import meta_graph_pb2
from tensorflow.python.saved_model.loader_impl import SavedModelLoader

from tf_fair.serving._layout import loadable_path


class SignatureSession:
    """One loaded version. Safe to call from several threads; unloaded with its last reference.

    `tf.saved_model.load` would rebuild Python objects instead, and hide faults that the server meets.
    """

    def __init__(self, folder: Path) -> None:
        # By default TensorFlow would take nearly all of a GPU's memory.
        config = tf.compat.v1.ConfigProto(allow_soft_placement=True, gpu_options={"allow_growth": True})
        self._session = tf.compat.v1.Session(graph=tf.Graph(), config=config)
        # What `tf.compat.v1.saved_model.load` calls, less its advice to use `tf.saved_model.load`.
        with loadable_path(folder) as path:
            meta_graph = SavedModelLoader(path).load(self._session, ["serve"])
        self.signatures: dict[str, meta_graph_pb2.SignatureDef] = dict(meta_graph.signature_def)

    def run(
        self, signature: str, inputs: Mapping[str, np.ndarray], outputs: Sequence[str] = ()
    ) -> dict[str, np.ndarray]:
        """The named outputs, or all of them."""
        definition = self.signatures[signature]
        fetches = {name: definition.outputs[name].name for name in outputs or definition.outputs}
        feeds = {definition.inputs[name].name: values for name, values in inputs.items()}
        return self._session.run(fetches, feeds)
