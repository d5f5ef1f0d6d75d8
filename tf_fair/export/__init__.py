"""Publish a model as a checked SavedModel that TensorFlow Serving runs on raw columns."""

from tf_fair.export._graph_checks import ops_without_gpu_kernel, unservable_ops
from tf_fair.export._publish import publish
from tf_fair.export._published_model import PublishedModel

__all__ = ["PublishedModel", "ops_without_gpu_kernel", "publish", "unservable_ops"]
