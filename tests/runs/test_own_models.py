"""`prove`, `adjust` and `tune` on a user's Keras models."""

import json
import subprocess
import sys

import keras
import keras_tuner
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import tf_fair
from tests.runs.own_models import Subclassed, compiled, linear, table, tensors
from tf_fair.data import Schema
from tf_fair.errors import InputError
from tf_fair.export import PublishedModel, publish
from tf_fair.models import ConstrainedRanker, DirectRanker, load_model, save_model
from tf_fair.models.frozen._freezing import freeze

pytestmark = pytest.mark.filterwarnings("ignore::tf_fair.errors.DataWarning")

TASK, BUDGET = tf_fair.Task("hired", "sex"), tf_fair.Budget(min_impact_ratio=0.8)
AIM = {"budget": BUDGET, "top_share": 0.3}


def ratio(selected, rows):
    rates = selected.groupby(rows["sex"]).mean()
    return rates.min() / rates.max()


@pytest.fixture(scope="module")
def rows():
    return table(8_000, 1)


@pytest.fixture(scope="module")
def population():
    return table(30_000, 2)


@pytest.fixture(scope="module")
def fitted():
    keras.utils.set_random_seed(0)
    seen, model = table(2_000, 0), compiled(Subclassed())
    # A dataset often holds more than the model reads.
    model.fit(
        {**tensors(seen), "sex": tf.constant(seen["sex"].tolist())}, seen["hired"].to_numpy(), 128, 3, 0
    )
    return model


@pytest.fixture(scope="module")
def judged(fitted, rows, tmp_path_factory):
    return tf_fair.prove(fitted, rows, TASK, **AIM, out=tmp_path_factory.mktemp("judged") / "run")


@pytest.fixture(scope="module")
def corrected(fitted, rows, tmp_path_factory):
    columns = {**tensors(rows), "sex": rows["sex"].tolist(), "hired": rows["hired"].to_numpy()}
    dataset, out = (
        tf.data.Dataset.from_tensor_slices(columns).batch(1000),
        tmp_path_factory.mktemp("fair") / "run",
    )
    return tf_fair.adjust(dataset, TASK, score=fitted, **AIM, settings={"steps": 200}, out=out)


@pytest.mark.slow
def test_prove_sets_a_threshold_and_changes_no_score(judged, fitted, rows):
    own, scored = fitted(tensors(rows)).numpy()[:, 0], judged.score(rows.drop(columns=["sex", "hired"]))
    np.testing.assert_allclose(scored["score"], own, atol=1e-5)
    assert scored["selected"].mean() == pytest.approx(0.3, abs=0.001)
    assert judged.report.metrics["impact_ratio"] == pytest.approx(ratio(scored["selected"], rows))
    report = judged.report.to_dict()
    assert report["budget"]["status"] == "missed"
    assert report["model_card"]["remedy"] is None
    assert set(report["model_card"]["inputs"]) == set(tensors(rows))
    with pytest.raises(InputError, match="Nothing was exported"):
        judged.export(judged.path.parent / "models")


@pytest.mark.slow
def test_adjust_exports_the_model_and_its_correction_as_one(corrected, population):
    scored = corrected.score(population)
    assert corrected.report.to_dict()["budget"]["proven"]
    assert corrected.report.to_dict()["model_card"]["remedy"] == "estimate"
    assert ratio(scored["selected"], population) > 0.8
    raw = tensors(population[:200]) | {"school": tf.constant(population["school"][:200].to_numpy(float))}
    served = tf.saved_model.load(str(corrected.path / "serving/1")).signatures["serving_default"](**raw)
    np.testing.assert_allclose(served["score"], scored["score"][:200], atol=1e-5)
    np.testing.assert_array_equal(served["selected"], scored["selected"][:200])


