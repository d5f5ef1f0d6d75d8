import importlib
import os
import shutil
from pathlib import Path

import pytest


@pytest.mark.slow
@pytest.mark.skipif("TF_FAIR_DATA" not in os.environ, reason="needs COMPAS in the folder TF_FAIR_DATA")
def test_it_writes_a_table_and_resumes_without_searching_again(tmp_path, monkeypatch, capsys):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    main = importlib.import_module("reproduce").main
    budget = ["--trials", "1", "--most-steps", "20", "--folds", "1"]
    arguments = ["--out", str(tmp_path), "--tables", "5.4", *budget]

    main(arguments)
    table = (tmp_path / "5.4.md").read_text(encoding="utf-8")
    assert table in capsys.readouterr().out
    _, group, original, *_ = (cell.strip() for cell in table.splitlines()[4].split("|"))
    ours, published = original.split()
    assert (group, published) == ("African-American", "(2.41)")
    assert float(ours) == pytest.approx(4.44, abs=0.4)  # The mean of the whole file; a fold is a third.

    (tmp_path / "5.4.md").unlink()
    (search,) = tmp_path.rglob("search")
    shutil.rmtree(search)
    main(arguments)
    assert (tmp_path / "5.4.md").read_text(encoding="utf-8") == table
    assert not search.exists()
