"""The promise of "proven", against populations whose truth is known. `benchmarks/proofs.py` draws more."""

import re
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tf_fair.audit import ModelEvidence, audit_scores
from tf_fair.budgets import Budget, Sample
from tf_fair.budgets._proof import Candidates, Scored, is_proven
from tf_fair.budgets._rows_needed import errors_to_spare, even_scores, rows_needed
from tf_fair.budgets._rule import Rule
from tf_fair.budgets.samples._decisions import Decisions
from tf_fair.budgets.samples._population import Partition, Population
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


def test_the_rows_needed_prove_several_gaps_together_four_times_in_five():
    budget, rates, random = (
        Budget(min_impact_ratio=0.8),
        np.array([0.5, 0.44, 0.44, 0.44]),
        np.random.default_rng(0),
    )

    def sample(rows, selected):
        scores = (np.arange(rows) < selected[:, None]).ravel().astype(float)
        people = Population.of(Partition.of(np.repeat(range(4), rows), "abcd"))
        return Rule.at(0.5).cut(Sample.of(people, scores, resamples=1))

    rows = int(rows_needed(budget, sample(100, 100 * rates - 0.5)).rows) // 4
    proofs = [is_proven(budget, sample(rows, random.binomial(rows, rates))) for _ in range(200)]
    assert 0.75 <= np.mean(proofs) <= 0.93


def test_more_gaps_share_the_risk_of_failing_the_first_test():
    # With as many proof rows as training rows: z(0.95) + sqrt(2) z(1 - 0.0107 / gaps).
    assert [errors_to_spare(0.95, 500, 500, gaps) for gaps in (1, 4)] == pytest.approx(
        [4.898, 5.583], abs=0.002
    )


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


def step_chosen(seen_rates, held_out_rates, rows=20_000):
    """Group a is selected at 0.5 throughout, and b at each step's rate."""
    people = Population.of(Partition.of(np.repeat([0, 1], rows), "ab"))

    def scored(rates):
        def selected(step):
            return np.concatenate([np.arange(rows) < rate * rows for rate in (0.5, rates[step])])

        return Scored(
            people,
            lambda step: selected(step).astype(float),
            lambda step: Decisions.selecting(people, selected(step), ""),
        )

    candidates = Candidates(
        budget=Budget(min_impact_ratio=0.8), length=len(seen_rates), seen=scored(seen_rates)
    )
    return tuple(candidates.prove(scored(held_out_rates)))


def test_the_least_step_that_both_sequences_reach_is_chosen():
    rates = [0.3, 0.39, 0.405, 0.415, 0.42, 0.425, 0.5, 0.7]
    assert step_chosen(rates, rates) == (3, True)  # 0.81 is within luck of the limit, and 0.83 is not.


def test_a_sequence_stops_at_its_first_failure():
    rates = [0.3, 0.405, 0.41, 0.415, 0.42, 0.425]
    assert step_chosen(rates, [0.3, 0.45, 0.45, 0.4, 0.45, 0.45]) == (4, True)
    assert not step_chosen(rates, [0.3, 0.45, 0.45, 0.45, 0.45, 0.4])[1]


def test_a_step_that_hands_the_cut_to_the_other_group_is_never_proven():
    assert not step_chosen([0.3, 0.42, 0.45, 0.5], [0.3, 0.7, 0.75, 0.8])[1]


def test_a_step_that_the_seen_rows_fail_is_not_taken_on_the_held_out_rows_word():
    assert step_chosen([0.3, 0.38, 0.45], [0.5, 0.5, 0.5]) == (2, True)


def test_the_forecast_gives_each_group_its_due_and_not_one_lotterys_luck():
    groups = (np.arange(1000) < 300).astype(int)
    top = np.argsort(-even_scores(Population.of(Partition.of(groups, "ab"))))[:10]
    assert groups[top].sum() == 3


