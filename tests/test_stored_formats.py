"""What a release stored opens, whole, on either stack."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tf_fair
from tests.fixtures.make_kinds import PLAIN, UNFINISHED, people_of_all_kinds
from tf_fair.audit import Report
from tf_fair.export import PublishedModel
from tf_fair.models import load_model

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.fixture(params=[f"format-{version}-keras{stack}" for version in (1, 2) for stack in (2, 3)])
def folder(request):
    return FIXTURES / request.param


def test_a_stored_run_opens_with_its_scores_report_search_and_export(folder):
    expected, run = pd.read_csv(folder / "expected.csv"), tf_fair.load_run(folder / "run")
    np.testing.assert_allclose(run.score(expected)["score"], expected["run"], atol=1e-5)
    np.testing.assert_allclose(run.search.model().predict(expected), expected["run"], atol=1e-5)
    np.testing.assert_allclose(
        PublishedModel(folder / "run/serving").score(expected), expected["run"], atol=1e-5
    )
    assert len(run.search.trials) == 2
    assert run.report.to_dict()["budget"]["limits"][0]["limit"] == 0.4


def test_every_stored_method_keeps_its_scores(folder):
    expected, models = pd.read_csv(folder / "expected.csv"), sorted((folder / "models").iterdir())
    assert len(models) == 10
    for path in models:
        np.testing.assert_allclose(load_model(path).predict(expected), expected[path.name], atol=1e-5)


@pytest.mark.parametrize("stack", [2, 3])
def test_a_stored_adjustment_keeps_its_scores_and_who_is_selected(stack):
    folder = FIXTURES / f"format-2-keras{stack}"
    expected = pd.read_csv(folder / "expected.csv")
    scored = tf_fair.load_run(folder / "adjusted").score(expected)
    np.testing.assert_allclose(scored["score"], expected["adjusted"], atol=1e-5)
    assert scored["selected"].equals(expected["selected"])


@pytest.fixture(params=[2, 3])
def kinds(request):
    return FIXTURES / f"format-2-keras{request.param}" / "kinds"


@pytest.mark.parametrize(
    "kind", ["proven", "separately", "clicks", "classifier", "adversarial", "blind", "threshold"]
)
def test_each_kind_of_stored_run_decides_as_it_did_and_shows_its_report(kinds, kind, tmp_path):
    expected = pd.read_csv(kinds / "expected.csv", index_col=["kind", "row"]).loc[kind].dropna(axis=1)
    people, run = people_of_all_kinds()[:24], tf_fair.load_run(kinds / kind)
    scored = run.score(people)
    np.testing.assert_allclose(scored["score"], expected["score"], atol=1e-5)
    np.testing.assert_allclose(
        PublishedModel(kinds / kind / "serving").score(people), scored["score"], atol=1e-5
    )
    for name in {"rank", "selected", "prediction"} & set(expected):
        assert scored[name].tolist() == expected[name].tolist()
    run.report.save(tmp_path)
    assert Report.load(tmp_path).metrics == run.report.metrics
    assert run.budget


def test_a_stored_audit_opens(kinds, tmp_path):
    report = Report.load(kinds / "audit")
    report.save(tmp_path)
    assert report.to_dict()["budget"]["limits"][0]["limit"] == 0.8
    assert "impact ratio" in (tmp_path / "report.html").read_text().lower()


def test_a_stored_export_with_a_reranker_still_scores(kinds):
    expected = pd.read_csv(kinds / "expected.csv", index_col=["kind", "row"]).loc["clicks"]
    scores = PublishedModel(kinds / "reranking").score(people_of_all_kinds()[:24])
    np.testing.assert_allclose(scores, expected["score"], atol=1e-5)


def test_a_keras_file_opens_on_the_stack_that_wrote_it():
    import keras

    kinds = FIXTURES / f"format-2-keras{keras.__version__[0]}" / "kinds"
    expected = pd.read_csv(kinds / "expected.csv", index_col=["kind", "row"]).loc["proven"]
    model = keras.models.load_model(kinds / "proven.keras")
    np.testing.assert_allclose(model.predict(people_of_all_kinds()[:24]), expected["score"], atol=1e-5)


@pytest.mark.slow
def test_an_unfinished_search_goes_on_from_its_first_trial(kinds, tmp_path):
    shutil.copytree(kinds / "unfinished.search", tmp_path / "run.search")
    done = []
    run = tf_fair.tune(
        people_of_all_kinds()[PLAIN],
        tf_fair.Task("hired", "group"),
        out=tmp_path / "run",
        progress=lambda doing, count, total: done.append((count, total)),
        **UNFINISHED,
    )
    assert len(run.search.trials) == 3
    assert (0, 3) not in done
