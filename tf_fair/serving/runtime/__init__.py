"""Runs a SavedModel's signatures as a server does. Unlike the rest of `serving`, it loads TensorFlow."""

from tf_fair.serving.runtime._session import SignatureSession
from tf_fair.serving.runtime._tensor_protos import fill_tensor
