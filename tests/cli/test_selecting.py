"""Who is selected, the proof, the user's own splits and retraining."""

import datetime
import json

import numpy as np
import pandas as pd
import pytest

import tf_fair
from tf_fair.errors import DataWarning, InputError
from tf_fair.runs._parts import Splits, divide

ROLES = ("--label", "hired", "--sensitive", "sex")
TASK = tf_fair.Task("hired", "sex")


@pytest.fixture(scope="module")
def proven(cli, applicants, tmp_path_factory):
    """Of whose rows only those with some network have a label, as if the others had been turned away."""
    folder = tmp_path_factory.mktemp("proven")
    rows = applicants.drop(columns="vendor").assign(
        hired=applicants["hired"].where(applicants["network"] > 0)
    )
    rows.fillna({"years": -999}).to_csv(folder / "applicants.csv", index=False)
    flags = ("--top-share", 0.3, "--min-impact-ratio", 0.8, "--missing", -999, "--steps", 200)
    search = ("--vary", "learning_rate=[0.02, 0.001]", "--algorithm", "grid")
    outcome = cli("tune", folder / "applicants.csv", *ROLES, *flags, *search, "--out", folder / "run")
    assert outcome.status == 0, outcome
    return tf_fair.load_run(folder / "run")


@pytest.mark.slow
def test_a_proven_run_selects_fairly_among_new_people(proven, newcomers):
    scored = proven.score(newcomers)
    rates = scored["selected"].groupby(newcomers["sex"]).mean()
    assert proven.report.to_dict()["budget"]["proven"] is True
    assert list(scored) == ["score", "rank", "selected"]
    assert scored["selected"].mean() == pytest.approx(0.3, abs=0.03)
    assert rates.min() / rates.max() > 0.8 > proven.report.baseline["impact_ratio"]
    assert scored["selected"].equals(scored["score"] >= proven.model.thresholds[0])


@pytest.mark.slow
def test_the_card_says_what_when_and_how(proven):
    card = proven.report.to_dict()["model_card"]
    assert card["data"] == "applicants.csv"
    assert (datetime.date.today() - datetime.date.fromisoformat(card["date"])).days in (0, 1)
    assert card["command"].startswith("tf-fair tune ")
    assert "--vary 'learning_rate=[0.02, 0.001]'" in card["command"]
    assert sum(card["splits"].values()) == 12_000


@pytest.mark.slow
def test_a_value_declared_missing_stays_missing(cli, proven, newcomers, tmp_path):
    newcomers[:50].assign(years=-999).to_csv(tmp_path / "new.csv", index=False)
    assert cli("score", proven.path, tmp_path / "new.csv", "--out", tmp_path / "scores.csv").status == 0
    expected = proven.model.predict(newcomers[:50].assign(years=np.nan))
    np.testing.assert_allclose(pd.read_csv(tmp_path / "scores.csv")["score"], expected, atol=1e-6)


@pytest.mark.slow
def test_another_trial_is_never_proven(proven, tmp_path):
    other = tf_fair.Run(proven.path, proven.model, proven.report, proven.search, 1 - proven.search.winner)
    with pytest.raises(InputError, match=r"not proven.*--force"):
        other.export(tmp_path / "model")


@pytest.mark.slow
def test_the_re_ranker_changes_who_is_selected_and_not_how_many(cli, proven, newcomers, tmp_path):
    newcomers[:500].to_csv(tmp_path / "new.csv", index=False)
    flags = ("--min-share", "F=0.6", "--id", "sex", "--out", tmp_path / "scores.csv")
    assert "group" in cli("score", proven.path, tmp_path / "new.csv", *flags).out
    scores, plain = pd.read_csv(tmp_path / "scores.csv"), proven.score(newcomers[:500])
    assert scores["score_rank"].tolist() == plain["rank"].tolist()
    assert scores["selected"].sum() == plain["selected"].sum()
    assert (scores.nsmallest(100, "rank")["sex"] == "f").sum() == 60


