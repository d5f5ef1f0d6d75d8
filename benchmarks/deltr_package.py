"""Sets our linear DELTR beside the `fairsearchdeltr` package on the engineering students' data.

    python benchmarks/deltr_package.py [--iterations N] [--fairness-weight X ...] [--json]

All are trained and measured on the same five lists, because the question is whether they find the same
rankings. The package scores with the protected flag as a feature. So `tf-fair, with flag` gets a copy of
it too, and `tf-fair` is the group-blind model that users get. Our times include compiling.
"""

import argparse
import contextlib
import io
import json
import math
import time
import warnings

import numpy as np
import pandas as pd
from fairsearchdeltr import Deltr
from scipy.stats import spearmanr

from tf_fair import metrics
from tf_fair.data import Schema, Task, load_dataset
from tf_fair.errors import DataWarning
from tf_fair.models import DELTR
from tf_fair.training import CosineDecay


def our_scores(frame: pd.DataFrame, task: Task, fairness_weight: float) -> np.ndarray:
    with warnings.catch_warnings(action="ignore", category=DataWarning):  # The flag duplicates the group.
        schema = Schema.infer(frame, task)
    model = DELTR(
        schema, hidden_units=(), fairness_weight=fairness_weight, protected_only=True, list_size=1024
    )
    model.fit(frame, batch_size=2048, epochs=20, callbacks=[CosineDecay(0.02)], verbose=0)
    return model.predict(frame)


def package_scores(frame: pd.DataFrame, task: Task, fairness_weight: float, iterations: int) -> np.ndarray:
    features = frame.drop(columns=[task.query, task.label, *task.sensitive]).astype(float)
    table = pd.concat(
        [frame[task.query], pd.Series(frame.index, name="id"), features, frame[task.label]], axis=1
    )
    # The package divides its cross-entropy by the logarithm of the row count.
    gamma = fairness_weight * (len(frame) / frame[task.query].nunique()) ** 2 / math.log(len(frame))
    np.random.seed(0)  # noqa: NPY002 - The package draws its starting weights from the global generator.
    with contextlib.redirect_stdout(io.StringIO()):
        weights = Deltr("flag", gamma, number_of_iterations=iterations).train(table)
    return features.to_numpy() @ weights


def compare(fairness_weight: float, iterations: int) -> list[dict]:
    frame, task = load_dataset("engineering-gender")
    is_protected, queries = frame[task.sensitive[0]] == task.protected, frame[task.query]
    flagged = frame.assign(flag=is_protected.astype(int))
    rivals = {
        "fairsearchdeltr": lambda: package_scores(flagged, task, fairness_weight, iterations),
        "tf-fair, with flag": lambda: our_scores(flagged, task, fairness_weight),
        "tf-fair": lambda: our_scores(frame, task, fairness_weight),
    }
    scores, results = pd.DataFrame(index=frame.index), []
    for name, train in rivals.items():
        start = time.perf_counter()
        scores[name] = train()
        seconds = time.perf_counter() - start
        lists = [rows for _, rows in scores.groupby(queries)]
        correlations = [spearmanr(rows[name], rows["fairsearchdeltr"]).statistic for rows in lists]
        results.append(
            {
                "model": name,
                "fairness_weight": fairness_weight,
                "rank_correlation": float(np.mean(correlations)),
                "ndcg@100": metrics.ndcg(scores[name], frame[task.label], queries=queries, k=100),
                "exposure_ratio": metrics.exposure_ratio(scores[name], is_protected, queries=queries),
                "top_one_ratio": float(np.mean([_top_one_ratio(rows[name], is_protected) for rows in lists])),
                "seconds": seconds,
            }
        )
    return results


def _top_one_ratio(scores: pd.Series, is_protected: pd.Series) -> float:
    """The exposure that DELTR penalises: the protected group's mean top-one probability over the rest's."""
    means = np.exp(scores - scores.max()).groupby(is_protected).mean()
    return means[True] / means[False]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--iterations", type=int, default=30, help="the package's gradient steps")
    parser.add_argument("--fairness-weight", type=float, nargs="+", default=[0.0, 1.0])
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    rows = [row for weight in options.fairness_weight for row in compare(weight, options.iterations)]
    print(json.dumps(rows, indent=2) if options.json else pd.DataFrame(rows).round(3).to_string(index=False))
