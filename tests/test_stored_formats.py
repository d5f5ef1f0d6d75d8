"""What a release stored opens, whole, on either stack."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tf_fair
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
