"""The losses and metrics that a user gives to `compile`, fed with lists, rows or classes as each expects."""

import copy
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import keras
import numpy as np
import scipy.stats
import tensorflow as tf

from tf_fair import _compat
from tf_fair._checks import check_count, check_number
from tf_fair.data import Label
from tf_fair.errors import InputError
from tf_fair.losses import with_groups
from tf_fair.losses._lists import resampled, weighted_mean
from tf_fair.losses._metrics import GroupMetric
from tf_fair.losses._targets import GroupLoss
from tf_fair.training._batch import Step
from tf_fair.training._padding import padded_lists
from tf_fair.training._rows import Rows

Measure: TypeAlias = Callable[..., tf.Tensor]  # A loss, a metric or a function of labels and scores.
Loss: TypeAlias = str | Measure
Metrics: TypeAlias = str | Measure | Iterable[str | Measure]

_SHORT_NAMES = {
    **dict.fromkeys(["accuracy", "acc"], "sparse_categorical_accuracy"),
    **dict.fromkeys(["crossentropy", "ce"], "sparse_categorical_crossentropy"),
}
# Logs hold these under both names, since released programs read the long one.
LONG_NAMES = {
    "mae": "mean_absolute_error",
    "mape": "mean_absolute_percentage_error",
    "mse": "mean_squared_error",
    "msle": "mean_squared_logarithmic_error",
    "bce": "binary_crossentropy",
    "kld": "kl_divergence",
}


