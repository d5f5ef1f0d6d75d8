"""`adjust`, on a vendor's score that is much higher for men."""

import json

import numpy as np
import pandas as pd
import pytest

import tf_fair
from tf_fair.errors import InputError
from tf_fair.export import PublishedModel

FLAGS = ("--score", "vendor", "--sensitive", "sex", "--top-share", 0.3, "--min-impact-ratio", 0.8)


def ratio(selected, rows):
    rates = selected.groupby(rows["sex"]).mean()
    return rates.min() / rates.max()


@pytest.fixture(scope="module")
def blind(cli, applicants, tmp_path_factory):
    folder = tmp_path_factory.mktemp("blind")
    applicants.to_csv(folder / "scored.csv", index=False)
    outcome = cli("adjust", folder / "scored.csv", *FLAGS, "--label", "hired", "--out", folder / "run")
    assert outcome.status == 0, outcome
    return tf_fair.load_run(folder / "run")


@pytest.fixture(scope="module")
def seeing(cli, applicants, tmp_path_factory):
    """Reads the group, and has no label."""
    folder = tmp_path_factory.mktemp("seeing")
    applicants.drop(columns="hired").to_csv(folder / "scored.csv", index=False)
    outcome = cli("adjust", folder / "scored.csv", *FLAGS, "--use-group", "--out", folder / "run")
    assert outcome.status == 0, outcome
    return tf_fair.load_run(folder / "run")


@pytest.mark.slow
def test_a_blind_correction_is_fair_to_new_people_without_their_group(blind, newcomers):
    rows = newcomers.drop(columns=["sex", "hired"])
    scored = blind.score(rows)
    original = ratio(newcomers["vendor"] > newcomers["vendor"].quantile(0.7), newcomers)
    assert blind.report.to_dict()["budget"]["proven"]
    assert ratio(scored["selected"], newcomers) > 0.8
    assert blind.report.baseline["impact_ratio"] == pytest.approx(original, abs=0.06)
    served = PublishedModel(blind.path / "serving").score(rows[:50])
    np.testing.assert_allclose(served, scored["score"][:50], atol=1e-5)
    assert len(blind.explain(rows[:3])) == 3


@pytest.mark.slow
def test_reading_the_group_keeps_each_groups_order_and_is_said_everywhere(seeing, newcomers):
    scored = seeing.score(newcomers[["vendor", "sex"]])
    assert ratio(scored["selected"], newcomers) > 0.8
    for _, rows in newcomers.assign(new=scored["score"]).groupby("sex"):
        assert rows.sort_values("vendor")["new"].diff().min() > -1e-6
    assert "lawful" in seeing.report.summary[0]
    assert seeing.report.to_dict()["model_card"]["uses_group"] is True
    (manifest,) = seeing.path.glob("serving/1/**/schema.json")
    assert "lawful" in json.dumps(json.loads(manifest.read_text()))[:600]


@pytest.mark.slow
def test_like_adjusts_again_on_rows_without_the_columns_that_were_passed_over(
    cli, seeing, newcomers, tmp_path
):
    newcomers[["vendor", "sex"]].to_csv(tmp_path / "new.csv", index=False)
    outcome = cli("train", tmp_path / "new.csv", "--like", seeing.path, "--out", tmp_path / "run")
    assert outcome.status == 0, outcome
    assert tf_fair.load_run(tmp_path / "run").model.settings["use_group"]


def test_a_group_without_any_score_is_refused(tmp_path):
    rows = pd.DataFrame({"sex": list("fmx") * 20, "vendor": [0.2, 0.7, np.nan] * 20})
    options = {"budget": tf_fair.Budget(max_rnd=0.1), "out": tmp_path / "run"}
    with pytest.raises(InputError, match='No row of "x" has'):
        tf_fair.adjust(rows, tf_fair.Task(None, "sex"), score="vendor", **options)
