"""Correction vectors (thesis section 5.3)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tf_fair._checks import check_choice
from tf_fair.data import Schema
from tf_fair.errors import InputError
from tf_fair.layers._mlp import MLP
from tf_fair.layers._schema_encoder import SchemaEncoder
from tf_fair.layers._weights import register


@register
class CorrectionEncoder(SchemaEncoder):
    """Computes `z = x + f(x)`, so the representation is the person's own row plus a readable correction.

    Numbers and category indicators are corrected; missing flags and word vectors are not.

    Args:
        schema: Describes the columns.
        hidden_units: The layers of `f`.
        scaling: With `"standard"`, `f` ends in tanh and moves a number by at most one standard deviation.
            With `"minmax"` it ends in a sigmoid and only adds.
        keep_valid: Keeps a corrected row one that could exist: counts stay whole, numbers stay within the
            training range, and categories stay as they are.
        seed: Seeds the starting weights.
    """

    def __init__(
        self,
        schema: Schema,
        *,
        hidden_units: Sequence[int] = (32, 16),
        scaling: str = "standard",
        keep_valid: bool = False,
        seed: int = 0,
        **kwargs: Any,
    ) -> None:
        check_choice("scaling", scaling, ("standard", "minmax"))
        super().__init__(schema, scaling, **kwargs)
        self.keep_valid = keep_valid
        if not self.correction_names:
            kinds = "numeric" if keep_valid else "numeric or categorical"
            raise InputError(f"Corrections need at least one {kinds} feature column. Choose another method.")
        self.network = MLP(
            hidden_units, output_units=len(self.correction_names), output_scale=0.1, seed=seed, name="network"
        )

    @property
    def correction_names(self) -> list[str]:
        """What each correction applies to: a numeric column, or `column=category`."""
        return self.layout.readable_names[: len(self.layout.numeric) if self.keep_valid else None]

    def build(self, input_shape: Any) -> None:
        self.network.build(input_shape)
        self.built = True

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        shift = self.corrections(inputs) / self._units()
        return inputs + tf.pad(shift, [[0, 0], [0, inputs.shape[1] - shift.shape[1]]])

    def corrections(self, inputs: tf.Tensor) -> tf.Tensor:
        """`raw(z) - raw(x)` as `[rows, len(correction_names)]`, in the user's units."""
        squash = tf.tanh if self.scaling == "standard" else tf.sigmoid
        wanted = squash(self.network(inputs)) * self._units()
        if not self.keep_valid:
            return wanted
        layout = self.layout
        raw = inputs[:, : len(layout.numeric)] * layout.unit + layout.centre
        # A value already outside the range may stay where it is, but moves no further out.
        lowest = tf.minimum(layout.statistic("minimum") - raw, 0.0)
        highest = tf.maximum(layout.statistic("maximum") - raw, 0.0)
        allowed = tf.clip_by_value(wanted, lowest, highest)
        allowed = tf.where(layout.statistic("whole") > 0, tf.round(allowed), allowed)
        # Rounding has no gradient, so the wanted correction lends its own.
        return tf.stop_gradient(allowed) + (wanted - tf.stop_gradient(wanted))

    def shared_shift(self, shifts: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
        """A penalty on moving everyone alike, which changes no order and would make corrections arbitrary."""
        if self.scaling == "minmax":
            return tf.zeros(())  # These corrections only add, so they cannot be centred.
        means = tf.reduce_sum(shifts * weights[:, None], 0) / tf.reduce_sum(weights)
        return tf.reduce_sum(tf.square(means))

    def _units(self) -> np.ndarray:
        indicators = len(self.correction_names) - len(self.layout.unit)
        return np.pad(self.layout.unit, (0, indicators), constant_values=1)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "hidden_units": list(self.network.hidden_units),
            "scaling": self.scaling,
            "keep_valid": self.keep_valid,
            "seed": self.network.seed,
        }
