import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score

from tf_fair import metrics
from tf_fair.audit import ModelEvidence
from tf_fair.errors import InputError


@pytest.mark.parametrize("query", [None, "vacancy"])
@pytest.mark.parametrize("label", ["hired", "merit"])
def test_figures_are_those_of_the_metric_functions(applicants, audit, query, label):
    frame = applicants().assign(score=lambda f: f.score.round(1))
    frame.loc[:9, "region"] = None
    report = audit(frame, sensitive="region", label=label, query=query, k=50, top_k=5)
    scores, labels, groups, queries = frame.score, frame[label], frame.region, query and frame[query]
    expected = {
        "ndcg@50": metrics.ndcg(scores, labels, queries=queries, k=50),
        "auc": metrics.auc(scores, labels, queries=queries),
        "rnd": metrics.rnd(scores, groups, queries=queries),
        "gpa": metrics.gpa(scores, labels, groups, queries=queries),
        "exposure_ratio": metrics.exposure_ratio(scores, groups, queries=queries),
    }
    assert {key: report.metrics[key] for key in expected} == pytest.approx(expected)
    data = report.to_dict()
    matrix = metrics.gpa_matrix(scores, labels, groups, queries=queries)
    np.testing.assert_allclose(data["gpa_matrix"]["accuracy"], matrix)
    shares = metrics.top_k_share(scores, groups, queries=queries, k=5)
    assert {row["name"]: row["top_share"]["value"] for row in data["groups"]} == pytest.approx(
        shares.to_dict()
    )


def test_ndkl_is_that_of_the_metric_function_with_ties_too(applicants, audit):
    frame = applicants().assign(score=lambda f: f.score.round())
    assert audit(frame).metrics["ndkl"] == pytest.approx(metrics.ndkl(frame.score, frame.sex))


@pytest.mark.slow
@pytest.mark.parametrize("query", [None, "vacancy"])
def test_the_order_of_the_file_changes_nothing_but_the_fingerprint(applicants, audit, query):
    frame = applicants().assign(score=lambda f: f.score.round())
    first, second = (
        audit(rows, sensitive=["sex", "region"], query=query, top_k=7).to_dict()
        for rows in (frame, frame.sample(frac=1, random_state=0))
    )
    assert first["setup"].pop("fingerprint") != second["setup"].pop("fingerprint")
    assert first == second


def test_without_labels_or_a_rule_the_reasons_are_given(applicants, audit):
    report = audit(applicants(), label=None)
    assert report.metrics["rnd"] > 0.2
    assert [key for key, value in report.metrics.items() if value is None] == list(report.undefined)
    assert "--label" in report.undefined["gpa"]
    assert "--threshold" in report.undefined["statistical_parity"]
    assert report.budget_met is None
    assert report.baseline is None


def test_rows_without_a_score_are_left_out_and_rows_without_a_label_keep_their_place(applicants, audit):
    frame = applicants().astype({"hired": float})
    frame.loc[:4, "score"], frame.loc[5:29, "hired"] = np.nan, np.nan
    report = audit(frame, evidence=ModelEvidence(baseline_scores=frame.merit))
    assert report.metrics["rnd"] == pytest.approx(metrics.rnd(frame.score[5:], frame.sex[5:]))
    assert report.metrics["auc"] == pytest.approx(metrics.auc(frame.score[30:], frame.hired[30:]))
    assert report.baseline["auc"] == pytest.approx(metrics.auc(frame.merit[30:], frame.hired[30:]))
    assert 'Rows left out because "score" is empty: 5.' in report.warnings
    assert any("without a label: 25" in warning for warning in report.warnings)


def test_a_constant_score_gets_no_fairness_figures(applicants, audit):
    report = audit(applicants().assign(score=1.0), threshold=0.5)
    for key in ("rnd", "gpa", "exposure_ratio", "ndkl", "statistical_parity", "equalized_odds"):
        assert report.metrics[key] is None
        assert "the same" in report.undefined[key]
    assert report.metrics["ndcg@500"] == pytest.approx(report.random_order["ndcg@500"])


def test_a_one_person_group_is_named_and_gets_wide_intervals(applicants, audit):
    frame = applicants()
    frame.loc[frame.score.idxmax(), "sex"] = "diverse"
    report = audit(frame, threshold=0)
    assert any('"diverse" (1)' in warning for warning in report.warnings)
    row = report.to_dict()["impact"][0]["groups"][0]
    assert row["too_small"]
    assert not row["selection"]["is_reference"]
    assert row["selection"]["rate"]["value"] == 1
    assert row["selection"]["rate"]["interval"][0] < 0.25
    assert np.ptp(row["selection"]["impact_ratio"]["interval"]) > 0.5
    assert [one["name"] for one in report.to_dict()["left_out"]["statistical_parity"]] == ["diverse"]
    rates = (frame.score >= 0).groupby(frame.sex).mean()
    assert report.metrics["statistical_parity"] == pytest.approx(rates.male - rates.female)


