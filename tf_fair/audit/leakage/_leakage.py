"""What outside models can read from features or a representation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from tf_fair import metrics
from tf_fair._checks import check_count
from tf_fair._threads import side_by_side
from tf_fair.audit.inputs._features import encode_columns
from tf_fair.audit.leakage._holdout import MOST_PROBE_ROWS, Holdout
from tf_fair.data import Label
from tf_fair.data._frames import Frame, as_frame, is_table
from tf_fair.data.schema._label import encode_label
from tf_fair.errors import UndefinedMetricError
from tf_fair.metrics._arrays import as_codes, as_groups, as_vector, check_same_rows
from tf_fair.metrics._information import as_matrix

_MOST_NEIGHBOR_ROWS = 1000


@dataclass(frozen=True, eq=False)
class Leakage:
    """What `measure_leakage` found. All figures come from rows that the models did not learn from.

    Attributes:
        probes: One row per probe of the group: `auc` (the mean over groups, each against the rest) with
            `auc_low` and `auc_high`, `accuracy`, `adrg` (the accuracy's distance from the largest group's
            share) and `f1` (the mean over groups).
        label_models: One row per outside model of the label, with metrics under their usual keys and NaN
            where one is undefined. Empty without labels.
        mutual_information: In nats. `neighbors` is the nearest-neighbour estimate, `probe_bound` the lower
            bound from the best probe's log loss, and `group_entropy` the most that there could be.
        training_rows: How many rows the models learned from.
        test_rows: How many rows they were tested on.
        skipped_groups: The groups that were too small to probe.
    """

    probes: pd.DataFrame
    label_models: pd.DataFrame
    mutual_information: dict[str, float]
    training_rows: int
    test_rows: int
    skipped_groups: tuple[Any, ...]

    @property
    def strongest(self) -> str:
        """The name of the probe with the highest AUC."""
        return str(self.probes["auc"].idxmax())

    @property
    def auc(self) -> float:
        """The headline: the strongest probe's AUC. 0.5 is a guess."""
        return float(self.probes["auc"].max())


def measure_leakage(
    features: ArrayLike | Frame,
    groups: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    queries: ArrayLike | None = None,
    k: int = 500,
    max_rows: int = MOST_PROBE_ROWS,
    seed: int = 0,
) -> Leakage:
    """Trains fresh models to read the group, and the label, from some features.

    The models learn from 60% of the rows and are tested on the rest. A probe that succeeds proves a leak;
    one that fails proves only that this probe found none.

    Args:
        features: Numbers `[rows, width]`, or a table of raw columns of any kind.
        groups: Each row's group.
        labels: Each row's label, for the outside rankers and classifiers.
        queries: Each row's list. With ten or more, no list is used for both learning and testing.
        k: The depth of the outside rankers' nDCG.
        max_rows: A larger table is sampled down to this many rows.
        seed: Fixes the sample and the models.

    Raises:
        UndefinedMetricError: If fewer than two groups have enough rows.
    """
    check_count("k", k)
    check_count("max_rows", max_rows, least=20)
    check_count("seed", seed, least=0)
    check_same_rows(features=features, groups=groups, labels=labels, queries=queries)
    table = (
        as_frame(features, "features")
        if is_table(features)
        else as_matrix(cast(ArrayLike, features), "features")
    )
    codes, names = as_groups(groups, len(table))
    lists = (
        np.zeros(len(table), dtype=np.int64)
        if queries is None
        else as_codes(queries, "queries", len(table))[0]
    )
    encoded, label = np.full(len(table), np.nan), None
    if labels is not None:
        series = (
            labels if isinstance(labels, pd.Series) else pd.Series(as_vector(labels, "labels"), name="labels")
        )
        encoded, label = encode_label(series, any_order=True)
        as_vector(encoded, "labels", len(table))
    holdout = Holdout.draw(codes, len(names), lists, max_rows, seed)
    if isinstance(table, pd.DataFrame):
        blocks = encode_columns(table.iloc[holdout.rows], None, list(table.columns))
        points = as_matrix(np.hstack([np.empty((len(holdout.rows), 0)), *blocks.values()]), "features")
    else:
        points = table[holdout.rows]
    return probe(points, holdout, Outcomes(codes, names, encoded, label, lists, k), seed)


