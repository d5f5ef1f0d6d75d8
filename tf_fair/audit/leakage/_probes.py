"""The freshly trained models that look for the group or the label. Importing this loads scikit-learn."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from scipy import stats
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier, RandomForestRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from tf_fair.budgets.samples._bootstrap import NORMAL_QUANTILE

_TREES = 30
_LEAF_ROWS = 5
_MLP_STEPS = 300


@contextmanager
def probing() -> Iterator[None]:
    """Trains on one thread, since more only wait for each other at this size, and accepts early stops."""
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        yield


def group_probes(rows: int, group_count: int, seed: int) -> dict[str, Any]:
    """Four classifiers that fail in different ways, sized for `rows` training rows."""
    batch = min(rows, 128)
    return {
        "logistic regression": _logistic_regression(),
        "random forest": _forest(seed),
        "boosted trees": HistGradientBoostingClassifier(
            max_iter=40 if group_count == 2 else max(10, 90 // group_count),  # A tree per group and round.
            learning_rate=0.2,
            max_leaf_nodes=15,
            min_samples_leaf=int(np.clip(rows // 20, 2, 20)),
            l2_regularization=1.0,
            early_stopping=False,
            random_state=seed,
        ),
        "MLP": make_pipeline(
            StandardScaler(),
            MLPClassifier(
                (32,),
                alpha=0.01,
                batch_size=batch,
                learning_rate_init=0.01,
                max_iter=min(60, _MLP_STEPS * batch // rows + 10),
                random_state=seed,
            ),
        ),
    }


def label_models(has_classes: bool, seed: int) -> dict[str, Any]:
    """A linear and a non-linear model of the label, as in table 5.2 of Cerrato's thesis."""
    if has_classes:
        return {"logistic regression": _logistic_regression(), "random forest": _forest(seed)}
    return {
        "linear regression": make_pipeline(StandardScaler(), Ridge()),
        "random forest": RandomForestRegressor(
            _TREES, min_samples_leaf=_LEAF_ROWS, max_features="sqrt", random_state=seed
        ),
    }


def group_auc(chances: np.ndarray, groups: np.ndarray) -> tuple[float, float, float]:
    """The mean of each group's AUC against the rest, and DeLong's 95% interval for that mean."""
    values, influence = [], np.zeros(len(groups))
    for group, column in enumerate(chances.T):
        own, ranks = groups == group, stats.rankdata(column)
        inside, outside = own.sum(), (~own).sum()
        beats = (ranks[own] - stats.rankdata(column[own])) / outside
        beaten_by = 1 - (ranks[~own] - stats.rankdata(column[~own])) / inside
        values.append(beats.mean())
        influence[own] += (beats - values[-1]) / inside
        influence[~own] += (beaten_by - values[-1]) / outside
    value = float(np.mean(values))
    # A perfect separation has no influence to show, yet one more row could spoil it.
    error = max(float(np.linalg.norm(influence)) / len(values), 0.5 / len(groups))
    return value, max(value - NORMAL_QUANTILE * error, 0.0), min(value + NORMAL_QUANTILE * error, 1.0)


def _logistic_regression() -> Any:
    return make_pipeline(StandardScaler(), LogisticRegression(max_iter=100))


def _forest(seed: int) -> Any:
    return RandomForestClassifier(_TREES, min_samples_leaf=_LEAF_ROWS, random_state=seed)
