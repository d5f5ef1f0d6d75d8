import csv
import errno
import os

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tf_fair.data import read_table, write_table
from tf_fair.errors import InputError

SUFFIXES = ["csv", "tsv", "csv.gz", "jsonl", "jsonl.xz", "parquet", "xlsx"]
FORMULAS = ["=1+1", "+1+1", "-1+1", "@SUM(A1)"]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_pieces_come_back_as_one_table(tmp_path, suffix):
    ids = pd.Series([None, "007", 'a "b",\nc'], dtype=object)
    table = pd.DataFrame({"id": ids, "score": [-0.25, 1e-20, np.nan], "rank": [2, 1, 3]})
    write_table(iter([table[:1], table[1:]]), path := tmp_path / "new" / f"out.{suffix}")
    frame = read_table(path, as_text="id")
    assert frame["id"].fillna("").tolist() == ["", "007", 'a "b",\nc']
    np.testing.assert_array_equal(frame[["score", "rank"]], table[["score", "rank"]])


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_formulas_stay_text_in_csv_and_negative_numbers_stay_numbers(tmp_path, dtype):
    table = pd.DataFrame({"=name": pd.Series(FORMULAS, dtype=dtype), "score": -1.5})
    write_table(table, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().split() == [
        "'=name,score",
        *(f"'{text},-1.5" for text in FORMULAS),
    ]
    assert table["=name"].tolist() == FORMULAS


def test_formulas_stay_text_in_a_workbook(tmp_path):
    write_table(pd.DataFrame({"=name": FORMULAS}), tmp_path / "out.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "out.xlsx").active["A"]
    assert [(cell.value, cell.data_type) for cell in cells] == [(text, "s") for text in ["=name", *FORMULAS]]


@given(st.lists(st.text('=+-@ \t\r\n",a1', min_size=1), min_size=1, max_size=5))
def test_no_text_breaks_out_of_its_cell(tmp_path_factory, texts):
    write_table(pd.DataFrame({"text": texts, "n": 1}), path := tmp_path_factory.mktemp("out") / "out.csv")
    with path.open(newline="") as file:
        cells = [row["text"] for row in csv.DictReader(file)]
    assert [cell.removeprefix("'") for cell in cells] == texts
    assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in cells)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_an_interruption_keeps_the_earlier_file(tmp_path, suffix):
    def pieces():
        yield pd.DataFrame({"a": [1]})
        raise KeyboardInterrupt

    (path := tmp_path / f"out.{suffix}").write_text("earlier")
    with pytest.raises(KeyboardInterrupt):
        write_table(pieces(), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EROFS])
def test_a_failing_disk_keeps_the_earlier_file(tmp_path, monkeypatch, code):
    def fail(_):
        raise OSError(code, os.strerror(code))

    (path := tmp_path / "out.csv").write_text("earlier")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(InputError, match=os.strerror(code)):
        write_table(pd.DataFrame({"a": [1]}), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


def test_a_private_file_stays_private(tmp_path):
    (path := tmp_path / "out.csv").touch(mode=0o600)
    write_table(pd.DataFrame({"a": [1]}), path)
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("table", "name", "message"),
    [
        (pd.DataFrame({"a": [1]}), "out.doc", "End its name in"),
        ([pd.DataFrame({"a": [1]}), pd.DataFrame({"b": [1]})], "out.csv", "same columns"),
        ([], "out.parquet", "no table"),
        (pd.DataFrame({"a": np.zeros(2**20, bool)}), "out.xlsx", "1,048,575 rows"),
        (pd.DataFrame({"a": ["x" * 40_000]}), "out.xlsx", "does not fit"),
    ],
)
def test_refusals_leave_no_file(tmp_path, table, name, message):
    with pytest.raises(InputError, match=message):
        write_table(table, tmp_path / name)
    assert not list(tmp_path.iterdir())
