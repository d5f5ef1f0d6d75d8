"""A table of polars or Arrow gives what the same DataFrame does, wherever one is taken."""

import datetime
import decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import tensorflow as tf

from tests.fixtures.make_kinds import PLAIN, people_of_all_kinds
from tf_fair import Task, compare, load_run, monitor, train
from tf_fair.audit import audit_scores, measure_leakage
from tf_fair.data import Schema, fingerprint, folds, read_table, split, usable_rows, write_table
from tf_fair.data._frames import as_frame
from tf_fair.errors import InputError
from tf_fair.export import PublishedModel
from tf_fair.runs._tables import load

pytestmark = pytest.mark.filterwarnings("ignore::tf_fair.errors.DataWarning")
KINDS = Path(__file__).parents[1] / "fixtures/format-2-keras3/kinds"
PEOPLE, TASK = people_of_all_kinds(240), Task("hired", "group")


@pytest.fixture(scope="module")
def run():
    return load_run(KINDS / "proven")


@pytest.fixture(scope="module")
def served():
    return PublishedModel(KINDS / "proven/serving")


USES = {
    "load": lambda table, *_: load(table, TASK, "data").to_csv(),
    "infer": lambda table, *_: Schema.infer(table, TASK).to_dict(),
    "targets": lambda table, run, _: run.model.schema.targets(table).groups,
    "split": lambda table, *_: [part.index.tolist() for part in split(usable_rows(table, TASK), TASK)],
    "folds": lambda table, *_: folds(table, TASK)[0][1].index.tolist(),
    "fingerprint": lambda table, *_: fingerprint(table),
    "audit": lambda table, *_: audit_scores(table, score="rating", sensitive="group", resamples=20).metrics,
    "predict": lambda table, run, _: run.model.predict(table),
    "evaluate": lambda table, run, _: run.model.evaluate(table, return_dict=True, verbose=0),
    "score": lambda table, run, _: run.score(table).to_csv(),
    "chunks": lambda table, run, _: next(run.score_chunks([table], carry="job")).to_csv(),
    "transform": lambda table, run, _: run.transform(table, seed=0).to_csv(),
    "explain": lambda table, run, _: run.explain(table[:4], reference=table[:1]).to_csv(),
    "monitor": lambda table, run, _: monitor(run, table).to_dict()["limits"],
    "compare": lambda table, run, _: compare(run, run, table, resamples=20).metrics.to_csv(),
    "served": lambda table, _, served: (served.rank(table).to_csv(), served.score(table)),
}


@pytest.mark.slow
@pytest.mark.parametrize("use", USES)
def test_the_result_is_that_of_the_dataframe(use, run, served):
    expected = USES[use](PEOPLE, run, served)
    for convert in (pl.from_pandas, pa.Table.from_pandas):
        np.testing.assert_equal(USES[use](convert(PEOPLE), run, served), expected)


def test_a_table_is_written_and_probed(tmp_path):
    table = pl.from_pandas(PEOPLE[["skill", "job"]])
    write_table(table, tmp_path / "rows.parquet")
    assert read_table(tmp_path / "rows.parquet").to_dict("list") == table.to_dict(as_series=False)
    assert measure_leakage(table, PEOPLE["job"].to_numpy() == PEOPLE["job"][0]).probes["auc"].max() == 1


def test_no_value_is_lost_on_the_way():
    table = pl.DataFrame(
        {
            "id": [2**60 + 1, None, 2**60 + 2],
            "job": pl.Series(["a", None, "b"], dtype=pl.Categorical),
            "price": [decimal.Decimal("1.5"), None, decimal.Decimal(2)],
            "day": [datetime.date(2020, 1, 1), None, datetime.date(2020, 1, 2)],
        }
    )
    frame = as_frame(table)
    assert frame.isna().sum().tolist() == [1] * 4
    assert frame.iloc[2].tolist() == [str(2**60 + 2), "b", 2.0, pd.Timestamp("2020-01-02")]


@pytest.mark.parametrize("given", [pl.LazyFrame({"a": [1]}), pl.Series([1]), pd.Series([1]), [[1]]])
def test_what_is_no_table_is_refused_by_name(given):
    with pytest.raises(InputError, match=f"pandas, polars or Arrow, not {type(given).__name__}"):
        audit_scores(given, score="a", sensitive="b")


@pytest.mark.slow
def test_a_job_trains_on_a_dataset_with_vectors_and_tests_on_polars(tmp_path):
    people = people_of_all_kinds(600)[PLAIN].dropna()
    people = people.assign(pair=list(people[["skill", "network"]].to_numpy(np.float32)))
    seen, new = people[:400], people[400:]
    columns = {name: np.stack(seen[name].tolist()) for name in ("pair", "job", "group")}
    dataset = tf.data.Dataset.from_tensor_slices((columns, seen["hired"].tolist())).shuffle(400, 0).batch(64)
    options = {"method": "direct-ranker", "settings": {"hidden_units": [4], "steps": 100}}
    run = train(dataset, TASK, test=pl.from_pandas(new), out=tmp_path / "run", **options)
    card = run.report.to_dict()["model_card"]
    assert (card["splits"]["training"], card["splits"]["held_out"]) == (400, len(new))
    assert card["inputs"]["pair"] == "vector"
    assert run.report.metrics["auc"] > 0.75
