"""`adjust` judges every row as it is served, whatever the scores' scale."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

import tf_fair

pytestmark = pytest.mark.slow

BUDGET, TASK = tf_fair.Budget(min_impact_ratio=0.8), tf_fair.Task("hired", "sex")


def applicants(rows, seed):
    """`z` is a normal score, plus 0.5 for men. `hours` tells the group."""
    random = np.random.default_rng(seed)
    is_male = random.random(rows) < 0.5
    z = random.normal(size=rows) + 0.5 * is_male
    return pd.DataFrame(
        {
            "z": z,
            "hours": random.normal(3 * is_male, 1),
            "sex": np.where(is_male, "m", "f"),
            "hired": random.random(rows) < special.expit(z),
        }
    )


def ratio(selected, rows):
    rates = pd.Series(np.asarray(selected), rows.index).groupby(rows["sex"]).mean()
    return rates.min() / rates.max()


def adjust(rows, folder, task=TASK, **options):
    return tf_fair.adjust(
        rows, task, score="z", budget=BUDGET, out=folder, settings={"steps": 100}, **options
    )


@pytest.mark.filterwarnings('ignore:Some rows have no "z"')
def test_people_without_a_score_are_judged_as_they_are_served(tmp_path):
    def with_gaps(rows):
        chance = np.where(rows["sex"] == "f", 0.25, 0.05)
        return rows.assign(z=rows["z"].mask(np.random.default_rng(0).random(len(rows)) < chance))

    rows, population = with_gaps(applicants(20_000, 1)), with_gaps(applicants(200_000, 2))
    run = adjust(rows, tmp_path / "run", top_share=0.3, use_group=True)
    report, selected = run.report.to_dict(), run.score(population)["selected"]
    assert report["budget"]["proven"]
    assert ratio(selected, population) >= 0.8
    assert selected.mean() == pytest.approx(0.3, abs=0.015)
    assert sum(report["model_card"]["splits"].values()) == len(rows)
    served = population["z"].fillna(rows["z"].median())
    original = ratio(served > served.quantile(0.7), population)
    assert run.report.baseline["impact_ratio"] == pytest.approx(original, abs=0.05)
    assert any('of those of "f"' in caution for caution in report["cautions"])


@pytest.mark.filterwarnings("ignore:A proof is unlikely")
def test_a_threshold_selects_its_share_of_the_weight(tmp_path):
    rows = applicants(12_000, 3)
    rows["people"] = np.where(rows["z"] > 0.5, 1, 4)
    task = tf_fair.Task("hired", "sex", weight="people")
    selected = adjust(rows, tmp_path / "run", task, threshold=1.0).score(rows)["selected"]
    reached = np.average(rows["z"] >= 1, weights=rows["people"])
    assert np.average(selected, weights=rows["people"]) == pytest.approx(reached, abs=0.01)


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    rows = applicants(8_000, 4)
    return rows, adjust(rows, tmp_path_factory.mktemp("plain") / "run", top_share=0.3)


@pytest.mark.parametrize(
    "rising",
    [
        lambda z: 1 / (1 + np.exp(9.2 - 0.4 * z)),
        lambda z: special.expit(15 + 4 * z),
        lambda z: z + 20_240_000,
    ],
    ids=["near 1e-4", "near 1", "offset"],
)
def test_a_rising_function_of_the_score_is_the_same_scorer(plain, rising, tmp_path):
    rows, expected = plain
    changed = rows.assign(z=rising(rows["z"]))
    run = adjust(changed, tmp_path / "run", top_share=0.3)
    assert run.report.baseline == pytest.approx(expected.report.baseline)
    assert run.report.baseline["impact_ratio"] == pytest.approx(0.21 / 0.39, abs=0.06)
    assert (run.score(changed)["selected"] != expected.score(rows)["selected"]).mean() < 0.002
