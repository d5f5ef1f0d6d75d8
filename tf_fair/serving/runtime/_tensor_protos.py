"""Arrays to and from TensorProto messages, a whole array at a time.

`tf.make_tensor_proto` and `tf.make_ndarray` check each string in Python, which at 10,000 rows costs
more than the model does.
"""

import math

import numpy as np
import pyarrow as pa
import tensorflow as tf
from tensorflow.core.framework.tensor_pb2 import TensorProto

_TYPED_FIELDS = {
    tf.float32: "float_val",
    tf.float64: "double_val",
    tf.int32: "int_val",
    tf.int64: "int64_val",
    tf.bool: "bool_val",
}
_LONGEST_ONE_BYTE_VARINT = 127


def fill_tensor(tensor: TensorProto, values: np.ndarray, *, typed: bool = False) -> None:
    """Writes `values` into an empty message: as raw bytes, or if `typed` as the server's replies are."""
    dtype = tf.as_dtype(values.dtype)
    tensor.dtype = dtype.as_datatype_enum
    tensor.tensor_shape.CopyFrom(tf.TensorShape(values.shape).as_proto())
    if dtype == tf.string:
        strings = pa.array(values.ravel(), pa.large_binary())
        _, offsets, text = strings.buffers()
        lengths = np.diff(np.frombuffer(offsets, np.int64, len(strings) + 1))
        if typed or lengths.max(initial=0) > _LONGEST_ONE_BYTE_VARINT:
            tensor.string_val.extend(strings.to_pylist())
        else:
            # TensorFlow's raw form of strings: every length as a varint, and then all their bytes.
            tensor.tensor_content = lengths.astype(np.uint8).tobytes() + text[: lengths.sum()].to_pybytes()
    elif typed and dtype in _TYPED_FIELDS:
        getattr(tensor, _TYPED_FIELDS[dtype]).extend(values.ravel().tolist())
    else:
        tensor.tensor_content = values.tobytes()


def read_tensor(tensor: TensorProto) -> np.ndarray:
    """The message's values; strings come as bytes. Raises ValueError if they do not fill its shape."""
    if tensor.dtype == tf.string.as_datatype_enum and tensor.tensor_content:
        return tf.io.parse_tensor(tensor.SerializeToString(), tf.string).numpy()
    return tf.make_ndarray(tensor).reshape(_shape(tensor))


def read_input(tensor: TensorProto) -> np.ndarray | TensorProto:
    """As `read_tensor`, but leaves strings in their message for the session to read."""
    if tensor.dtype != tf.string.as_datatype_enum:
        return read_tensor(tensor)
    if len(tensor.string_val) not in (0, 1, math.prod(_shape(tensor))):
        raise ValueError("The strings do not fill the shape.")
    return tensor


def unpacked_bytes(tensor: TensorProto) -> int:
    """One value may stand for a whole tensor, so a message's own size does not bound the memory."""
    repeated = tensor.string_val[0] if len(tensor.string_val) == 1 else b""
    return max(8 if tensor.dtype == tf.float64.as_datatype_enum else 4, len(repeated)) * math.prod(
        max(dim.size, 1) for dim in tensor.tensor_shape.dim
    )


def _shape(tensor: TensorProto) -> list[int]:
    shape = [dim.size for dim in tensor.tensor_shape.dim]
    if min(shape, default=0) < 0:
        raise ValueError(f"The shape {shape} has an axis of unknown size.")
    return shape