@dataclass(frozen=True)
class Outcomes:
    """What probes aim at, for every row of the table. The group code `len(group_names)` is unknown."""

    groups: np.ndarray
    group_names: Sequence[Any]
    labels: np.ndarray
    label: Label | None
    queries: np.ndarray
    k: int


def probe(points: np.ndarray, holdout: Holdout, outcomes: Outcomes, seed: int) -> Leakage:
    """Measures the leakage of `points`, which hold the rows of `holdout`."""
    from sklearn.metrics import f1_score

    from tf_fair.audit.leakage import _probes

    training, test = holdout.sides(holdout.groups >= 0)
    truth = holdout.groups[test]
    shares = np.bincount(truth) / len(truth)
    entropy, found, losses = float(special.entr(shares).sum()), {}, []
    near = np.random.default_rng(seed).permutation(np.flatnonzero(training | test))[:_MOST_NEIGHBOR_ROWS]
    models = _probes.group_probes(int(training.sum()), len(shares), seed)
    with _probes.probing(), side_by_side(len(models)) as threads:
        label_models = threads.submit(_model_label, points, holdout, outcomes, seed)
        neighbors = threads.submit(_or_nan, metrics.mutual_information, points[near], holdout.groups[near])
        fitted = threads.map(lambda one: one.fit(points[training], holdout.groups[training]), models.values())
        for name, model in zip(models, fitted, strict=True):
            guesses = (chances := model.predict_proba(points[test])).argmax(axis=1)
            accuracy = np.mean(guesses == truth)
            f1 = f1_score(truth, guesses, average="macro", zero_division=0)
            found[name] = (*_probes.group_auc(chances, truth), accuracy, abs(accuracy - shares.max()), f1)
            losses.append(-np.log(np.maximum(chances[np.arange(len(truth)), truth], 1e-6)).mean())
    return Leakage(
        pd.DataFrame.from_dict(
            found, "index", columns=["auc", "auc_low", "auc_high", "accuracy", "adrg", "f1"]
        ),
        label_models.result(),
        {
            "neighbors": neighbors.result(),
            "probe_bound": max(0.0, entropy - float(min(losses))),
            "group_entropy": entropy,
        },
        int(training.sum()),
        int(test.sum()),
        tuple(name for code, name in enumerate(outcomes.group_names) if code not in holdout.probed),
    )


def _model_label(points: np.ndarray, holdout: Holdout, outcomes: Outcomes, seed: int) -> pd.DataFrame:
    from tf_fair.audit.leakage import _probes

    label, labels = outcomes.label, outcomes.labels[holdout.rows]
    training, test = holdout.sides(~np.isnan(labels))
    if label is None or len(np.unique(labels[training])) < 2 or not test.any():
        return pd.DataFrame()
    truth, groups = labels[test], outcomes.groups[holdout.rows[test]]
    groups = np.where(groups < len(outcomes.group_names), groups, -1)
    queries = outcomes.queries[holdout.rows[test]]
    has_classes = label.kind in ("binary", "nominal")

    found: dict[str, dict[str, float]] = {}
    for name, model in _probes.label_models(has_classes, seed).items():
        predicted = model.fit(points[training], labels[training]).predict(points[test])
        found[name] = {}
        if label.kind != "nominal":
            scores = model.predict_proba(points[test])[:, 1] if has_classes else predicted
            found[name] |= {
                f"ndcg@{outcomes.k}": _or_nan(
                    metrics.ndcg, scores, truth, queries=queries, k=outcomes.k, gain=label.gain
                ),
                "auc": _or_nan(metrics.auc, scores, truth, queries=queries),
                "rnd": _or_nan(metrics.rnd, scores, groups, queries=queries),
                "gpa": _or_nan(metrics.gpa, scores, truth, groups, queries=queries)
                if np.ptp(scores)
                else np.nan,
            }
        if has_classes:
            found[name]["accuracy"] = float(np.mean(predicted == truth))
            parity = _or_nan(metrics.statistical_parity, predicted, groups) if np.ptp(predicted) else np.nan
            found[name]["statistical_parity"] = parity
    return pd.DataFrame.from_dict(found, "index")


def _or_nan(metric: Callable[..., float], *arrays: np.ndarray, **options: Any) -> float:
    try:
        return metric(*arrays, **options)
    except UndefinedMetricError:
        return np.nan
