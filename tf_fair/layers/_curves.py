"""Dense layers that read each number through a learned curve."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tf_fair._checks import check_number
from tf_fair.data import Schema
from tf_fair.errors import InputError
from tf_fair.layers._mlp import ACTIVATIONS, MLP
from tf_fair.layers._schema_encoder import SchemaEncoder
from tf_fair.layers._weights import add_weight, register

DEFAULT_REGULARIZATION = 40.0
_LEAST_ROWS_FOR_PRIOR = 500  # On fewer rows the full prior would leave a constant scorer.
_CURVE_PRIOR = 1.5
# Adam moves every weight at about one pace, at which a curve could not form its jumps in time.
_CURVE_GAIN, _BUMP_GAIN = 20.0, 2.0


@register
class CurveEncoder(SchemaEncoder):
    """Dense layers that also get each number as a learned broken line of it.

    Dense layers alone blur the jumps that boosted trees find, as in an amount that is mostly zero. This is a
    piecewise-linear embedding (Gorishniy et al. 2022) with one channel, so a step costs little more.

    Every output rises with the task's `increasing` columns and falls with its `decreasing` ones, whatever
    the weights: along each path from such a column, only their sizes count.

    Args:
        schema: Describes the columns.
        hidden_units: The width of each dense layer.
        activation: Their activation, as in `MLP`.
        regularization: Over the number of training rows, the weight of a prior in `losses`. It sums the
            squared dense weights and each curve's norm, which flattens a curve that helps little.
        seed: Seeds the starting weights.
    """

    def __init__(
        self,
        schema: Schema,
        *,
        hidden_units: Sequence[int] = (32, 16),
        activation: str = "tanh",
        regularization: float = DEFAULT_REGULARIZATION,
        seed: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(schema, "knots", **kwargs)
        check_number("regularization", regularization)
        self.network = MLP(hidden_units, activation=activation, seed=seed, name="network")
        if not self.network.hidden_units:
            raise InputError("Curves feed a hidden layer, so `hidden_units` must have at least one.")
        self.regularization = regularization
        self.pieces = np.array([len(knots) - 1 for knots in self.layout.knots], np.float32)
        self._side = math.ceil(self.pieces.max(initial=1) ** 0.5)

    def build(self, input_shape: Any) -> None:
        self.network.build(input_shape)
        self.directions = self.layout.directions(input_shape[-1])
        self.prior_weight = add_weight(self, "prior_weight", self.regularization, trainable=False)
        columns, units = len(self.pieces), self.network.hidden_units[0]
        limit = np.sqrt(6 / (input_shape[-1] + units))
        start = np.random.default_rng(self.network.seed + 501).uniform(-limit, limit, (columns, units))
        self.curve_kernel = add_weight(self, "curve_kernel", start)
        # A monotone curve takes the size of each rise, which has no gradient at zero.
        rises = 1e-3 * self._is_piece() * np.abs(self.directions[:columns, None])
        self.rises = add_weight(self, "rises", rises, regularizer=lambda _: self._prior())
        self.bumps = add_weight(self, "bumps", np.zeros_like(rises))
        self.built = True

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        """Maps `[rows, features]` to `[rows, last width]`."""
        first, *later = self.network.kernels
        activate = ACTIVATIONS[self.network.activation]
        sums = tf.matmul(inputs, _directed(first, self.directions))
        if len(self.pieces):
            curve_kernel = _directed(self.curve_kernel, self.directions[: len(self.pieces)])
            sums += tf.matmul(self.curves(inputs), curve_kernel)
        outputs = activate(tf.nn.bias_add(sums, self.network.biases[0]))
        for kernel, bias in zip(later, self.network.biases[1:], strict=True):
            kernel = tf.abs(kernel) if self.directions.any() else kernel
            outputs = activate(tf.nn.bias_add(tf.matmul(outputs, kernel), bias))
        return outputs

    def curves(self, inputs: tf.Tensor) -> tf.Tensor:
        """`[rows, numeric columns]`: each column's curve at the row's value.

        The pieces are laid out in a square. A value has passed some of its lines whole and one in part,
        which XLA computes faster than it gathers from a table and scatters the gradient back.
        """
        pieces, side = np.maximum(self.pieces, 1)[:, None], self._side
        rises = self._whole_rises() * (_CURVE_GAIN / np.sqrt(pieces))
        share_of_knots_above = 1 - np.arange(1, side**2 + 1, dtype=np.float32) / pieces
        mean_height = tf.reduce_sum(rises * share_of_knots_above, 1)

        ranks = tf.transpose(tf.stop_gradient(inputs[:, self.layout.ranks])) / 12**0.5 + 0.5
        place, steps = (ranks * pieces)[:, None], np.arange(side, dtype=np.float32)[:, None]
        line, square = tf.floor(place / side), tf.reshape(rises, [-1, side, side])
        in_part = tf.matmul(square, tf.clip_by_value(place - side * line - steps, 0.0, 1.0))
        heights = tf.cast(line == steps, tf.float32) * in_part
        heights += tf.cast(line > steps, tf.float32) * tf.reduce_sum(square, 2, keepdims=True)
        return tf.transpose(tf.reduce_sum(heights, 1)) - mean_height

    def _whole_rises(self) -> tf.Tensor:
        """A rise lifts all later knots, and a bump lifts one. With both, a rare value is learned quickly."""
        bumps = _BUMP_GAIN * tf.convert_to_tensor(self.bumps)
        rises = bumps - tf.pad(bumps[:, :-1], [[0, 0], [1, 0]]) + self.rises
        return _directed(rises, np.abs(self.directions[: len(self.pieces)])) * self._is_piece()

    def _is_piece(self) -> np.ndarray:
        """Which of the `[columns, side * side]` rises are no padding."""
        return (np.arange(self._side**2) < self.pieces[:, None]).astype(np.float32)

    def _prior(self) -> tf.Tensor:
        squares = [tf.reduce_sum(tf.square(kernel)) for kernel in (*self.network.kernels, self.curve_kernel)]
        lengths = tf.sqrt(tf.reduce_sum(tf.square(self._whole_rises()), 1) + 2.5e-5)
        rows = max(sum(self.schema.group_sizes), _LEAST_ROWS_FOR_PRIOR)
        return (tf.add_n(squares) + _CURVE_PRIOR * tf.reduce_sum(lengths)) * self.prior_weight / rows

    def compute_output_shape(self, input_shape: Any) -> Any:
        return self.network.compute_output_shape(input_shape)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "hidden_units": list(self.network.hidden_units),
            "activation": self.network.activation,
            "regularization": self.regularization,
            "seed": self.network.seed,
        }


def _directed(weights: Any, directions: np.ndarray) -> tf.Tensor:
    """`weights`, where each row with a direction of 1 or -1 has that sign."""
    weights = tf.convert_to_tensor(weights)
    if not directions.any():
        return weights
    return tf.where(directions[:, None] == 0, weights, tf.abs(weights) * directions[:, None])