@pytest.mark.slow
def test_like_takes_the_task_inputs_limits_and_settings(cli, proven, newcomers, tmp_path):
    newcomers[:600].to_csv(tmp_path / "log.csv", index=False)
    flags = ("--like", proven.path, "--confidence", 0.9999, "--publish", tmp_path / "model")
    outcome = cli("train", tmp_path / "log.csv", *flags, "--out", tmp_path / "run")
    assert (outcome.status, (tmp_path / "model").exists()) == (3, False), outcome
    run = tf_fair.load_run(tmp_path / "run")
    new, old = (one.report.to_dict()["model_card"] for one in (run, proven))
    for key in ("method", "label", "sensitive", "budget", "selected", "settings", "inputs"):
        assert new[key] == old[key]
    assert run.budget == tf_fair.Budget(min_impact_ratio=0.8, confidence=0.9999)
    assert run.model.schema.task.missing == ("-999",)
    assert "--force" in cli("export", run.path, "--to", tmp_path / "model").err


@pytest.mark.slow
def test_with_queries_the_top_of_each_list_is_selected(cli, table, tmp_path):
    openings = np.array(["1.1", "1.10", "2", "3", "4", "5"])[table.index % 6]
    table.assign(opening=openings, count=1 + table["years"] % 2).to_csv(tmp_path / "lists.csv", index=False)
    flags = (
        "--query",
        "opening",
        "--top-k",
        3,
        "--weight",
        "count",
        "--method",
        "direct-ranker",
        "--steps",
        20,
    )
    assert cli("train", tmp_path / "lists.csv", *ROLES, *flags, "--out", tmp_path / "run").status == 0
    flags = ("--id", "opening", "--out", tmp_path / "scores.parquet")
    assert cli("score", tmp_path / "run", tmp_path / "lists.csv", *flags).status == 0
    scores = pd.read_parquet(tmp_path / "scores.parquet")
    assert scores["selected"].equals(scores["rank"] <= 3)
    assert scores.groupby("opening")["selected"].sum().to_dict() == dict.fromkeys(openings, 3)
    report = json.loads((tmp_path / "run/report.json").read_text())
    assert "count" not in report["model_card"]["inputs"]


def test_rows_without_a_label_fall_to_each_part_in_its_share(people):
    rows = people.assign(hired=people["hired"].where(people.index % 3 == 0))
    parts = divide(rows, TASK, Splits(needs_validation=True), 0, keep_unlabelled=True)
    assert (len(parts.training), len(parts.validation), len(parts.unlabelled)) == pytest.approx(
        (300, 100, 800), abs=2
    )
    assert (len(parts.test), parts.test["hired"].isna().sum()) == pytest.approx((300, 200), abs=2)


def test_split_by_trains_on_the_past_and_is_no_feature(people):
    rows = people.assign(applied=pd.date_range("2020-01-01", periods=len(people))[::-1])
    parts = divide(rows, TASK, Splits(by="Applied", needs_validation=True), 0)
    assert parts.training["applied"].max() < parts.validation["applied"].min()
    assert parts.validation["applied"].max() < parts.test["applied"].min()
    assert "applied" not in parts.schema.summary().index


def test_own_parts_are_used_whole_however_they_are_spelt(people, tmp_path):
    people[1200:].iloc[:, ::-1].rename(columns=str.upper).to_parquet(tmp_path / "test.parquet")
    splits = Splits(validation=people[1000:1200], test=tmp_path / "test.parquet", needs_validation=True)
    parts = divide(people[:1000], TASK, splits, 0)
    assert (len(parts.training), len(parts.validation)) == (1000, 200)
    assert parts.test["skill"].tolist() == people["skill"][1200:].tolist()
    with pytest.raises(InputError, match=r"test rows\. There is no column .years"):
        divide(people[:1000], TASK, Splits(test=people[1000:].drop(columns="years")), 0)


@pytest.mark.filterwarnings('ignore:Leaving out "applicant_id"')
def test_shared_rows_are_refused_but_twins_by_chance_are_not(people):
    with pytest.raises(InputError, match="20 of the 520 test rows are also among the training rows"):
        divide(people[:1000], TASK, Splits(test=people[980:]), 0)
    with pytest.warns(DataWarning, match="1 of the 501 test rows"):
        divide(people[:1000], TASK, Splits(test=people[999:]), 0)
    coarse = people.drop(columns=["skill", "network"])
    assert len(divide(coarse[:1000], TASK, Splits(test=coarse[1000:]), 0).test) == 500
    with pytest.raises(InputError, match="1,500 of the 1,500"):
        divide(coarse, TASK, Splits(test=coarse[::-1], needs_validation=True), 0)
    named = coarse.assign(applicant_id=[f"A{number}" for number in coarse.index])
    with pytest.raises(InputError, match="300 of the 300 test rows"):
        divide(named, TASK, Splits(test=named[:300]), 0)
