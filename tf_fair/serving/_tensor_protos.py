"""Arrays to and from TensorProto messages, a whole array at a time.

`tf.make_tensor_proto` and `tf.make_ndarray` check each string in Python, which at 10,000 rows costs
more than the model does.
"""

import numpy as np
import tensorflow as tf
from tensorflow.core.framework.tensor_pb2 import TensorProto

_TYPED_FIELDS = {
    tf.float32: "float_val",
    tf.float64: "double_val",
    tf.int32: "int_val",
    tf.int64: "int64_val",
}


def fill_tensor(tensor: TensorProto, values: np.ndarray, *, typed: bool = False) -> None:
    """Writes `values` into an empty message: numbers as raw bytes, or if `typed` as the server does."""
    dtype = tf.as_dtype(values.dtype)
    tensor.dtype = dtype.as_datatype_enum
    tensor.tensor_shape.CopyFrom(tf.TensorShape(values.shape).as_proto())
    if dtype == tf.string:
        strings = values.ravel().tolist()
        tensor.string_val.extend(map(str.encode, strings) if strings and type(strings[0]) is str else strings)
    elif typed and dtype in _TYPED_FIELDS:
        getattr(tensor, _TYPED_FIELDS[dtype]).extend(values.ravel().tolist())
    else:
        tensor.tensor_content = values.tobytes()


def read_tensor(tensor: TensorProto) -> np.ndarray:
    """The message's values; strings come as bytes. Raises ValueError if they do not fill its shape."""
    shape = [dim.size for dim in tensor.tensor_shape.dim]
    if min(shape, default=0) < 0:
        raise ValueError(f"The shape {shape} has an axis of unknown size.")
    if tensor.dtype == tf.string.as_datatype_enum and len(tensor.string_val) > 1:
        return np.array(tensor.string_val[:], object).reshape(shape)
    return tf.make_ndarray(tensor)
