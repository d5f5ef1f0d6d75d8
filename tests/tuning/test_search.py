import keras
import numpy as np
import pandas as pd
import pytest

from tf_fair._compat import KERAS_3
from tf_fair.errors import DivergedError, InputError
from tf_fair.metrics import Budget
from tf_fair.tuning import SearchResult, cross_validate, search, sweep


def test_the_result_holds_the_front_and_every_model(hypermodel, halves, tmp_path):
    counts = []
    search(
        hypermodel(["adversarial", "flipped"]),
        *halves,
        directory=tmp_path,
        trials=6,
        progress=lambda _, done, total: counts.append(done),
    )
    result = SearchResult(tmp_path)
    trials = result.trials
    assert counts == list(range(7))
    assert set(trials["method"]) == {"adversarial", "flipped"}
    assert result.winner == ((trials["ndcg@50"] + 2 - trials["rnd"] - trials["gpa"]) / 3).idxmax()
    real = trials[trials["objective"] >= 0]
    for number, trial in real.iterrows():
        as_good = real[(real["ndcg@50"] >= trial["ndcg@50"]) & (real["rnd"] <= trial["rnd"])]
        assert trial["on_front"] == (len(as_good) == 1)
        assert result.model(number).evaluate(halves[1], return_dict=True)["rnd"] == trial["rnd"]


@pytest.mark.slow
def test_a_budget_picks_the_most_relevant_trial_that_meets_it_whatever_the_method(
    hypermodel, halves, tmp_path
):
    made = hypermodel(
        ["direct-ranker", "constrained"], budget=Budget(max_rnd=0.2), space={"margin": [1.0, 3.0]}
    )
    result = search(made, *halves, directory=tmp_path, algorithm="grid")
    trials = result.trials
    assert list(trials["method"]) == ["direct-ranker", "constrained", "constrained"]
    assert trials["rnd"][0] > 0.2
    assert result.winner == trials[trials["rnd"] <= 0.2]["ndcg@50"].idxmax()
    for number, trial in trials.iterrows():  # These read numbers through curves, and so rank them otherwise.
        assert result.model(number).evaluate(halves[1], return_dict=True)["loss"] == pytest.approx(
            trial["loss"]
        )


@pytest.mark.slow
def test_diverging_trials_are_recorded_and_the_search_goes_on(hypermodel, halves, tmp_path):
    made = hypermodel(space={"learning_rate": [1e38, 2e38, 3e38, 2.5e38, 0.01]})
    result = search(made, *halves, directory=tmp_path / "a", algorithm="grid")
    assert list(result.trials["status"]) == ["diverged"] * 4 + ["completed"]
    assert result.winner == 4
    with pytest.raises(DivergedError, match="No trial"):
        search(made, *halves, directory=tmp_path / "b", algorithm="grid", trials=1)
    assert search(hypermodel(seed=20240101), *halves, directory=tmp_path / "b", trials=1).winner == 0


def test_a_bad_value_in_the_space_is_refused_before_any_trial(hypermodel, halves, tmp_path):
    with pytest.raises(InputError, match="fairness_weight"):
        search(hypermodel(space={"fairness_weight": [1.0, -2.0]}), *halves, directory=tmp_path, workers=2)
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_trials_do_not_train_a_users_encoder_for_each_other(hypermodel, halves, tmp_path):
    encoder = keras.layers.Dense(4, "tanh")
    encoder.build((None, 9))
    start = encoder.get_weights()[0].copy()
    made = hypermodel("direct-ranker", space={}, settings={"encoder": encoder, "steps": 20})
    trials = sweep(made, *halves, "learning_rate", [0.01, 0.01], directory=tmp_path).trials
    assert trials["auc"][0] == trials["auc"][1]
    np.testing.assert_array_equal(encoder.get_weights()[0], start)


def test_callbacks_run_in_every_trial(hypermodel, halves, tmp_path):
    log = keras.callbacks.CSVLogger(str(tmp_path / "log.csv"), append=True)
    search(hypermodel(), *halves, directory=tmp_path / "search", trials=2, callbacks=[log])
    assert pd.read_csv(tmp_path / "log.csv")["val_rnd"].notna().sum() == 2 * 5


@pytest.mark.slow
def test_a_sweep_traces_the_trade_off(hypermodel, halves, tmp_path):
    made = hypermodel("constrained", budget=Budget(max_rnd=0.1), space={})
    curve = sweep(made, *halves, "max_rnd", np.array([0.1, 0.25, 0.4]), directory=tmp_path).trials
    assert curve["max_rnd"].tolist() == [0.1, 0.25, 0.4]
    assert curve["rnd"].is_monotonic_increasing
    assert curve["auc"].is_monotonic_increasing
    # Each limit is kept, and at least half of it is used.
    assert (curve["rnd"] / curve["max_rnd"]).between(0.5, 1).all()


@pytest.mark.slow
def test_outer_test_rows_touch_nothing_before_their_test(people, schema, tmp_path, monkeypatch):
    """Whatever the test rows hold, the schema, the weights and the winner stay the same."""
    training, test = people[:1000], people[1000:]
    spoiled = test.assign(skill=test["skill"] * -50 + 9, job="pilot", hired=test["hired"].to_numpy()[::-1])
    monkeypatch.setattr(
        "tf_fair.tuning._cross_validation.folds", lambda *_, **__: [(training, test), (training, spoiled)]
    )
    table = cross_validate(
        people,
        schema.task,
        directory=tmp_path,
        inner_folds=2,
        trials=2,
        callbacks=[keras.callbacks.EarlyStopping(patience=1, restore_best_weights=True)],
        methods="direct-ranker",
        space={"learning_rate": (0.003, 0.03)},
        settings={"steps": 100},
    )
    first, second = SearchResult(tmp_path / "fold_0"), SearchResult(tmp_path / "fold_1")
    pd.testing.assert_frame_equal(first.trials.drop(columns="seconds"), second.trials.drop(columns="seconds"))
    assert first.model().schema == second.model().schema
    np.testing.assert_array_equal(first.model().predict(people), second.model().predict(people))
    auc = table.loc["auc"]
    assert auc["fold_0"] > 0.95 > 0.6 > auc["fold_1"]
    assert auc["mean"] == pytest.approx((auc["fold_0"] + auc["fold_1"]) / 2)
    assert auc["std"] == pytest.approx((auc["fold_0"] - auc["fold_1"]) / 2**0.5)


@pytest.mark.slow
def test_a_ranking_librarys_loss_trains_and_its_metric_chooses(hypermodel, halves, tmp_path):
    if KERAS_3:
        from keras_rs.losses import PairwiseLogisticLoss
        from keras_rs.metrics import PrecisionAtK

        loss, metric = PairwiseLogisticLoss(), PrecisionAtK(k=300, name="precision")
    else:
        from tensorflow_ranking import keras as ranking

        loss, metric = (
            ranking.losses.PairwiseLogisticLoss(),
            ranking.metrics.PrecisionMetric("precision", 300),
        )
    settings = {"loss": loss, "metrics": [metric], "steps": 50}
    made = hypermodel(
        "direct-ranker", weights={"precision": 1}, settings=settings, space={"learning_rate": [1e-4, 0.01]}
    )
    result = search(made, *halves, directory=tmp_path, algorithm="grid")
    top = np.argsort(-result.model().predict(halves[1]))[:300]
    assert result.winner == 1
    assert result.trials["objective"][1] == pytest.approx((halves[1]["hired"].iloc[top] == "yes").mean())
    assert search(made, *halves, directory=tmp_path, algorithm="grid").trials.equals(result.trials)
