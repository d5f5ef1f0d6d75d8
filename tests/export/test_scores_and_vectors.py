"""Scores that need 64 bits and a column of vectors, from a file through a run to every way of serving it."""

import json
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import tf_fair
from tf_fair.data import Schema, write_table
from tf_fair.errors import DataWarning
from tf_fair.export import PublishedModel, publish
from tf_fair.models import AdjustedScores
from tf_fair.serving import Client
from tf_fair.serving._builtin_server import builtin_server

pytestmark = pytest.mark.slow

OFFSET = 20_240_000
TASK, BUDGET = tf_fair.Task("hired", "sex"), tf_fair.Budget(min_impact_ratio=0.8)


def applicants(rows, seed):
    random = np.random.default_rng(seed)
    is_man = random.random(rows) < 0.5
    score = random.normal(size=rows) + 0.5 * is_man
    vectors = list(random.normal(size=(rows, 12)) + 0.9 * is_man[:, None])
    return pd.DataFrame(
        {
            "résumé": [None if row % 50 == 3 else vector for row, vector in enumerate(vectors)],
            "vendor": score,
            "age": random.integers(18, 70, rows),
            "sex": np.where(is_man, "m", "f"),
            "hired": score + random.normal(size=rows) > 1,
        }
    )


def offset(frame):
    return frame.assign(vendor=frame["vendor"] + OFFSET)


class Runs(NamedTuple):
    plain: tf_fair.Run
    offset: tf_fair.Run


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("runs"), applicants(6_000, 0)
    write_table(offset(rows), folder / "offset.csv")
    options = {"score": "vendor", "budget": BUDGET, "top_share": 0.3}
    with pytest.warns(DataWarning, match='"résumé" all but determines the group'):
        return Runs(
            tf_fair.adjust(rows, TASK, out=folder / "plain", **options),
            tf_fair.adjust(folder / "offset.csv", TASK, out=folder / "offset", **options),
        )


@pytest.fixture(scope="module")
def newcomers():
    rows = offset(applicants(10_000, 1))
    return rows.assign(vendor=rows["vendor"].mask(rows.index % 100 == 5))


def test_an_offset_changes_no_decision_and_no_figure(runs):
    rows = applicants(10_000, 1)
    selected = runs.plain.score(rows)["selected"]
    rates = selected.groupby(rows["sex"]).mean()
    assert selected.mean() == pytest.approx(0.3, abs=0.02) and rates.min() / rates.max() > 0.8
    assert (runs.offset.score(offset(rows))["selected"] != selected).sum() <= 2
    for figure in ("impact_ratio", "auc"):
        assert runs.offset.report.metrics[figure] == pytest.approx(
            runs.plain.report.metrics[figure], abs=2e-3
        )
        assert runs.offset.report.baseline[figure] == pytest.approx(runs.plain.report.baseline[figure])


@pytest.mark.filterwarnings('ignore:Some rows have no "vendor"')
def test_every_way_of_serving_gives_the_runs_decisions(runs, newcomers):
    run, rows = runs.offset, newcomers[:300]
    expected = run.score(rows)
    options = {"host": "127.0.0.1", "rest_port": 0, "grpc_port": 0, "poll_seconds": 1, "say": print}
    with builtin_server(run.path / "serving", "fair", max_request_bytes=2**20, **options) as (rest, grpc):
        for scorer in (
            PublishedModel(run.path / "serving"),
            Client(f"127.0.0.1:{rest}", "fair"),
            Client(f"127.0.0.1:{grpc}", "fair", protocol="grpc"),
        ):
            served = scorer.rank(rows)
            np.testing.assert_allclose(served["score"], expected["score"], atol=1e-5)
            assert served["selected"].equals(expected["selected"])
            assert scorer.rank(rows[:0]).empty


def test_a_row_without_a_score_is_served_as_the_median(runs, newcomers):
    median = runs.offset.model.schema.features[1].median
    served = PublishedModel(runs.offset.path / "serving")
    assert median == pytest.approx(OFFSET + 0.25, abs=0.06)
    assert (served.score(newcomers) == served.score(newcomers.fillna({"vendor": median}))).all()


def test_scores_that_fit_32_bits_are_served_as_released_callers_send_them(runs):
    version, rows = runs.plain.path / "serving" / "1", applicants(3, 2)
    inputs = runs.plain.model.schema.inputs(rows)
    served = tf.saved_model.load(str(version)).signatures["serving_default"](
        resume=tf.constant(inputs["résumé"]),
        vendor=tf.constant(rows["vendor"], tf.float32),
        age=tf.constant(rows["age"], tf.float32),
    )
    np.testing.assert_allclose(served["score"], runs.plain.model.predict(rows), atol=1e-5)
    described = json.loads((version / "assets.extra/schema.json").read_text())["schema"]["features"]
    assert described[1].keys() == described[2].keys() - {"distinct"} and described[1]["kind"] == "numeric"


def test_tensors_and_datasets_keep_the_64_bits(runs, newcomers):
    model = runs.offset.model
    inputs = model.schema.inputs(newcomers[:60])
    expected = model.predict(newcomers[:60])
    np.testing.assert_allclose(
        model({name: tf.constant(one) for name, one in inputs.items()}), expected, atol=1e-5
    )
    np.testing.assert_allclose(
        model.predict(tf.data.Dataset.from_tensor_slices(inputs).batch(7)), expected, atol=1e-5
    )


def test_a_version_that_takes_another_type_and_a_reranker_come_with_warnings(runs, newcomers, tmp_path):
    rows = applicants(200, 0)[["vendor", "sex", "hired"]]
    publish(AdjustedScores(Schema.infer(rows, TASK), score="vendor", budget=BUDGET, top_share=0.3), tmp_path)
    with pytest.warns(DataWarning) as caught:
        version = runs.offset.export(tmp_path, force=True, min_shares={"f": 0.9})
    said = " ".join(str(warning.message) for warning in caught)
    assert '"vendor" as float64, and version 1 as float32' in said and "can break the run's limit" in said
    assert "can break" in json.loads((version / "assets.extra/model_card.json").read_text())["limits"][-1]
    with pytest.warns(DataWarning, match="--min-share .* can break"):
        runs.offset.score(newcomers[:4], min_shares={"f": 0.9})


def test_the_first_screen_and_the_card_name_the_telling_inputs(runs):
    report = runs.plain.report
    opening, limits = " ".join(report.summary), " ".join(report.to_dict()["model_card"]["limits"])
    assert '"résumé" all but determines the group' in opening
    assert 'other protected attributes: "age"' in opening
    assert 'tell the group from "résumé"' in limits and "never reads" not in limits
    assert report.to_dict()["proxies"][0]["column"] == "résumé"


@pytest.mark.filterwarnings('ignore:Some rows have no "vendor"')
def test_a_vector_is_one_reason(runs, newcomers):
    explained = runs.offset.explain(newcomers[:6])
    parts = explained[["attribution_résumé", "attribution_vendor", "attribution_age"]]
    np.testing.assert_allclose(
        parts.sum(axis=1), explained["score"] - explained["reference_score"], atol=1e-6
    )
    assert (parts["attribution_résumé"] != 0).all()


@pytest.mark.filterwarnings('ignore:Some rows have no "vendor"')
def test_vectors_from_another_encoder_get_a_warning(runs, newcomers):
    with pytest.warns(DataWarning, match='vectors in "résumé" are unlike those of training'):
        runs.offset.score(newcomers[4:40].assign(résumé=lambda rows: rows["résumé"] / 10))
