"""The figures of `tf_fair.metrics` as Keras metrics. Each adds up counts, so batches do not change it."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tf_fair._checks import check_count
from tf_fair.layers._weights import register
from tf_fair.losses._targets import read_targets
from tf_fair.metrics._exposure import exposure_by_list
from tf_fair.metrics._pairs import count_pairs
from tf_fair.metrics._ranking import Ranking, rank
from tf_fair.metrics._rnd import rnd_by_list


class GroupMetric(keras.metrics.Metric):
    """Counts in NumPy, which XLA cannot compile: on a GPU, pass `jit_compile=False`. NaN if undefined."""

    def __init__(self, group_count: int, shape: tuple[int, ...], **options: Any) -> None:
        super().__init__(**options)
        check_count("group_count", group_count, least=2)
        self.group_count = group_count
        self.totals = self.add_weight(name="totals", shape=(2, *shape), initializer="zeros", dtype="float64")

    def update_state(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> None:
        targets = read_targets(y_true, sample_weight, self.group_count)
        totals = tf.numpy_function(self._totals_of, [targets, tf.cast(y_pred, tf.float32)], tf.float64)
        self.totals.assign_add(tf.ensure_shape(totals, self.totals.shape))

    def result(self) -> tf.Tensor:
        above, below = tf.unstack(tf.convert_to_tensor(self.totals))
        return tf.cast(self.figure(above / below), tf.float32)

    def reset_state(self) -> None:
        self.totals.assign(tf.zeros(self.totals.shape, tf.float64))

    def count(self, ranking: Ranking, labels: np.ndarray, groups: np.ndarray) -> tuple[Any, Any]:
        """Numerators and denominators, from one batch's rows in ranked order."""
        raise NotImplementedError

    def figure(self, rates: tf.Tensor) -> tf.Tensor:
        return rates

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"group_count": self.group_count}

    def _totals_of(self, targets: np.ndarray, scores: np.ndarray) -> np.ndarray:
        is_item = targets[..., 2] > 0
        labels, groups, weights = targets[is_item].astype(float).T
        scores = scores.reshape(is_item.shape)[is_item]
        if not len(scores) or not np.isfinite(scores).all():
            return np.full(tuple(self.totals.shape), np.nan if len(scores) else 0.0)
        ranking, order = rank(scores, np.nonzero(is_item)[0], weights)
        codes = np.where(groups < 0, self.group_count, groups).astype(int)
        # `rank` scales this batch's weights to a mean of 1.
        return np.array(self.count(ranking, labels[order], codes[order]), float) * weights.mean()


@register
class RND(GroupMetric):
    """`tf_fair.metrics.rnd`: how far the groups' shares near the top stray from their shares in the list."""

    def __init__(self, group_count: int = 2, *, name: str = "rnd", **options: Any) -> None:
        super().__init__(group_count, (), name=name, **options)

    def count(self, ranking: Ranking, labels: np.ndarray, groups: np.ndarray) -> tuple[Any, Any]:
        by_list = rnd_by_list(ranking, groups, self.group_count)
        return np.nansum(by_list * ranking.list_weights), ranking.list_weights[~np.isnan(by_list)].sum()


@register
class GPA(GroupMetric):
    """`tf_fair.metrics.gpa`: the largest gap between two groups in how often they rightly beat each other."""

    def __init__(self, group_count: int = 2, *, name: str = "gpa", **options: Any) -> None:
        super().__init__(group_count, (group_count + 1, group_count), name=name, **options)

    def count(self, ranking: Ranking, labels: np.ndarray, groups: np.ndarray) -> tuple[Any, Any]:
        return count_pairs(ranking, labels, groups, self.group_count, groups, self.group_count + 1)

    def figure(self, rates: tf.Tensor) -> tf.Tensor:
        gaps = tf.abs(rates[:-1] - tf.transpose(rates[:-1]))
        return _highest(tf.where(np.eye(self.group_count, dtype=bool), np.float64("nan"), gaps))


@register
class ExposureRatio(GroupMetric):
    """`tf_fair.metrics.exposure_ratio`: the lowest group's mean exposure over the highest's, to depth `k`."""

    def __init__(
        self, group_count: int = 2, *, k: int | None = None, name: str = "exposure_ratio", **options: Any
    ) -> None:
        super().__init__(group_count, (group_count,), name=name, **options)
        if k is not None:
            check_count("k", k)
        self.k = k

    def count(self, ranking: Ranking, labels: np.ndarray, groups: np.ndarray) -> tuple[Any, Any]:
        exposure, members = exposure_by_list(ranking, groups, self.group_count, self.k)
        return exposure.sum(axis=0), members.sum(axis=0)

    def figure(self, rates: tf.Tensor) -> tf.Tensor:
        return -_highest(-rates) / _highest(rates)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"k": self.k}


def _highest(values: tf.Tensor) -> tf.Tensor:
    """Among those that are not NaN, or NaN if there are none."""
    highest = tf.reduce_max(tf.where(tf.math.is_nan(values), np.float64("-inf"), values))
    return tf.where(tf.math.is_inf(highest), np.float64("nan"), highest)
