"""A term on the scores themselves, for methods whose representation cannot hide the group."""

import tensorflow as tf

from tf_fair._checks import check_number
from tf_fair.models._base import FairModel
from tf_fair.models._terms import WeightedTerm
from tf_fair.training import Batch, Outputs

_CUTS = 32
_SOFTNESS = 0.2  # In standard deviations of the scores.
_LEAST_DEPTH = 0.1  # A batch has too few rows above a higher cut to give it its full weight.


class ShareGap(WeightedTerm):
    """The squared gap between a group's rate of selection and the others', over cuts at all depths.

    As in rND, a gap counts relative to the share that is selected. The gaps are counted exactly and only
    their gradient is smoothed, so squeezing the scores together does not lower the loss.
    """

    def __init__(self, gap_weight: float) -> None:
        check_number("gap_weight", gap_weight)
        super().__init__(gap_weight, "share_gap")

    def penalty(self, batch: Batch, outputs: Outputs, model: FairModel) -> tf.Tensor:
        logits = tf.reshape(outputs.logits, [-1, outputs.logits.shape[-1]])
        scores = tf.reshape(model.head.results(logits)["score"], batch.weights.shape)
        if model.schema.task.query is not None and model.head.uses_queries:
            totals = tf.reduce_sum(scores * batch.weights, 1, keepdims=True)
            scores -= tf.math.divide_no_nan(totals, tf.reduce_sum(batch.weights, 1, keepdims=True))
        scores = tf.reshape(scores, [-1])
        mean, variance = tf.nn.moments(scores, [0])
        scores = (scores - mean) * tf.math.rsqrt(variance + 1e-8)
        leads = scores - tf.stop_gradient(scores[:: max(scores.shape[0] // _CUTS, 1), None])
        soft = tf.sigmoid(leads / _SOFTNESS)
        selected = soft + tf.stop_gradient(tf.cast(leads > 0, tf.float32) - soft)

        members = tf.reshape(batch.groups * batch.weights[..., None], [scores.shape[0], -1])
        sizes, chosen = tf.reduce_sum(members, 0), tf.matmul(selected, members)
        size, all_chosen = tf.reduce_sum(sizes), tf.reduce_sum(chosen, 1, keepdims=True)
        gaps = chosen / tf.maximum(sizes, 1e-6) - (all_chosen - chosen) / tf.maximum(size - sizes, 1e-6)
        gaps *= tf.cast(tf.minimum(sizes, size - sizes) > 1e-6, tf.float32)
        depths = tf.stop_gradient(all_chosen / tf.maximum(size, 1e-6))
        return tf.reduce_mean(tf.square(gaps / (depths + _LEAST_DEPTH))) * self.fairness_weight


def add_share_gap(model: FairModel, gap_weight: float | None) -> None:
    if gap_weight is not None:
        model.add_term(ShareGap(gap_weight))
        model.record_settings(gap_weight=gap_weight)
