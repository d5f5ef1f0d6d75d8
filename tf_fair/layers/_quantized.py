"""An encoder with finitely many outputs."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tf_fair._checks import check_count
from tf_fair.layers._mlp import MLP
from tf_fair.layers._weights import add_weight, register


@register
class QuantizedEncoder(keras.layers.Layer):
    """Maps each row to one of `code_count` ordered codes, by cutting a learned position into equal cells.

    In training it returns the position itself, which has a gradient. Call `adapt` afterwards to place the
    cuts; tf_fair's `fit` does so as it goes.

    Args:
        code_count: The number of codes. More keep more of the label and loosen the certificate.
        hidden_units: The layers that compute the position.
        seed: Seeds the starting weights.
    """

    def __init__(
        self, code_count: int = 8, *, hidden_units: Sequence[int] = (32, 16), seed: int = 0, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        check_count("code_count", code_count, least=2, most=256)
        self.code_count = code_count
        self.network = MLP(hidden_units, output_units=1, seed=seed, name="network")
        self.cuts = add_weight(self, "cuts", np.linspace(-1, 1, code_count - 1), trainable=False)

    def build(self, input_shape: Any) -> None:
        self.network.build(input_shape)
        self.built = True

    def call(self, inputs: tf.Tensor, training: bool | None = None) -> tf.Tensor:
        """Maps `[rows, features]` to `[rows, 1]`."""
        positions = self.network(inputs)
        return positions if training else self.cut(positions)

    def cut(self, positions: tf.Tensor) -> tf.Tensor:
        """The code of each of `[rows, 1]` positions."""
        return tf.reduce_sum(tf.cast(positions > self.cuts, tf.float32), axis=1, keepdims=True)

    def adapt(self, inputs: tf.Tensor) -> None:
        """Places the cuts so that these rows fill the cells about equally."""
        self.place_cuts(self.network(inputs).numpy())

    def place_cuts(self, positions: np.ndarray) -> None:
        """Like `adapt`, for positions that something else has computed."""
        positions = np.sort(positions.ravel())
        # A cut goes in the middle of a clear gap, so that rounding on another machine moves nobody across.
        gaps = np.flatnonzero(np.diff(positions) > 2e-5)
        if len(gaps):
            wanted = np.arange(1, self.code_count) * len(positions) / self.code_count - 1
            chosen = gaps[np.abs(gaps - wanted[:, None]).argmin(axis=1)]
            self.cuts.assign((positions[chosen] + positions[chosen + 1]) / 2)

    def compute_output_shape(self, input_shape: Any) -> tuple[int | None, ...]:
        return (*input_shape[:-1], 1)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "code_count": self.code_count,
            "hidden_units": list(self.network.hidden_units),
            "seed": self.network.seed,
        }
