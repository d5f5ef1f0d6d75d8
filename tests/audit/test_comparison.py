import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from tf_fair.audit._comparison import Scorer, compare_scorers
from tf_fair.budgets._rule import Rule
from tf_fair.budgets._selection import Selection
from tf_fair.budgets.samples._reading import read_population
from tf_fair.data import Task


def compared(frame, a, b, *, query=None, high_is_bad=False, resamples=200):
    people = read_population(frame, Task("hired", "sex", query=query, high_is_bad=high_is_bad))
    return compare_scorers(people, a, b, k=10, resamples=resamples)


def applicants(seed, rows):
    random = np.random.default_rng(seed)
    skill, is_male = random.normal(size=rows), random.random(rows) < 0.5
    frame = pd.DataFrame({"sex": np.where(is_male, "m", "f"), "hired": skill + random.normal(size=rows) > 0})
    return frame, skill, is_male, random


def test_who_gains_and_loses_is_counted_by_group_and_follows_high_is_bad():
    frame = pd.DataFrame({"sex": list("ffffmmmm"), "hired": [1, 0] * 4})
    a = Scorer("old", np.arange(8.0), rule=Rule(Selection((0.5,))))  # all four men
    b = Scorer(
        "new", np.array([9.0, 8, 7, 0, 1, 2, 3, 6]), rule=Rule(Selection((0.5,)))
    )  # three women, one man
    table = compared(frame, a, b).selection.loc["sex"]
    assert table[["gained", "lost", "a", "b"]].to_numpy().tolist() == [[3, 0, 0, 0.75], [0, 3, 1, 0.25]]
    adverse = compared(frame, a, b, high_is_bad=True)
    assert adverse.selection.loc["sex", "gained"].tolist() == [0, 3]
    assert "B spares 3 that A does not" in str(adverse)


@pytest.mark.parametrize("query", [None, "list"])
def test_the_same_order_differs_in_nothing_because_both_get_the_same_resamples(query):
    frame, skill, _, _ = applicants(0, 600)
    cut = Rule(Selection((0.2,)))
    a, b = Scorer("a", skill, rule=cut), Scorer("b", np.exp(skill), rule=cut)
    found = compared(frame.assign(list=np.arange(600) % 40), a, b, query=query)
    assert (found.metrics["difference"] == 0).all()
    assert found.metrics[["low", "high", "better"]].isna().all(axis=None)
    assert "the same people" in str(found)


def test_pairing_shows_a_small_gain_that_the_two_intervals_hide():
    frame, skill, _, random = applicants(1, 3000)
    blurred = skill + random.normal(0, 0.3, 3000)
    auc = compared(frame, Scorer("a", blurred), Scorer("b", skill)).to_dict()["metrics"]["auc"]
    assert auc["difference"] == pytest.approx(
        roc_auc_score(frame.hired, skill) - roc_auc_score(frame.hired, blurred)
    )
    assert auc["a"]["interval"][1] > auc["b"]["interval"][0]
    assert auc["better"] == "b"


def test_intervals_cover_the_true_differences():
    """A is skill with a bonus of 0.5 for men, and B has a bonus of 0.3. Both select from 0.8 up."""
    women, (men_a, men_b) = stats.norm.sf(0.8), stats.norm.sf([0.3, 0.5])
    truths, covered = np.array([men_b - men_a, women / men_b - women / men_a]), []
    for seed in range(20):
        frame, skill, is_male, _ = applicants(seed, 600)
        a, b = (Scorer("", skill + bonus * is_male, skill + bonus * is_male >= 0.8) for bonus in (0.5, 0.3))
        found = compared(frame, a, b, resamples=30)
        rows = found.selection.loc[("sex", "m")], found.metrics.loc["impact_ratio"]
        covered.append([row["low"] <= truth <= row["high"] for row, truth in zip(rows, truths, strict=True)])
    assert (np.mean(covered, axis=0) >= 0.8).all()


def test_the_page_keeps_names_as_text(tmp_path):
    frame, skill, is_male, _ = applicants(2, 200)
    frame["sex"] = np.where(is_male, "<b>m</b>", "f")
    cut = Rule(Selection(top_k=50))
    found = compared(frame, Scorer("<i>a", skill + is_male, rule=cut), Scorer("b", skill, rule=cut))
    found.save(tmp_path)
    page = (tmp_path / "comparison.html").read_text()
    assert "&lt;b&gt;m" in page
    assert "<b>m" not in page
    assert "<i>a" not in page
    assert json.loads((tmp_path / "comparison.json").read_text()) == found.to_dict()
