"""A second DirectRanker output that orders pairs by group, behind a reversed gradient (thesis 5.2)."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from tf_fair.errors import InputError
from tf_fair.layers._weights import add_weight, register
from tf_fair.losses._lists import differences, equal_group_weights, pair_weights, weighted_mean
from tf_fair.losses._reversed import ReversedHead
from tf_fair.losses._targets import GroupLoss


def _output_count(group_count: int) -> int:
    return 1 if group_count == 2 else group_count  # With two groups the second would mirror the first.


@register
class FlippedHead(ReversedHead):
    """Maps a representation `[..., width]` to its leaning toward each group. Train it with `FlippedLoss`.

    Args:
        group_count: The number of groups.
        fairness_weight: The strength of the reversed gradient. At 0 the encoder ignores this head.
        seed: Seeds the starting weights.
    """

    def build(self, input_shape: tf.TensorShape) -> None:
        shape = (input_shape[-1], _output_count(self.group_count))
        self.kernel = add_weight(
            self, "kernel", np.random.default_rng(self.seed + 301).normal(0, 0.05, shape)
        )
        self.built = True

    def call(self, representation: tf.Tensor) -> tf.Tensor:
        return tf.matmul(self.reversed_view(representation), self.kernel)

    def compute_output_shape(self, input_shape: Sequence[int | None]) -> tuple[int | None, ...]:
        return (*input_shape[:-1], _output_count(self.group_count))


def flipped_loss(leanings: tf.Tensor, groups: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    members = groups[..., : leanings.shape[-1]]
    targets, margins = (differences(tf.transpose(values, [2, 0, 1])) for values in (members, leanings))
    errors = tf.reduce_mean(tf.square(targets - tf.tanh(margins)), 0)
    return weighted_mean(errors, pair_weights(tf.reduce_sum(equal_group_weights(groups, weights), -1)))


@register
class FlippedLoss(GroupLoss):
    """For each pair in a list, the squared error of a `FlippedHead` against `s1 - s2` in {-1, 0, 1}."""

    def __init__(self, group_count: int = 2, *, name: str = "flipped", **options: object) -> None:
        super().__init__(group_count, name=name, **options)

    def of_batch(self, outputs: tf.Tensor, groups: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
        if len(outputs.shape) != 3 or outputs.shape[-1] != _output_count(self.group_count):
            raise InputError(f"`y_pred` must come from a `FlippedHead({self.group_count})`.")
        return flipped_loss(outputs, groups, weights)
