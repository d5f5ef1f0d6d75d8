"""The term that trains groups' rates of selection toward a limit."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from tf_fair.budgets.solver._rate_aims import Cut
from tf_fair.layers._weights import add_weight
from tf_fair.losses._selection_rates import rate_errors, select_top, within_lists
from tf_fair.models._base import FairModel
from tf_fair.models._terms import FairnessTerm
from tf_fair.training import Batch, Outputs


class SelectionRates(FairnessTerm):
    """`losses.SelectionRateLoss`, with an aim and a weight for each cut and group that can change in a fit.

    Args:
        memberships: `[the schema's groups, groups that are held]`.
        good_gain: Outcomes with a higher gain are the good ones.
    """

    def __init__(self, cuts: Sequence[Cut], memberships: np.ndarray, good_gain: float) -> None:
        super().__init__()
        self.shares, self.outcomes = np.array(cuts, np.float32).T
        self.memberships, self.good_gain = memberships, good_gain
        shape = (len(cuts), memberships.shape[1])
        self.aims = add_weight(self, "aims", np.ones(shape), trainable=False)
        self.strengths = add_weight(self, "strengths", np.zeros(shape), trainable=False)

    def penalty(self, batch: Batch, outputs: Outputs, model: FairModel) -> tf.Tensor:
        # A classifier's probabilities crowd at their ends, where its log-odds do not.
        logits = outputs.logits
        scores = tf.linalg.matvec(logits, model.head.values - 0.5) if model.is_classifier else logits[..., 0]
        if model.schema.task.query is not None and model.head.uses_queries:
            scores = within_lists(scores, batch.weights)
        outcomes = tf.reshape(tf.where(batch.gains > self.good_gain, 1.0, -1.0), [1, -1])
        counted = tf.cast(outcomes * self.outcomes[:, None] >= 0, tf.float32) * tf.reshape(
            batch.weights, [1, -1]
        )
        members = tf.matmul(tf.reshape(batch.groups, [-1, len(self.memberships)]), self.memberships)
        selected = select_top(scores, batch.weights, self.shares)
        errors = rate_errors(selected, counted, members, tf.convert_to_tensor(self.aims))
        return tf.reduce_sum(errors * self.strengths)
