import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from tf_fair.audit._comparison import Scorer, compare_scorers
from tf_fair.budgets import Budget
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


@pytest.mark.slow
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


def two_scorers(seed, rows=8000):
    """A gives men a bonus of 0.5, and B gives none. Both select the top 30%."""
    frame, skill, is_male, _ = applicants(seed, rows)
    cut = Rule(Selection((0.3,)))
    return frame, Scorer("old", skill + 0.5 * is_male, rule=cut), Scorer("new", skill, rule=cut)


def judged(frame, a, b, **roles):
    budget = Budget(min_impact_ratio=0.8)
    people = read_population(frame, Task("hired", "sex", **roles), budget=budget)
    return compare_scorers(people, a, b, k=10, budget=budget, resamples=50)


def test_it_opens_with_the_limit_the_cut_the_cost_and_who_is_worse_off():
    frame, a, b = two_scorers(0)
    found = judged(frame, a, b)
    by_a, by_b = (one.scores >= np.sort(one.scores)[-2400] for one in (a, b))
    is_male, told = frame["sex"] == "m", found.to_dict()["findings"]
    assert found.summary[0] == "B keeps the limit, and A misses the limit."
    assert list(told) == ["verdict", "cut", "cost", "harm"]
    assert "top 30%" in told["cut"][0]
    assert f"of every 1,000 selected, {1000 * frame['hired'][by_b].mean():.0f} succeed" in told["cost"][0]
    assert told["harm"][0].startswith(f'By sex, "m" loses {by_a[is_male].sum() - by_b[is_male].sum()} places')
    women = found.to_dict()["cuts"][0]["baseline"]["tables"][0]["groups"][0]
    assert women["fisher_p"] == pytest.approx(stats.fisher_exact(pd.crosstab(is_male, by_a)).pvalue)


def test_a_few_persons_pasted_in_many_times_prove_nothing():
    frame = pd.DataFrame(
        {"sex": ["f", "m"] * 3000, "hired": [0, 0, 1, 1] * 1500, "who": np.arange(6000) % 200}
    )
    a = b = Scorer("even", frame["who"].to_numpy(), rule=Rule.at(140))
    statuses = [
        judged(frame, a, b, **roles).to_dict()["limits"][0]["b"]["status"]
        for roles in ({}, {"person": "who"})
    ]
    assert statuses == ["proven", "not proven"]


def test_a_stratum_that_is_surely_past_the_limit_is_missed_and_named():
    frame, a, b = two_scorers(0)
    frame["job"] = np.where(frame.index < 1000, "pilot", "clerk")
    scores = b.scores - 0.8 * ((frame["job"] == "pilot") & (frame["sex"] == "f")).to_numpy()
    found = judged(frame, a, Scorer("new", scores, rule=b.rule), within="job")
    assert found.to_dict()["limits"][0]["b"]["value"] > 0.8
    assert found.summary[0] == "Each run misses the limit."
    assert 'for "f" where "job" is "pilot"' in found.summary[1]
