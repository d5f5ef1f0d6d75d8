"""`monitor` and `compare` on real runs: those of the releases, and new ones."""

import json
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tf_fair
from tests.fixtures.make_kinds import people_of_all_kinds
from tf_fair.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::tf_fair.errors.DataWarning")

KINDS = Path(__file__).parents[1] / "fixtures/format-2-keras2/kinds"


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["proven", "separately", "clicks", "classifier", "blind", "threshold"])
def test_a_released_run_finds_its_own_table_as_it_was(kind, tmp_path):
    run, people = tf_fair.load_run(KINDS / kind), people_of_all_kinds()
    findings = tf_fair.monitor(run, people, time="applied")
    findings.save(tmp_path)
    data = findings.to_dict()
    assert not any(entry["alarm"] for check in ("drift", "groups", "quality") for entry in data[check])
    assert "`" not in (tmp_path / "report.html").read_text("utf-8")
    comparison = tf_fair.compare(run, run, people, resamples=20)
    comparison.save(tmp_path)
    assert data["limits"][0]["value"] == pytest.approx(comparison.to_dict()["limits"][0]["b"]["value"])


def test_a_runs_own_table_proves_nothing_even_with_more_columns():
    found = tf_fair.compare(KINDS / "proven", KINDS / "proven", people_of_all_kinds(), resamples=20)
    assert found.to_dict()["limits"][0]["b"]["status"] == "not proven"
    assert "Rows that a run was trained on prove nothing." in found.summary


def test_rows_without_a_score_count_as_they_are_served():
    run, people = tf_fair.load_run(KINDS / "blind"), people_of_all_kinds()
    people["rating"] = people["rating"].mask((people["group"] == "b") & (people.index % 2 == 0))
    rates = run.score(people)["selected"].groupby(people["group"]).mean()
    (limit,) = tf_fair.monitor(run, people).to_dict()["limits"]
    assert limit["value"] == pytest.approx(rates.min() / rates.max())


def hired_only(rows, seed):
    """Only those of high skill were hired, and only they have an outcome."""
    random = np.random.default_rng(seed)
    skill = random.normal(size=rows)
    return pd.DataFrame(
        {
            "skill": skill,
            "school": np.where(skill + random.normal(0, 0.3, rows) > 0, "city", "town"),
            "sex": random.choice(["f", "m"], rows),
            "stayed": np.where(skill > 0.3, skill + random.normal(size=rows) > 1, np.nan),
            "month": np.array(["Jul 2024", "Aug 2024", "Sep 2024"])[np.arange(rows) * 3 // rows],
        }
    )


@pytest.mark.slow
@pytest.mark.parametrize("aim", [{}, {"top_share": 0.3, "budget": tf_fair.Budget(min_impact_ratio=0.5)}])
def test_a_run_remembers_the_rows_without_a_label_too(aim, tmp_path):
    table, task = hired_only(4000, 0), tf_fair.Task("stayed", "sex", drop="month")
    run = tf_fair.train(
        table, task, settings={"hidden_units": [4], "steps": 100}, out=tmp_path / "run", **aim
    )
    for log in (table, hired_only(6000, 1)):
        assert not tf_fair.monitor(run, log, time="month").alarm
    slipped = tf_fair.monitor(run, table.assign(skill=table["skill"] - 0.8 * (table["sex"] == "f")))
    assert any('the mean of "skill" fell from' in one and 'for "f"' in one for one in slipped.summary)


@pytest.mark.slow
def test_the_commands_of_an_alarm_run_as_they_are_printed(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    people, run = people_of_all_kinds(), tmp_path / "a run"
    shutil.copytree(KINDS / "blind", run)
    people.assign(skill=people["skill"] + 3).to_csv("it's late.csv", sep="|", index=False)
    assert main(["monitor", "a run", "it's late.csv", "--separator", "|", "--out", "check"]) == 3
    printed, found = capsys.readouterr().out, json.loads(Path("check/report.json").read_text())
    assert printed.startswith("it's late.csv against a run")
    assert len(found["commands"]) == 2
    for one in found["commands"]:
        assert one["command"] in printed
        arguments = shlex.split(one["command"])[1:]
        assert main(arguments) in (0, 3)
        assert Path(arguments[-1]).exists()
