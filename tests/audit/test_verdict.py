import numpy as np
import pandas as pd
import pytest

from tf_fair import metrics
from tf_fair.audit import ModelEvidence, audit_scores
from tf_fair.metrics import Budget
from tf_fair.report._headline import badge


def verdict(report):
    return report.to_dict()["budget"]["verdict"]


@pytest.mark.parametrize(("margin", "met"), [(0, True), (-1e-5, False)])
def test_the_estimate_decides_and_the_interval_is_stated(applicants, audit, margin, met):
    frame = applicants()
    report = audit(frame, budget=Budget(max_rnd=metrics.rnd(frame.score, frame.sex) + margin))
    assert report.budget_met is met
    assert "95% interval" in verdict(report)
    assert "could give the other verdict" in verdict(report)
    assert verdict(report) in report.summary


def test_one_missed_limit_misses_the_budget(applicants, audit):
    report = audit(applicants(), budget=Budget(max_rnd=0.9, max_gpa=0.1))
    assert report.budget_met is False
    assert [limit["met"] for limit in report.to_dict()["budget"]["limits"]] == [True, False]


def test_an_undefined_metric_misses_its_limit(applicants, audit):
    report = audit(applicants(), label=None, budget=Budget(max_gpa=1))
    assert report.budget_met is False
    assert "GPA is undefined" in verdict(report)


@pytest.mark.parametrize(("limit", "called_out"), [(0.01, True), (0.3, False)])
def test_a_limit_tighter_than_a_random_order_is_called_out(applicants, audit, limit, called_out):
    report = audit(applicants(bias=0), budget=Budget(max_rnd=limit))
    assert ("tighter than" in verdict(report)) == called_out


@pytest.mark.parametrize("kind", ["constant", "noise", "upside down", "constant in each list"])
def test_a_scorer_no_better_than_chance_never_meets_a_budget(applicants, audit, kind):
    frame = applicants(bias=0)
    scores = {
        "constant": 0.0,
        "noise": np.random.default_rng(1).random(len(frame)),
        "upside down": -frame.score,
        "constant in each list": frame.vacancy,
    }
    query = "vacancy" if kind == "constant in each list" else None
    report = audit(frame.assign(score=scores[kind]), query=query, budget=Budget(max_rnd=1))
    assert report.budget_met is False
    assert "no better than chance" in verdict(report)


def test_a_classifier_that_always_says_no_does_not_meet_a_parity_budget(applicants, audit):
    evidence = ModelEvidence(decisions=np.zeros(400))
    assert audit(applicants(), budget=Budget(max_parity=0.5), evidence=evidence).budget_met is False


@pytest.mark.parametrize("is_informed", [True, False])
def test_unordered_classes_are_held_to_the_accuracy_of_chance(applicants, audit, is_informed):
    frame = applicants()
    true = frame.region.map({"north": 0, "south": 1, "west": 2}).to_numpy()
    evidence = ModelEvidence(decisions=true if is_informed else np.roll(true, 1))
    report = audit(frame, label="region", budget=Budget(max_parity=0.5), evidence=evidence)
    assert report.budget_met is is_informed


def test_an_empty_budget_is_no_budget(applicants, audit):
    assert audit(applicants(50), budget=Budget()).budget_met is None


def test_a_group_that_is_left_out_but_past_the_limit_keeps_the_badge_from_being_green():
    frame = pd.DataFrame({"group": np.repeat(list("abc"), [3000, 3000, 60])})
    frame["score"] = np.r_[np.arange(6000) % 2, np.arange(60) < 24]
    report = audit_scores(frame, score="score", sensitive="group", budget=Budget(max_parity=0.05))
    assert badge(report.to_dict())[0] == "unsure"
