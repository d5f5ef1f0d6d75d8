"""The `tf-fair` command: a thin layer over the Python API. TensorFlow loads only where a command needs it."""

from tf_fair.cli._app import main

__all__ = ["main"]
