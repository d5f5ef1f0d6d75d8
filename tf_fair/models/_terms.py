"""The papers' fairness terms, each added to the task loss with a weight."""

import re
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tf_fair._checks import check_number
from tf_fair.layers import MLP, GradientReversal, add_weight
from tf_fair.models._heads import log_top_one
from tf_fair.training import (
    Batch,
    Outputs,
    differences,
    equal_group_weights,
    pair_weights,
    weighted_mean,
)

# An adversary must learn faster than the encoder, but Adam ignores a gradient's scale. Larger inputs
# make each step on its first layer count for more.
_ADVERSARY_GAIN = 3.0


class FairnessTerm(keras.layers.Layer):
    """A part of the training loss. Subclass it, and hand it to `FairModel.add_term`.

    Create weights in `__init__`. `fit` logs the term as `<name>_loss`; the name of a `ScoreGap` is
    `score_gap` unless you give another.
    """

    def __init__(self, name: str | None = None, **kwargs: Any) -> None:
        # Keras would number the name, and the log's key would change from one model to the next.
        default = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", type(self).__name__).lower().strip("_")
        super().__init__(name=name or default, **kwargs)

    def penalty(self, batch: Batch, outputs: Outputs, model: Any) -> tf.Tensor:
        """The scalar to add to this step's loss. It runs inside XLA."""
        raise NotImplementedError


class WeightedTerm(FairnessTerm):
    """Keeps its weight in a variable, so that one compiled graph serves every value."""

    def __init__(self, fairness_weight: float, name: str) -> None:
        super().__init__(name=name)
        check_number("fairness_weight", fairness_weight)
        self.fairness_weight = add_weight(self, "fairness_weight", fairness_weight, trainable=False)


class ReversedTerm(FairnessTerm):
    """A head that minimises its own loss, while the encoder maximises it times `fairness_weight`."""

    def __init__(self, fairness_weight: float, name: str) -> None:
        super().__init__(name=name)
        check_number("fairness_weight", fairness_weight)
        self.reversal = GradientReversal(fairness_weight, name="reversal")

    def reversed_view(self, outputs: Outputs) -> tf.Tensor:
        """Standardised, so that the encoder cannot hide the group by shrinking its output."""
        representation = self.reversal(outputs.representation)
        mean, variance = tf.nn.moments(representation, [0])
        return (representation - mean) * tf.math.rsqrt(variance + 1e-3)


class Adversary(ReversedTerm):
    """A network that predicts the group from the representation. Every group counts the same."""

    def __init__(
        self, width: int, group_count: int, *, fairness_weight: float, hidden_units: Sequence[int], seed: int
    ) -> None:
        super().__init__(fairness_weight, "adversary")
        self.network = MLP(hidden_units, output_units=group_count, seed=seed + 201, name="network")
        self.network.build((None, width))

    def penalty(self, batch: Batch, outputs: Outputs, model: Any) -> tf.Tensor:
        logits = tf.reshape(_ADVERSARY_GAIN * self.network(self.reversed_view(outputs)), batch.groups.shape)
        log_likelihood = tf.reduce_sum(batch.groups * tf.nn.log_softmax(logits), -1)
        return -weighted_mean(log_likelihood, equal_group_weights(batch))


class FlippedHead(ReversedTerm):
    """A second DirectRanker output that orders a pair by group, with targets `s1 - s2` in {-1, 0, 1}."""

    def __init__(self, width: int, group_count: int, *, fairness_weight: float, seed: int) -> None:
        super().__init__(fairness_weight, "flipped")
        # With two groups the second output would mirror the first.
        shape = (width, 1 if group_count == 2 else group_count)
        self.kernel = add_weight(self, "kernel", np.random.default_rng(seed + 301).normal(0, 0.05, shape))

    def penalty(self, batch: Batch, outputs: Outputs, model: Any) -> tf.Tensor:
        members = batch.groups[..., : self.kernel.shape[1]]
        leanings = tf.reshape(tf.matmul(self.reversed_view(outputs), self.kernel), members.shape)
        targets, margins = (differences(tf.transpose(values, [2, 0, 1])) for values in (members, leanings))
        errors = tf.reduce_mean(tf.square(targets - tf.tanh(margins)), 0)
        return weighted_mean(errors, pair_weights(equal_group_weights(batch)))


class Exposure(WeightedTerm):
    """DELTR's `max(0, exposure(others) - exposure(group))^2`, summed over `groups`, for each list.

    Exposure is a mean top-one probability over ln 2. It is multiplied by the list's length here, so the
    paper's gamma is `fairness_weight` times the square of that length.
    """

    def __init__(self, groups: Sequence[int], *, fairness_weight: float) -> None:
        super().__init__(fairness_weight, "exposure")
        self.guarded = np.array(groups)

    def penalty(self, batch: Batch, outputs: Outputs, model: Any) -> tf.Tensor:
        length = tf.reduce_sum(batch.weights, 1, keepdims=True)
        exposure = length * tf.exp(log_top_one(outputs.logits[..., 0], batch.weights)) / np.log(2)
        known = batch.groups * batch.weights[..., None]
        members = tf.gather(known, self.guarded, axis=-1)
        others = tf.reduce_sum(known, -1, keepdims=True) - members
        member_count, other_count = tf.reduce_sum(members, 1), tf.reduce_sum(others, 1)
        shortfall = tf.reduce_sum(others * exposure[..., None], 1) / tf.maximum(other_count, 1e-12)
        shortfall -= tf.reduce_sum(members * exposure[..., None], 1) / tf.maximum(member_count, 1e-12)
        comparable = tf.cast(tf.minimum(member_count, other_count) > 0, tf.float32)
        return (
            tf.reduce_mean(tf.reduce_sum(comparable * tf.square(tf.nn.relu(shortfall)), 1))
            * self.fairness_weight
        )


class FlowLikelihood(WeightedTerm):
    """Both flows' negative log-likelihoods, per feature. The pivot flow's counts the pivot's rows alone."""

    def __init__(self, pivot: int, *, fairness_weight: float) -> None:
        super().__init__(fairness_weight, "likelihood")
        self.pivot = pivot

    def penalty(self, batch: Batch, outputs: Outputs, model: Any) -> tf.Tensor:
        encoder = model.encoder
        # Learned word vectors could raise the likelihood by collapsing, so it does not train them.
        features = encoder.dequantize(tf.stop_gradient(outputs.features), outputs.seed)
        weights = tf.reshape(batch.weights, [-1])
        pivot_weights = weights * tf.reshape(batch.groups[..., self.pivot], [-1])
        log_likelihood = weighted_mean(encoder.all_flow.log_density(features), weights)
        log_likelihood += weighted_mean(encoder.pivot_flow.log_density(features), pivot_weights)
        return -log_likelihood / features.shape[1] * self.fairness_weight
