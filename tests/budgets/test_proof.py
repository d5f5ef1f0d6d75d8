"""The promise of "proven", against populations whose truth is known. `benchmarks/proofs.py` draws more."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tf_fair.audit import ModelEvidence, audit_scores
from tf_fair.budgets import Budget, least_proven_strength
from tf_fair.data import Schema, Task

PROOFS = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/proofs.py"))


def budget_of(rates, rows, **options):
    frame = pd.DataFrame({"group": np.repeat(list("abc")[: len(rates)], rows)})
    frame["score"] = np.concatenate([np.arange(rows) < rate * rows for rate in rates]).astype(int)
    options = {"budget": Budget(min_impact_ratio=0.8), "resamples": 20} | options
    return audit_scores(frame, score="score", sensitive="group", **options).to_dict()["budget"]


def test_the_three_verdicts():
    found = [
        budget_of(rates, rows) for rates, rows in (((0.45, 0.5), 2000), ((0.45, 0.5), 100), ((0.3, 0.5), 100))
    ]
    assert [(one["status"], one["proven"], one["met"]) for one in found] == [
        ("proven", True, True),
        ("not proven", False, False),
        ("missed", False, False),
    ]
    # Two groups of n: (1.645 + 0.842)^2 * (0.55 / 0.45 + 1) / n = ln(0.9 / 0.8)^2 gives n = 991.
    assert [one["rows_needed"] for one in found] == [None, 2000, None]
    assert budget_of((0.45, 0.5), 1000)["proven"]


def test_an_older_limit_is_proven_only_when_asked():
    assert budget_of((0.45, 0.5), 100, budget=Budget(max_parity=0.1))["proven"] is None
    assert budget_of((0.45, 0.5), 100, budget=Budget(max_parity=0.1))["met"]
    assert not budget_of((0.45, 0.5), 100, budget=Budget(max_parity=0.1, confidence=0.95))["met"]
    assert budget_of((0.45, 0.5), 2000, budget=Budget(max_parity=0.1, confidence=0.95))["proven"]
    assert not budget_of((0.45, 0.5), 2000, budget=Budget(max_parity=0.1, confidence=0.9999))["proven"]


def test_a_group_that_training_saw_and_the_audit_lacks_stops_a_proof():
    table = pd.DataFrame({"group": list("abc") * 4, "label": [0, 1] * 6, "score": np.arange(12.0) % 5})
    evidence = ModelEvidence(schema=Schema.infer(table, Task("label", "group")))
    found = budget_of((0.5, 0.5), 2000, evidence=evidence)
    assert found["status"] == "not proven"
    assert '"c"' in found["verdict"]


def test_the_sequence_stops_at_its_first_failure():
    assert least_proven_strength(lambda strength: not 0.5 < strength < 0.59) == pytest.approx(0.6)
    assert least_proven_strength(lambda strength: strength < 1) == 1


@pytest.mark.parametrize(
    "case",
    [
        {"budget": Budget(min_impact_ratio=0.6), "rows": 1000, "cuts": (0.25,)},
        {"budget": Budget(min_exposure_ratio=0.6), "rows": 2400, "has_lists": True},
    ],
    ids=["people", "lists"],
)
def test_false_proofs_are_rare_just_past_the_limit_and_true_ones_common_within_it(case):
    case = PROOFS["Case"]("", **case)
    assert case.share_proven(case.bias_for(1.01), 200) <= 0.075
    assert case.share_proven(0, 20) >= 0.8


def test_choosing_the_strength_on_the_proofs_own_rows_keeps_the_promise():
    found = PROOFS["whole_procedure"](25)
    assert found["false proofs"] <= 0.12
    assert found["true proofs"] >= 0.8
    assert found["mean true ratio"] < 0.92  # It does not stop at the fairest model.
