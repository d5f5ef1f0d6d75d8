"""Arithmetic on `[lists, items]` tensors, where an item's weight is 0 if it is padding."""

import numpy as np
import tensorflow as tf

# Past this, the matrices that pick the pairs grow larger than the work that they save.
_MOST_ITEMS_FOR_MATMUL = 128


def weighted_mean(values: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    """0 when nothing has weight, so that a batch without the needed rows adds no gradient."""
    return tf.reduce_sum(values * weights) / tf.maximum(tf.reduce_sum(weights), 1e-12)


def differences(values: tf.Tensor) -> tf.Tensor:
    """`[..., items]` to `[..., pairs]`: the first item of every unordered pair minus the second."""
    if (sides := _pair_sides(values)) is None:
        return tf.subtract(*_gather_sides(values))
    return tf.tensordot(values, sides[0] - sides[1], 1)


def pair_weights(weights: tf.Tensor) -> tf.Tensor:
    if (sides := _pair_sides(weights)) is None:
        return tf.multiply(*_gather_sides(weights))
    return tf.matmul(weights, sides[0]) * tf.matmul(weights, sides[1])


def log_top_one(values: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    """The log-softmax over each list, where an item stands for `weights` rows. Padding's is 0."""
    # TF-Ranking's models give padding a very low score, and others may give it any.
    values = tf.where(weights > 0, values, -1e30)
    total = tf.reduce_logsumexp(values + tf.math.log(tf.maximum(weights, 1e-30)), 1, keepdims=True)
    return tf.where(weights > 0, values - total, 0.0)


def equal_group_weights(groups: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    """`[lists, items, groups]`: each item's share of each group, so that all groups count the same."""
    members = groups * weights[..., None]
    return members / tf.maximum(tf.reduce_sum(members, [0, 1]), 1e-12)


def resampled(weights: tf.Tensor, seed: tf.Tensor | None) -> tuple[tf.Tensor, tf.Tensor]:
    """Items' places, drawn within each list in proportion to their weights, and each list's mean weight.

    An item stays where it is as often as it can, so padding and lists of even weights do not change.
    """
    draws = tf.random.stateless_uniform([2, *weights.shape], [0, 0] if seed is None else seed + 1)
    stays = (weights == 0) | (draws[0] * tf.reduce_max(weights, 1, keepdims=True) < weights)
    ends = tf.cumsum(weights, 1)
    drawn = tf.searchsorted(ends, (1 - draws[1]) * ends[:, -1:])
    mean_weights = tf.math.divide_no_nan(ends[:, -1], tf.reduce_sum(tf.sign(weights), 1))
    return tf.where(stays, tf.range(weights.shape[1]), drawn), mean_weights


def _pair_sides(values: tf.Tensor) -> list[np.ndarray] | None:
    """Two `[items, pairs]` matrices that pick each pair's items. In XLA, matmuls beat gathers by far."""
    items = values.shape[-1]
    if items is None or items > _MOST_ITEMS_FOR_MATMUL:
        return None
    return [np.eye(items, dtype=np.float32)[:, side] for side in np.triu_indices(items, 1)]


def _gather_sides(values: tf.Tensor) -> list[tf.Tensor]:
    places = tf.range(tf.shape(values)[-1])
    pairs = tf.where(places[:, None] < places)
    return [tf.gather(values, pairs[:, side], axis=-1) for side in (0, 1)]