@dataclass
class Compiled:
    """The arguments of `compile`, apart from the optimiser. `label` is None unless the model classifies."""

    label: Label | None = None
    loss: Any = None
    loss_weights: Any = None
    metrics: Any = None
    weighted_metrics: Any = None
    steps_per_execution: int = 128
    jit_compile: bool = True

    def __post_init__(self) -> None:
        check_count("steps_per_execution", self.steps_per_execution)
        self.loss = None if self.loss is None else keras.losses.get(_only("loss", self.loss))
        if isinstance(self.loss, GroupLoss):
            raise InputError("`loss` replaces the loss of relevance. The method brings the fairness terms.")
        if self.loss_weights is not None:
            self.loss_weights = _only("loss_weights", self.loss_weights)
            check_number("loss_weights", self.loss_weights)
        self.metrics = list(map(self._metric, _listed("metrics", self.metrics)))
        self.weighted_metrics = list(map(self._metric, _listed("weighted_metrics", self.weighted_metrics)))

    @property
    def arguments(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "label" and value is not None}

    @property
    def named_metrics(self) -> dict[str, tuple[keras.metrics.Metric, bool]]:
        """Each metric by its key in the logs, and whether it takes weights."""
        named: dict[str, tuple[keras.metrics.Metric, bool]] = {}
        for is_weighted, metrics in ((False, self.metrics), (True, self.weighted_metrics)):
            for metric in metrics:
                name = f"weighted_{metric.name}" if is_weighted and metric.name in named else metric.name
                if name in named:
                    name += f"_{sum(other.startswith(name) for other in named)}"
                named[name] = metric, is_weighted
        return named

    def measure(self, rows: Rows, scores: np.ndarray, probabilities: np.ndarray | None) -> dict[str, float]:
        """Each metric over all rows. One for rankings gets whole lists, padded with the label -1."""
        labels, measured = rows.targets.labels.astype(np.float32), {}
        for name, (metric, is_weighted) in self.named_metrics.items():
            metric.reset_state()
            weights = rows.targets.weights if is_weighted else None
            weights = None if weights is None else weights.astype(np.float32)
            if isinstance(metric, GroupMetric) and rows.targets.probabilities is not None:
                raise InputError(
                    f"The metric `{name}` needs each row's group, which the task only estimates."
                )
            if isinstance(metric, GroupMetric) or _compat.takes_lists(metric):
                for index in padded_lists(rows.targets.queries, len(rows)):
                    truth = np.where(index < 0, -1, labels[index] - min(labels.min(), 0))
                    if isinstance(metric, GroupMetric):
                        truth = with_groups(truth, rows.targets.groups[index])
                    padded = None if weights is None else np.where(index < 0, 0, weights[index])
                    metric.update_state(truth, scores[index], padded)
            else:
                logits = None if probabilities is None else np.log(np.maximum(probabilities, 1e-30))
                truth, predicted = self._by_row(metric, labels, scores, rows.classes, logits)
                if self.label is None and isinstance(metric, keras.metrics.AUC):
                    # It only tells values from 0 to 1 apart, and ranks have the AUC of their scores.
                    ranks = (scipy.stats.rankdata(scores)[:, None] - 0.5) / len(scores)
                    predicted = predicted if _compat.takes_logits(metric) else ranks.astype(np.float32)
                metric.update_state(truth, predicted, **{} if weights is None else {"sample_weight": weights})
            if np.size(result := np.asarray(metric.result())) != 1:
                raise InputError(f"The logs need one number of the metric `{name}`. Give it an `average`.")
            measured[name] = float(result.item())
            if (long_name := LONG_NAMES.get(metric.name)) is not None:
                measured.setdefault(name.replace(metric.name, long_name), measured[name])
        return measured

    def task_loss(
        self, step: Step, weights: tf.Tensor, labels: tf.Tensor, scores: tf.Tensor, logits: tf.Tensor
    ) -> tf.Tensor:
        """The user's loss of a step's lists, whose items have these `weights`."""
        assert step.batch is not None
        loss, seen = self.loss, step.propensities
        labels, scores = tf.reshape(labels, weights.shape), tf.reshape(scores, weights.shape)
        is_summed = getattr(loss, "reduction", None) == "sum"
        reduce = tf.reduce_sum if is_summed else tf.reduce_mean
        if hasattr(loss, "reduction"):
            # Keras's own would leave no place for weights, and divide by a strategy's replicas a second time.
            loss = copy.copy(loss)
            loss.reduction = "none"
        # Keras's own losses know nothing of padding, and would average over it.
        if _takes_classes(loss) or loss.__module__.startswith("keras."):
            labels = labels if seen is None else labels / seen
            losses = loss(*self._by_row(loss, labels, scores, step.batch.classes, logits))
            return tf.reduce_sum(losses * weights) if is_summed else weighted_mean(losses, weights)
        padded = tf.where(weights > 0, labels - tf.minimum(tf.reduce_min(labels), 0.0), -1.0)
        for_clicks = tf.ones_like(weights) if seen is None else tf.where(labels > 0, 1 / seen, 1.0)
        if (losses := loss(padded, scores)).shape == weights.shape:
            if _compat.takes_item_weights(loss):
                return reduce(loss(padded, scores, weights * for_clicks))
            return reduce(losses * weights * for_clicks)
        # A loss of whole lists has no place for an item's weight, so heavier items are repeated instead.
        items, list_weights = resampled(weights, step.seed)
        padded, scores, for_clicks = (
            tf.gather(one, items, batch_dims=1) for one in (padded, scores, for_clicks)
        )
        if _compat.takes_item_weights(loss):
            return reduce(loss(padded, scores, for_clicks * list_weights[:, None]))
        if seen is not None:
            raise InputError(
                "This `loss` cannot weigh single clicks, so it would learn position bias. Use another."
            )
        return reduce(tf.reshape(loss(padded, scores), [-1]) * list_weights)

    def _by_row(
        self, measure: Measure, labels: tf.Tensor, scores: tf.Tensor, classes: tf.Tensor, logits: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The `y_true` and `y_pred` that a stock model made for this loss or metric would give it."""
        if self.label is None:
            if _takes_classes(measure):
                raise InputError(
                    "A ranker has no classes for a categorical loss or metric. Use a classifier."
                )
            return labels[..., None], scores[..., None]
        if isinstance(measure, keras.metrics.Accuracy):
            return classes, tf.argmax(logits, -1)
        if _takes_classes(measure) or self.label.kind == "nominal":
            truth = (
                classes if "sparse" in _names_of(measure) else tf.one_hot(classes, len(self.label.classes))
            )
            return truth, logits if _compat.takes_logits(measure) else tf.nn.softmax(logits)
        if _compat.takes_logits(measure):
            scores = tf.math.log(scores + 1e-7) - tf.math.log(1 - scores + 1e-7)
        return labels[..., None], scores[..., None]

    def _metric(self, identifier: str | Measure) -> keras.metrics.Metric:
        """As in Keras, one that is asked for by name is logged under that name."""
        if not isinstance(identifier, str):
            metric, name = keras.metrics.get(identifier), None
        elif identifier.lower() not in _SHORT_NAMES:
            metric, name = keras.metrics.get(identifier), identifier if identifier.islower() else None
        elif self.label is not None:
            metric, name = keras.metrics.get(_SHORT_NAMES[identifier.lower()]), identifier
        else:
            raise InputError(
                f"A ranker has no classes, so it has no `{identifier}`. Its logs hold `auc`, and with "
                "`top_share` the `selected_label`. For classes, use `AdversarialClassifier`."
            )
        if not isinstance(metric, keras.metrics.Metric):
            return keras.metrics.MeanMetricWrapper(metric, name=name or metric.__name__)
        return metric if name is None else metric.from_config(metric.get_config() | {"name": name})


def _listed(argument: str, value: object) -> list[Any]:
    if isinstance(value, Mapping):
        raise InputError(f"The model has one output and it has no name, so give `{argument}` without a dict.")
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [one for part in value for one in _listed(argument, part)]
    return [] if value is None else [value]


def _only(argument: str, value: object) -> Any:
    if len(values := _listed(argument, value)) != 1:
        raise InputError(
            f"The model has one output, so `{argument}` takes one value. Terms have `fairness_weight`."
        )
    return values[0]


def _names_of(measure: Measure) -> str:
    """Keras tells what a loss or metric takes only by its name, or that of its class or its function."""
    parts = (measure, type(measure), getattr(measure, "_fn", None))
    return " ".join(
        [getattr(measure, "name", None) or "", *(getattr(one, "__name__", "") for one in parts)]
    ).lower()


def _takes_classes(measure: Measure) -> bool:
    return any(word in _names_of(measure) for word in ("sparse", "categorical"))
