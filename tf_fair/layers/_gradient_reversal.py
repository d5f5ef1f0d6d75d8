"""The gradient reversal layer of Ganin et al. (2016)."""

from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from tf_fair._checks import check_number
from tf_fair.layers._weights import add_weight, register


@tf.custom_gradient
def _reverse(inputs: tf.Tensor, strength: tf.Tensor) -> tuple[tf.Tensor, Callable[..., Any]]:
    return tf.identity(inputs), lambda upstream: (-strength * upstream, None)


@register
class GradientReversal(keras.layers.Layer):
    """Passes inputs through unchanged and multiplies their gradient by `-strength`.

    Put it before a head that predicts the group, so the encoder learns to work against that head.
    A head that fails is no proof that the group is hidden: check with a freshly trained probe.

    Args:
        strength: Non-negative scale. At 0 the head still learns but the encoder ignores it. It is kept
            in the weight `layer.strength`, so it can change without a new trace (see `ReversalSchedule`).
    """

    def __init__(self, strength: float = 1.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        check_number("strength", strength)
        self.strength = add_weight(self, "strength", strength, trainable=False)
        self.built = True

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        return _reverse(inputs, tf.cast(self.strength, inputs.dtype))

    def compute_output_shape(self, input_shape: Any) -> Any:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"strength": float(self.strength.numpy())}
