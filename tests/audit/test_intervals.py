"""The intervals against the spread that fresh samples really have."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tf_fair import metrics


def point_metrics(frame, query=None):
    scores, labels, groups = frame.score.to_numpy(), frame.hired.to_numpy(), (frame.sex == "male").to_numpy()
    queries = query and frame[query]
    return {
        "ndcg@50": metrics.ndcg(scores, labels, queries=queries, k=50),
        "auc": metrics.auc(scores, labels, queries=queries),
        "rnd": metrics.rnd(scores, groups, queries=queries),
        "gpa": metrics.gpa(scores, labels, groups, queries=queries),
        "exposure_ratio": metrics.exposure_ratio(scores, groups, queries=queries),
        "ndkl": metrics.ndkl(scores, groups, queries=queries),
        "statistical_parity": metrics.statistical_parity(scores >= 0, groups),
        "equalized_odds": metrics.equalized_odds(scores >= 0, labels, groups),
    }


@pytest.mark.slow
@pytest.mark.parametrize("rows", [600, 2500], ids=["rows", "bundles of rows"])
def test_widths_match_the_spread_over_fresh_samples(applicants, audit, rows):
    fresh = pd.DataFrame([point_metrics(applicants(rows, seed=seed)) for seed in range(80)])
    reports = [audit(applicants(rows, seed=seed), k=50, threshold=0, resamples=100) for seed in range(3)]
    for key, values in fresh.items():
        width = np.mean([np.ptp(report.intervals[key]) for report in reports])
        assert 0.7 < width / (2 * 1.96 * values.std()) < 1.5, key


def test_queries_are_resampled_whole(applicants, audit):
    """Twenty copies of each row of a query bring no new evidence, though resampled rows would think so."""
    frame = applicants()
    once, repeated = (audit(rows, query="vacancy", threshold=0) for rows in (frame, pd.concat([frame] * 20)))
    assert repeated.intervals["auc"] == pytest.approx(once.intervals["auc"])
    assert np.ptp(repeated.intervals["statistical_parity"]) > np.ptp(once.intervals["statistical_parity"]) / 2


def test_one_positive_row_in_a_large_group_leaves_gpa_open(applicants, audit):
    frame = applicants()
    women = frame.index[frame.sex == "female"]
    frame.loc[women, "hired"] = (women == frame.score[women].idxmin()).astype(int)
    report = audit(frame)
    assert report.metrics["gpa"] > 0.8
    assert report.intervals["gpa"][0] == 0
    assert any("too few to show a gap in GPA" in warning for warning in report.warnings)


@pytest.mark.slow
@settings(max_examples=15)
@given(rows=st.integers(2, 80), seed=st.integers(0, 1000), queries=st.booleans(), decimals=st.integers(-1, 2))
def test_any_small_table_gets_intervals_around_its_estimates(
    applicants, audit, rows, seed, queries, decimals
):
    frame = applicants(rows, bias=0, seed=seed).assign(score=lambda f: f.score.round(decimals))
    frame.loc[:1, "sex"], frame.loc[:1, "hired"] = ["female", "male"], [0, 1]
    report = audit(frame, query="region" if queries else None, top_k=3, resamples=20)
    for key, value in report.metrics.items():
        assert (value is None) == (key in report.undefined)
        if interval := report.intervals[key]:
            assert 0 <= interval[0] <= value <= interval[1]
            assert interval[0] < interval[1]


@pytest.mark.parametrize("query", [None, "vacancy"])
def test_the_random_order_is_what_random_scores_get(applicants, audit, query):
    frame, rng = applicants(), np.random.default_rng(0)
    shuffles = [point_metrics(frame.assign(score=rng.permutation(frame.score)), query) for _ in range(100)]
    found = audit(frame, k=50, threshold=0, query=query).random_order
    for key, values in pd.DataFrame(shuffles).items():
        assert found[key] == pytest.approx(values.mean(), abs=values.std() * 0.6), key
