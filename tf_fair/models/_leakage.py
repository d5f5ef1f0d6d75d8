"""The term that holds a model's codes to a limit on leakage."""

import numpy as np
import tensorflow as tf

from tf_fair._checks import check_number
from tf_fair.budgets import Budget
from tf_fair.data import Schema
from tf_fair.layers._bottleneck import CODE_COUNT, place_of
from tf_fair.layers._weights import add_weight
from tf_fair.models._base import FairModel, Space
from tf_fair.models._terms import FairnessTerm
from tf_fair.training import Batch, Outputs

USUAL_MARGIN = 3.0
_HELD_OUT_SHARE = 0.25  # Of as many rows as train.
_LEAST_ROOM = 0.3  # The share of what the limit allows that no margin takes away.
_LEAST_SHARE = 1e-4
_PLACES = np.arange(CODE_COUNT, dtype=np.float32)
_KERNEL_WIDTH = 1.5  # In codes.
_MOST_STRENGTH, _FIRST_LOGIT = 3.0, -3.4
_GAIN = 6.0  # The strengths must settle long before the weights do.


class CodeDistance(FairnessTerm):
    """The chi-squared distance `D` between each group's codes and everyone else's.

    No probe of one code can have an AUC above `0.5 + sqrt(D / 12)`, which gives each distance its aim. The
    encoder lowers a kernel's smooth form of `D`. Its weight is a Lagrange multiplier, which rises for as
    long as the exact counts are past the aim.

    Args:
        max_leakage: The limit.
        margin: How far under it the training rows are held, in standard errors of a held-out AUC.
    """

    def __init__(self, schema: Schema, max_leakage: float, margin: float) -> None:
        super().__init__()
        check_number("leakage_margin", margin)
        self.room = Budget(max_leakage=max_leakage).limits["leakage"] - 0.5
        self.members = _compared(schema)
        sizes = np.maximum(np.array(schema.group_sizes) @ self.members, 1)
        self.luck = (1 / sizes + 1 / np.maximum(sum(schema.group_sizes) - sizes, 1)).astype(np.float32)
        # A small group's few rows in a batch give a noisy gradient, which must not drown the task's.
        self.most = (_MOST_STRENGTH * 4 / (self.luck * sum(schema.group_sizes))).astype(np.float32)
        self.margin = add_weight(self, "margin", margin, trainable=False)
        self.strengths = add_weight(self, "strengths", np.zeros(len(sizes)))

    def codes(self, outputs: Outputs, model: FairModel) -> tf.Tensor:
        return outputs.representation

    def penalty(self, batch: Batch, outputs: Outputs, model: FairModel) -> tf.Tensor:
        groups = tf.reshape(batch.groups * batch.weights[..., None], [-1, len(self.members)])
        own = tf.matmul(groups, self.members)
        others = tf.reduce_sum(groups, 1, keepdims=True) - own
        is_compared = tf.cast(tf.minimum(tf.reduce_sum(own, 0), tf.reduce_sum(others, 0)) > 1e-6, tf.float32)
        own, others = (one / tf.maximum(tf.reduce_sum(one, 0), 1e-6) for one in (own, others))

        offsets = place_of(tf.transpose(self.codes(outputs, model)))[..., None] - _PLACES
        near = tf.nn.softmax(-0.5 * tf.square(offsets / _KERNEL_WIDTH))
        # A code's own few rows would share their luck with its gap, and make the distance look small.
        shares = tf.matmul(near, own + others, transpose_a=True) / 2

        def distances(cells: tf.Tensor) -> tf.Tensor:
            gaps = tf.matmul(cells, own - others, transpose_a=True)
            # Without each row's product with itself, a batch's luck adds nothing. Nor should the table's own.
            noise = (
                tf.matmul(tf.square(cells), tf.square(own - others), transpose_a=True) + self.luck * shares
            )
            return tf.reduce_sum((tf.square(gaps) - noise) / (shares + _LEAST_SHARE), [0, 1])

        errors = np.sqrt(self.luck / (12 * _HELD_OUT_SHARE))
        aims = 12 * tf.square(tf.maximum(self.room - self.margin * errors, _LEAST_ROOM * self.room))
        slack = tf.stop_gradient(aims - distances(tf.cast(tf.abs(offsets) < 0.5, tf.float32)))
        held = tf.stop_gradient(tf.convert_to_tensor(self.strengths))
        multipliers = self.most * tf.sigmoid(_GAIN * held + _FIRST_LOGIT) / len(self.luck)
        # The last part is 0, but its gradient has the optimiser raise a multiplier whose slack is negative.
        return tf.reduce_sum(is_compared * (multipliers * distances(near) + (self.strengths - held) * slack))


def _compared(schema: Schema) -> np.ndarray:
    """`[groups, compared]`: each group, and each value of each sensitive column. Of two, one is enough."""
    divisions = {tuple(range(len(schema.groups))), *(tuple(one.of_group) for one in schema.memberships())}
    blocks = [np.eye(max(division) + 1, dtype=np.float32)[list(division)] for division in sorted(divisions)]
    return np.hstack([block[:, :1] if block.shape[1] == 2 else block for block in blocks])


def add_bottleneck(model: FairModel, max_leakage: float | None, margin: float) -> None:
    """Under a limit, makes the head's rounded output the whole representation. Other terms come after it."""
    if max_leakage is not None:
        model.has_bottleneck, model.representation_width = True, max(model.head.outputs - 1, 1)
        model.add_term(CodeDistance(model.schema, max_leakage, margin))
        model.record_settings(max_leakage=max_leakage, leakage_margin=margin)


def leakage_space(budget: Budget | None) -> Space:
    """What a search varies under a limit on leakage, if there is one."""
    return (
        {} if budget is None or budget.max_leakage is None else {"leakage_margin": (2.0, 6.0, USUAL_MARGIN)}
    )
