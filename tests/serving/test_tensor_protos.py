import numpy as np
import pytest
import tensorflow as tf
from hypothesis import example, given
from hypothesis import strategies as st
from tensorflow.core.framework.tensor_pb2 import TensorProto

from tf_fair.serving.runtime._tensor_protos import fill_tensor, read_tensor


@pytest.mark.slow
@pytest.mark.parametrize("typed", [False, True])
@given(texts=st.lists(st.text()))
@example(texts=["", ""])
@example(texts=["a" * 127, "b"])
@example(texts=["é" * 64, "b"])
def test_tensorflow_reads_back_the_strings_that_we_write(typed, texts):
    message = TensorProto()
    fill_tensor(message, np.array([texts, texts], object), typed=typed)
    # ParseTensor decodes with the same C++ function as TensorFlow Serving.
    found = tf.io.parse_tensor(message.SerializeToString(), tf.string).numpy().tolist()
    assert found == [[text.encode() for text in texts]] * 2


def test_a_reply_may_hold_its_strings_as_raw_bytes():
    reply = TensorProto(dtype="DT_STRING", tensor_shape={"dim": [{"size": 2}]}, tensor_content=b"\2\3noyes")
    assert read_tensor(reply).tolist() == [b"no", b"yes"]