@pytest.mark.slow
def test_the_commands_need_none_of_the_users_classes(judged, corrected, fitted, population, tmp_path):
    population[:3000].to_parquet(log := tmp_path / "log.parquet")
    population[:20].to_parquet(few := tmp_path / "few.parquet")
    commands = [
        ["score", corrected.path, log, "--out", "scores.csv"],
        ["explain", corrected.path, few, "--out", "reasons.csv"],
        ["export", corrected.path, "--to", "models/fair"],
        ["monitor", corrected.path, log, "--out", "check"],
        ["compare", judged.path, corrected.path, log, "--out", "both"],
    ]
    program = "import json, sys, tf_fair.cli; sys.exit(max(map(tf_fair.cli.main, json.loads(sys.argv[1]))))"
    arguments = [sys.executable, "-c", program, json.dumps(commands, default=str)]
    done = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    expected = corrected.score(population[:3000])["score"]
    np.testing.assert_allclose(pd.read_csv(tmp_path / "scores.csv")["score"], expected, atol=1e-5)
    np.testing.assert_allclose(
        PublishedModel(tmp_path / "models/fair").score(population[:20]), expected[:20], atol=1e-5
    )
    reasons = pd.read_csv(tmp_path / "reasons.csv")
    np.testing.assert_allclose(reasons["original_score"], fitted(tensors(population[:20]))[:, 0], atol=1e-5)
    assert not [path for path in corrected.path.rglob("*") if path.suffix in (".py", ".pkl", ".keras")]
    assert json.loads((corrected.path / "run.json").read_text())["format_version"] == 2


@pytest.mark.slow
def test_what_a_frozen_run_cannot_do_is_said(judged, fitted, rows, tmp_path):
    for call, words in [
        (lambda: judged.transform(rows), "no representation"),
        (lambda: load_model(judged.path / "model"), "load_run"),
        (lambda: tf_fair.train(rows, like=judged, out=tmp_path / "again"), "cannot train again"),
        (lambda: publish(fitted, tmp_path / "models"), "tf_fair.prove"),
        (lambda: tf_fair.monitor(fitted, rows), "prove"),
        (lambda: judged.score(rows.assign(region="Mars")), "cannot score"),
    ]:
        with pytest.raises(InputError, match=words):
            call()


@pytest.mark.slow
def test_columns_are_mapped_to_a_sequential_models_input_and_gaps_get_the_median(rows, tmp_path):
    model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1, use_bias=False)])
    model.set_weights([np.array([[0.01], [1.0]], np.float32)])
    gappy = rows.assign(skill=rows["skill"].mask(rows.index % 10 == 0))
    with pytest.raises(InputError, match="Say what it reads"):
        tf_fair.prove(model, gappy, TASK, **AIM, out=tmp_path / "run")
    run = tf_fair.prove(
        model, gappy, TASK, inputs=["network", "skill"], budget=BUDGET, threshold=0.5, out=tmp_path / "run"
    )
    expected, scored = (
        0.01 * rows["network"] + gappy["skill"].fillna(gappy["skill"].median()),
        run.score(gappy),
    )
    np.testing.assert_allclose(scored["score"], expected, atol=1e-5)
    assert (scored["selected"] == (scored["score"] >= 0.5)).all()
    assert run.report.to_dict()["budget"]["proven"]


class Centred(keras.Model):
    def call(self, inputs):
        return inputs["skill"] - tf.reduce_mean(inputs["skill"])


def centred():
    (model := Centred())({"skill": tf.zeros(2)})
    return model


def test_a_subclass_gets_floats_where_it_needs_them_and_integers_elsewhere():
    class Mixed(keras.Model):
        def call(self, inputs):
            return 0.5 * inputs["age"] + tf.gather([0.0, 10.0, 20.0], inputs["job"])

    (model := Mixed())({"age": tf.zeros(2), "job": tf.zeros(2, tf.int64)})
    rows = pd.DataFrame({"job": [2, 0, 1], "age": [30, 41, 52]})
    assert freeze(model, rows, TASK, inputs=None, use_group=False).scores(rows, TASK).tolist() == [
        35,
        20.5,
        36,
    ]


def two_outputs():
    return keras.Sequential([keras.Input((1,), name="skill"), keras.layers.Dense(2)])


