"""Corrects LightGBM's scores on Adult with `adjust`, fairlearn's ThresholdOptimizer and OxonFair.

    python benchmarks/adjusted_scores.py [ranking] [selection] [--folds 0 1 2]

Every tool learns from a fold's training rows, whose scores are cross-validated, and is measured on its test
rows. ThresholdOptimizer cannot be told how many to select, so all select the share that it chooses.
"""

import argparse
import tempfile
import time
import warnings

import numpy as np
import pandas as pd
import tasks
from lightgbm import LGBMClassifier
from sklearn.base import BaseEstimator
from sklearn.model_selection import cross_val_predict

import tf_fair

RATIO = 0.8


def with_chances(training, test, name, is_positive):
    """Both tables with LightGBM's out-of-sample chance of `is_positive` as the column `name`."""
    features = pd.get_dummies(pd.concat([training, test]).filter(regex="^(?!(label|group|lgb)$)")).to_numpy(
        float
    )
    seen, new = features[: len(training)], features[len(training) :]
    trees = LGBMClassifier(random_state=0, verbose=-1, n_jobs=1)
    crossed = cross_val_predict(trees, seen, is_positive, method="predict_proba")[:, 1]
    fitted = trees.fit(seen, is_positive).predict_proba(new)[:, 1]
    return training.assign(**{name: crossed}), test.assign(**{name: fitted})


def adjusted(training, test, **options):
    with tempfile.TemporaryDirectory() as folder:
        run = tf_fair.adjust(training, tasks.TASK, score="lgb", out=f"{folder}/run", **options)
        return run.score(test), run.report.budget_met


def ranking(training, test):
    yield "LightGBM", tasks.measure(test, test["lgb"])
    for title, use_group in (("adjust, blind", False), ("adjust --use-group", True)):
        scored, is_met = adjusted(training, test, budget=tf_fair.Budget(max_rnd=0.05), use_group=use_group)
        yield title, tasks.measure(test, scored["score"]) | {"own_held_out_met": is_met}


def allowed_gap(training, share):
    """The difference in rates at which the ratio is `RATIO`, if `share` of all rows are selected."""
    protected = (training["group"] == "protected").mean()
    return (1 - RATIO) * share / (RATIO * protected + 1 - protected)


class GivenScores(BaseEstimator):
    def fit(self, rows, labels):
        self.is_fitted_ = True
        return self

    def predict(self, rows):
        return rows["lgb"].to_numpy()


def threshold_optimizer(training, test):
    """Its limit is a difference, which depends on the share, so the two are found in turn."""
    from fairlearn.postprocessing import ThresholdOptimizer

    share = training["label"].mean()
    for _ in range(3):
        optimizer = ThresholdOptimizer(
            estimator=GivenScores(), predict_method="predict", tol=allowed_gap(training, share)
        ).fit(training[["lgb"]], training["label"], sensitive_features=training["group"])
        seen, new = (
            optimizer.predict(rows[["lgb"]], sensitive_features=rows["group"], random_state=0)
            for rows in (training, test)
        )
        share = seen.mean()
    return new, float(share)


def oxonfair(training, test, share, *, use_group):
    from oxonfair import DataDict, FairPredictor, group_metrics

    if not use_group:
        training, test = with_chances(training, test, "chance", training["group"] == "protected")

    def column(index):
        return lambda values: np.stack([1 - values[:, index], values[:, index]], axis=1)

    seen, new = (
        DataDict(rows["label"], rows.filter(["lgb", "chance"]).to_numpy(), rows["group"] == "protected")
        for rows in (training, test)
    )
    predictor = FairPredictor(column(0), seen, inferred_groups=False if use_group else column(1))
    at_most = [(group_metrics.pos_pred_rate, share, "<")]
    predictor.fit(
        group_metrics.recall,
        group_metrics.disparate_impact,
        RATIO,
        additional_constraints=at_most,
        grid_width=200 if use_group else 60,
    )
    return predictor.predict(new)


def selection(training, test):
    def measure(selected):
        accuracy = (np.asarray(selected) == test["label"]).mean()
        return tasks.measure_selection(test, selected) | {"accuracy": accuracy}

    selected, share = threshold_optimizer(training, test)
    yield "ThresholdOptimizer, with the group", measure(selected)
    yield "LightGBM", measure(test["lgb"] >= training["lgb"].quantile(1 - share))
    aimed = {"budget": tf_fair.Budget(max_parity=allowed_gap(training, share)), "settings": {"margin": 0}}
    proven = {"budget": tf_fair.Budget(min_impact_ratio=RATIO)}
    for title, use_group in (("with the group", True), ("blind", False)):
        yield f"OxonFair, {title}", measure(oxonfair(training, test, share, use_group=use_group))
        scored, _ = adjusted(training, test, top_share=share, use_group=use_group, **aimed)
        yield f"adjust, {title}, aimed at {RATIO}", measure(scored["selected"])
        scored, is_proven = adjusted(training, test, top_share=share, use_group=use_group, **proven)
        yield f"adjust, {title}, with a proof", measure(scored["selected"]) | {"proven": is_proven}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    tables = {"ranking": ranking, "selection": selection}
    parser.add_argument("tables", nargs="*", default=list(tables))
    parser.add_argument("--folds", nargs="+", type=int, default=range(tasks.FOLDS))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    folds = tasks.folds(tasks.load("adult"))
    scored = [with_chances(*folds[fold], "lgb", folds[fold][0]["label"]) for fold in arguments.folds]
    for name in arguments.tables:
        rows = []
        for training, test in scored:
            start = time.process_time()
            for title, found in tables[name](training, test):
                seconds, start = time.process_time() - start, time.process_time()
                rows.append({"tool": title, **found, "cpu_seconds": seconds})
        table = pd.DataFrame(rows).set_index("tool").astype(float).groupby("tool", sort=False)
        means = table.mean()
        if "impact_ratio" in means:
            means.insert(2, "lowest_ratio", table["impact_ratio"].min())
        print(means.round(3).to_string(na_rep=""), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
