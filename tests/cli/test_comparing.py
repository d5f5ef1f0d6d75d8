import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tf_fair.errors import InputError
from tf_fair.runs import compare, load_run

FIXTURES = Path(__file__).parents[1] / "fixtures"
OLD_RUNS = [FIXTURES / f"format-1-keras{number}/run" for number in (2, 3)]
ROWS = FIXTURES / "format-1-keras2/expected.csv"


@pytest.mark.slow
def test_runs_without_a_cut_say_so_and_take_one(cli, tmp_path):
    outcome = cli("compare", *OLD_RUNS, ROWS, "--out", tmp_path)
    assert outcome.status == 0
    assert "Give --top-share" in outcome.err
    assert cli("compare", *OLD_RUNS, ROWS, "--out", tmp_path).status == 2

    assert cli("compare", *OLD_RUNS, ROWS, "--out", tmp_path, "--overwrite", "--top-k", 4).status == 0
    frame = pd.read_csv(ROWS)
    before, after = (load_run(run).score(frame)["rank"] <= 4 for run in OLD_RUNS)
    for group in json.loads((tmp_path / "comparison.json").read_text())["selection"]["by"][0]["groups"]:
        members = frame["group"] == group["name"]
        assert (group["a"], group["b"]) == pytest.approx((before[members].mean(), after[members].mean()))


def test_a_run_without_a_cut_selects_as_many_as_the_other_and_no_label_is_needed(monkeypatch):
    frame, (old, new) = pd.read_csv(ROWS).drop(columns="hired"), map(load_run, OLD_RUNS)
    scored = new.score(frame).assign(selected=np.arange(len(frame)) < 3)
    monkeypatch.setattr(new, "score", lambda _: scored)
    found = compare(old, new, frame)
    everyone = found.to_dict()["selection"]["everyone"]
    assert (everyone["a"], everyone["b"]) == pytest.approx((0.25, 0.25))
    assert "auc" not in found.metrics.index
    assert any("no labels" in warning for warning in found.to_dict()["warnings"])


def test_runs_for_different_jobs_are_refused(tmp_path):
    other = shutil.copytree(OLD_RUNS[0], tmp_path / "run") / "model/model.json"
    other.write_text(other.read_text().replace('"high_is_bad": false', '"high_is_bad": true'))
    with pytest.raises(InputError, match="differ in --high-is-bad"):
        compare(OLD_RUNS[0], tmp_path / "run", ROWS)


def test_a_table_without_rows_is_refused():
    with pytest.raises(InputError, match="no rows to compare"):
        compare(*OLD_RUNS, pd.read_csv(ROWS)[:0])
