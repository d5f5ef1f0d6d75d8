"""A penalty on unequal rates of selection at the top of a ranking."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tf_fair.budgets._selection import Selection
from tf_fair.errors import InputError
from tf_fair.layers._weights import register
from tf_fair.losses._targets import GroupLoss

_SOFTNESS = 0.1  # In standard deviations of the scores.


def select_top(scores: tf.Tensor, weights: tf.Tensor, shares: Sequence[float]) -> tf.Tensor:
    """`[cuts, rows]`: 1 for the items of `[lists, items]` scores that are in each top share of the batch.

    The count is exact and only its gradient is smoothed, so squeezing the scores together gains nothing.
    """
    weights = tf.reshape(weights, [-1])
    scores = tf.where(weights > 0, tf.reshape(scores, [-1]), 0.0)
    weights /= tf.maximum(tf.reduce_sum(weights), 1e-12)
    scores -= tf.reduce_sum(scores * weights)
    scores *= tf.math.rsqrt(tf.reduce_sum(tf.square(scores) * weights) + 1e-8)

    fixed = tf.stop_gradient(scores)
    falling, order = tf.math.top_k(fixed, tf.size(fixed))
    is_in = (
        tf.cumsum(tf.gather(weights, order), exclusive=True) < np.array(shares, np.float32)[:, None] - 1e-6
    )
    leads = fixed - tf.reduce_min(tf.where(is_in, falling, np.inf), 1, keepdims=True)
    slopes = (1 - tf.square(tf.tanh(leads / (2 * _SOFTNESS)))) / (4 * _SOFTNESS)
    # The threshold follows the scores around it, since the share that is selected is given.
    near, moves = slopes * weights, scores - fixed
    drift = tf.math.divide_no_nan(tf.linalg.matvec(near, moves), tf.reduce_sum(near, 1))
    return tf.cast(leads >= 0, tf.float32) + slopes * (moves - drift[:, None])


def within_lists(scores: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    """Less each list's mean, so that one threshold stands for the top of every list."""
    scores = tf.where(weights > 0, scores, 0.0)
    totals, sizes = (tf.reduce_sum(values, 1, keepdims=True) for values in (scores * weights, weights))
    return scores - tf.math.divide_no_nan(totals, sizes)


def rate_errors(
    selected: tf.Tensor, weights: tf.Tensor, members: tf.Tensor, aims: tf.Tensor | float = 1.0
) -> tf.Tensor:
    """`[cuts, groups]`: `(rate / everyone's rate - aim)^2`, times the share of the rows that is due to it.

    Args:
        selected: From `select_top`.
        weights: `[cuts, rows]` or `[1, rows]`: how much each row counts at each cut.
        members: `[rows, groups]`, all zeros for a row of an unknown group.
        aims: The rates to reach, relative to that of all known rows.
    """
    total = tf.maximum(tf.reduce_sum(weights, 1, keepdims=True), 1e-12)
    sizes, chosen = (tf.matmul(values / total, members) for values in (weights, weights * selected))
    rate = tf.math.divide_no_nan(*(tf.reduce_sum(values, 1, keepdims=True) for values in (chosen, sizes)))
    return tf.math.divide_no_nan(tf.square(chosen - aims * rate * sizes), tf.stop_gradient(rate * sizes))


@register
class SelectionRateLoss(GroupLoss):
    """Penalises unequal rates of selection in the top share of each batch. `y_pred` is the scores.

    For each cut and group it adds `share * size * (rate / share - 1)^2`, where `size` is the group's part of
    the batch. A batch should hold some dozens of selected rows. Several lists are each centred, and then cut
    together. The loss makes no promise: raise its weight until `tf_fair.prove` passes.

    Args:
        group_count: The number of groups.
        top_share: The share that is selected, or several.
    """

    def __init__(
        self,
        group_count: int = 2,
        *,
        top_share: float | Sequence[float],
        name: str = "selection_rate",
        **options: Any,
    ) -> None:
        super().__init__(group_count, name=name, **options)
        if (selection := Selection.of(top_share)) is None:
            raise InputError("`top_share` must say who is selected, such as 0.1 for the top 10%.")
        self.top_share = selection.shares

    def of_batch(self, outputs: tf.Tensor, groups: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
        scores = within_lists(tf.reshape(outputs, tf.shape(weights)), weights)
        selected = select_top(scores, weights, self.top_share)
        members = tf.reshape(groups, [-1, self.group_count])
        return tf.reduce_sum(rate_errors(selected, tf.reshape(weights, [1, -1]), members))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"top_share": list(self.top_share)}
