"""The part of a model that trades relevance for a fairness budget, without seeing the group.

The best group-blind scorer under a limit on group shares depends on a person only through their expected
gain and their chance of belonging to each group. Gradient steps learn those two. The adjustment then adds
`sum over groups of chance * shift(expected gain)`, where each shift is a broken line that `_solver` sets.
"""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from scipy import optimize, special

from tf_fair import _compat
from tf_fair.data import Schema
from tf_fair.layers import MLP, add_weight
from tf_fair.models._gauges import Gauge
from tf_fair.models._solver import Unknown, moved, solve
from tf_fair.models._terms import FairnessTerm
from tf_fair.training import Batch, Outputs, weighted_mean

_KNOT_QUANTILES = (0.01, 0.1, 0.25, 0.42, 0.58, 0.72, 0.84, 0.93, 0.98)
# Expected gains crowd near 0 and 1. Some of their logit keeps people apart there, for shifts to pass.
_LOGIT_SHARE = 0.1
_LEAST_KNOT_SPACING = 1e-3
# A smaller group gets one shift for the whole list, since its rows cannot pin down a line's every bend.
_LEAST_ROWS_FOR_A_LINE = 200
_PROPENSITY_UNITS = (32, 16)
# A network that memorised its rows' groups would meet the budget on those rows alone.
_PROPENSITY_REGULARIZATION = 10.0
_LEAST_ROWS_FOR_PRIOR = 500  # On fewer rows the full prior would leave a constant scorer.


