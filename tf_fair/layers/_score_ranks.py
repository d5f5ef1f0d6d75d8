"""Another system's scores as the log-odds of their ranks. These keep both ends of a list apart in 32 bits."""

import numpy as np
import tensorflow as tf
from scipy.special import logit

from tf_fair.data import NumericColumn, ScoreColumn

_EXTREME_RANK = 1e-4
# How far a score lies past those of training depends on its scale, so that counts for little.
_SLOPE_OUTSIDE = 0.1


def rank_log_odds(column: ScoreColumn, scores: tf.Tensor) -> tf.Tensor:
    """float32 of the same shape, rising with the scores, also past the knots. NaN counts as the median."""
    knots, heights = np.array(column.knots), logit(column.ranks)
    values = tf.reshape(tf.cast(scores, tf.float64), [-1])
    values = tf.where(tf.math.is_nan(values), np.float64(column.median), values)
    inside = tf.clip_by_value(values, knots[0], knots[-1])
    piece = tf.searchsorted(knots[:-1], inside, side="right") - 1
    start, width, height, rise = (
        tf.gather(table, piece) for table in (knots, np.diff(knots), heights, np.diff(heights))
    )
    outside = tf.sign(values - inside) * (tf.math.log(tf.abs(values - inside) + width) - tf.math.log(width))
    log_odds = height + rise * ((inside - start) / width) + _SLOPE_OUTSIDE * outside
    return tf.reshape(tf.cast(log_odds, tf.float32), tf.shape(scores))


def as_log_odds(column: ScoreColumn) -> NumericColumn:
    """Describes what `rank_log_odds` gives: a logistic variable, whatever the scores are."""
    quantiles = logit(np.linspace(0, 1, len(column.quantiles)).clip(_EXTREME_RANK, 1 - _EXTREME_RANK))
    return NumericColumn(
        column.name,
        mean=0.0,
        std=np.pi / 3**0.5,
        minimum=float(quantiles[0]),
        maximum=float(quantiles[-1]),
        median=0.0,
        quantiles=tuple(quantiles.tolist()),
        whole=False,
        has_missing=False,
        is_date=False,
    )
