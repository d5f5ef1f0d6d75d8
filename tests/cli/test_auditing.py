import json
import subprocess
import sys

import pytest
from sklearn.metrics import roc_auc_score

FLAGS = ("--score", "network", "--sensitive", "sex", "--label", "hired", "--resamples", "20")


def test_help_and_audit_never_load_tensorflow(csv, table, tmp_path):
    script = (
        "import sys, tf_fair; from tf_fair.cli import main;"
        "main(['tune', '--help']); status = main(sys.argv[1:]);"
        "assert not {'tensorflow', 'keras'} & set(sys.modules); sys.exit(status)"
    )
    arguments = ["audit", csv, *FLAGS, "--max-rnd", "0.1", "--out", tmp_path]
    done = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (3, "")
    metrics = json.loads((tmp_path / "report.json").read_text())["metrics"]
    assert metrics["auc"] == pytest.approx(roc_auc_score(table["hired"] == "yes", table["network"]))


def test_a_report_is_not_replaced_unasked_and_a_runs_never(cli, csv, tuned, tmp_path):
    assert cli("audit", csv, *FLAGS, "--out", tmp_path).status == 0
    assert "--overwrite" in cli("audit", csv, *FLAGS, "--out", tmp_path).err
    assert "is a run" in cli("audit", csv, *FLAGS, "--out", tuned[0], "--overwrite").err


def test_group_names_stay_text_in_the_terminal(cli, table, tmp_path):
    names = {"f": "[red]:smile:[/blue]", "m": "\x1b[2Jm"}
    table.assign(sex=table["sex"].map(names)).to_csv(tmp_path / "odd.csv", index=False)
    outcome = cli("audit", tmp_path / "odd.csv", *FLAGS, "--out", tmp_path / "report")
    assert names["f"] in outcome.out
    assert "\x1b" not in outcome.out
