"""A column of vectors, from a file to the schema's inputs."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from tf_fair.data import Schema, Task, VectorColumn, fingerprint, read_table, write_table
from tf_fair.errors import InputError

TASK = Task("hired", "sex")
VECTORS = np.random.default_rng(0).normal(3, 2, (40, 5)).astype(np.float32)
WITH_A_GAP = np.vstack([np.full((1, 5), np.nan, np.float32), VECTORS[1:]])


def people(cells):
    return pd.DataFrame({"hired": [0, 1] * 20, "sex": list("ffmm") * 10, "bio": cells})


@pytest.mark.parametrize(
    "frame",
    [
        people([None, *VECTORS[1:]]),
        people([np.nan, *VECTORS[1:].tolist()]),
        people([(), *map(tuple, VECTORS[1:])]),
        people(pd.array([None, *VECTORS[1:].tolist()], pd.ArrowDtype(pa.list_(pa.float32(), 5)))),
        people(["", *map(json.dumps, VECTORS[1:].tolist())]),
        pl.DataFrame(people([None, *VECTORS[1:].tolist()]).to_dict("list")),
    ],
    ids=["arrays", "lists", "tuples", "arrow", "json", "polars"],
)
def test_vectors_are_one_feature_whatever_holds_them(frame):
    schema = Schema.infer(frame, TASK)
    (column,) = schema.features
    assert isinstance(column, VectorColumn) and column.has_missing
    np.testing.assert_allclose(column.mean, VECTORS[1:].mean(axis=0), rtol=1e-5)
    np.testing.assert_allclose(column.std, VECTORS[1:].std(axis=0), rtol=1e-5)
    np.testing.assert_array_equal(schema.inputs(frame)["bio"], WITH_A_GAP)
    assert Schema.from_dict(json.loads(json.dumps(schema.to_dict(), allow_nan=False))) == schema


@pytest.mark.parametrize("suffix", [".parquet", ".csv", ".jsonl", ".xlsx"])
@pytest.mark.parametrize("options", [{}, {"as_text": "bio", "missing": "-999"}])
def test_vectors_survive_every_format(tmp_path, suffix, options):
    write_table(people([None, *VECTORS[1:]]), tmp_path / f"people{suffix}")
    frame = read_table(tmp_path / f"people{suffix}", **options)
    np.testing.assert_array_equal(Schema.infer(frame, TASK).inputs(frame)["bio"], WITH_A_GAP)


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ([1.0, 2.0], "row 40 .*a list of 2. The column takes vectors of 5"),
        ("see above", "row 40 .*no list of numbers"),
        ([[1.0] * 5], "row 40 .*no list of numbers"),
        ([1e300] * 5, "row 40 .*too large"),
    ],
)
def test_a_bad_cell_is_named(cell, message):
    with pytest.raises(InputError, match=message):
        Schema.infer(people([*VECTORS[1:], cell]), TASK)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([["red", "blue"]] * 40, "lists.*--drop"),
        ([list(range(row % 4)) for row in range(40)], "lists.*--drop"),
        ([np.ones(8_193)] * 40, "limit is 8,192"),
    ],
)
def test_other_lists_are_refused(cells, message):
    with pytest.raises(InputError, match=message):
        Schema.infer(people(cells), TASK)


def test_a_fingerprint_sees_every_entry_and_not_the_container():
    long = np.random.default_rng(0).normal(size=(40, 2_000))
    changed = long.copy()
    changed[7, 1_000] += 1e-3
    assert fingerprint(people(list(long))) == fingerprint(people(long.tolist()))
    assert fingerprint(people(list(long))) != fingerprint(people(list(changed)))


@pytest.mark.parametrize("bands", [["[18, 25]", "[26, 40]"], ["[18,25]", "(25,40]"], ["[1,2,3]", "other"]])
def test_bands_in_brackets_stay_categories(bands):
    (column,) = Schema.infer(people(bands * 20).assign(hired=[0, 0, 0, 1, 1] * 8), TASK).features
    assert set(column.categories) == set(bands)
