import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tf_fair
from tf_fair.export import PublishedModel

ROLES = ("--label", "hired", "--sensitive", "sex")
RECIPES = sorted((Path(__file__).parents[2] / "export").glob("*.toml"))


def test_tune_writes_the_run_and_shows_the_winner_beside_the_unconstrained_model(tuned, table):
    folder, outcome = tuned
    report = json.loads((folder / "report.json").read_text())
    assert {path.name for path in folder.parent.iterdir()} == {"tuned"}
    assert {path.name for path in folder.iterdir()} == {
        "model",
        "serving",
        "search",
        "report.html",
        "report.json",
        "report.xlsx",
        "run.json",
    }
    assert report["metrics"]["rnd"] <= 0.3 < report["baseline"]["rnd"]
    assert report["model_card"]["splits"] == {"training": 900, "validation": 300, "held_out": 300}
    assert report["model_card"]["method"] == "constrained"
    line = next(line for line in outcome.out.splitlines() if line.startswith("rND"))
    assert f"{report['metrics']['rnd']:.3f}" in line
    assert f"{report['baseline']['rnd']:.3f}" in line
    assert outcome.err.count('"id"') == 1
    served = PublishedModel(folder / "serving").score(table.drop(columns=["sex", "hired"]))
    np.testing.assert_allclose(served, tf_fair.load_run(folder).score(table)["score"], atol=1e-5)


@pytest.mark.slow
def test_a_missed_budget_exits_3_keeps_the_run_and_blocks_the_export(cli, table, tmp_path):
    run, models = tmp_path / "run", tmp_path / "models"
    flags = ("--method", "direct-ranker", "--steps", 100, "--max-rnd", 0.01, "--publish", models)
    table.assign(salary=(table["hired"] == "yes") * 1000 + table["years"]).to_csv(
        csv := tmp_path / "leaky.csv"
    )
    outcome = cli("train", csv, *ROLES, *flags, "--out", run)
    assert outcome.status == 3
    assert "known only after the outcome" in outcome.err
    assert "The budget was missed" in outcome.out
    assert "tighter than" in outcome.out
    refused = cli("export", run, "--to", models)
    assert (refused.status, models.exists()) == (2, False)
    assert "--force" in refused.err
    assert cli("export", run, "--to", models, "--force").status == 0
    assert PublishedModel(models / "1").score(pd.read_csv(csv)).std() > 0


@pytest.mark.slow
def test_a_classifier_on_thirty_rows_answers_in_the_users_labels(cli, table, tmp_path):
    small = table[:30].assign(hired=table["hired"][:30].map({"no": 1, "yes": 2}))
    small.to_excel(tmp_path / "small.xlsx", index=False)
    outcome = cli("train", tmp_path / "small.xlsx", *ROLES, "--max-parity", 0.9, "--out", tmp_path / "run")
    assert outcome.status in (0, 3), outcome
    assert (
        cli("score", tmp_path / "run", tmp_path / "small.xlsx", "--out", tmp_path / "scores.csv").status == 0
    )
    scores = pd.read_csv(tmp_path / "scores.csv")
    assert list(scores) == ["score", "rank", "prediction", "probability_1", "probability_2"]
    assert (scores["prediction"] == small["hired"]).mean() > 0.7


@pytest.mark.slow
def test_a_large_parquet_file_streams_without_its_held_out_rows(cli, table, tmp_path, monkeypatch):
    from tf_fair.runs._parts import Splits, divide

    monkeypatch.setattr("tf_fair.data._limits.MAX_LOADED_ROWS", 1000)
    monkeypatch.setattr("tf_fair.runs._tables._SAMPLED_ROWS", 800)
    path, task = tmp_path / "large.parquet", tf_fair.Task("hired", "sex", query="opening", drop="id")
    table.assign(opening=table.index // 25).to_parquet(path, row_group_size=400)
    with pytest.warns(tf_fair.errors.DataWarning, match="streams"):
        parts = divide(path, task, Splits(needs_validation=True), 0)
    held_out = pd.concat([parts.validation, parts.test])
    streamed = np.concatenate([piece["opening"].numpy() for piece in parts.training_data(0)]).astype(int)
    assert len(streamed) == parts.training_rows == len(table) - len(held_out)
    assert not set(streamed) & set(held_out["opening"])

    flags = ("--query", "opening", "--method", "direct-ranker", "--trials", 1, "--steps", 100)
    assert cli("tune", path, *ROLES, *flags, "--out", tmp_path / "run").status == 0
    assert tf_fair.load_run(tmp_path / "run").report.metrics["auc"] > 0.95


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--label", "hierd", "--sensitive", "sex"), 'Did you mean "hired"'),
        (("--label", "hired"), "--sensitive"),
        ((*ROLES, "--method", "constrained"), "--max-rnd"),
        ((*ROLES, "--method", "flipped", "--max-parity", 0.1), "--method classifier"),
        ((*ROLES, "--max-rnd", 5), "from 0 to 1"),
        ((*ROLES, "--noise", "loud"), "'fixed', 'fresh'"),
        ((*ROLES, "--set", "hiden_units=[4]"), "hidden_units"),
        ((*ROLES, "--set", "steps"), "NAME=VALUE"),
        ((*ROLES, "--steps", 0), "`steps`"),
        ((*ROLES, "--held-out", 0.7), "between 0 and 0.5"),
        ((*ROLES, "--label", "years"), "--label takes one value"),
        ((*ROLES, "--set", "steps=5", "--set", "Steps=6"), "twice"),
        ((*ROLES, "--top-share", 10), "0.1 for the top 10%"),
        ((*ROLES, "--top-k", 1500), "selects all"),
        ((*ROLES, "--min-impact-ratio", 0.8), "--top-share"),
        ((*ROLES, "--separately"), "Give one"),
        ((*ROLES, "--publish", Path(__file__) / "model"), "test_training.py/model"),
        ((*ROLES, "--config", "absent.toml"), "Cannot read the recipe"),
    ],
)
@pytest.mark.parametrize("command", ["train", "tune"])
def test_bad_input_exits_2_with_the_fix_and_writes_nothing(cli, csv, tmp_path, command, flags, message):
    outcome = cli(command, csv, *flags, "--out", tmp_path / "run")
    assert outcome.status == 2
    assert message in outcome.err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("column", "value"), [("sex", "f"), ("hired", "yes")])
