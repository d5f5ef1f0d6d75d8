"""One curve for each input, and nothing that joins two of them."""

from typing import Any

import numpy as np
import tensorflow as tf

from tf_fair.data import Schema
from tf_fair.layers._curves import _CURVE_PRIOR, _LEAST_ROWS_FOR_PRIOR, CurveEncoder, _directed
from tf_fair.layers._weights import add_weight, register

_CURVE_SCALE = 0.5
_OF_DENSE_LAYERS = ("hidden_units", "activation", "seed")


@register
class AdditiveEncoder(CurveEncoder):
    """Maps `[rows, features]` to `[rows, inputs]`: what each of the schema's features adds to the score.

    Outside training, each curve is multiplied by its entry in `scales` and in `input_weights`.

    Args:
        schema: Describes the columns.
        regularization: As in `CurveEncoder`.
    """

    def __init__(self, schema: Schema, *, regularization: float = 4.0, **kwargs: Any) -> None:
        super().__init__(schema, hidden_units=[len(schema.features)], regularization=regularization, **kwargs)

    def build(self, input_shape: Any) -> None:
        inputs, numbers = len(self.schema.features), len(self.pieces)
        self.directions = self.layout.directions(input_shape[-1])
        self.owners = self._owners(input_shape[-1])
        self.prior_weight = add_weight(self, "prior_weight", self.regularization, trainable=False)
        # A monotone part takes the size of its weight, which has no gradient at zero.
        self.kernel = add_weight(self, "kernel", np.full((input_shape[-1], 1), 1e-3))
        rises = 1e-3 * self._is_piece() * np.abs(self.directions[:numbers, None])
        self.rises = add_weight(self, "rises", rises, regularizer=lambda _: self._prior())
        self.bumps = add_weight(self, "bumps", np.zeros_like(rises))
        self.scales = add_weight(self, "scales", np.ones(inputs), trainable=False)
        self.input_weights = add_weight(self, "input_weights", np.ones(inputs), trainable=False)
        self.built = True

    def call(self, inputs: tf.Tensor, training: bool | None = None) -> tf.Tensor:
        parts = self.unweighted(inputs)
        return parts if training else parts * self.scales * self.input_weights

    def unweighted(self, inputs: tf.Tensor) -> tf.Tensor:
        """The curves as gradients left them."""
        owned = np.eye(len(self.schema.features), dtype=np.float32)[self.owners]
        parts = tf.matmul(inputs, _directed(self.kernel, self.directions) * owned)
        if numbers := len(self.pieces):
            signs = np.where(self.directions[:numbers, None] < 0, np.float32(-1), np.float32(1))
            parts += tf.matmul(self.curves(inputs), _CURVE_SCALE * signs * owned[:numbers])
        return parts

    def _owners(self, width: int) -> np.ndarray:
        """For each feature, the number of the input that it comes from."""
        layout, names = self.layout, [column.name for column in self.schema.features]
        numeric = [column.name for column in layout.numeric]
        sizes = [len(categories) for categories in layout.categories]
        owners = [*numeric, *np.repeat([column.name for column in layout.categorical], sizes)]
        owners += [numeric[index] for index in layout.flagged] + numeric
        vectors = [
            column.name for column in layout.vectors for _ in range(column.length + column.has_missing)
        ]
        words = (width - len(owners) - len(vectors)) // max(len(layout.text), 1)
        owners += [column.name for column in layout.text for _ in range(words)] + vectors
        return np.array([names.index(name) for name in owners])

    def _prior(self) -> tf.Tensor:
        lengths = tf.sqrt(tf.reduce_sum(tf.square(self._whole_rises()), 1) + 2.5e-5)
        rows = max(sum(self.schema.group_sizes), _LEAST_ROWS_FOR_PRIOR)
        size = tf.reduce_sum(tf.square(self.kernel)) + _CURVE_PRIOR * tf.reduce_sum(lengths)
        return size * self.prior_weight / rows

    def get_config(self) -> dict[str, Any]:
        return {key: value for key, value in super().get_config().items() if key not in _OF_DENSE_LAYERS}
