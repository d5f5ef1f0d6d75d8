"""Rounds a few numbers to a fixed grid, so that their last digits can carry nothing."""

import numpy as np
import tensorflow as tf

CODE_COUNT = 64
_REACH = 4.0  # Suits a logit, and a standard normal.
_CODES = np.linspace(-_REACH, _REACH, CODE_COUNT, dtype=np.float32)


def place_of(codes: tf.Tensor) -> tf.Tensor:
    """Where values lie on the grid, from 0 to `CODE_COUNT - 1`."""
    return (codes + _REACH) * ((CODE_COUNT - 1) / (2 * _REACH))


def to_codes(values: tf.Tensor, training: bool | None) -> tf.Tensor:
    """Each value's code. In training the gradient passes as if nothing were rounded."""
    squashed = _REACH * tf.tanh(values / _REACH)
    places = tf.cast(tf.round(place_of(squashed)), tf.int32)
    # Looked up, so that a code has the same bits for every row. A NaN stays one, to show a divergence.
    codes = tf.gather(_CODES, tf.clip_by_value(places, 0, CODE_COUNT - 1))
    codes = tf.where(tf.math.is_nan(squashed), squashed, codes)
    return codes + (squashed - tf.stop_gradient(squashed)) if training else codes
