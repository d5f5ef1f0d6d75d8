"""The benchmarks' tables, their folds, and figures that share no code with `tf_fair.metrics`.

Every table has its features, then `group` ("protected" or "other") and a whole-numbered `label`.
"""

import numpy as np
import pandas as pd
from sklearn.metrics import ndcg_score, roc_auc_score

from tf_fair.data import Task, load_dataset

TASK = Task("label", "group", protected="protected")
TITLES = {
    "adult": "Adult",
    "bank": "Bank",
    "law-race": "Law, race",
    "compas": "COMPAS",
    "law-gender": "Law, gender",
    "german": "German",
}
FOLDS = 3


def load(name):
    frame, task = load_dataset(name)
    outcome, group = frame.pop(task.label), frame.pop(task.sensitive[0])
    label = outcome if task.positive is None else outcome == task.positive
    # Adult's gaps keep the file's own mark, which rivals then see as one more category.
    return frame.fillna("?").assign(
        group=np.where(group == task.protected, "protected", "other"), label=label.astype(int)
    )


def folds(table, seed=0):
    """Three (training, test) pairs. The shuffled rows are dealt to the test parts in turn."""
    shuffled = table.sample(frac=1, random_state=seed, ignore_index=True)
    tests = (shuffled[start::FOLDS] for start in range(FOLDS))
    return [(shuffled.drop(test.index).reset_index(drop=True), test.reset_index(drop=True)) for test in tests]


def _rnd(is_protected, scores):
    depths = np.arange(10, len(scores) + 1, 10)

    def distance(order):
        shares = is_protected[order].cumsum()[depths - 1] / depths
        return np.abs(shares - is_protected.mean()) @ (1 / np.log2(depths))

    worst = max(distance(np.argsort(is_protected)), distance(np.argsort(~is_protected)))
    return distance(np.argsort(-scores, kind="stable")) / worst


def _pair_accuracy(labels, scores, may_lead, may_trail):
    """How often a row of `may_lead` is scored above a row of `may_trail` with a lower label."""
    accuracies, pairs = [], []
    for level in np.unique(labels):
        better, worse = may_lead & (labels == level), may_trail & (labels < level)
        if better.any() and worse.any():
            accuracies.append(roc_auc_score(better[better | worse], scores[better | worse]))
            pairs.append(better.sum() * worse.sum())
    return np.average(accuracies, weights=pairs)


def measure(test, scores):
    """The papers' three figures and the AUC. Higher is better in each."""
    labels, scores = test["label"].to_numpy(), np.asarray(scores, float)
    protected, everyone = (test["group"] == "protected").to_numpy(), np.ones(len(test), bool)
    accuracies = [_pair_accuracy(labels, scores, side, ~side) for side in (protected, ~protected)]
    return {
        "ndcg@500": float(ndcg_score([2.0**labels - 1], [scores], k=500)),
        "1-rnd": float(1 - _rnd(protected, scores)),
        "1-gpa": float(1 - np.ptp(accuracies)),
        "auc": float(_pair_accuracy(labels, scores, everyone, everyone)),
    }


def measure_selection(test, selected):
    """The share that is selected, the lower group's rate over the higher's, and the selected's mean label."""
    selected = pd.Series(np.asarray(selected, bool), test.index)
    rates = selected.groupby(test["group"]).mean()
    return {
        "share_selected": float(selected.mean()),
        "impact_ratio": float(rates.min() / rates.max()),
        "selected_label": float(test["label"][selected].mean()),
    }
