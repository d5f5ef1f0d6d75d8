"""Serve a published model, and call it over REST or gRPC. Importing this does not load TensorFlow."""

from tf_fair.serving._client import Client
from tf_fair.serving._rollback import rollback
from tf_fair.serving._serve import serve

__all__ = ["Client", "rollback", "serve"]
