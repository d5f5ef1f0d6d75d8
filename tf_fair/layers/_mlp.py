"""A stack of dense layers."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tf_fair._checks import check_choice, layer_widths
from tf_fair.layers._weights import add_weight, register

ACTIVATIONS = {"tanh": tf.tanh, "relu": tf.nn.relu, "sigmoid": tf.sigmoid, "elu": tf.nn.elu}


@register
class MLP(keras.layers.Layer):
    """Dense layers with one activation, and optionally a last linear one. With neither it is the identity.

    Args:
        hidden_units: The width of each activated layer.
        activation: `"tanh"`, `"relu"`, `"sigmoid"` or `"elu"`.
        output_units: The width of the linear layer, if there is one.
        output_scale: Multiplies the linear layer's starting weights; 0 starts the output at zero.
        seed: Seeds the starting weights.
    """

    def __init__(
        self,
        hidden_units: Sequence[int] = (32, 16),
        *,
        activation: str = "tanh",
        output_units: int | None = None,
        output_scale: float = 1.0,
        seed: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        check_choice("activation", activation, ACTIVATIONS)
        self.hidden_units = layer_widths("hidden_units", hidden_units)
        self.activation, self.seed = activation, seed
        self.output_units, self.output_scale = output_units, output_scale

    def build(self, input_shape: Any) -> None:
        random = np.random.default_rng(self.seed)
        widths = [input_shape[-1], *self.hidden_units, *([self.output_units] if self.output_units else [])]
        self.kernels, self.biases = [], []
        for index, (fan_in, fan_out) in enumerate(pairwise(widths)):
            limit = np.sqrt(6 / (fan_in + fan_out))
            scale = 1.0 if index < len(self.hidden_units) else self.output_scale
            start = scale * random.uniform(-limit, limit, (fan_in, fan_out))
            self.kernels.append(add_weight(self, f"kernel_{index}", start))
            self.biases.append(add_weight(self, f"bias_{index}", np.zeros(fan_out)))
        self.built = True

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        """Maps `[rows, features]` to `[rows, last width]`."""
        for index, (kernel, bias) in enumerate(zip(self.kernels, self.biases, strict=True)):
            inputs = tf.nn.bias_add(tf.matmul(inputs, kernel), bias)
            if index < len(self.hidden_units):
                inputs = ACTIVATIONS[self.activation](inputs)
        return inputs

    def compute_output_shape(self, input_shape: Any) -> tuple[Any, ...]:
        return (*input_shape[:-1], self.output_units or (input_shape[-1], *self.hidden_units)[-1])

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "hidden_units": list(self.hidden_units),
            "activation": self.activation,
            "output_units": self.output_units,
            "output_scale": self.output_scale,
            "seed": self.seed,
        }
