"""The losses and metrics that a user gives to `compile`, fed with lists or with rows as each expects."""

import copy
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tf_fair import _compat
from tf_fair._checks import check_count
from tf_fair.errors import InputError
from tf_fair.losses import with_groups
from tf_fair.losses._lists import weighted_mean
from tf_fair.losses._metrics import GroupMetric
from tf_fair.losses._targets import GroupLoss
from tf_fair.training._padding import padded_lists
from tf_fair.training._rows import Rows


@dataclass
class Compiled:
    """The arguments of `compile`, apart from the optimiser."""

    loss: Any = None
    metrics: list[Any] = field(default_factory=list)
    weighted_metrics: list[Any] = field(default_factory=list)
    steps_per_execution: int = 128
    jit_compile: bool = True

    def __post_init__(self) -> None:
        check_count("steps_per_execution", self.steps_per_execution)
        self.loss = None if self.loss is None else keras.losses.get(self.loss)
        if isinstance(self.loss, GroupLoss):
            raise InputError("`loss` replaces the loss of relevance. The method brings the fairness terms.")
        self.metrics, self.weighted_metrics = _as_metrics(self.metrics), _as_metrics(self.weighted_metrics)

    @property
    def named_metrics(self) -> dict[str, tuple[keras.metrics.Metric, bool]]:
        """Each metric by its key in the logs, and whether it takes weights."""
        named = {metric.name: (metric, False) for metric in self.metrics}
        for metric in self.weighted_metrics:
            named["weighted_" * (metric.name in named) + metric.name] = (metric, True)
        return named

    def measure(self, rows: Rows, scores: np.ndarray, probabilities: np.ndarray | None) -> dict[str, float]:
        """Each metric over all rows. One for rankings gets whole lists, padded with the label -1."""
        labels, measured = rows.targets.labels.astype(np.float32), {}
        for name, (metric, is_weighted) in self.named_metrics.items():
            metric.reset_state()
            weights = rows.targets.weights if is_weighted else None
            weights = None if weights is None else weights.astype(np.float32)
            if isinstance(metric, GroupMetric) or _compat.takes_lists(metric):
                for index in padded_lists(rows.targets.queries, len(rows)):
                    truth = np.where(index < 0, -1, labels[index] - min(labels.min(), 0))
                    metric.update_state(
                        with_groups(truth, rows.targets.groups[index])
                        if isinstance(metric, GroupMetric)
                        else truth,
                        scores[index],
                        None if weights is None else weights[index] * (index >= 0),
                    )
            elif probabilities is not None and _takes_classes(metric):
                metric.update_state(rows.classes, probabilities, weights)
            else:
                options = {} if weights is None else {"sample_weight": weights}
                metric.update_state(labels[:, None], scores[:, None], **options)
            measured[name] = float(metric.result())
        return measured

    def task_loss(
        self,
        labels: tf.Tensor,
        scores: tf.Tensor,
        weights: tf.Tensor,
        propensities: tf.Tensor | None,
        classified: tuple[tf.Tensor, tf.Tensor] | None,
    ) -> tf.Tensor:
        """The loss of `[lists, items]` tensors. `classified` has a classifier's classes and probabilities."""
        loss = self.loss
        if getattr(loss, "reduction", "sum") != "sum":
            # Keras's own mean would refuse a strategy, or divide by its replicas a second time.
            loss = copy.copy(loss)
            loss.reduction = "none"
        if classified is not None and _takes_classes(loss):
            return weighted_mean(loss(*classified), weights)
        if _is_pointwise(loss):
            labels = labels if propensities is None else labels / propensities
            return weighted_mean(loss(labels[..., None], scores[..., None]), weights)
        lowest = tf.minimum(tf.reduce_min(labels), 0.0)
        padded = tf.where(weights > 0, labels - lowest, -1.0)
        if propensities is not None:
            weights = tf.where(labels > 0, weights / propensities, weights)
        if _compat.takes_item_weights(loss):
            return tf.reduce_mean(loss(padded, scores, weights))
        losses = loss(padded, scores)
        if losses.shape == weights.shape:
            return tf.reduce_mean(losses * weights)
        if propensities is not None:
            raise InputError(
                "This `loss` cannot weigh single clicks, so it would learn position bias. Use another."
            )
        return tf.reduce_mean(losses)


def _as_metrics(identifiers: Any) -> list[keras.metrics.Metric]:
    """Metric objects, from one or several of them, of their names or of functions of labels and scores."""
    several = isinstance(identifiers, Iterable) and not isinstance(identifiers, str)
    metrics = map(keras.metrics.get, identifiers if several else [identifiers])
    return [
        metric
        if isinstance(metric, keras.metrics.Metric)
        else keras.metrics.MeanMetricWrapper(metric, name=metric.__name__)
        for metric in metrics
    ]


def _is_pointwise(loss: Any) -> bool:
    """Keras's own losses know nothing of padding, and would average over it."""
    return loss.__module__.startswith("keras.")


def _takes_classes(measure: Any) -> bool:
    name = getattr(measure, "name", None) or measure.__name__
    return "sparse" in f"{name} {type(measure).__name__}".lower()
