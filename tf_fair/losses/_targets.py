"""How groups reach a loss or a metric, which Keras hands nothing but `y_true`."""

from typing import Any

import keras
import tensorflow as tf

from tf_fair._checks import check_count
from tf_fair.errors import InputError


def with_groups(labels: Any, groups: Any) -> tf.Tensor:
    """The `y_true` of every loss and metric here: `[lists, items, 2]`. It works inside `Dataset.map` too.

    Args:
        labels: `[lists, items]`, with -1 for padding.
        groups: Of the same shape: each item's group, numbered from 0, or -1 if it is unknown.
    """
    return tf.stack([tf.cast(labels, tf.float32), tf.cast(groups, tf.float32)], -1)


def read_targets(y_true: Any, sample_weight: Any, group_count: int) -> tf.Tensor:
    """`[lists, items, 3]`: the label, the group and a weight that is 0 for padding."""
    y_true = tf.cast(y_true, tf.float32)
    if y_true.shape.rank != 3 or y_true.shape[-1] != 2:
        raise InputError(
            f"`y_true` must be `with_groups(labels, groups)`: [lists, items, 2], not {y_true.shape}."
        )
    labels, groups = tf.unstack(y_true, axis=-1)
    weights = tf.cast(labels >= 0, tf.float32)
    if sample_weight is not None:
        given = tf.cast(sample_weight, tf.float32)
        weights *= given[:, None] if given.shape.rank == 1 else given
    groups = tf.where(labels >= 0, groups, -1.0)
    message = f"Groups are numbered from 0, so each must be below the `group_count` of {group_count}."
    with tf.control_dependencies([tf.debugging.Assert(tf.reduce_all(groups < group_count), [message])]):
        return tf.stack([labels, groups, weights], -1)


class GroupLoss(keras.losses.Loss):
    """A loss of a whole batch of lists. `sample_weight` has one entry for each list, or for each item."""

    def __init__(self, group_count: int = 2, **options: Any) -> None:
        super().__init__(**options)
        check_count("group_count", group_count, least=2)
        self.group_count = group_count

    def __call__(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> tf.Tensor:
        return super().__call__(read_targets(y_true, sample_weight, self.group_count), y_pred)

    def call(self, y_true: tf.Tensor, y_pred: tf.Tensor) -> tf.Tensor:
        groups = tf.one_hot(tf.cast(y_true[..., 1], tf.int32), self.group_count)
        # One axis, so that Keras divides it among a strategy's replicas.
        return self.of_batch(tf.cast(y_pred, tf.float32), groups, y_true[..., 2])[None]

    def of_batch(self, outputs: tf.Tensor, groups: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
        raise NotImplementedError

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"group_count": self.group_count}
