import pickle
import re
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.metrics import ndcg_score, roc_auc_score
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from tf_fair import Budget
from tf_fair.errors import DataWarning, InputError
from tf_fair.estimators import FairClassifier, FairRanker
from tf_fair.models import FairModel


@pytest.fixture
def fitted_on(monkeypatch):
    """Skips the training, and collects the tables that it would have got."""
    tables = []
    monkeypatch.setattr(FairModel, "fit", lambda _, table, **__: tables.append(table))
    return tables


@pytest.mark.filterwarnings('ignore:Leaving ".*" out of `X`')
def test_a_ranker_selects_evenly_without_the_group_and_survives_a_pickle(people):
    ranker = FairRanker(budget=Budget(min_impact_ratio=0.8), top_share=0.3, steps=100)
    ranker.fit(people, people["hired"], sensitive_features=people["sex"])
    assert [column.name for column in ranker.model_.schema.features] == ["skill", "network", "years", "job"]
    scores, selected, is_hired = ranker.predict(people), ranker.select(people), people["hired"] == "yes"
    rates = pd.Series(selected).groupby(people["sex"]).mean()
    assert selected.mean() == pytest.approx(0.3, abs=0.01)
    assert rates.min() / rates.max() > 0.78  # The labels' own ratio is about 0.15.
    assert roc_auc_score(is_hired, scores) > 0.7
    assert ranker.score(people, people["hired"]) == pytest.approx(ndcg_score([is_hired], [scores], k=500))
    copy = pickle.loads(pickle.dumps(ranker))
    np.testing.assert_array_equal(copy.predict(people), scores)
    np.testing.assert_array_equal(copy.select(people), selected)
    assert clone(ranker).get_params() == ranker.get_params()


@pytest.mark.slow
def test_a_classifier_in_a_pipeline_holds_parity_and_keeps_the_order_of_its_classes(people):
    outcome = np.where(people["hired"] == "yes", "Hired", "NotHired")
    encoder = make_column_transformer((OneHotEncoder(), ["job"]), ("passthrough", ["skill", "network"]))
    pipeline = make_pipeline(encoder, FairClassifier(budget=Budget(max_parity=0.05), steps=100))
    pipeline.fit(people, outcome, fairclassifier__sensitive_features=people["sex"].to_numpy())
    assert pipeline.classes_.tolist() == ["Hired", "NotHired"]
    assert pipeline[-1].model_.schema.label.classes == ("NotHired", "Hired")
    assert roc_auc_score(outcome == "Hired", pipeline.predict_proba(people)[:, 0]) > 0.7
    assert np.ptp(pd.Series(pipeline.predict(people) == "Hired").groupby(people["sex"]).mean()) < 0.06


def test_cross_validation_gives_each_fit_its_own_rows_groups(people, fitted_on):
    features, groups = people[["skill", "network"]], people[["sex", "job"]]
    scores = cross_val_score(
        FairClassifier(), features, people["hired"], params={"sensitive_features": groups}, cv=2
    )
    assert (len(scores), len(fitted_on), np.isfinite(scores).all()) == (2, 2, True)
    assert all(table.equals(people.loc[table.index, table.columns]) for table in fitted_on)


def test_a_search_routes_groups_and_queries(people, fitted_on):
    features, queries = people[["skill", "network"]].to_numpy(), np.arange(len(people)) // 10
    search = GridSearchCV(
        FairRanker(top_k=2, k=3), {"hidden_units": [(3,)]}, cv=GroupKFold(2), error_score="raise"
    )
    with sklearn.config_context(enable_metadata_routing=True):
        search.fit(
            features, people["hired"], sensitive_features=people["sex"], queries=queries, groups=queries
        )
    assert [table["queries"].nunique() for table in fitted_on] == [75, 75, 150]
    best = search.best_estimator_
    scores, selected = best.predict(features).reshape(-1, 10), best.select(features, queries=queries)
    np.testing.assert_array_equal(selected.reshape(-1, 10), scores >= np.sort(scores)[:, [-2]])
    with pytest.warns(DataWarning, match="one list"):
        best.score(features, people["hired"])


@pytest.mark.parametrize(
    ("estimator", "change", "message"),
    [
        (FairRanker(), lambda _: {"sensitive_features": None}, "needs `sensitive_features`"),
        (FairRanker(), lambda rows: {"sensitive_features": rows["sex"][::-1]}, "order"),
        (FairRanker(), lambda _: {"sensitive_features": ["f", "m"]}, "has 2 rows"),
        (FairRanker(), lambda rows: {"y": rows["job"]}, "no order"),
        (FairRanker(settings={"depth": 3}), lambda _: {}, "no setting"),
        (FairRanker(remedy="inputs"), lambda _: {}, "needs a limit"),
        (FairRanker("constrained", budget=Budget(max_rnd=0.1), remedy="inputs"), lambda _: {}, "does not go"),
        (FairClassifier(budget=0.05), lambda _: {}, "must be a Budget"),
        (FairClassifier(budget=Budget(min_impact_ratio=0.8)), lambda rows: {"y": rows["sex"]}, "positive"),
    ],
)
def test_refusals(people, estimator, change, message):
    with pytest.raises(InputError, match=message):
        estimator.fit(
            people[["skill"]], **{"y": people["hired"], "sensitive_features": people["sex"]} | change(people)
        )