def listwise():
    return keras.Sequential([keras.Input((None, 3), name="cv"), keras.layers.Dense(1)])


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (lambda: linear(skill=1, male=1), 'reads the sensitive column "male"'),
        (lambda: linear(skill=1, hired=1), "the task's label"),
        (lambda: linear(skill=1, height=1), '"height" is not a column'),
        (lambda: linear(region=1), "takes numbers"),
        (lambda: linear(skill=np.nan), "NaN or infinity"),
        (lambda: linear(skill=0), "the same score"),
        (two_outputs, "one score for each row"),
        (listwise, "score each row by itself"),
        (centred, "depends on the other rows"),
        (Subclassed, "Fit it first"),
        (lambda: "model.keras", "Expected a fitted Keras model"),
    ],
)
def test_a_model_that_cannot_be_judged_is_refused(model, words, rows, tmp_path):
    coded = rows[:500].assign(male=(rows["sex"] == "m") * 1)
    with pytest.raises(InputError, match=words):
        tf_fair.prove(model(), coded, tf_fair.Task("hired", "male"), **AIM, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.fixture(scope="module")
def ours():
    seen = table(3_000, 3).drop(columns=["cv", "school"])
    model = ConstrainedRanker(Schema.infer(seen, TASK), budget=BUDGET, top_share=0.3)
    model.fit(seen, epochs=1, verbose=0)
    return model, seen


@pytest.mark.slow
def test_one_of_our_models_keeps_its_cut_and_names_its_remedy(ours, rows, tmp_path):
    model, _ = ours
    run = tf_fair.prove(model, rows, TASK, budget=BUDGET, out=tmp_path / "run")
    np.testing.assert_allclose(run.score(rows)["score"], model.predict(rows), atol=1e-5)
    np.testing.assert_array_equal(run.model.thresholds, model.thresholds)
    assert run.report.to_dict()["model_card"]["remedy"] == "estimate"


@pytest.mark.slow
def test_rows_that_our_model_was_trained_on_are_refused(ours, rows, tmp_path):
    model, seen = ours
    save_model(model, tmp_path / "model")
    reopened, mixed = load_model(tmp_path / "model"), pd.concat([seen, rows[seen.columns]])
    for which, judges in [(model, seen[:300]), (model, mixed), (reopened, seen), (reopened, mixed)]:
        with pytest.raises(InputError, match="would flatter"):
            tf_fair.prove(which, judges, TASK, **AIM, out=tmp_path / "run")


@pytest.mark.slow
def test_a_missing_class_is_named_and_not_called_damage(ours, tmp_path):
    @keras.utils.register_keras_serializable("mine")
    class Squash(keras.layers.Layer):
        def call(self, features):
            return tf.tanh(features)

    save_model(DirectRanker(ours[0].schema, encoder=Squash()), tmp_path / "model")
    assert isinstance(load_model(tmp_path / "model").encoder, Squash)
    del keras.utils.get_custom_objects()["mine>Squash"]
    with pytest.raises(InputError, match="needs `mine>Squash`") as refusal:
        load_model(tmp_path / "model")
    assert "damage" not in str(refusal.value).replace(str(tmp_path), "")


class Tunable(keras_tuner.HyperModel):
    def build(self, hp):
        return compiled(Subclassed(), hp.Choice("rate", [1e-6, 0.05]))

    def fit(self, hp, model, *args, **kwargs):
        return model.fit(*args, batch_size=hp.Fixed("batch", 256), verbose=0, **kwargs)


@pytest.mark.slow
def test_a_stock_hypermodels_winner_is_held_to_the_budget(population, tmp_path):
    options = {"methods": Tunable(), "algorithm": "grid", "settings": {"epochs": 2}}
    run = tf_fair.tune(table(16_000, 4), TASK, **AIM, **options, out=tmp_path / "run")
    assert run.search.settings() == {"rate": 0.05, "batch": 256}
    assert len(run.search.trials) == 2
    assert run.report.to_dict()["budget"]["proven"]
    assert run.report.to_dict()["model_card"]["remedy"] == "estimate"
    assert ratio(run.score(population)["selected"], population) > 0.8


@pytest.mark.slow
def test_under_the_remedy_training_the_best_trial_that_keeps_the_budget_wins(rows, tmp_path):
    class Fixed(keras_tuner.HyperModel):
        def build(self, hp):
            return linear(skill=1, network=hp.Choice("method", [0.4, 0.0]))

        def fit(self, hp, model, *args, **kwargs):
            """Nothing to learn."""

    with pytest.raises(InputError, match="cannot use your hypermodel"):
        tf_fair.tune(rows, TASK, methods=Fixed(), remedy="inputs", **AIM, out=tmp_path / "run")
    run = tf_fair.tune(
        rows, TASK, methods=Fixed(), remedy="training", algorithm="random", **AIM, out=tmp_path / "run"
    )
    np.testing.assert_allclose(run.score(rows)["score"], rows["skill"], atol=1e-6)
    assert run.report.to_dict()["model_card"]["remedy"] == "training"
    assert run.report.baseline["impact_ratio"] < 0.6
    assert run.report.to_dict()["budget"]["proven"]
