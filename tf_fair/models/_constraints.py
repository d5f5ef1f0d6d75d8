"""Fairness terms that steer themselves toward a stated limit.

Each metric is made of signed gaps between rates. Within a step, every gap is pushed back with a force that
follows its running average and fades as the gap closes, so nothing overshoots and oscillates. Between
calls of the compiled loop, the real metric of the training rows raises or lowers one multiplier.
"""

import functools
import math
from typing import Any, ClassVar

import numpy as np
import tensorflow as tf

from tf_fair import _compat
from tf_fair._checks import check_number
from tf_fair.layers._weights import add_weight
from tf_fair.metrics import Budget
from tf_fair.models._terms import FairnessTerm
from tf_fair.training._batch import Batch, Outputs
from tf_fair.training._rows import Rows
from tf_fair.training._whole_list import unfairness

DEFAULT_AIM = 0.6
_MEMORY = 0.9  # of the running averages, per step
_STEERING_RATE = 0.5
_FIRST_MULTIPLIER, _LEAST_MULTIPLIER, _MOST_MULTIPLIER = 0.3, 0.003, 10.0
_LEAST_AIM = 0.002
_SOFTNESS = 0.2  # of a comparison of two scores, in standard deviations of the scores
_DEPTHS = (np.arange(10, dtype=np.float32) + 0.5) / 10


