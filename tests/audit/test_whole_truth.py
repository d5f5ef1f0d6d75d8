"""A first screen must not reassure where the figures do not, nor alarm where they are luck."""

import re

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tf_fair.audit import ModelEvidence
from tf_fair.audit.sections._non_answers import reads_like_non_answer
from tf_fair.budgets import Budget
from tf_fair.errors import DataWarning, InputError
from tf_fair.report._headline import badge

FOUR_FIFTHS = Budget(min_impact_ratio=0.8)


def told(report, topic):
    return " ".join(report.to_dict()["findings"][topic])


def outcomes(**groups):
    """From each group's (flagged, of) among those without the label and among those with it."""
    rows = [
        (name, label, int(i < flagged))
        for name, cells in groups.items()
        for label, (flagged, size) in enumerate(cells)
        for i in range(size)
    ]
    return pd.DataFrame(rows, columns=["sex", "hired", "score"])


@pytest.fixture(scope="module")
def evened(audit):
    """Women succeed less often, and a remedy lifts their scores until they are selected as often."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"sex": np.resize(["f", "m"], 6000)})
    merit = rng.normal(size=6000) - (frame.sex == "f")
    frame = frame.assign(hired=merit + rng.normal(size=6000) > 0.5, score=merit + (frame.sex == "f"))
    remedy = {
        "follows_group": 0.97,
        "inputs": [
            {"name": "hours", "baseline": 0.4, "model": -0.2, "is_reversed": True},
            {"name": "age", "baseline": 0.3, "model": 0.3, "is_reversed": False},
        ],
    }
    evidence = ModelEvidence(
        baseline_scores=merit,
        model_card={"remedy_sentence": "It shifts scores."},
        remedy=remedy,
        cautions=["An input is nearly the group."],
    )
    return frame, merit, audit(frame, top_share=0.3, budget=FOUR_FIFTHS, evidence=evidence)


def test_the_remedy_comes_first_and_then_the_cautions(evened):
    first, follows, turned, caution = evened[2].summary[:4]
    assert (first, caution) == ("It shifts scores.", "An input is nearly the group.")
    assert "97% follows an estimate of the group" in follows
    assert turned == '"hours" now counts against what it predicts.'


def test_before_after_and_the_promise_are_each_said_once(evened):
    frame, merit, report = evened
    before, after = (
        (scores.rank(ascending=False) <= 1800).groupby(frame.sex).mean().agg(lambda x: x.min() / x.max())
        for scores in (merit, frame.score)
    )
    screen = " ".join(told(report, topic) for topic in ("selection", "verdict", "harm", "cost", "next"))
    assert re.findall(r"\b0\.\d+", screen) == ["0.8", f"{after:.2f}", f"{before:.2f}"]
    assert "impact ratio at least 0.8" in screen
    assert "The proof covers the top 30% alone" in screen


def test_a_proof_stands_beside_who_is_worse_off(evened):
    frame, merit, report = evened
    now, before = (
        (scores.rank(ascending=False) > 1800)[frame.hired].groupby(frame.sex).agg(["mean", "sum", "size"])
        for scores in (frame.score, merit)
    )
    harm = told(report, "harm")
    assert f'{now["mean"].m:.0%} of "m" ({now["sum"].m:,} of {now["size"].m:,}) are passed over' in harm
    assert f"it was {before['mean'].m:.0%} and {before['mean'].f:.0%}" in harm
    assert '"m" is selected less often' in harm
    assert report.budget_met
    men = report.to_dict()["impact"][0]["groups"][1]
    assert men["baseline"]["false_negative_rate"]["count"] == before["sum"].m


def test_even_scores_that_are_proven_are_green(applicants, audit):
    report = audit(applicants(6000, bias=0), top_share=0.4, budget=FOUR_FIFTHS)
    assert badge(report.to_dict()) == ("met", "Budget proven")
    assert not told(report, "harm")


def test_a_proven_cut_whose_top_goes_to_one_group_is_not_green(audit):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"sex": np.resize(["f", "m"], 8000), "even": rng.normal(size=8000)})
    frame["score"] = frame.even + 2 * ((frame.sex == "f") & (frame.even > 1.8))
    evidence = ModelEvidence(baseline_scores=frame.even)
    report = audit(frame, label=None, top_share=0.3, budget=FOUR_FIFTHS, evidence=evidence)
    assert badge(report.to_dict())[0] == "unsure"
    assert 'fails in the top 1%: by sex, "m" has a ratio of 0.0' in told(report, "verdict")
    assert "down from" in told(report, "verdict")


def test_an_even_first_page_is_not_green_above_a_flagged_table(audit):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"list": np.arange(8000) // 20, "sex": rng.choice(["large", "small"], 8000)})
    frame["score"] = rng.random(8000)
    is_below = frame.groupby("list").score.rank(ascending=False) > 3
    frame["score"] -= is_below & (frame.sex == "large")
    report = audit(frame, label=None, query="list", k=3, budget=Budget(min_exposure_ratio=0.7))
    assert report.budget_met
    assert badge(report.to_dict())[0] == "unsure"
    assert 'fails in the better half: by sex, "large"' in told(report, "verdict")


def test_the_surest_and_largest_harm_leads_and_small_groups_are_marked(audit):
    # COMPAS at decile 5.
    frame = outcomes(
        black=[(805, 1795), (1369, 1901)],
        white=[(349, 1488), (505, 966)],
        native=[(3, 8), (9, 10)],
        other=[(36, 244), (43, 133)],
    )
    report = audit(frame, high_is_bad=True)
    assert '41.2% of "black" (1,522 of 3,696)' in report.summary[0]
    assert '"native" (0.42, the lowest, on 18 rows)' in report.summary[0]
    assert "native" not in told(report, "verdict")
    assert re.search(r'45% of "black" \(805 of 1,795\) .* 23% of "white"', told(report, "harm"))
    assert '"selected" means picked for the adverse decision' in told(report, "selection")
    rows = report.to_dict()["impact"][0]["groups"]
    assert [row["name"] for row in rows if row["false_positive_rate"]["too_small"]] == ["native"]


@pytest.mark.parametrize("seed", range(8))
def test_even_scores_do_not_fail_at_a_depth_by_luck(audit, seed):
    frame = pd.DataFrame({"sex": np.repeat(list("abc"), [1700, 1700, 7])})
    report = audit(
        frame.assign(score=np.random.default_rng(seed).normal(size=3407)), label=None, resamples=20
    )
    assert "four" not in " ".join(report.summary)
    assert not any(cut["scores"]["under_four_fifths"] for cut in report.to_dict()["cuts"])


@pytest.mark.parametrize("name", ["Unknown", "prefer not to say"])
def test_a_non_answer_is_named_and_the_figure_given_without_it(audit, selecting, name):
    report = audit(selecting(**{name: (35, 50), "women": (180, 400), "men": (200, 400)}), label=None)
    assert f'"{name}" reads like a non-answer' in told(report, "selection")
    assert "Without it, the impact ratio is 0.90" in told(report, "selection")
    assert f'fails only with "{name}"' in told(report, "verdict")


def test_a_gap_that_is_there_without_the_non_answer_still_fails(audit, selecting):
    report = audit(selecting(Unknown=(35, 50), women=(120, 400), men=(200, 400)), label=None)
    assert 'rule fails for "women"' in told(report, "verdict")


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (
            ["UNKNOWN", "Not_Stated", "Declined to state", "I don't wish to answer", "Race Not Available"],
            True,
        ),
        (["I do not wish to disclose", "Information not provided", "-", "-99", "Undisclosed", "None"], True),
        (
            ["Other", "Not Hispanic or Latino", "Non-binary", "Unkel", "9", "女性", "not disabled", "<25"],
            False,
        ),
    ],
)
def test_what_reads_like_a_non_answer(names, expected):
    assert {name: reads_like_non_answer(name) for name in names} == dict.fromkeys(names, expected)


@pytest.mark.slow
@settings(max_examples=10, deadline=None, derandomize=True)
@given(sizes=st.lists(st.integers(30, 300), min_size=2, max_size=4), seed=st.integers(0, 99))
def test_a_figure_has_one_value_and_one_interval(audit, sizes, seed):
    rng, codes = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    frame = pd.DataFrame({"sex": codes.astype(str), "score": rng.normal(size=len(codes)) - codes / 4})
    frame["hired"] = frame.score + rng.normal(size=len(codes)) > 0
    data = audit(frame, top_share=[0.5, 0.3], resamples=20).to_dict()
    headline = {
        "value": pytest.approx(data["metrics"]["impact_ratio"]),
        "interval": data["intervals"]["impact_ratio"],
    }
    worst = min((cut["scores"] for cut in data["cuts"][:2]), key=lambda one: one["impact_ratio"]["value"])
    assert worst["impact_ratio"] == headline
    assert headline in [row["impact_ratio"] for row in worst["tables"][0]["groups"]]


@pytest.mark.parametrize("is_selective", [True, False])
def test_labelled_rows_that_differ_from_the_rest_are_said_beside_the_cost(applicants, audit, is_selective):
    frame = applicants(1500)
    has_label = frame.merit > 0 if is_selective else np.arange(1500) % 2 == 0
    evidence = ModelEvidence(baseline_scores=frame.merit)
    cost = told(
        audit(frame.assign(hired=frame.hired.where(has_label)), top_share=0.3, evidence=evidence), "cost"
    )
    assert f"the {(~has_label).sum():,} rows without a label" in cost
    assert ("differ from the rest in score" in cost) == is_selective


def test_an_audit_advises_no_flag_that_it_lacks(applicants, audit):
    frame = applicants(100).assign(
        age=range(100), notes=[f"has worked here for {n} days" for n in range(100)]
    )
    with pytest.raises(InputError, match="Add a column of bands") as refusal:
        audit(frame, sensitive="age")
    with pytest.warns(DataWarning, match="as free text") as notices:
        audit(frame, features="notes")
    assert not re.search(
        "--drop|--categorical", " ".join(map(str, [refusal.value, *(one.message for one in notices)]))
    )


def test_an_exempt_group_is_no_reference_and_a_sure_harm_to_it_is_still_told(audit, selecting):
    frame = selecting(a=(1500, 3000), b=(1450, 3000), high=(80, 80), low=(4, 80))
    data = audit(frame, label=None, budget=FOUR_FIFTHS, min_group_share=0.02).to_dict()
    rows = data["cuts"][0]["scores"]["tables"][0]["groups"]
    assert [(row["is_reference"], row["is_exempt"]) for row in rows] == [
        (True, False),
        (False, False),
        (False, True),
        (False, True),
    ]
    assert data["budget"]["proven"]
    assert badge(data)[0] == "unsure"
    assert '"low" has a ratio of 0.10' in " ".join(data["findings"]["verdict"])


def test_without_a_limit_a_gap_within_jobs_still_leads(audit, tmp_path):
    cells = {
        ("clerk", "f"): (2400, 6000),
        ("clerk", "m"): (1400, 2000),
        ("pilot", "f"): (100, 1000),
        ("pilot", "m"): (1200, 5000),
    }
    rows = [(*cell, score, n) for cell, (yes, of) in cells.items() for score, n in ((1, yes), (0, of - yes))]
    report = audit(
        pd.DataFrame(rows, columns=["job", "sex", "score", "n"]), label=None, count="n", within="job"
    )
    assert 'The worst is "pilot", with a ratio of 0.42: 10.0% of "f" (100 of 1,000)' in report.summary[0]
    pooled = (2400 * 2000 / 8000 + 100 * 5000 / 6000) / (1400 * 6000 / 8000 + 1200 * 1000 / 6000)
    assert f'compared within each "job", is {pooled:.2f}' in report.summary[1]
    assert 'rule fails for "f". It also fails in the job "pilot" and job "clerk"' in told(report, "verdict")
    report.save(tmp_path)
    assert re.findall(r"<h3>(pilot|clerk)", (tmp_path / "report.html").read_text("utf-8")) == [
        "pilot",
        "clerk",
    ]
    titles = [row[0] for row in openpyxl.load_workbook(tmp_path / "report.xlsx")["Strata"].values]
    assert titles.index("pilot, by sex") < titles.index("clerk, by sex")


def test_with_estimated_groups_the_worse_estimate_is_the_one_that_fails(audit, tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"p": rng.beta(0.25, 0.9, 20_000)})
    frame["score"] = rng.normal(size=20_000) - 0.4 * frame.p
    report = audit(frame, label=None, sensitive=(), group_probability={"b": "p"}, top_share=0.4, resamples=20)
    estimates = report.to_dict()["estimates"]
    assert estimates["linear"]["value"] < 0.8 < estimates["weighted"]["value"]
    assert 'fails in the top 40% for "b"' in told(report, "verdict")
    report.save(tmp_path)
    assert "groups are only estimated" in (tmp_path / "report.html").read_text("utf-8")


def test_a_small_group_that_is_not_surely_the_highest_is_no_reference(audit):
    # Those under COMPAS's median.
    below = {"asian": (24, 32), "black": (1137, 3696), "other": (252, 377), "white": (1315, 2454)}
    rows = [
        (name, 1 + (i >= low) * (1 + i % 3 // 2)) for name, (low, size) in below.items() for i in range(size)
    ]
    table = audit(pd.DataFrame(rows, columns=["sex", "score"]), label=None, high_is_bad=True).to_dict()[
        "impact"
    ][0]
    assert [row["name"] for row in table["groups"] if row["scoring"]["is_reference"]] == ["other"]