def test_more_rows_at_the_same_top_k_are_not_advised():
    frame = pd.DataFrame({"group": list("ab") * 2000, "score": np.arange(4000.0)})
    options = {
        "score": "score",
        "sensitive": "group",
        "budget": Budget(min_impact_ratio=0.8),
        "resamples": 20,
    }
    found = audit_scores(frame, top_k=40, **options).to_dict()["budget"]
    # Two groups of k / 2 selected: 2.487^2 * 4 / k = ln(0.8)^2 gives k = 497.
    assert 450 <= int(re.search(r"--top-k of about (\d+)", found["verdict"])[1]) <= 520
    low, high = found["rows_needed_range"]
    assert low <= found["rows_needed"] and high is None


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


@pytest.mark.slow
def test_choosing_the_strength_on_the_proofs_own_rows_keeps_the_promise():
    found = PROOFS["Procedure"]("", 10_000, (0.65, 0.35), 0.25).run(25)
    assert found["false proofs"] <= 0.12
    assert found["proven"] >= 0.92
    assert found["mean true ratio"] < 0.92  # It does not stop at the fairest model.


@pytest.mark.slow
def test_cutting_two_known_groups_proves_from_all_of_few_rows():
    found = PROOFS["Procedure"]("", 8000, clarity=None, held_out=None).run(25)
    assert found["false proofs"] <= 0.12
    assert found["proven"] >= 0.9


@pytest.mark.slow
def test_claims_against_an_incumbent_hold_for_the_fairest_candidate_that_passes():
    found = PROOFS["alternative_claims"](20)
    assert found["false proofs"] <= 0.1
    assert found["proven"] >= 0.5


def test_a_few_wholly_unfair_lists_are_seldom_proven_away():
    options = {"cuts": (0.25,), "has_lists": True, "list_length": 200, "in_few_lists": True}
    case = PROOFS["Case"]("", Budget(min_impact_ratio=0.8), 6000, (0.3, 0.7), **options)
    assert case.share_proven(case.bias_for(1.01), 100) <= 0.05


def test_one_list_proves_nothing_of_other_lists():
    frame = pd.DataFrame({"group": list("ab") * 2000, "score": np.arange(4000.0), "list": "only"})
    options = {"score": "score", "sensitive": "group", "top_share": 0.5, "resamples": 20}
    budget = Budget(min_impact_ratio=0.8)
    assert audit_scores(frame, budget=budget, **options).budget_met
    assert not audit_scores(frame, budget=budget, query="list", **options).budget_met


def test_a_group_without_any_score_stops_a_proof():
    frame = pd.DataFrame({"group": list("abc") * 2000, "score": np.arange(6000.0)})
    frame.loc[frame.group == "c", "score"] = np.nan
    options = {"top_share": 0.5, "budget": Budget(min_impact_ratio=0.8), "resamples": 20}
    found = audit_scores(frame, score="score", sensitive="group", **options).to_dict()["budget"]
    assert found["status"] == "not proven"
    assert '"c"' in found["verdict"]


def test_ties_are_judged_as_they_are_served_but_flatter_no_relevance():
    """Each list has four tied rows at the top, of which the first two are of one group and are hired."""
    frame = pd.DataFrame(
        {"group": list("aabbab"), "score": [1, 1, 1, 1, 0, 0], "label": [1, 1, 0, 0, 0, 0]}
    ).iloc[np.tile(range(6), 300)]
    frame = frame.assign(list=np.arange(1800) // 6).reset_index(drop=True)
    options = {"score": "score", "sensitive": "group", "label": "label", "query": "list", "top_k": 2}
    by_lot, served = (
        audit_scores(frame, **options, resamples=20, evidence=ModelEvidence(ties_by_row=flag))
        for flag in (False, True)
    )
    assert (by_lot.metrics["impact_ratio"], served.metrics["impact_ratio"]) == (1, 0)
    assert served.metrics["auc"] == by_lot.metrics["auc"] == 0.75
    assert served.metrics["ndcg@500"] == pytest.approx(by_lot.metrics["ndcg@500"])
    assert any("Ties decide 100%" in warning for warning in by_lot.to_dict()["warnings"])
