"""The part of a model that estimates the group and adds the shifts of `tf_fair.budgets.solver`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import keras
import numpy as np
import tensorflow as tf

from tf_fair import _compat
from tf_fair.budgets import Limit
from tf_fair.budgets.solver._shifts import KNOT_COUNT, LOGIT_SHARE, Shifts
from tf_fair.data import Schema
from tf_fair.layers import MLP, CurveEncoder
from tf_fair.layers._weights import add_weight
from tf_fair.losses._lists import weighted_mean
from tf_fair.models._terms import FairnessTerm
from tf_fair.training import Batch, Outputs

if TYPE_CHECKING:
    from tf_fair.models._base import FairModel

_PROPENSITY_UNITS = (32, 16)
# A network that memorised its rows' groups would meet the budget on those rows alone.
_PROPENSITY_REGULARIZATION = 10.0
_LEAST_ROWS_FOR_PRIOR = 500  # On fewer rows the full prior would leave a constant scorer.


class Adjustment(FairnessTerm):
    """Learns each person's chance of being in each group, and shifts the head's outputs by it.

    Args:
        visible: 1 for each feature that the estimate may follow, and 0 for the others.
    """

    def __init__(
        self,
        schema: Schema,
        limits: Mapping[Limit, float],
        *,
        margin: float,
        regularization: float,
        visible: np.ndarray,
        classes: int | None,
        seed: int,
    ) -> None:
        super().__init__(name="propensity")
        self.schema, self.classes, self.visible = schema, classes, visible.astype(np.float32)
        _compat.untracked(self, "limited", tuple(limits))
        groups, knots = len(schema.groups), 2 if classes else KNOT_COUNT
        self.network = MLP(_PROPENSITY_UNITS, output_units=groups, seed=seed + 401, name="network")
        self.network.build((None, len(visible)))
        self.limits = add_weight(self, "limits", list(limits.values()), trainable=False)
        self.margin = add_weight(self, "margin", margin, trainable=False)
        self.regularization = add_weight(self, "regularization", regularization, trainable=False)
        self.link = add_weight(self, "link", [1, 0], trainable=False)
        self.knots = add_weight(self, "knots", np.linspace(0, 1, knots), trainable=False)
        self.shifts = add_weight(self, "shifts", np.zeros((groups, classes or 1, knots)), trainable=False)

    def penalty(self, batch: Batch, outputs: Outputs, model: "FairModel") -> tf.Tensor:
        logits = tf.reshape(self._group_logits(tf.stop_gradient(outputs.features)), batch.groups.shape)
        known = batch.weights * tf.reduce_sum(batch.groups, -1)
        loss = -weighted_mean(tf.reduce_sum(batch.groups * tf.nn.log_softmax(logits), -1), known)
        prior = _PROPENSITY_REGULARIZATION * _squared_kernels(self.network)
        if not isinstance(model.encoder, CurveEncoder):  # That one has its own.
            prior += self.regularization * _squared_kernels(model.encoder)
        return loss + prior / max(sum(self.schema.group_sizes), _LEAST_ROWS_FOR_PRIOR)

    def group_probabilities(self, features: tf.Tensor) -> tf.Tensor:
        return tf.nn.softmax(self._group_logits(features))

    def adjust(self, group_probabilities: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
        """`Shifts.apply`, in the graph."""
        if self.classes:
            base, level = logits, tf.nn.softmax(logits)
        else:
            logits = logits * self.link[0] + self.link[1]
            base = level = tf.sigmoid(logits) + LOGIT_SHARE * logits
        knots, ones = tf.convert_to_tensor(self.knots), tf.ones_like(level)[..., None]
        passed = tf.clip_by_value((level[..., None] - knots[:-1]) / (knots[1:] - knots[:-1]), 0.0, 1.0)
        hats = tf.concat([ones, passed], -1) - tf.concat([passed, 0 * ones], -1)
        return base + tf.reduce_sum(
            tf.tensordot(group_probabilities, tf.convert_to_tensor(self.shifts), 1) * hats, -1
        )

    @property
    def rules(self) -> dict[Limit, float]:
        return dict(zip(self.limited, self.limits.numpy().tolist(), strict=True))

    def read(self) -> Shifts:
        return Shifts(*(weight.numpy() for weight in (self.link, self.knots, self.shifts)))

    def write(self, shifts: Shifts) -> None:
        for weight, values in zip((self.link, self.knots, self.shifts), shifts, strict=True):
            weight.assign(values.astype(np.float32))

    def _group_logits(self, features: tf.Tensor) -> tf.Tensor:
        seen = features if self.visible.all() else features * self.visible
        return self.network(seen) + np.log(self.schema.group_sizes, dtype=np.float32)


def _squared_kernels(layer: keras.layers.Layer) -> tf.Tensor:
    return sum(
        tf.reduce_sum(tf.square(weight)) for weight in layer.trainable_weights if len(weight.shape) > 1
    )