class Adjustment(FairnessTerm):
    """Learns each person's chance of being in each group, and shifts the head's outputs by it."""

    def __init__(
        self,
        schema: Schema,
        limits: Mapping[str, float],
        *,
        margin: float,
        regularization: float,
        feature_count: int,
        classes: int | None,
        seed: int,
    ) -> None:
        super().__init__(name="propensity")
        self.schema, self.classes = schema, classes
        _compat.untracked(self, "limited", tuple(limits))
        groups, knots = len(schema.groups), 2 if classes else len(_KNOT_QUANTILES)
        self.network = MLP(_PROPENSITY_UNITS, output_units=groups, seed=seed + 401, name="network")
        self.network.build((None, feature_count))
        self.limits = add_weight(self, "limits", list(limits.values()), trainable=False)
        self.margin = add_weight(self, "margin", margin, trainable=False)
        self.regularization = add_weight(self, "regularization", regularization, trainable=False)
        self.link = add_weight(self, "link", [1, 0], trainable=False)
        self.knots = add_weight(self, "knots", np.linspace(0, 1, knots), trainable=False)
        self.shifts = add_weight(self, "shifts", np.zeros((groups, classes or 1, knots)), trainable=False)

    def penalty(self, batch: Batch, outputs: Outputs, model: Any) -> tf.Tensor:
        logits = tf.reshape(self._group_logits(tf.stop_gradient(outputs.features)), batch.groups.shape)
        known = batch.weights * tf.reduce_sum(batch.groups, -1)
        loss = -weighted_mean(tf.reduce_sum(batch.groups * tf.nn.log_softmax(logits), -1), known)
        prior = _PROPENSITY_REGULARIZATION * _squared_kernels(self.network)
        prior += self.regularization * _squared_kernels(model.encoder)
        return loss + prior / max(sum(self.schema.group_sizes), _LEAST_ROWS_FOR_PRIOR)

    def propensities(self, features: tf.Tensor) -> tf.Tensor:
        return tf.nn.softmax(self._group_logits(features))

    def adjust(self, features: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
        """A ranker's expected gain or a classifier's logits, plus the shift."""
        base, level, _ = self._scales(logits)
        lines = tf.tensordot(self.propensities(features), tf.convert_to_tensor(self.shifts), 1)
        return base + tf.reduce_sum(lines * self._hats(level), -1)

    def settle(
        self,
        logits: np.ndarray,
        propensities: np.ndarray,
        gains: np.ndarray,
        make_gauge: Callable[[np.ndarray, Collection[str]], Gauge],
        *,
        rounds: int,
    ) -> dict[str, float]:
        """Sets the shifts from these rows' outputs, and returns the metrics that they then have."""
        if not self.classes:
            self.link.assign(_fit_link(logits[:, 0], gains))
        base, level, expected = (values.numpy().astype(float) for values in self._scales(logits))
        if not self.classes:
            spacing = _LEAST_KNOT_SPACING * np.arange(len(_KNOT_QUANTILES))
            knots = np.maximum.accumulate(np.quantile(level, _KNOT_QUANTILES) - spacing) + spacing
            self.knots.assign(knots.astype(np.float32))
        limits = dict(zip(self.limited, self.limits.numpy().tolist(), strict=True))
        gauge = make_gauge(expected, limits)
        hats = self._hats(tf.constant(level, tf.float32)).numpy()
        unknowns, patterns = [], []
        spread = 1.0 if self.classes else base.std()
        for group, output, line in self._free_shifts(spread):
            unit = 1 / max(4 * propensities[:, group].std(), 0.05)
            effect = unit * propensities[:, group] * np.sum(hats[:, output] * line, 1)
            unknowns.append(Unknown(group, output, effect, spread / line.max() if spread else 0.0))
            patterns.append(np.zeros(tuple(self.shifts.shape)))
            patterns[-1][group, output] = unit * line
        basis = np.array(patterns).reshape(len(patterns), -1)
        start = np.linalg.lstsq(basis.T, self.shifts.numpy().ravel(), rcond=None)[0]
        values = solve(
            gauge, base, unknowns, limits, margin=float(self.margin.numpy()), start=start, rounds=rounds
        )
        self.shifts.assign((values @ basis).reshape(tuple(self.shifts.shape)).astype(np.float32))
        outputs = moved(base, unknowns, values)
        return {metric: gauge.exact(metric, outputs) for metric in limits}

    def _free_shifts(self, spread: float) -> list[tuple[int, int, np.ndarray]]:
        """Each unknown's group, output and value at the knots. A unit moves scores by their spacing."""
        sizes, knots = self.schema.group_sizes, self.knots.numpy()
        # Where scores are dense a small shift passes many people, so each bend's unit follows their spacing.
        bends = np.diag(np.ones(len(knots)) if self.classes else np.gradient(knots))
        return [
            (group, output, line)
            for group, size in enumerate(sizes)
            if self.classes or group != np.argmax(sizes)  # Only differences between groups change an order.
            for output in (range(1, self.classes) if self.classes else [0])
            for line in (bends if size >= _LEAST_ROWS_FOR_A_LINE else [np.full(len(knots), spread)])
        ]

    def _group_logits(self, features: tf.Tensor) -> tf.Tensor:
        return self.network(features) + np.log(self.schema.group_sizes, dtype=np.float32)

    def _scales(self, logits: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """What the shift is added to, the level that it depends on, and the expected gain or class."""
        if self.classes:
            probabilities = tf.nn.softmax(logits)
            return tf.convert_to_tensor(logits), probabilities, probabilities
        logits = logits * self.link[0] + self.link[1]
        gain = tf.sigmoid(logits)
        level = gain + _LOGIT_SHARE * logits
        return level, level, gain

    def _hats(self, level: tf.Tensor) -> tf.Tensor:
        """`[rows, outputs, knots]`: each knot's weight in a linear interpolation."""
        knots = tf.convert_to_tensor(self.knots)
        passed = tf.clip_by_value((level[..., None] - knots[:-1]) / (knots[1:] - knots[:-1]), 0.0, 1.0)
        ones = tf.ones_like(level)[..., None]
        return tf.concat([ones, passed], -1) - tf.concat([passed, 0 * ones], -1)


def _squared_kernels(layer: keras.layers.Layer) -> tf.Tensor:
    return sum(
        tf.reduce_sum(tf.square(weight)) for weight in layer.trainable_weights if len(weight.shape) > 1
    )


def _fit_link(scores: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """The slope and offset of the rising logistic curve from a score to its expected gain."""
    centre, spread = scores.mean(), scores.std() or 1.0
    standard = (scores.astype(float) - centre) / spread

    def loss(line: np.ndarray) -> tuple[float, np.ndarray]:
        logits = line[0] * standard + line[1]
        errors = special.expit(logits) - gains
        value = np.mean(np.logaddexp(0, logits) - gains * logits)
        return value, np.array([np.mean(errors * standard), np.mean(errors)])

    # The bounds keep the order, and keep the fit finite where scores part the labels cleanly.
    bounds = [(0.05, 5), (-10, 10)]
    slope, offset = optimize.minimize(loss, [1, 0], jac=True, bounds=bounds).x
    return np.array([slope / spread, offset - slope * centre / spread], np.float32)
