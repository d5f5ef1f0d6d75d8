import importlib
import json
import re
import runpy
import shutil
from pathlib import Path

import pandas as pd
import pytest
import typer

from tf_fair.budgets import LIMITS
from tf_fair.cli._app import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def figures(printed):
    return {name: float(value) for name, value in re.findall(r"^(\S+): ([\d.]+)$", printed, re.M)}


def run_example(name):
    runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")


def commands_in(page):
    return re.findall(r"^(?:\$ )?tf-fair (\w+)(.*)", page.read_text().replace("\\\n", " "), re.M)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.slow
def test_the_fit_example_is_fairer_than_an_unconstrained_ranker(capsys):
    run_example("fit_with_callbacks.py")
    found = figures(capsys.readouterr().out)
    assert found["rnd"] < 0.25
    assert found["auc"] > 0.75


@pytest.mark.slow
def test_the_search_example_beats_chance(capsys):
    run_example("keras_tuner_search.py")
    assert figures(capsys.readouterr().out)["auc"] > 0.6


@pytest.mark.slow
def test_the_example_with_a_stock_ranker_evens_out_exposure(capsys):
    run_example("fit_your_own_ranker.py")
    ndcg, fair, by_grade = map(float, re.findall(r"\d\.\d\d", capsys.readouterr().out))
    assert ndcg > 0.6
    assert fair > by_grade + 0.2


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_two_tower_example_goes_from_a_miss_to_a_proof_and_a_reply(capsys):
    run_example("two_tower.py")
    printed = capsys.readouterr().out
    assert "As it is: The budget was missed" in printed
    assert "Adjusted: The budget is proven" in printed
    replies = json.loads(printed[printed.index("{") :])["predictions"]
    assert [reply["selected"] for reply in replies] == [True, False]


@pytest.mark.slow
def test_the_serving_example_ranks_five_people(capsys):
    run_example("export_and_serve.py")
    assert sorted(line.split()[-1] for line in capsys.readouterr().out.splitlines()[-5:]) == list("12345")


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```python" in page.read_text()], ids=lambda path: path.name
)
def test_a_pages_code_runs(page):
    blocks, limits = re.findall(r"^```python\n(.*?)^```", page.read_text(), re.M | re.S), list(LIMITS)
    try:
        exec("\n".join(blocks), {"__name__": "__main__"})
    finally:
        LIMITS[:] = limits


def test_the_reference_lists_exactly_the_public_names():
    rows = re.findall(r"^\| `(tf_fair[.\w]*)` \|(.*?)\|", (ROOT / "docs/api.md").read_text(), re.M)
    assert len(rows) == 15
    for package, names in rows:
        module = importlib.import_module(package)
        public = getattr(module, "__all__", None) or [name for name in vars(module) if name[0] != "_"]
        assert set(re.findall(r"`(\w+)`", names)) == set(public)
        assert all(hasattr(module, name) for name in public)


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_links_and_flags_exist(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
    commands = typer.main.get_command(app).commands
    for name, rest in commands_in(page):
        known = {flag for parameter in commands[name].params for flag in parameter.opts}
        assert set(re.findall(r"--[\w-]+", rest)) <= known


def test_the_sample_tables_have_the_columns_that_the_readme_names():
    run_example("sample_tables.py")
    commands = [rest for _, rest in commands_in(ROOT / "README.md") if ".csv" in rest]
    assert commands
    for rest in commands:
        named = set(re.findall(r"--(?:label|sensitive|score|id|query|position) (\w+)", rest))
        for table in re.findall(r"(?<!--out) (\w+\.csv)", rest):
            assert named <= set(pd.read_csv(Path("samples", table), nrows=0)), rest