class Constraint(FairnessTerm):
    """Holds one metric of the training rows at `aim`."""

    metric: ClassVar[str]

    def __init__(self, aim: float, rate_shape: tuple[int, ...]) -> None:
        super().__init__(name=self.metric)
        self.aim = add_weight(self, "aim", max(aim, _LEAST_AIM), trainable=False)
        self.multiplier = add_weight(self, "multiplier", _FIRST_MULTIPLIER, trainable=False)
        self.running = add_weight(
            self,
            "running",
            np.zeros((2, *rate_shape)),
            trainable=False,
            aggregation=_compat.MEAN_ACROSS_REPLICAS,
        )

    def counts(self, batch: Batch, logits: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Each rate's numerator, that numerator made differentiable, and its denominator."""
        raise NotImplementedError

    def gaps(self, rates: tf.Tensor) -> tf.Tensor:
        """The signed gaps, in the metric's units. A gap that involves a NaN rate is NaN."""
        raise NotImplementedError

    def measure(self, rows: Rows, scores: np.ndarray, decisions: np.ndarray | None) -> float:
        return unfairness(self.metric, rows, scores, decisions)

    def penalty(self, batch: Batch, outputs: Outputs, model: Any) -> tf.Tensor:
        hard, soft, total = self.counts(batch, outputs.logits)
        running = _MEMORY * self.running + (1 - _MEMORY) * tf.stop_gradient(tf.stack([hard, total]))
        self.running.assign(running)
        seen = running[1] > 1e-6
        denominator = tf.where(seen, running[1], 1.0)
        gaps = self.gaps(tf.where(seen, running[0] / denominator, math.nan))
        gaps = tf.where(tf.math.is_nan(gaps), 0.0, gaps)
        # The value is the running gap's and the gradient is this batch's. The running denominator is the
        # steadier one, but a rate must not be blown up in the rare batch that holds its rows.
        steady = tf.maximum(denominator, 0.5 * tf.stop_gradient(total))
        gaps_with_gradient = gaps + self.gaps((soft - tf.stop_gradient(soft)) / steady)
        return tf.reduce_sum(tf.tanh(gaps / self.aim) * gaps_with_gradient) * self.share() * self.multiplier

    def share(self) -> float:
        """What one gap counts, so that a multiplier means about the same for any number of groups."""
        return 0.5 / (self.running.shape[1] - 1)

    def steer(self, rows: Rows, scores: np.ndarray, decisions: np.ndarray) -> float:
        """Measures the training rows, moves the multiplier toward the aim, and returns the measurement."""
        measured = self.measure(rows, scores, decisions)
        if not math.isnan(measured):
            # No force can do better than a random order, so none is spent trying.
            excess = measured / np.fmax(self.aim.numpy(), self.chance(rows))
            multiplier = self.multiplier.numpy() * np.clip(excess, 1 / math.e, math.e) ** _STEERING_RATE
            self.multiplier.assign(float(np.clip(multiplier, _LEAST_MULTIPLIER, _MOST_MULTIPLIER)))
        return measured

    def chance(self, rows: Rows) -> float:
        """The noise that training cannot remove. A few signed gaps can be closed exactly, so 0 by default."""
        return 0.0


def differences(values: tf.Tensor) -> tf.Tensor:
    return values[:, :, None] - values[:, None, :]


def pair_weights(weights: tf.Tensor) -> tf.Tensor:
    return weights[:, :, None] * weights[:, None, :]


def _comparisons(logits: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Whether item i ranks above item j, exactly and smoothly. Shrinking all scores changes neither."""
    margins = differences(logits[..., 0])
    spread = tf.sqrt(tf.reduce_mean(tf.square(margins)) / 2 + 1e-8)
    return (tf.sign(margins) + 1) / 2, (tf.tanh(margins / (2 * _SOFTNESS * spread)) + 1) / 2


class RndConstraint(Constraint):
    """Each group's share of the top of a list, minus its share of the whole list, at ten depths."""

    metric = "rnd"

    def __init__(self, aim: float, group_count: int) -> None:
        super().__init__(aim, (group_count, len(_DEPTHS)))

    def counts(self, batch: Batch, logits: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        weights = batch.weights / tf.reduce_sum(batch.weights, 1, keepdims=True)
        shares = tf.reduce_sum(batch.groups * weights[..., None], 1, keepdims=True)
        surplus = (batch.groups - shares) * weights[..., None]
        others = weights[:, None, :] * (1 - tf.eye(weights.shape[1]))
        others /= tf.maximum(tf.reduce_sum(others, 2, keepdims=True), 1e-12)

        def in_top(above: tf.Tensor) -> tf.Tensor:
            depth = 1 - tf.reduce_sum(above * others, 2)
            return tf.sigmoid((_DEPTHS - depth[..., None]) / 0.04)

        hard, soft = map(in_top, _comparisons(logits))
        # rND's normaliser for a long list: the mean gap when a group comes all first, or all last.
        share = tf.clip_by_value(tf.reduce_mean(shares, [0, 1]), 0.005, 0.995)
        worst = tf.maximum(-share * tf.math.log(share), -(1 - share) * tf.math.log(1 - share))
        total = worst[:, None] * tf.einsum("li,lid->d", weights, hard)
        return tf.einsum("lig,lid->gd", surplus, hard), tf.einsum("lig,lid->gd", surplus, soft), total

    def gaps(self, rates: tf.Tensor) -> tf.Tensor:
        return rates

    def share(self) -> float:
        return 0.5 / len(_DEPTHS)

    def chance(self, rows: Rows) -> float:
        return _random_rnd(rows)


@functools.lru_cache(maxsize=1)
def _random_rnd(rows: Rows) -> float:
    orders = np.random.default_rng(0).random((5, len(rows)))
    return float(np.mean([unfairness("rnd", rows, scores, None) for scores in orders]))


class GpaConstraint(Constraint):
    """How often a better item of one group ranks above a worse item of another, and the reverse."""

    metric = "gpa"

    def __init__(self, aim: float, group_count: int) -> None:
        super().__init__(aim, (group_count, group_count))

    def counts(self, batch: Batch, logits: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        pairs = tf.cast(differences(batch.labels) > 0, tf.float32) * pair_weights(batch.weights)

        def by_groups(values: tf.Tensor) -> tf.Tensor:
            return tf.einsum("lig,lih->gh", batch.groups, tf.matmul(values, batch.groups))

        hard, soft = _comparisons(logits)
        return by_groups(pairs * hard), by_groups(pairs * soft), by_groups(pairs)

    def gaps(self, rates: tf.Tensor) -> tf.Tensor:
        return rates - tf.transpose(rates)


class ParityConstraint(Constraint):
    """How often each group is given each class."""

    metric = "statistical_parity"
    condition_count = 1

    def __init__(self, aim: float, group_count: int, class_count: int) -> None:
        super().__init__(aim, (group_count, self.condition_count, class_count))

    def conditions(self, batch: Batch, class_count: int) -> tf.Tensor:
        """`[lists, items, conditions, classes]`: which rows count toward each rate."""
        return tf.ones([*batch.weights.shape, 1, class_count])

    def counts(self, batch: Batch, logits: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        class_count = logits.shape[-1]
        counted = self.conditions(batch, class_count) * batch.weights[..., None, None]

        def by_group(values: tf.Tensor) -> tf.Tensor:
            return tf.einsum("lig,lick->gck", batch.groups, counted * values[:, :, None])

        hard = tf.one_hot(tf.argmax(logits, -1), class_count)
        return by_group(hard), by_group(tf.nn.softmax(logits / 0.3)), by_group(tf.ones_like(hard))

    def gaps(self, rates: tf.Tensor) -> tf.Tensor:
        return rates[:, None] - rates[None]

    def share(self) -> float:
        return super().share() / self.running.shape[-1]


class OddsConstraint(ParityConstraint):
    """Each group's true and false positive rate for each class."""

    metric = "equalized_odds"
    condition_count = 2

    def conditions(self, batch: Batch, class_count: int) -> tf.Tensor:
        truth = tf.one_hot(batch.classes, class_count)
        return tf.stack([truth, 1 - truth], 2)


def constraints(
    budget: Budget, aim: float, *, group_count: int, class_count: int | None = None
) -> list[Constraint]:
    """One for each limit that this kind of model can train for: a classifier's if there are classes."""
    check_number("aim", aim, most=1.0)
    limits = {name: aim * limit for name, limit in budget.limits.items()}
    if class_count is None:
        ranking = (RndConstraint, GpaConstraint)
        return [kind(limits[kind.metric], group_count) for kind in ranking if kind.metric in limits]
    deciding = (ParityConstraint, OddsConstraint)
    return [kind(limits[kind.metric], group_count, class_count) for kind in deciding if kind.metric in limits]
