"""The benchmarks' tasks, against an independent definition in the file that `TF_FAIR_YARDSTICK` names."""

import ast
import importlib
import os
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

YARDSTICK = os.environ.get("TF_FAIR_YARDSTICK")
needs_yardstick = pytest.mark.skipif(
    not (YARDSTICK and os.environ.get("TF_FAIR_DATA")), reason="needs TF_FAIR_YARDSTICK and TF_FAIR_DATA"
)


@pytest.fixture
def benchmark_module(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    return importlib.import_module


@needs_yardstick
@pytest.mark.parametrize("name", ["adult", "compas", "bank", "law-race", "law-gender"])
def test_folds_and_figures_are_the_yardsticks(benchmark_module, name):
    tasks, yardstick = benchmark_module("tasks"), runpy.run_path(YARDSTICK)
    for ours, theirs in zip(
        tasks.folds(tasks.load(name)), yardstick["folds"](yardstick["load"](name)), strict=True
    ):
        assert ours[0].equals(theirs[0])
        assert ours[1].equals(theirs[1])
    test = ours[1]
    scores = np.random.default_rng(0).normal(test["label"] - (test["group"] == "protected"))
    found = tasks.measure(test, scores)
    del found["auc"]
    assert found == pytest.approx(yardstick["measure"](test, scores))


@needs_yardstick
def test_the_click_log_is_the_yardsticks(benchmark_module):
    click_log, lists = benchmark_module("click_log"), runpy.run_path(Path(YARDSTICK).with_name("lists.py"))
    offers = click_log.simulate(300, seed=5)
    pd.testing.assert_frame_equal(offers, lists["marketplace"](300, 5))
    assert click_log.measure(offers, offers["rating"]) == pytest.approx(
        lists["measure"](offers, offers["rating"])
    )


def test_a_selection_is_measured_by_group(benchmark_module):
    test = pd.DataFrame({"group": list("aaaabb"), "label": [1, 0, 0, 0, 1, 1]})
    found = benchmark_module("tasks").measure_selection(test, [1, 1, 0, 0, 1, 1])
    assert found == {"share_selected": 4 / 6, "impact_ratio": 0.5, "selected_label": 0.75}


def test_finished_cells_are_kept_and_make_the_table(benchmark_module, tmp_path, capsys):
    for fold, (ratio, proven) in enumerate([(0.8, "true"), (0.9, "false")]):
        cell = tmp_path / f"selection-adult-four-fifths-{fold}.json"
        cell.write_text(f'{{"impact_ratio": {ratio}, "proven": {proven}}}')
    arguments = ["selection", "--tasks", "adult", "--folds", "0", "1", "--out", str(tmp_path)]
    benchmark_module("yardstick_folds").main(arguments)
    assert "| Adult | four-fifths | 2 | 0.850 ± 0.071 | 1 of 2 |" in capsys.readouterr().out


def test_the_benchmarks_import_only_names_that_exist():
    """Most of them are too slow to run here, so a moved name would go unseen."""
    imports = [
        (script.name, node.module, alias.name)
        for script in (Path(__file__).parents[1] / "benchmarks").rglob("*.py")
        for node in ast.walk(ast.parse(script.read_text(encoding="utf-8")))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("tf_fair")
        for alias in node.names
    ]
    assert imports
    assert [one for one in imports if not hasattr(__import__(one[1], fromlist=[one[2]]), one[2])] == []