def inputs_of(estimator):
    return [column.name for column in estimator.model_.schema.features]


def test_a_label_or_weight_that_only_shares_a_features_name_leaves_it_in(people, fitted_on):
    features = people[["skill", "years", "network"]]
    label, weights = (people["skill"] + people["network"]).rename("skill"), people["years"]
    ranker = FairRanker().fit(features, label, sensitive_features=people["sex"], sample_weight=weights)
    task, (table,) = ranker.model_.schema.task, fitted_on
    assert inputs_of(ranker) == ["skill", "years", "network"]
    kept = people.loc[table.index]
    assert table["skill"].equals(kept["skill"])
    assert table[task.label].equals(kept["skill"] + kept["network"])
    assert table[task.weight].equals(kept["years"])


def test_a_respelt_label_and_the_source_of_a_band_are_left_out_aloud(people, fitted_on):
    with pytest.warns(DataWarning) as caught:
        ranker = FairRanker().fit(people, people["hired"] == "yes", sensitive_features=people["years"] > 4)
    assert inputs_of(ranker) == ["skill", "network", "job", "sex"]
    assert re.findall(r'Leaving "(\w+)" out', str([one.message for one in caught])) == ["years", "hired"]


@pytest.mark.parametrize("names", [["group", "group"], ["Group", "group"]])
def test_two_sensitive_columns_of_one_name_both_count(people, fitted_on, names):
    groups = people[["sex", "job"]].set_axis(names, axis=1)
    ranker = FairRanker().fit(people[["skill"]], people["hired"], sensitive_features=groups)
    assert sorted(ranker.model_.schema.group_sizes) == sorted(people.value_counts(["sex", "job"]))


@pytest.mark.parametrize("estimator", [FairRanker, FairClassifier])
@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
@pytest.mark.filterwarnings('ignore:Leaving ".*" out of `X`')
def test_the_group_is_no_feature_in_any_library_and_predict_does_without_it(
    people, fitted_on, estimator, library
):
    table = library(people)
    fitted = estimator().fit(table, table["hired"], sensitive_features=table["sex"])
    assert inputs_of(fitted) == ["skill", "network", "years", "job"]
    assert fitted.model_.schema.groups == ("f", "m")
    np.testing.assert_array_equal(fitted.predict(library(people[inputs_of(fitted)])), fitted.predict(people))
    with pytest.raises(ValueError, match="years"):
        fitted.predict(library(people.drop(columns="years")))


@pytest.mark.parametrize(
    ("estimator", "columns", "advice"),
    [
        (FairRanker(), lambda rows: {"man": rows["sex"] == "m"}, "`X.drop`"),
        (FairRanker(), lambda rows: {"--id": "p" + rows.index.astype(str)}, 'Leaving out "--id"'),
        (FairRanker(), lambda rows: {"years": rows["years"].astype(str).replace("0", "no")}, "dtype"),
        (FairRanker(budget=Budget(min_impact_ratio=0.8)), lambda _: {}, "`top_share` or `top_k`"),
        (FairRanker(protected="x"), lambda _: {}, '`protected` "x"'),
        (FairRanker("constrained"), lambda _: {}, "`Budget(min_impact_ratio=)`"),
    ],
)
def test_advice_names_what_an_estimator_has_and_no_flag(people, fitted_on, estimator, columns, advice):
    features = people[["skill"]].assign(**columns(people))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            estimator.fit(features, people["hired"], sensitive_features=people["sex"])
            said = ""
        except InputError as error:
            said = str(error)
    said += " ".join(str(one.message) for one in caught)
    assert advice in said
    assert not re.search(r'(?<!")--\w', said)


@pytest.mark.slow
@pytest.mark.filterwarnings('ignore:Leaving ".*" out of `X`')
def test_the_remedy_training_meets_the_limit_with_no_estimate_of_the_group(people):
    ranker = FairRanker(budget=Budget(min_impact_ratio=0.8), remedy="training", top_share=0.3, steps=100)
    ranker.fit(people, people["hired"], sensitive_features=people["sex"])
    rates = pd.Series(ranker.select(people)).groupby(people["sex"]).mean()
    assert rates.min() / rates.max() >= 0.8  # The labels' own ratio is about 0.15.
    assert roc_auc_score(people["hired"], ranker.predict(people)) > 0.7
    assert getattr(ranker.model_, "adjustment", None) is None


@pytest.mark.slow
def test_the_remedy_inputs_says_when_it_cannot_reach_the_limit(people):
    ranker = FairRanker(budget=Budget(min_impact_ratio=0.8), remedy="inputs", top_share=0.3, steps=100)
    with pytest.warns(DataWarning, match="misses its budget"):
        ranker.fit(people[["network"]], people["hired"], sensitive_features=people["sex"])
    assert ranker.model_.method == "additive"
