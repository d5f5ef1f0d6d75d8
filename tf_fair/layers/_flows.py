"""The pair of RealNVP flows behind FairNF (thesis section 5.4)."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tf_fair._checks import check_count
from tf_fair.data import Schema
from tf_fair.layers._mlp import MLP
from tf_fair.layers._schema_encoder import SchemaEncoder
from tf_fair.layers._weights import add_weight, register

# Columns with a spike, such as an amount that is mostly zero, need some spread too.
_LEAST_DEQUANTIZATION = 0.05


def _shift_and_log_scale(network: MLP, kept: tf.Tensor) -> list[tf.Tensor]:
    """The two halves of the network's output. Cutting its last kernel is cheaper than cutting the output."""
    for kernel, bias in zip(network.kernels[:-1], network.biases[:-1], strict=True):
        kept = tf.tanh(tf.nn.bias_add(tf.matmul(kept, kernel), bias))
    halves = zip(tf.split(network.kernels[-1], 2, axis=1), tf.split(network.biases[-1], 2), strict=True)
    return [tf.nn.bias_add(tf.matmul(kept, kernel), bias) for kernel, bias in halves]


class Flow(keras.layers.Layer):
    """A bijection from features to a standard normal: RealNVP couplings that alternate halves."""

    def __init__(self, couplings: int, hidden_units: Sequence[int], seed: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.couplings, self.hidden_units, self.seed = couplings, tuple(hidden_units), seed

    def build(self, input_shape: Any) -> None:
        self.width = width = input_shape[-1]
        self.networks = []
        if width == 1:
            self.curve = add_weight(self, "curve", np.zeros(4))
        else:
            for index in range(self.couplings):
                kept = (width + index % 2) // 2
                network = MLP(
                    self.hidden_units,
                    output_units=2 * (width - kept),
                    output_scale=0.0,
                    seed=self.seed + index,
                    name=f"coupling_{index}",
                )
                network.build((None, kept))
                self.networks.append(network)
        self.built = True

    def forward(self, inputs: tf.Tensor) -> tf.Tensor:
        return tf.concat(self._transform(inputs)[0], 1)

    def inverse(self, latent: tf.Tensor) -> tf.Tensor:
        halves = self._halves(latent)
        for side, coupling in reversed(self._couplings()):
            for bijector in reversed(coupling(halves[1 - side])):
                halves[side] = bijector.inverse(halves[side])
        return tf.concat(halves, 1)

    def log_density(self, inputs: tf.Tensor) -> tf.Tensor:
        """`log p(x)` for each row, by the change of variables."""
        halves, log_determinant = self._transform(inputs, with_determinant=True)
        squares = tf.add_n([tf.reduce_sum(tf.square(half), 1) for half in halves])
        return log_determinant - 0.5 * (squares + self.width * np.log(2 * np.pi))

    def _transform(self, inputs: tf.Tensor, *, with_determinant: bool = False) -> tuple[list[tf.Tensor], Any]:
        halves, log_determinant = self._halves(inputs), 0.0
        for side, coupling in self._couplings():
            for bijector in coupling(halves[1 - side]):
                if with_determinant:
                    log_determinant += bijector.forward_log_det_jacobian(halves[side], event_ndims=1)
                halves[side] = bijector.forward(halves[side])
        return halves, log_determinant

    def _halves(self, inputs: tf.Tensor) -> list[tf.Tensor]:
        """They stay apart throughout. `tfb.RealNVP` joins them after each coupling, which is slow in XLA."""
        return tf.split(inputs, [self.width // 2, self.width - self.width // 2], axis=1)

    def _couplings(self) -> list[tuple[int, Callable[[tf.Tensor], list[Any]]]]:
        """Which half each coupling changes, and the bijectors that it makes from the other half.

        They are new for every use: bijectors cache results, which must not outlive a weight update.
        """
        import tensorflow_probability as tfp  # Takes seconds, and only flows need it.

        def curve(_: tf.Tensor) -> list[Any]:
            shift, log_scale, skewness, log_tail = tf.unstack(tf.convert_to_tensor(self.curve))
            return [
                tfp.bijectors.Shift(shift),
                tfp.bijectors.Scale(log_scale=log_scale),
                tfp.bijectors.SinhArcsinh(skewness, tf.exp(0.5 * tf.tanh(log_tail))),
            ]

        def affine(network: MLP, kept: tf.Tensor) -> list[Any]:
            shift, log_scale = _shift_and_log_scale(network, kept)
            return [tfp.bijectors.Scale(log_scale=tf.tanh(log_scale)), tfp.bijectors.Shift(shift)]

        if self.width == 1:
            # A coupling needs two halves, so a single feature gets a monotone curve instead.
            return [(1, curve)]
        return [(1 - index % 2, partial(affine, network)) for index, network in enumerate(self.networks)]


@register
class FlowEncoder(SchemaEncoder):
    """Computes `f_pivot^-1(f_all(x))`: each row, translated into the space of one pivot group.

    It is a bijection, so it removes no information: see `inverse`.

    Args:
        schema: Describes the columns.
        couplings: The number of coupling layers in each of `all_flow` and `pivot_flow`.
        hidden_units: The layers of each coupling's network.
        seed: Seeds the starting weights.
    """

    def __init__(
        self,
        schema: Schema,
        *,
        couplings: int = 6,
        hidden_units: Sequence[int] = (32,),
        seed: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(schema, "standard", **kwargs)
        check_count("couplings", couplings, most=64)
        self.all_flow = Flow(couplings, hidden_units, seed, name="all_flow")
        self.pivot_flow = Flow(couplings, hidden_units, seed + couplings, name="pivot_flow")

    def build(self, input_shape: Any) -> None:
        self.all_flow.build(input_shape)
        self.pivot_flow.build(input_shape)
        self.built = True

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        return self.pivot_flow.inverse(self.all_flow.forward(inputs))

    def inverse(self, translated: tf.Tensor) -> tf.Tensor:
        """The features that `call` maps to `translated`."""
        return self.all_flow.inverse(self.pivot_flow.forward(translated))

    def dequantize(self, inputs: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
        """Spreads each discrete value over its own cell; on bare points a likelihood grows without bound."""
        layout = self.layout
        cells = np.zeros(inputs.shape[1], np.float32)
        cells[: len(layout.readable_names) + len(layout.flagged)] = 1
        cells[: len(layout.numeric)] = layout.statistic("whole") / layout.unit
        noise = tf.random.stateless_uniform(tf.shape(inputs), seed, -0.5, 0.5)
        return inputs + noise * np.maximum(cells, _LEAST_DEQUANTIZATION)

    def get_config(self) -> dict[str, Any]:
        flow = self.all_flow
        return super().get_config() | {
            "couplings": flow.couplings,
            "hidden_units": list(flow.hidden_units),
            "seed": flow.seed,
        }
