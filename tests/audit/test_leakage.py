import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from tf_fair.audit import measure_leakage
from tf_fair.audit.leakage._holdout import Holdout
from tf_fair.audit.leakage._probes import group_auc
from tf_fair.errors import InputError, UndefinedMetricError

ROWS = 1500


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_a_linear_leak_gets_its_known_auc_and_the_label_stays_readable(rng):
    groups, merit = rng.integers(2, size=ROWS), rng.normal(size=ROWS)
    found = measure_leakage(np.c_[rng.normal(1.5 * groups), merit], groups, labels=merit > 0, k=50)
    assert list(found.probes.index) == ["logistic regression", "random forest", "boosted trees", "MLP"]
    best = found.probes.loc[found.strongest]
    assert best.auc_low < stats.norm.cdf(1.5 / np.sqrt(2)) < best.auc_high
    assert best.adrg == pytest.approx(stats.norm.cdf(0.75) - 0.5, abs=0.04)
    assert best.f1 == pytest.approx(stats.norm.cdf(0.75), abs=0.04)
    information = found.mutual_information
    assert information["probe_bound"] == pytest.approx(information["neighbors"], abs=0.06)
    assert (found.label_models["ndcg@50"] > 0.99).all()
    assert (found.label_models["rnd"] < 0.25).all()


def test_the_headline_finds_a_leak_that_the_linear_probe_misses(rng):
    points = rng.normal(size=(ROWS, 2))
    found = measure_leakage(points, points.prod(axis=1) > 0)
    assert found.probes.auc["logistic regression"] < 0.6
    assert found.auc > 0.97


def test_noise_leaks_nothing_because_probes_are_tested_on_other_rows(rng):
    found = measure_leakage(rng.normal(size=(ROWS, 10)), rng.integers(3, size=ROWS))
    assert found.auc < 0.56
    assert found.mutual_information["probe_bound"] < 0.01
    assert found.label_models.empty


def test_adrg_misses_the_leak_of_a_small_group_and_auc_does_not(rng):
    groups = rng.random(ROWS) < 0.04
    found = measure_leakage(rng.normal(1.5 * groups), groups, labels=rng.normal(size=ROWS))
    assert found.probes.adrg.max() < 0.02
    assert found.auc > 0.75
    assert list(found.label_models.index) == ["linear regression", "random forest"]


def test_group_auc_is_scikit_learns(rng):
    chances, groups = rng.dirichlet([1, 1, 1], 200), rng.integers(3, size=200)
    assert group_auc(chances, groups)[0] == pytest.approx(roc_auc_score(groups, chances, multi_class="ovr"))


def test_large_tables_are_sampled_in_proportion_and_tiny_groups_are_named(rng):
    groups = np.repeat(["a", "b", "c"], [900, 98, 2])
    found = measure_leakage(pd.DataFrame({"x": rng.normal(size=1000)}), groups, max_rows=200)
    assert found.training_rows + found.test_rows in (199, 200)
    assert found.mutual_information["group_entropy"] == pytest.approx(stats.entropy([0.9, 0.1]), abs=0.03)
    assert found.skipped_groups == ("c",)


@pytest.mark.parametrize("most_rows", [100, 1000])
def test_no_query_is_both_learned_from_and_tested_on(rng, most_rows):
    queries = rng.integers(12, size=600)
    holdout = Holdout.draw(rng.integers(2, size=600), 2, queries, most_rows, 0)
    training, test = (
        set(queries[holdout.rows[side]]) for side in (holdout.is_training, ~holdout.is_training)
    )
    assert min(len(training), len(test)) >= 3
    assert not training & test


def test_proxies_of_every_kind_are_ranked_above_noise(applicants, audit, rng):
    frame = applicants()
    is_female = (frame.sex == "female").to_numpy()
    frame["spread"] = rng.normal(size=400) * np.where(is_female, 6, 1)
    frame["gap"] = np.where(is_female & (rng.random(400) < 0.6), np.nan, rng.normal(size=400))
    frame["started"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(
        rng.normal(200 * is_female, 100).round(), "D"
    )
    frame["letter"] = [f"{'she' if she else 'he'} did well in round {i}" for i, she in enumerate(is_female)]
    with pytest.warns(UserWarning, match="free text"):
        data = audit(frame, features=["merit", "club", "spread", "gap", "started", "letter"]).to_dict()
    found = {proxy["column"]: proxy["auc"] for proxy in data["proxies"]}
    assert list(found)[-1] == "merit"
    assert found.pop("merit") < 0.6 < 0.7 < min(found.values())
    assert found["club"] == pytest.approx(0.9, abs=0.05)


def test_the_report_sets_the_representation_beside_the_inputs(model_report):
    leakage = model_report.to_dict()["leakage"]
    assert leakage["inputs"]["auc"] > 0.85
    assert leakage["representation"]["auc"] < 0.62


def test_too_few_rows_give_a_reason(applicants, audit):
    with pytest.raises(UndefinedMetricError, match="too few"):
        measure_leakage(np.arange(10), [0, 1] * 5)
    assert any("Leakage was not measured" in text for text in audit(applicants(12), features="club").warnings)


def test_a_representation_with_missing_values_is_refused():
    with pytest.raises(InputError, match="missing or infinite"):
        measure_leakage([np.nan] * 40, [0, 1] * 20)
