"""The noise module of Cerrato, Esposito and Li Puma (2020)."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tf_fair._checks import check_choice
from tf_fair.layers._weights import add_weight, register

_MEANS = {"uniform": 0.5, "normal": 0.0}


@register
class NoiseLayer(keras.layers.Layer):
    """Computes `activation(w1 * x + w2 * eta)` feature by feature, so one weight can mute one feature.

    Args:
        mode: `"fixed"` draws one `eta` for all rows and saves it with the weights, as the thesis does.
            It then acts as a bias and hides nothing. `"fresh"` draws it anew for each row and training
            step, and uses its mean outside training, so that scores are deterministic.
        activation: Any Keras activation.
        distribution: Of `eta`: `"uniform"` on [0, 1) or standard `"normal"`.
        seed: Seeds the fixed `eta`.
    """

    def __init__(
        self,
        mode: str = "fixed",
        *,
        activation: str = "sigmoid",
        distribution: str = "uniform",
        seed: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        check_choice("noise", mode, ("fixed", "fresh"))
        check_choice("distribution", distribution, _MEANS)
        self.mode, self.distribution, self.seed = mode, distribution, seed
        self.activation = keras.activations.get(activation)

    def build(self, input_shape: Any) -> None:
        width = input_shape[-1]
        self.signal_weight = add_weight(self, "signal_weight", np.full(width, 2.0))
        self.noise_weight = add_weight(self, "noise_weight", np.full(width, 1.0))
        if self.mode == "fixed":
            random = np.random.default_rng(self.seed)
            eta = getattr(random, self.distribution)(size=width)
            self.eta = add_weight(self, "eta", eta, trainable=False)
        self.built = True

    def call(self, inputs: tf.Tensor, training: bool | None = None, seed: Any = None) -> tf.Tensor:
        """Maps `[..., features]` to the same shape. A `seed` of two integers makes fresh noise repeatable."""
        if self.mode == "fixed":
            eta = self.eta
        elif seed is not None:
            eta = getattr(tf.random, f"stateless_{self.distribution}")(tf.shape(inputs), seed)
        elif training:
            eta = getattr(tf.random, self.distribution)(tf.shape(inputs))
        else:
            eta = _MEANS[self.distribution]
        return self.activation(inputs * self.signal_weight + self.noise_weight * eta)

    def compute_output_shape(self, input_shape: Any) -> Any:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "mode": self.mode,
            "activation": keras.activations.serialize(self.activation),
            "distribution": self.distribution,
            "seed": self.seed,
        }