def test_a_single_group_or_label_value_exits_2(cli, table, tmp_path, column, value):
    table.assign(**{column: value}).to_csv(tmp_path / "flat.csv", index=False)
    outcome = cli("train", tmp_path / "flat.csv", *ROLES, "--out", tmp_path / "run")
    assert outcome.status == 2
    assert f'"{column}"' in outcome.err
    assert f'"{value}"' in outcome.err


def test_the_command_line_wins_over_a_recipe(cli, csv, tmp_path):
    (tmp_path / "recipe.toml").write_text('label = "hired"\nsensitive = "sex"\nsteps = -7')
    command = ("train", csv, "--config", tmp_path / "recipe.toml", "--out", tmp_path / "run")
    assert "not -7" in cli(*command).err
    assert "not -40" in cli(*command, "--set", "steps=-40").err


def test_ctrl_c_says_that_tune_resumes(cli, csv, tmp_path, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr("tf_fair.runs._tune.search", interrupt)
    outcome = cli("tune", csv, *ROLES, "--out", tmp_path / "run")
    assert outcome.status == 130
    assert "the same command resumes" in outcome.err


@pytest.mark.slow
def test_a_diverged_fit_saves_nothing(cli, csv, tmp_path):
    flags = ("--method", "direct-ranker", "--set", "learning_rate=1e38")
    outcome = cli("train", csv, *ROLES, *flags, "--out", tmp_path / "run")
    assert (outcome.status, list(tmp_path.iterdir())) == (1, [])
    assert "diverged" in outcome.err


@pytest.mark.slow
def test_nothing_is_overwritten_unasked_nor_lost_to_a_full_disk(cli, csv, tuned, monkeypatch):
    folder, _ = tuned

    def contents():
        return {path: path.read_bytes() for path in folder.parent.rglob("*") if path.is_file()}

    def fail(*_, **__):
        raise OSError(28, "No space left on device")

    before, command = contents(), ("train", csv, *ROLES, "--method", "direct-ranker", "--steps", 5, "--out")
    assert "--overwrite" in cli(*command, folder).err
    assert "never replaced" in cli(*command, folder.parent, "--overwrite").err
    monkeypatch.setattr(np, "savez", fail)
    outcome = cli(*command, folder, "--overwrite")
    assert (outcome.status, contents()) == (2, before)
    assert "No space left" in outcome.err


@pytest.mark.slow
@pytest.mark.parametrize("recipe", RECIPES, ids=lambda path: path.stem)
def test_a_recipe_goes_from_data_to_a_published_model(cli, recipe, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    small = {"adult-fairnf": ("--steps", 10, "--set", "couplings=1"), "german-corrections": ("--steps", 50)}
    flags = small.get(recipe.stem, ("--steps", 200, "--set", "margin=2"))
    outcome = cli("tune", "--config", recipe, "--trials", 1, "--held-out", 0.1, *flags)
    assert outcome.status == 0, outcome
    run = tf_fair.load_run(f"runs/{recipe.stem}")
    rows = tf_fair.data.load_dataset(recipe.stem.split("-")[0])[0][:20]
    served = PublishedModel(f"models/{recipe.stem}/1").score(rows)
    np.testing.assert_allclose(served, run.score(rows)["score"], atol=1e-5)
    if run.model.correction_names:
        assert (run.explain(rows)["correction_duration_months"] % 1 == 0).all()


@pytest.mark.slow
def test_after_kill_9_the_same_command_resumes_and_tensorflow_stays_quiet(csv, tmp_path):
    command = [
        sys.executable,
        "-m",
        "tf_fair",
        "tune",
        csv,
        *ROLES,
        "--drop",
        "id",
        "--method",
        "direct-ranker",
    ]
    command += ["--vary", "learning_rate={low=0.001,high=0.03}", "--trials", "8", "--out", tmp_path / "run"]
    second = tmp_path / "run.search/trials/1/result.json"
    environment = {name: value for name, value in os.environ.items() if name != "TF_CPP_MIN_LOG_LEVEL"}
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while not second.exists() and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(signal.SIGKILL)
    first = (tmp_path / "run.search/trials/0/result.json").read_text()
    assert not (tmp_path / "run").exists()

    resumed = subprocess.run(command, capture_output=True, text=True, env=environment, check=True)
    assert (tmp_path / "run/search/trials/0/result.json").read_text() == first
    assert len(tf_fair.load_run(tmp_path / "run").search.trials) == 8
    assert resumed.stderr.splitlines() == [
        'Note: Column "network" all but determines the group, so the model in effect sees it. '
        "--drop leaves it out.",
        "Searching",
        "Auditing the held-out rows",
        "Exporting and checking",
    ]
