import functools
import json
import shutil

import numpy as np
import pandas as pd
import pytest

import tf_fair
from tf_fair.data import read_chunks
from tf_fair.data.schema._ranks import Ranker
from tf_fair.export import PublishedModel


@pytest.fixture(scope="module")
def run(tuned):
    return tf_fair.load_run(tuned[0])


def test_score_takes_any_order_and_carries_ids_as_text(cli, run, table, tmp_path):
    rows = table[:4].drop(columns=["sex", "hired"]).assign(id=["007", "=1+1", "@me", "1.50"], extra=1)
    rows.iloc[:, ::-1].rename(columns=str.upper).to_csv(
        tmp_path / "new.csv", index=False, sep=";", decimal=","
    )
    outcome = cli("score", run.path, tmp_path / "new.csv", "--id", "id", "--out", tmp_path / "scores.csv")
    scores, expected = pd.read_csv(tmp_path / "scores.csv", dtype={"ID": str}), run.model.predict(rows)
    assert outcome.status == 0
    assert scores["ID"].tolist() == ["007", "'=1+1", "'@me", "1.50"]
    np.testing.assert_allclose(scores["score"], expected, atol=1e-6)
    assert scores["rank"].tolist() == [int((expected > score).sum()) + 1 for score in expected]


def test_a_renamed_category_is_pointed_out(run, table):
    with pytest.warns(tf_fair.errors.DataWarning, match='"class".*"Nursing"'):
        run.score(table.replace({"nurse": "Nursing"}))


def test_pieces_give_the_ranks_of_the_whole(cli, run, table, tmp_path, monkeypatch):
    monkeypatch.setattr("tf_fair.cli._reading.read_chunks", functools.partial(read_chunks, rows=400))
    table.to_parquet(tmp_path / "all.parquet")
    assert cli("score", run.path, tmp_path / "all.parquet", "--out", tmp_path / "scores.parquet").status == 0
    scores = pd.read_parquet(tmp_path / "scores.parquet")
    assert scores["rank"].tolist() == scores["score"].rank(method="first", ascending=False).tolist()
    np.testing.assert_allclose(scores["score"], run.model.predict(table), atol=1e-6)


def test_ranks_count_within_each_query_across_pieces():
    ranker = Ranker("Opening")
    ranker.add(pd.DataFrame({"opening": [7, 8, 7]}), np.array([0.1, 0.5, 0.9]))
    with pytest.warns(tf_fair.errors.DataWarning, match="one list of their own"):
        ranker.add(pd.DataFrame({"opening": [8.0, np.nan, 7.0]}), np.array([0.5, 0.0, 0.4]))
    with pytest.warns(tf_fair.errors.DataWarning, match="no query column"):
        Ranker("opening").add(pd.DataFrame({"qid": [7]}), np.array([0.1]))
    assert ranker.ranks().tolist() == [3, 1, 1, 2, 1, 2]


def test_transform_and_explain(cli, run, csv, table, tmp_path):
    assert cli("transform", run.path, csv, "--out", tmp_path / "z.csv").status == 0
    written = pd.read_csv(tmp_path / "z.csv")
    assert list(written) == [f"z{index}" for index in range(16)]
    np.testing.assert_allclose(written, run.model.represent(table), atol=1e-6)

    outcome = cli("explain", run.path, csv, "--reference", "years=1", "--out", tmp_path / "why.csv")
    why = pd.read_csv(tmp_path / "why.csv")
    assert "years 1," in outcome.out
    assert (why["attribution_years"][table["years"] == 1].abs() < 1e-6).all()
    np.testing.assert_allclose(
        why.filter(like="attribution_").sum(axis=1), why["score"] - why["reference_score"], atol=1e-5
    )


@pytest.mark.slow
def test_another_point_of_the_front_exports_without_a_search(cli, run, table, tmp_path):
    other = next(number for number in run.search.front.index if number != run.search.winner)
    assert cli("export", run.path, "--trial", other, "--to", tmp_path / "ranker", "--force").status == 0
    served = PublishedModel(tmp_path / "ranker").score(table)
    np.testing.assert_allclose(served, run.search.model(other).predict(table), atol=1e-5)
    assert np.abs(served - run.model.predict(table)).max() > 1e-3
    assert "front" in cli("export", run.path, "--trial", 99, "--to", tmp_path / "ranker").err


def test_the_input_is_never_replaced_and_a_missing_column_is_named(cli, run, table, tmp_path):
    table.drop(columns="years").to_csv(tmp_path / "new.csv", index=False)
    assert (
        "replace the input" in cli("score", run.path, tmp_path / "new.csv", "--out", tmp_path / "new.csv").err
    )
    outcome = cli("score", run.path, tmp_path / "new.csv", "--out", tmp_path / "scores.csv")
    assert (outcome.status, (tmp_path / "scores.csv").exists()) == (2, False)
    assert '"years"' in outcome.err


@pytest.mark.parametrize(
    "name", ["run.json", "report.json", "model/model.json", "model/weights.npz", "search/search.json"]
)
def test_a_truncated_or_newer_run_is_refused(cli, run, csv, tmp_path, name):
    copy = shutil.copytree(run.path, tmp_path / "run")
    content = (copy / name).read_bytes()
    spoiled = {"damaged": content[: len(content) // 2]}
    if name.endswith(".json"):
        spoiled["Upgrade"] = json.dumps(json.loads(content) | {"format_version": 99}).encode()
    for message, replacement in spoiled.items():
        (copy / name).write_bytes(replacement)
        outcome = cli("score", copy, csv, "--out", tmp_path / "scores.csv")
        assert outcome.status == 2
        assert message in outcome.err
