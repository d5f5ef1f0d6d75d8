"""The figures of `tf_fair.metrics` as Keras metrics. The size of the batches does not change them."""

from dataclasses import dataclass, field

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from tf_fair._checks import check_count
from tf_fair.layers._weights import register
from tf_fair.losses._targets import is_pointwise, read_targets
from tf_fair.metrics._exposure import exposure_by_list
from tf_fair.metrics._pairs import count_pairs
from tf_fair.metrics._ranking import Ranking, rank
from tf_fair.metrics._rnd import rnd_by_list

# Pooled rows are ranked anew for each batch's log, and past this many only once they grow by a tenth.
_ALWAYS_RANKED_ROWS = 4096

Counts = tuple[ArrayLike, ArrayLike]  # Numerators and denominators.


@dataclass
class _Pool:
    """A pointwise model's batches. They make one list, whose figure is no sum over them."""

    batches: list[tuple[np.ndarray, np.ndarray]] = field(default_factory=list)
    rows: int = 0
    ranked_rows: int = 0
    totals: np.ndarray | float = 0.0


class GroupMetric(keras.metrics.Metric):
    """Counts in NumPy, which XLA cannot compile: on a GPU, pass `jit_compile=False`. NaN if undefined."""

    def __init__(self, group_count: int, shape: tuple[int, ...], **options: object) -> None:
        super().__init__(**options)
        check_count("group_count", group_count, least=2)
        self.group_count, self._pool = group_count, _Pool()
        self.totals = self.add_weight(name="totals", shape=(2, *shape), initializer="zeros", dtype="float64")

    def update_state(
        self, y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> None:
        targets = read_targets(y_true, sample_weight, self.group_count)
        scores = tf.reshape(tf.cast(y_pred, tf.float32), tf.shape(targets)[:2])
        add = self._add_to_pool if is_pointwise(y_true) else self._totals_of
        totals = tf.numpy_function(add, [targets, scores], tf.float64)
        self.totals.assign_add(tf.ensure_shape(totals, self.totals.shape))

    def result(self) -> tf.Tensor:
        # Keras asks eagerly for the figure that it reports at the end.
        arguments = [tf.convert_to_tensor(self.totals), tf.executing_eagerly()]
        totals = tf.numpy_function(self._with_pool, arguments, tf.float64)
        above, below = tf.unstack(tf.ensure_shape(totals, self.totals.shape))
        return tf.cast(self.figure(above / below), tf.float32)

    def reset_state(self) -> None:
        self._pool = _Pool()
        self.totals.assign(tf.zeros(self.totals.shape, tf.float64))

    def count(self, ranking: Ranking, labels: np.ndarray, groups: np.ndarray) -> Counts:
        """Numerators and denominators, from one batch's rows in ranked order."""
        raise NotImplementedError

    def figure(self, rates: tf.Tensor) -> tf.Tensor:
        return rates

    def get_config(self) -> dict[str, object]:
        return super().get_config() | {"group_count": self.group_count}

    def _add_to_pool(self, targets: np.ndarray, scores: np.ndarray) -> np.ndarray:
        self._pool.batches.append((targets.copy(), scores.copy()))
        self._pool.rows += scores.size
        return np.zeros(tuple(self.totals.shape))

    def _with_pool(self, totals: np.ndarray, is_final: bool) -> np.ndarray:
        pool = self._pool
        may_lag = not is_final and pool.rows > _ALWAYS_RANKED_ROWS
        if pool.rows > pool.ranked_rows * (1.1 if may_lag else 1):
            targets, scores = (np.concatenate(parts, axis=1) for parts in zip(*pool.batches, strict=True))
            pool.totals, pool.ranked_rows = self._totals_of(targets, scores), scores.size
        return totals + pool.totals

    def _totals_of(self, targets: np.ndarray, scores: np.ndarray) -> np.ndarray:
        is_item = targets[..., 2] > 0
        labels, groups, weights = targets[is_item].astype(float).T
        scores = scores[is_item]
        if not len(scores) or not np.isfinite(scores).all():
            return np.full(tuple(self.totals.shape), np.nan if len(scores) else 0.0)
        ranking, order = rank(scores, np.nonzero(is_item)[0], weights)
        codes = np.where(groups < 0, self.group_count, groups).astype(int)
        # `rank` scales this batch's weights to a mean of 1.
        return np.array(self.count(ranking, labels[order], codes[order]), float) * weights.mean()


@register
class RND(GroupMetric):
    """`tf_fair.metrics.rnd`: how far the groups' shares near the top stray from their shares in the list."""

    def __init__(self, group_count: int = 2, *, name: str = "rnd", **options: object) -> None:
        super().__init__(group_count, (), name=name, **options)

    def count(self, ranking: Ranking, labels: np.ndarray, groups: np.ndarray) -> Counts:
        by_list = rnd_by_list(ranking, groups, self.group_count)
        return np.nansum(by_list * ranking.list_weights), ranking.list_weights[~np.isnan(by_list)].sum()


@register
class GPA(GroupMetric):
    """`tf_fair.metrics.gpa`: the largest gap between two groups in how often they rightly beat each other."""

    def __init__(self, group_count: int = 2, *, name: str = "gpa", **options: object) -> None:
        super().__init__(group_count, (group_count + 1, group_count), name=name, **options)

    def count(self, ranking: Ranking, labels: np.ndarray, groups: np.ndarray) -> Counts:
        return count_pairs(ranking, labels, groups, self.group_count, groups, self.group_count + 1)

    def figure(self, rates: tf.Tensor) -> tf.Tensor:
        gaps = tf.abs(rates[:-1] - tf.transpose(rates[:-1]))
        return _highest(tf.where(np.eye(self.group_count, dtype=bool), np.float64("nan"), gaps))


@register
class ExposureRatio(GroupMetric):
    """`tf_fair.metrics.exposure_ratio`: the lowest group's mean exposure over the highest's, to depth `k`."""

    def __init__(
        self, group_count: int = 2, *, k: int | None = None, name: str = "exposure_ratio", **options: object
    ) -> None:
        super().__init__(group_count, (group_count,), name=name, **options)
        if k is not None:
            check_count("k", k)
        self.k = k

    def count(self, ranking: Ranking, labels: np.ndarray, groups: np.ndarray) -> Counts:
        exposure, members = exposure_by_list(ranking, groups, self.group_count, self.k)
        return exposure.sum(axis=0), members.sum(axis=0)

    def figure(self, rates: tf.Tensor) -> tf.Tensor:
        return -_highest(-rates) / _highest(rates)

    def get_config(self) -> dict[str, object]:
        return super().get_config() | {"k": self.k}


def _highest(values: tf.Tensor) -> tf.Tensor:
    """Among those that are not NaN, or NaN if there are none."""
    highest = tf.reduce_max(tf.where(tf.math.is_nan(values), np.float64("-inf"), values))
    return tf.where(tf.math.is_inf(highest), np.float64("nan"), highest)
