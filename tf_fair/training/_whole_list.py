"""The metrics in `fit`'s logs. Each is computed over whole lists, never averaged over batches."""

import concurrent.futures
import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from tf_fair import _compat, metrics
from tf_fair.budgets import Budget
from tf_fair.budgets._logs import measure_limits
from tf_fair.budgets._selection import Selection
from tf_fair.budgets.samples._decisions import Decisions
from tf_fair.budgets.samples._reading import population_of
from tf_fair.data import Schema
from tf_fair.errors import UndefinedMetricError
from tf_fair.metrics._relevance import random_ndcg
from tf_fair.training._rows import Rows


@dataclass(frozen=True)
class Figures:
    """Which figures a model's logs hold. A budget and a selection add theirs after the usual ones."""

    schema: Schema
    k: int
    is_classifier: bool
    budget: Budget | None
    selection: Selection | None

    @property
    def names(self) -> list[str]:
        names = ["auc"] if self.schema.label.kind == "nominal" else [f"ndcg@{self.k}", "auc", "rnd", "gpa"]
        if self.is_classifier:
            names += ["accuracy", "statistical_parity", "equalized_odds"]
        if self.selection is not None:
            names += ["impact_ratio", "selected_label"]
        return list(dict.fromkeys(names + [limit.key(self.k) for limit in (self.budget or Budget()).rules]))

    def measure(
        self, rows: Rows, scores: np.ndarray, probabilities: np.ndarray | None, thresholds: np.ndarray
    ) -> dict[str, float]:
        """With the rows' weights, and corrected for position if they are clicks. NaN where undefined."""
        targets, decisions, found = rows.targets, None, {}
        if probabilities is not None:
            decided, classes = probabilities.argmax(axis=1), tuple(map(str, self.schema.label.classes))
            decisions = Decisions("", classes, decided, np.ones(len(rows)), rows.classes)
            found["accuracy"] = float(np.average(decided == rows.classes, weights=targets.weights))
        if probabilities is not None and self.schema.label.kind == "nominal":
            one_against_rest = (
                metrics.auc(probabilities[:, code], rows.classes == code, weights=targets.weights)
                for code in np.unique(rows.classes[rows.classes >= 0])
            )
            found["auc"] = _or_nan(lambda: float(np.mean(list(one_against_rest))))
        else:
            found[f"ndcg@{self.k}"] = _ndcg(rows, scores, self.k)
            found["auc"] = _or_nan(lambda: metrics.auc(scores, targets.labels, **_context(rows)))
        found |= measure_limits(
            population_of(self.schema, targets, self.budget),
            scores,
            k=self.k,
            metrics=self.names,
            budget=self.budget,
            decisions=decisions,
            selection=self.selection,
            thresholds=thresholds,
        )
        return {name: float(found[name]) for name in self.names}


def chance_ndcg(rows: Rows, k: int) -> float:
    """What a random order would get for the nDCG of the logs."""
    return _or_nan(lambda: random_ndcg(rows.gains, k=k, gain="linear", **_context(rows)))


def _ndcg(rows: Rows, scores: np.ndarray, k: int) -> float:
    if rows.targets.weights is None and rows.targets.propensities is None:
        return library_ndcg(scores, rows.gains, rows.targets.queries, k)
    # The libraries' weights scale a row's gain, and not how much of the ranking it covers.
    return _or_nan(lambda: metrics.ndcg(scores, rows.gains, k=k, gain="linear", **_context(rows)))


def _context(rows: Rows) -> dict[str, Any]:
    return {name: getattr(rows.targets, name) for name in ("queries", "weights", "propensities")}


def _or_nan(compute: Callable[[], float]) -> float:
    try:
        return compute()
    except UndefinedMetricError:
        return math.nan


def library_ndcg(scores: np.ndarray, gains: np.ndarray, queries: np.ndarray | None, k: int) -> float:
    """nDCG@k from TF-Ranking or KerasRS: the mean over the lists that hold any gain."""
    lists = np.zeros(len(scores), int) if queries is None else np.unique(queries, return_inverse=True)[1]
    # The libraries break ties by row order or at random; a seeded shuffle is neither.
    shuffle = np.random.default_rng(0).permutation(len(scores))
    scores, gains, lists = scores[shuffle], gains[shuffle], lists[shuffle]
    place = _places(scores, lists)
    # Only the top k and the ideal top k can matter, which keeps the padded lists short.
    matters = ((place < k) | (_places(gains, lists) < k)) & (np.bincount(lists, gains) > 0)[lists]
    if not matters.any() or np.ptp(gains) == 0:
        return math.nan
    lists = np.unique(lists[matters], return_inverse=True)[1]
    column = _places(-place[matters], lists)
    padded = np.full((lists.max() + 1, column.max() + 1), -1, np.float32)
    padded[lists, column] = gains[matters]
    return float(_ndcg_of_sorted_lists(k)(padded))


def _places(values: np.ndarray, lists: np.ndarray) -> np.ndarray:
    """Each row's place in its list, from 0 for the highest value."""
    order = np.argsort(-values)
    order = order[np.argsort(lists[order], kind="stable")]
    sizes = np.bincount(lists)
    places = np.empty(len(values), int)
    places[order] = np.arange(len(values)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return places


@functools.cache
def _ndcg_of_sorted_lists(k: int) -> Callable[[np.ndarray], tf.Tensor]:
    # The one shared metric must not belong to whichever strategy first asks for it.
    with concurrent.futures.ThreadPoolExecutor(1) as outside_any_scope:
        metric = outside_any_scope.submit(_compat.ndcg_metric, k).result()

    @tf.function(input_signature=[tf.TensorSpec([None, None])], autograph=False)
    def ndcg(gains: tf.Tensor) -> tf.Tensor:
        for variable in metric.variables:
            if tf.as_dtype(variable.dtype).is_floating:
                variable.assign(0.0)
        metric.update_state(gains, -tf.cumsum(tf.ones_like(gains), axis=1))
        return metric.result()

    return ndcg
