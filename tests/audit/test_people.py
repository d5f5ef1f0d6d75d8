"""Strata, repeat applicants, count tables, estimated groups, small groups and rows without a score."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tf_fair import Budget
from tf_fair.audit import audit_scores
from tf_fair.errors import InputError
from tf_fair.report._headline import badge

FOUR_FIFTHS = Budget(min_impact_ratio=0.8)
JOBS = {
    ("clerk", "f"): (2400, 6000),
    ("clerk", "m"): (1400, 2000),
    ("pilot", "f"): (100, 1000),
    ("pilot", "m"): (1200, 5000),
}


def counted(cells):
    """A count table, from `(job, sex): (selected, all)`."""
    rows = [
        (job, sex, yes, count)
        for (job, sex), (hits, size) in cells.items()
        for yes, count in ((1, hits), (0, size - hits))
    ]
    return pd.DataFrame(rows, columns=["job", "sex", "score", "n"])


def written(cells):
    table = counted(cells)
    return table.loc[table.index.repeat(table.pop("n"))].reset_index(drop=True)


def audit(frame, **options):
    options = {"score": "score", "sensitive": "sex", "budget": FOUR_FIFTHS, "resamples": 60} | options
    return audit_scores(frame, **options).to_dict()


def people(rows, seed=0, gap=0.0):
    random = np.random.default_rng(seed)
    is_male = random.random(rows) < 0.5
    return pd.DataFrame(
        {"sex": np.where(is_male, "m", "f"), "score": random.normal(size=rows) + gap * is_male}
    )


def test_the_limit_holds_for_the_ratio_within_jobs_and_the_worst_job_comes_first():
    data = audit(counted(JOBS), count="n", within="job")
    pooled = (2400 * 2000 / 8000 + 100 * 5000 / 6000) / (1400 * 6000 / 8000 + 1200 * 1000 / 6000)
    assert data["metrics"]["impact_ratio"] == pytest.approx(pooled)
    assert data["budget"]["status"] == "missed"
    assert data["strata"]["unstratified_ratio"]["value"] == pytest.approx((2500 / 7000) / (2600 / 7000))
    found = [(one["name"], one["impact_ratio"], one["is_surely_under"]) for one in data["strata"]["strata"]]
    assert found == [("pilot", pytest.approx(0.1 / 0.24), True), ("clerk", pytest.approx(0.4 / 0.7), True)]
    assert [row["count"] for row in data["strata"]["strata"][0]["tables"][0]["groups"]] == [100, 1200]


def test_the_pooled_tests_give_the_textbook_values():
    tables = [(20, 14, 10, 24), (15, 12, 3, 15), (3, 2, 3, 2), (12, 3, 7, 5), (1, 0, 3, 2)]
    cells = {}
    for job, (a, b, c, d) in enumerate(tables):
        cells |= {(job, "m"): (a, a + b), (job, "f"): (c, c + d)}
    [pooled] = audit(written(cells), within="job")["strata"]["pooled"]
    assert (pooled["name"], pooled["reference"]) == ("f", "m")
    found = [1 / pooled["odds_ratio"], pooled["chi_square"], pooled["breslow_day"], pooled["breslow_day_p"]]
    assert found == pytest.approx([3.5912, 11.8852, 1.8438, 0.7645], abs=1e-4)


EVEN_BUT_ONE = {(f"job {number}", sex): (300, 1000) for number in range(6) for sex in "fm"} | {
    ("engineer", "f"): (4, 109),
    ("engineer", "m"): (104, 322),
}


def test_one_stratum_that_is_surely_under_misses_the_budget_and_one_of_bad_luck_does_not():
    budget = audit(written(EVEN_BUT_ONE), within="job")["budget"]
    assert (budget["status"], budget["limits"][0]["value"] > 0.95) == ("missed", True)
    assert '"engineer"' in budget["verdict"]
    unlucky = EVEN_BUT_ONE | {("engineer", "f"): (0, 6)}
    assert audit(written(unlucky), within="job")["budget"]["status"] == "proven"


@pytest.mark.parametrize(
    ("cells", "options", "named"), [(JOBS, {}, '"job"'), (EVEN_BUT_ONE, {"query": "job"}, '"engineer"')]
)
def test_a_reversal_is_found_without_the_flag(cells, options, named):
    data = audit(written(cells), **options)
    assert data["budget"]["status"] == "not proven"
    assert named in data["cautions"][0]
    assert "--within job" in data["cautions"][0]


def test_a_column_that_explains_a_gap_away_is_named_as_a_possible_cause():
    cells = {("near", "f"): (600, 1000), ("near", "m"): (2400, 4000)}
    cells |= {("far", "f"): (800, 4000), ("far", "m"): (200, 1000)}
    data = audit(written(cells))
    assert data["budget"]["status"] == "missed"
    assert "may be what causes the gap. Give --within job only if" in data["cautions"][0]


def test_a_reversal_within_an_input_keeps_the_proof_and_loses_the_green_badge():
    data = audit(written(JOBS), features="job")
    assert (data["budget"]["status"], badge(data)[0]) == ("proven", "unsure")


def test_many_columns_of_noise_show_no_reversal():
    frame, random = people(6000, gap=0.08), np.random.default_rng(1)
    noise = pd.DataFrame(random.integers(8, size=(6000, 40))).add_prefix("noise")
    data = audit(frame.join(noise), top_share=0.5)
    assert (data["budget"]["status"], data["reversals"], data["repeats"]) == ("proven", [], None)


@pytest.mark.slow
@settings(max_examples=5, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(1, 60), st.integers(1, 60)), min_size=4, max_size=4))
def test_a_count_table_equals_the_table_written_out(sizes):
    cells = {key: (yes, yes + no) for key, (yes, no) in zip(JOBS, sizes, strict=True)}
    short, long = audit(counted(cells), count="n", within="job"), audit(written(cells), within="job")
    for key in ("metrics", "intervals", "budget", "impact", "strata"):
        assert short[key] == long[key]


def test_counts_are_whole_and_limited():
    table = counted({("a", "f"): (4900, 10_000), ("a", "m"): (5000, 10_000)})
    assert audit(table, count="n")["intervals"]["impact_ratio"][0] == pytest.approx(0.953, abs=0.002)
    with pytest.raises(InputError, match=r"whole number.*--weight"):
        audit(table.assign(n=0.5), count="n")
    with pytest.raises(InputError, match="the limit is 10,000,000"):
        audit(table.assign(n=10**9), count="n")


def test_selected_names_the_favourable_codes():
    frame = pd.DataFrame({"sex": list("ffffmmmm"), "score": [1, 2, 3, 3, 1, 2, 2, 7]})
    assert audit(frame, selected=["1", 2])["metrics"]["impact_ratio"] == pytest.approx(2 / 3)
    with pytest.raises(InputError, match="does not occur"):
        audit(frame, selected="approved")


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["copies", "renumbered", "coarse", "identifier"])
def test_repeats_prove_no_more_than_the_people_behind_them(kind):
    once = people(200, seed=3)
    once = once.assign(score=(once.score * 3).round()) if kind == "coarse" else once
    frame = pd.concat(
        [once.assign(applicant_id=range(200)) if kind == "identifier" else once] * 20, ignore_index=True
    )
    if kind == "renumbered":
        frame["id"] = range(len(frame))
    if kind == "identifier":
        frame["score"] += np.random.default_rng(0).normal(size=len(frame)) / 100
    assert audit(once, threshold=0)["budget"]["status"] == "not proven"
    data = audit(frame, threshold=0)
    assert data["budget"]["status"] == "not proven"
    assert data["repeats"] == {"column": "applicant_id" if kind == "identifier" else None, "rows": 3800}
    named = audit(frame.assign(who=np.tile(range(200), 20)), threshold=0, person="who", resamples=1000)
    assert named["intervals"]["impact_ratio"] == pytest.approx(
        audit(once, threshold=0)["intervals"]["impact_ratio"], abs=0.07
    )


def test_equal_rows_and_shared_identifiers_of_different_people_are_no_repeats():
    frame, random = people(5000), np.random.default_rng(1)
    frame = frame.assign(score=frame.score.round(1), branch_id=random.integers(300, size=5000))
    data = audit(frame, threshold=0)
    assert (data["budget"]["status"], data["repeats"]) == ("proven", None)


def test_lists_that_repeat_a_query_count_once():
    once = people(400, seed=1).assign(query_id=np.repeat(range(20), 20))
    frame = pd.concat([once] * 30, ignore_index=True).assign(visit=np.repeat(range(600), 20))
    options = {"query": "visit", "top_k": 6}
    assert audit(frame, **options)["repeats"]["column"] == "query_id"
    assert audit(frame, **options)["budget"]["status"] == "not proven"
    low = audit(frame, person="query_id", **options)["intervals"]["impact_ratio"][0]
    assert low < 0.7


def estimated(by_group, by_probability, rows=40_000):
    random = np.random.default_rng(0)
    chance = random.beta(0.25, 0.9, rows)
    is_member = random.random(rows) < chance
    score = random.normal(size=rows) - by_group * is_member - by_probability * chance
    return pd.DataFrame({"p": chance, "score": score, "race": np.where(is_member, "Black", "White")})


@pytest.mark.slow
@pytest.mark.parametrize(("effects", "expected"), [((0.25, 0), (0.894, 0.777)), ((0, 0.45), (0.812, 0.614))])
def test_estimated_groups_get_both_estimates_and_the_worse_one_counts(effects, expected):
    frame = estimated(*effects).drop(columns="race")
    data = audit(frame, sensitive=(), group_probability={"Black": "p"}, top_share=0.4)
    selected, chances = frame.score >= frame.score.quantile(0.6), frame.p
    weighted = np.average(selected, weights=chances) / np.average(selected, weights=1 - chances)
    slope, level = np.polyfit(chances, selected * 1.0, 1)
    found = [data["estimates"][name]["value"] for name in ("weighted", "linear")]
    assert found == pytest.approx([weighted, (level + slope) / level], abs=1e-4)
    assert found == pytest.approx(expected, abs=0.04)
    low, high = data["intervals"]["impact_ratio"]
    assert low < found[1] < found[0] < high
    assert data["budget"]["status"] != "proven"
    assert data["metrics"]["rnd"] is None


@pytest.mark.slow
@pytest.mark.parametrize(("effects", "holds"), [((0.05, 0.02), True), ((0.5, -0.5), False)])
def test_rows_of_known_group_test_the_assumption(effects, holds):
    frame = estimated(*effects)
    frame["race"] = frame.race.where(frame.index % 3 == 0)
    data = audit(frame, sensitive="race", group_probability="Black=p", top_share=0.4)
    known = data["estimates"]["known"]
    assert (known["is_between"], known["is_worse"], known["is_calibrated"]) == (holds, not holds, True)
    assert data["budget"]["status"] == ("proven" if holds else "not proven")


def test_what_cannot_be_measured_from_probabilities_is_refused():
    frame = estimated(0, 0, rows=200)
    options = {"sensitive": (), "group_probability": ["Black=p"], "top_share": 0.4}
    with pytest.raises(InputError, match="--max-equalized-odds needs each person's group"):
        audit(frame, **options, budget=Budget(max_equalized_odds=0.1))
    with pytest.raises(InputError, match="from 0 to 1"):
        audit(frame.assign(p=frame.p * 100), **options)
    with pytest.raises(InputError, match="--group-probability NAME=p"):
        audit(frame, sensitive="p")


def test_small_groups_are_left_out_of_the_limit_and_named():
    frame = written({("a", "f"): (900, 2000), ("a", "m"): (1000, 2000), ("a", "x"): (2, 40)})
    assert audit(frame)["budget"]["status"] == "missed"
    data = audit(frame, min_group_share=0.02)
    assert (data["budget"]["status"], data["metrics"]["impact_ratio"]) == ("proven", pytest.approx(0.9))
    assert '"x" (1.0%' in data["budget"]["verdict"]
    assert [row["name"] for row in data["impact"][0]["groups"]] == ["f", "m", "x"]


def test_a_proof_holds_whichever_way_the_unscored_went_unless_told():
    frame = people(8000)
    frame["score"] = frame.score.mask(
        np.random.default_rng(1).random(8000) < np.where(frame.sex == "f", 0.3, 0.02)
    )
    rates = (frame.score >= 0).groupby(frame.sex).mean()
    budget = audit(frame, threshold=0)["budget"]
    assert budget["status"] == "not proven"
    assert f"would be {rates.f / rates.m:.2f}" in budget["verdict"]
    passed_over = audit(frame, threshold=0, unscored="passed-over")
    assert passed_over["metrics"]["impact_ratio"] == pytest.approx(rates.f / rates.m)
    rates = (~(frame.score < 0)).groupby(frame.sex).mean()
    assert audit(frame, threshold=0, unscored="selected")["metrics"]["impact_ratio"] == pytest.approx(
        rates.m / rates.f
    )
    assert audit(frame, threshold=0, unscored="left-out")["budget"]["status"] == "proven"
    few = people(8000).assign(score=lambda rows: rows.score.mask(rows.index < 40))
    assert audit(few, threshold=0)["budget"]["status"] == "proven"


def test_five_small_columns_can_be_held_separately():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.integers(4, size=(8000, 5)), columns=list("abcde")).assign(
        score=random.random(8000)
    )
    options = {"sensitive": list("abcde"), "top_share": 0.5}
    data = audit(frame, **options, budget=Budget(min_impact_ratio=0.8, separately=True))
    rates = [(frame.score >= frame.score.median()).groupby(frame[name]).mean() for name in "abcde"]
    assert data["metrics"]["impact_ratio"] == pytest.approx(min(one.min() / one.max() for one in rates))
    with pytest.raises(InputError, match="--separately"):
        audit(frame, **options)


@pytest.mark.slow
@pytest.mark.parametrize("separately", [False, True])
def test_all_the_flags_work_together(separately, tmp_path):
    random, rows = np.random.default_rng(0), 3000
    shares = random.dirichlet([0.4, 0.4, 0.01], rows)
    frame = people(rows).assign(
        job=random.choice(["a", "b", None], rows),
        who=random.integers(2000, size=rows),
        n=random.integers(3, size=rows),
        w=random.random(rows) + 0.5,
        list=random.integers(100, size=rows),
        hired=random.integers(2, size=rows),
        **dict(zip(("pa", "pb", "pc"), shares.T, strict=True)),
    )
    report = audit_scores(
        frame,
        score="score",
        sensitive="sex",
        label="hired",
        query="list",
        weight="w",
        top_share=0.5,
        budget=Budget(min_impact_ratio=0.5, max_parity=0.3, separately=separately),
        within="job",
        person="who",
        count="n",
        group_probability=["A=pa", "B=pb", "C=pc"],
        min_group_share=0.02,
        resamples=20,
    )
    report.save(tmp_path)
    data = json.loads((tmp_path / "report.json").read_text())
    assert data["setup"]["rows"] == frame.n.sum()
    assert [one["name"] for one in data["exempt"]] == (["C"] if separately else ["f & C", "m & C"])
    assert {one["name"] for one in data["strata"]["strata"]} == {"a", "b", "(empty)"}
    assert data["metrics"]["impact_ratio"] > 0.7


@pytest.mark.parametrize("flag", ["within", "person"])
@pytest.mark.parametrize("cell", ["", None, np.nan])
def test_a_column_that_is_empty_throughout_gives_no_proof(flag, cell):
    even = written({("clerk", "f"): (500, 1000), ("clerk", "m"): (500, 1000)})
    assert audit(even)["budget"]["status"] == "proven"
    budget = audit(even.assign(who=cell), **{flag: "who"})["budget"]
    assert budget["status"] == "not proven"
    assert '"who" is empty in every row' in budget["verdict"]
