"""The metrics in `fit`'s logs. Each is computed over whole lists, never averaged over batches."""

import concurrent.futures
import functools
import math
from collections.abc import Callable

import numpy as np
import tensorflow as tf

from tf_fair import _compat, metrics
from tf_fair.data import Schema
from tf_fair.errors import UndefinedMetricError
from tf_fair.training._rows import Rows


def unfairness(name: str, rows: Rows, scores: np.ndarray, decisions: np.ndarray | None) -> float:
    """One of the metrics that a budget can limit, or NaN where it is undefined."""
    labels, groups, queries = rows.targets.labels, rows.targets.groups, rows.targets.queries
    return or_nan(
        {
            "rnd": lambda: metrics.rnd(scores, groups, queries=queries),
            "gpa": lambda: metrics.gpa(scores, labels, groups, queries=queries),
            "statistical_parity": lambda: metrics.statistical_parity(np.asarray(decisions), groups),
            "equalized_odds": lambda: metrics.equalized_odds(np.asarray(decisions), rows.classes, groups),
        }[name]
    )


def measured_names(schema: Schema, k: int, *, is_classifier: bool) -> list[str]:
    """The keys of `measure`."""
    ranking = ["auc"] if schema.label.kind == "nominal" else [f"ndcg@{k}", "auc", "rnd", "gpa"]
    return ranking + ["accuracy", "statistical_parity", "equalized_odds"] * is_classifier


def measure(rows: Rows, scores: np.ndarray, probabilities: np.ndarray | None, k: int) -> dict[str, float]:
    """Ranking metrics where the label has an order, and a classifier's metrics if there are probabilities."""
    measured = {}
    if probabilities is None or rows.schema.label.kind != "nominal":
        measured = {
            f"ndcg@{k}": library_ndcg(scores, rows.gains, rows.targets.queries, k),
            "auc": or_nan(lambda: metrics.auc(scores, rows.targets.labels, queries=rows.targets.queries)),
            "rnd": unfairness("rnd", rows, scores, None),
            "gpa": unfairness("gpa", rows, scores, None),
        }
    if probabilities is not None:
        decisions = probabilities.argmax(axis=1)
        if "auc" not in measured:
            present = np.unique(rows.classes[rows.classes >= 0])
            one_against_rest = (metrics.auc(probabilities[:, code], rows.classes == code) for code in present)
            measured["auc"] = or_nan(lambda: float(np.mean(list(one_against_rest))))
        measured["accuracy"] = float(np.mean(decisions == rows.classes))
        for name in ("statistical_parity", "equalized_odds"):
            measured[name] = unfairness(name, rows, scores, decisions)
    return measured


def or_nan(compute: Callable[[], float]) -> float:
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