def test_a_group_without_positives_is_named(applicants, audit):
    frame = applicants()
    frame.loc[frame.region == "west", "hired"] = 0
    warnings = " ".join(audit(frame, sensitive="region", threshold=0).warnings)
    assert 'GPA leaves out "west", for having no positive row' in warnings
    assert 'Equalised odds lacks a rate for "west"' in warnings

    two_groups = audit(frame, sensitive="region", protected="west", threshold=0)
    assert two_groups.metrics["gpa"] is None
    assert two_groups.metrics["equalized_odds"] is None


def test_a_perfect_scorer_gets_no_interval_of_zero_width(applicants, audit):
    report = audit(applicants().assign(score=lambda f: f.hired))
    assert report.metrics["auc"] == report.metrics["accuracy"] == 1
    assert all(interval is None or interval[1] > interval[0] for interval in report.intervals.values())
    assert any("no interval for nDCG@500" in warning for warning in report.warnings)


@pytest.mark.parametrize("classes", [["a", "b", "c"], [1, 5, 9]])
def test_a_classifier_of_several_classes_is_judged_by_its_decisions(applicants, audit, classes):
    frame = applicants()
    true, decided = np.digitize(frame.merit, [-0.5, 0.5]), np.digitize(frame.score, [-0.5, 0.5])
    is_nominal = classes[0] == "a"
    encode = np.arange(3) if is_nominal else np.array(classes)
    evidence = ModelEvidence(
        decisions=encode[decided], baseline_scores=frame.merit, baseline_decisions=encode[true]
    )
    report = audit(frame.assign(hired=np.array(classes)[true]), evidence=evidence)
    assert report.metrics["accuracy"] == pytest.approx(accuracy_score(true, decided))
    assert report.metrics["statistical_parity"] == pytest.approx(
        metrics.statistical_parity(decided, frame.sex)
    )
    assert report.metrics["equalized_odds"] == pytest.approx(metrics.equalized_odds(decided, true, frame.sex))
    assert report.baseline["accuracy"] == 1
    assert (report.metrics["auc"] is None) == is_nominal
    rates = report.to_dict()["impact"][0]["groups"][0]["class_rates"]
    assert rates[str(classes[2])]["value"] == pytest.approx(np.mean(decided[frame.sex == "female"] == 2))


def test_the_summary_says_what_was_gained_what_it_cost_and_what_leaks(model_report, applicants):
    findings = model_report.to_dict()["findings"]
    budget, (fairness, relevance, _, leakage, certificate) = findings["verdict"][0], findings["details"]
    assert (
        f"rND fell from {model_report.baseline['rnd']:.3f} to {model_report.metrics['rnd']:.3f}" in fairness
    )
    assert f"a random order gets {model_report.random_order['ndcg@500']:.3f}" in relevance
    assert budget.startswith("The budget was met.")
    assert 'The strongest proxy is "club"' in leakage
    frame = applicants(bias=0)
    assert f"{metrics.certified_parity_gap(frame.score > 0, frame.sex, code_count=2):.3f}" in certificate
    assert model_report.metrics.keys() == model_report.baseline.keys() == model_report.random_order.keys()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"score": "scor"}, 'Did you mean "score"'),
        ({"score": "club"}, "not a number"),
        ({"features": ["clubs"]}, 'Did you mean "club"'),
        ({"label": "sex"}, "named twice"),
        ({"sensitive": []}, "at least one sensitive column"),
        ({"label": None, "positive": 1}, "needs --label"),
        ({"threshold": 0, "top_k": 5}, "only one of"),
        ({"threshold": float("nan")}, "finite"),
        ({"top_k": 0}, "`top_k`"),
        ({"resamples": 10**9}, "`resamples`"),
        ({"evidence": ModelEvidence(baseline_scores=[1, 2])}, "each of the 40 rows"),
        ({"evidence": ModelEvidence(baseline_scores=[np.nan] * 40)}, "`baseline_scores` has 40 missing"),
        ({"evidence": ModelEvidence(decisions=[np.nan] * 40)}, "`decisions` has 40 missing"),
        ({"evidence": ModelEvidence(codes=[None] * 40, code_count=2)}, "`codes` has 40 missing"),
        ({"evidence": ModelEvidence(decisions=[0.3] * 40)}, "must be classes"),
        ({"evidence": ModelEvidence(codes=[0] * 40)}, "`code_count`"),
        ({"evidence": ModelEvidence(trials=pd.DataFrame({"trial": [0]}))}, "lacks the columns"),
    ],
)
def test_bad_input_names_its_cause(applicants, audit, options, message):
    with pytest.raises(InputError, match=message):
        audit(applicants(40), **options)


def test_a_table_without_rows_or_with_one_group_is_refused(applicants, audit):
    with pytest.raises(InputError, match="nothing to audit"):
        audit(applicants(0))
    with pytest.raises(InputError, match='only the group "male"'):
        audit(applicants().assign(sex="male"))


def test_importing_the_audit_loads_nothing_heavy():
    code = "import sys, tf_fair.audit; print({'tensorflow', 'matplotlib', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
