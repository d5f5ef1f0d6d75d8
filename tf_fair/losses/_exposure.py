"""DELTR's penalty on unequal exposure (Zehlike and Castillo 2020)."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from tf_fair._checks import check_count
from tf_fair.layers._weights import register
from tf_fair.losses._lists import log_top_one, weighted_mean
from tf_fair.losses._targets import GroupLoss


def exposure_gaps(
    scores: tf.Tensor, groups: tf.Tensor, weights: tf.Tensor, guarded: Sequence[int]
) -> tf.Tensor:
    """For each list, `max(0, exposure(others) - exposure(group))^2`, summed over the guarded groups.

    Exposure is a mean top-one probability over ln 2. It is multiplied by the list's length here, so the
    paper's gamma is the term's weight times the square of that length.
    """
    length = tf.reduce_sum(weights, 1, keepdims=True)
    exposure = length * tf.exp(log_top_one(scores, weights)) / np.log(2)
    known = groups * weights[..., None]
    members = tf.gather(known, np.array(guarded), axis=-1)
    others = tf.reduce_sum(known, -1, keepdims=True) - members
    member_count, other_count = tf.reduce_sum(members, 1), tf.reduce_sum(others, 1)
    shortfall = tf.reduce_sum(others * exposure[..., None], 1) / tf.maximum(other_count, 1e-12)
    shortfall -= tf.reduce_sum(members * exposure[..., None], 1) / tf.maximum(member_count, 1e-12)
    comparable = tf.cast(tf.minimum(member_count, other_count) > 0, tf.float32)
    return tf.reduce_sum(comparable * tf.square(tf.nn.relu(shortfall)), 1)


@register
class ExposureLoss(GroupLoss):
    """Penalises each list in which a group gets less exposure than the rest. `y_pred` is the scores.

    Args:
        group_count: The number of groups.
        protected: Guards this group alone, as the paper does, and not every group.
    """

    def __init__(
        self, group_count: int = 2, *, protected: int | None = None, name: str = "exposure", **options: object
    ) -> None:
        super().__init__(group_count, name=name, **options)
        if protected is not None:
            check_count("protected", protected, least=0, most=group_count - 1)
        self.protected = protected

    def of_batch(self, outputs: tf.Tensor, groups: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
        guarded = range(self.group_count) if self.protected is None else [self.protected]
        gaps = exposure_gaps(tf.reshape(outputs, tf.shape(weights)), groups, weights, guarded)
        items = tf.reduce_sum(tf.cast(weights > 0, tf.float32), 1)
        return weighted_mean(gaps, tf.math.divide_no_nan(tf.reduce_sum(weights, 1), items))

    def get_config(self) -> dict[str, object]:
        return super().get_config() | {"protected": self.protected}
