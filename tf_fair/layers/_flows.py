"""The pair of RealNVP flows behind FairNF (thesis section 5.4)."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tf_fair._checks import check_count
from tf_fair.data import Schema
from tf_fair.errors import InputError
from tf_fair.layers._bottleneck import to_codes
from tf_fair.layers._mlp import MLP
from tf_fair.layers._schema_encoder import SchemaEncoder
from tf_fair.layers._weights import add_weight, register

# Columns with a spike, such as an amount that is mostly zero, need some spread too.
_LEAST_DEQUANTIZATION = 0.05


def _shift_and_log_scale(network: MLP, kept: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The two halves of the network's output. Cutting its last kernel is cheaper than cutting the output."""
    for kernel, bias in zip(network.kernels[:-1], network.biases[:-1], strict=True):
        kept = tf.tanh(tf.nn.bias_add(tf.matmul(kept, kernel), bias))
    halves = zip(tf.split(network.kernels[-1], 2, axis=1), tf.split(network.biases[-1], 2), strict=True)
    shift, log_scale = (tf.nn.bias_add(tf.matmul(kept, kernel), bias) for kernel, bias in halves)
    return shift, tf.tanh(log_scale)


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
        return self.bijector().forward(inputs)

    def inverse(self, latent: tf.Tensor) -> tf.Tensor:
        return self.bijector().inverse(latent)

    def log_density(self, inputs: tf.Tensor) -> tf.Tensor:
        """`log p(x)` for each row, by the change of variables."""
        return self.latent_and_log_density(inputs)[1]

    def latent_and_log_density(self, inputs: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Both from one pass. A `Chain`'s own determinant would run every coupling's network again."""
        log_scales: list[tf.Tensor] = []
        bijector = self.bijector(log_scales.append)
        latent = bijector.forward(inputs)
        if self.networks:
            log_determinant = tf.add_n([tf.reduce_sum(log_scale, 1) for log_scale in log_scales])
        else:
            log_determinant = bijector.forward_log_det_jacobian(inputs, event_ndims=1)
        squares = tf.reduce_sum(tf.square(latent), 1)
        return latent, log_determinant - 0.5 * (squares + self.width * np.log(2 * np.pi))

    def bijector(self, on_log_scale: Callable[[tf.Tensor], None] = lambda _: None) -> Any:
        """The flow as a `tfp.bijectors.Chain`. Make one for every use: it caches results, which go stale."""
        import tensorflow_probability as tfp  # Takes seconds, and only flows need it.

        bijectors = tfp.bijectors
        if not self.networks:
            # A coupling needs two halves, so a single feature gets a monotone curve instead.
            shift, log_scale, skewness, log_tail = tf.unstack(tf.convert_to_tensor(self.curve))
            bend = bijectors.SinhArcsinh(skewness, tf.exp(0.5 * tf.tanh(log_tail)))
            return bijectors.Chain([bend, bijectors.Scale(log_scale=log_scale), bijectors.Shift(shift)])

        def affine(network: MLP, kept: tf.Tensor, _: int) -> tuple[tf.Tensor, tf.Tensor]:
            shift, log_scale = _shift_and_log_scale(network, kept)
            on_log_scale(log_scale)
            return shift, log_scale

        halves = (self.width // 2, self.width // 2 - self.width)  # A negative count keeps the last features.
        couplings = [
            bijectors.RealNVP(halves[index % 2], shift_and_log_scale_fn=partial(affine, network))
            for index, network in enumerate(self.networks)
        ]
        return bijectors.Chain(couplings[::-1])


@register
class FlowEncoder(SchemaEncoder):
    """Computes `f_pivot^-1(f_all(x))`: each row, translated into the space of one pivot group.

    Unless it forgets, it is a bijection and removes no information: see `inverse`.

    Args:
        schema: Describes the columns.
        couplings: The number of coupling layers in each of `all_flow` and `pivot_flow`.
        hidden_units: The layers of each coupling's network.
        forget: How many of the last latent coordinates are held at zero on the way back, but never all.
        bottleneck: Holds all but the first at zero, and rounds that one to one of 64 codes.
        seed: Seeds the starting weights.
    """

    def __init__(
        self,
        schema: Schema,
        *,
        couplings: int = 6,
        hidden_units: Sequence[int] = (32,),
        forget: int = 0,
        bottleneck: bool = False,
        seed: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(schema, "standard", **kwargs)
        check_count("couplings", couplings, most=64)
        check_count("forget", forget, least=0)
        self.forget, self.bottleneck = forget, bottleneck
        self.all_flow = Flow(couplings, hidden_units, seed, name="all_flow")
        self.pivot_flow = Flow(couplings, hidden_units, seed + couplings, name="pivot_flow")

    def build(self, input_shape: Any) -> None:
        self.held = input_shape[-1] - 1 if self.bottleneck else min(self.forget, input_shape[-1] - 1)
        self.all_flow.build(input_shape)
        self.pivot_flow.build(input_shape)
        self.built = True

    def call(self, inputs: tf.Tensor, training: bool | None = None) -> tf.Tensor:
        kept = self.kept(inputs, training)
        return self.pivot_flow.inverse(tf.pad(kept, [[0, 0], [0, self.held]]) if self.held else kept)

    def kept(self, inputs: tf.Tensor, training: bool | None = None) -> tf.Tensor:
        """The latent coordinates that the translation is made from."""
        latent = self.all_flow.forward(inputs)
        kept = latent[:, : -self.held] if self.held else latent
        return to_codes(kept, training) if self.bottleneck else kept

    def inverse(self, translated: tf.Tensor) -> tf.Tensor:
        """The features that `call` maps to `translated`."""
        if self.held or self.bottleneck:
            raise InputError("A translation that forgets drops part of each row, so it cannot be inverted.")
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
            "forget": self.forget,
            "seed": flow.seed,
            **({"bottleneck": True} if self.bottleneck else {}),
        }
