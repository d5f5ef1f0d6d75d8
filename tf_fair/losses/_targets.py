"""How groups reach a loss or a metric, which Keras hands nothing but `y_true`."""

import keras
import tensorflow as tf
from numpy.typing import ArrayLike

from tf_fair._checks import check_count
from tf_fair.errors import InputError


def with_groups(labels: ArrayLike, groups: ArrayLike) -> tf.Tensor:
    """The `y_true` of every loss and metric here: both, along a last axis. It works in `Dataset.map` too.

    Args:
        labels: `[rows]` or `[rows, 1]` for a pointwise model, or `[lists, items]` with -1 for padding.
        groups: For each label, a group's number from 0, or -1 if it is unknown.
    """
    both = [tf.cast(labels, tf.float32), tf.cast(groups, tf.float32)]
    if {tuple(values.shape[1:]) for values in both if values.shape.rank} == {
        (),
        (1,),
    }:  # `[rows]` beside `[rows, 1]`
        both = [tf.reshape(values, [-1]) for values in both]
    return tf.stack(both, -1)


def is_pointwise(y_true: tf.Tensor) -> bool:
    """Whether these are rows, which all compete with one another, and not lists."""
    return tuple(tf.cast(y_true, tf.float32).shape[1:]) in ((2,), (1, 2))


def read_targets(y_true: tf.Tensor, sample_weight: ArrayLike | None, group_count: int) -> tf.Tensor:
    """`[lists, items, 3]`: the label, the group and a weight that is 0 for padding. Rows make one list."""
    y_true = tf.cast(y_true, tf.float32)
    if y_true.shape.rank not in (2, 3) or y_true.shape[-1] != 2:
        raise InputError(
            f"`y_true` must be `with_groups(labels, groups)`, with a last axis of 2, not {y_true.shape}."
        )
    weights = tf.cast(1 if sample_weight is None else sample_weight, tf.float32)
    if is_pointwise(y_true):
        labels, groups = tf.unstack(tf.reshape(y_true, [1, -1, 2]), axis=-1)
        weights = tf.ones_like(labels) * tf.reshape(weights, [1, -1])
    else:
        labels, groups = tf.unstack(y_true, axis=-1)
        weights = tf.cast(labels >= 0, tf.float32) * (
            weights[:, None] if weights.shape.rank == 1 else weights
        )
        groups = tf.where(labels >= 0, groups, -1.0)
    message = f"Groups are numbered from 0, so each must be below the `group_count` of {group_count}."
    with tf.control_dependencies([tf.debugging.Assert(tf.reduce_all(groups < group_count), [message])]):
        return tf.stack([labels, groups, weights], -1)


class GroupLoss(keras.losses.Loss):
    """A loss of a whole batch. `sample_weight` has one entry for each row, list or item."""

    def __init__(self, group_count: int = 2, **options: object) -> None:
        super().__init__(**options)
        check_count("group_count", group_count, least=2)
        self.group_count = group_count

    def __call__(
        self, y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> tf.Tensor:
        targets, outputs = read_targets(y_true, sample_weight, self.group_count), tf.cast(y_pred, tf.float32)
        if is_pointwise(y_true):
            outputs = (outputs[:, 0] if outputs.shape.rank == 3 else outputs)[None]
        return super().__call__(targets, outputs)

    def call(self, y_true: tf.Tensor, y_pred: tf.Tensor) -> tf.Tensor:
        groups = tf.one_hot(tf.cast(y_true[..., 1], tf.int32), self.group_count)
        # One axis, so that Keras divides it among a strategy's replicas.
        return self.of_batch(tf.cast(y_pred, tf.float32), groups, y_true[..., 2])[None]

    def of_batch(self, outputs: tf.Tensor, groups: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
        raise NotImplementedError

    def get_config(self) -> dict[str, object]:
        return super().get_config() | {"group_count": self.group_count}
