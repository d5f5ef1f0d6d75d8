"""Each argument of `compile`, `fit` and the optimisers works as in stock Keras, or is refused."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from sklearn.metrics import log_loss, roc_auc_score

from tf_fair import _compat
from tf_fair.budgets._selection import Selection
from tf_fair.data import Schema, Task
from tf_fair.errors import InputError
from tf_fair.losses._lists import resampled
from tf_fair.models import AdversarialClassifier, DirectRanker
from tf_fair.training import CosineDecay

only_keras_3 = pytest.mark.skipif(not _compat.KERAS_3, reason="Keras 2 has no such argument.")
SGD = keras.optimizers.SGD


def trainable(model):
    return np.concatenate([weight.numpy().ravel() for weight in model.trainable_weights])


@pytest.fixture
def moved(schema, people):
    """How a linear ranker's weights change in some steps, of one batch to each call."""

    def moved(optimizer, steps=3, **arguments):
        model = DirectRanker(schema, hidden_units=[])
        model.compile(optimizer, steps_per_execution=1, **{"jit_compile": False} | arguments)
        start = trainable(model)
        model.fit(people, batch_size=64, steps_per_epoch=steps, shuffle=False, verbose=0)
        return trainable(model) - start

    return moved


@pytest.mark.slow
def test_scaling_the_loss_changes_nothing(moved):
    plain = moved(SGD(0.1))
    scaled = keras.mixed_precision.LossScaleOptimizer(SGD(0.1))
    np.testing.assert_allclose(moved(scaled, jit_compile=True), plain, atol=1e-6)
    if _compat.KERAS_3:
        np.testing.assert_allclose(moved(SGD(0.1, loss_scale_factor=128.0)), plain, atol=1e-6)


@pytest.mark.slow
def test_loss_weights_clipping_and_weight_decay_shape_a_step(moved, schema):
    step, start = moved(SGD(0.1), 1), trainable(DirectRanker(schema, hidden_units=[]))
    np.testing.assert_allclose(moved(SGD(0.1), 1, loss_weights=[3]), 3 * step, atol=1e-6)
    assert np.linalg.norm(moved(SGD(0.1, global_clipnorm=0.01), 1)) == pytest.approx(0.001, rel=1e-3)
    np.testing.assert_allclose(moved(SGD(0.1, weight_decay=0.5), 1), step - 0.05 * start, atol=1e-6)


@only_keras_3
def test_accumulated_gradients_are_those_of_different_batches(moved):
    accumulated = moved(SGD(1e-3, gradient_accumulation_steps=3))
    np.testing.assert_allclose(accumulated, moved(SGD(1e-3)) / 3, rtol=0.02)  # Alike to first order.


def test_a_fit_ends_on_the_averaged_weights_with_thresholds_for_them(schema, people):
    model, seen = DirectRanker(schema, hidden_units=[], top_share=0.3), []
    model.compile(SGD(0.5, use_ema=True, ema_momentum=0.9), jit_compile=False)
    start = trainable(model)
    notes = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: seen.append(trainable(model)))
    model.fit(people, epochs=4, steps_per_epoch=1, callbacks=notes, verbose=0)
    average = seen[0] if _compat.KERAS_3 else start  # Where each stack's own average begins.
    for weights in seen:
        average = 0.9 * average + 0.1 * weights
    np.testing.assert_allclose(trainable(model), average, atol=1e-6)
    assert (model.predict(people) >= model.thresholds[0]).sum() == 180


@only_keras_3
def test_weights_that_a_callback_swaps_in_get_their_own_thresholds(schema, people):
    model, selected = DirectRanker(schema, hidden_units=[], top_share=0.3), []
    model.compile(SGD(0.5, use_ema=True), jit_compile=False)

    class Counts(keras.callbacks.Callback):
        def count(self, *_):
            selected.append((model.predict(people) >= model.thresholds[0]).sum())

        on_test_begin = on_epoch_end = count

    callbacks = [keras.callbacks.SwapEMAWeights(swap_on_epoch=True), Counts()]
    model.fit(people, validation_data=people, epochs=2, steps_per_epoch=5, callbacks=callbacks, verbose=0)
    assert selected == [180] * 4


@pytest.fixture(scope="module")
def rare(people):
    """One row in ten has the label, which the sampler therefore favours. No column predicts it."""
    frame = people.assign(grade=np.where(people.index % 10, "no", "yes"))
    return frame, Schema.infer(frame, Task("grade", "sex"))


@pytest.mark.slow
@pytest.mark.parametrize("classes", [2, 3])
def test_a_classifiers_metrics_get_what_each_is_made_for(people, classes, tmp_path):
    frame = people.assign(grade=people["grade"].clip(upper=classes - 1))
    model = AdversarialClassifier(Schema.infer(frame, Task("grade", "sex")), hidden_units=[])
    by_logits = keras.metrics.SparseCategoricalCrossentropy("logits", from_logits=True)
    metrics = ["accuracy", "acc", "categorical_accuracy", keras.metrics.Accuracy("same"), "ce", by_logits]
    metrics.append(keras.metrics.TopKCategoricalAccuracy(1, "top"))
    model.compile(loss="categorical_crossentropy", metrics=metrics, jit_compile=False)
    history = model.fit(frame, steps_per_epoch=100, verbose=0).history
    logs, right = (
        model.evaluate(frame, return_dict=True),
        (model.predict_labels(frame) == frame["grade"]).mean(),
    )
    assert right > 0.7
    for name in ("accuracy", "acc", "categorical_accuracy", "same", "top"):
        assert logs[name] == history[name][0] == pytest.approx(right)
    entropy = log_loss(frame["grade"], model.predict_probabilities(frame))
    assert (logs["ce"], logs["logits"]) == pytest.approx((entropy, entropy), rel=1e-4)
    model.save(tmp_path / "model.keras")
    assert keras.models.load_model(tmp_path / "model.keras").evaluate(frame, return_dict=True) == logs


@pytest.mark.slow
def test_a_loss_from_logits_gets_logits(rare):
    frame, schema = rare
    model = AdversarialClassifier(schema, hidden_units=[], fairness_weight=0)
    model.compile(keras.optimizers.Adam(0.05), keras.losses.BinaryCrossentropy(from_logits=True))
    model.fit(frame, steps_per_epoch=200, verbose=0)
    assert model.predict(frame).mean() == pytest.approx(0.1, abs=0.025)


def test_a_rankers_metrics_keep_their_names_and_its_auc_is_not_clipped(rare):
    frame, schema = rare
    model = DirectRanker(schema, hidden_units=[])
    model.head.kernel.assign(model.head.kernel * 100)
    model.compile(metrics=["mae", keras.metrics.AUC(name="area")])
    logs, scores, labels = (
        model.evaluate(frame, return_dict=True),
        model.predict(frame),
        frame["grade"] == "yes",
    )
    assert (
        logs["mean_absolute_error"] == logs["mae"] == pytest.approx(np.abs(scores - labels).mean(), rel=1e-5)
    )
    assert logs["area"] == pytest.approx(roc_auc_score(labels, scores), abs=0.002)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"metrics": ["accuracy"]}, "no classes"),
        ({"metrics": ["sparse_categorical_accuracy"]}, "no classes"),
        ({"loss": "categorical_crossentropy"}, "no classes"),
        ({"metrics": {"score": "mae"}}, "without a dict"),
        ({"loss": ["mse", "mae"]}, "one output"),
        ({"loss_weights": [1, 2]}, "one output"),
    ],
)
def test_what_a_ranker_cannot_do_is_refused(schema, people, arguments, complaint):
    model = DirectRanker(schema, hidden_units=[])
    with pytest.raises(InputError, match=complaint):
        model.compile(**arguments)
        model.evaluate(people)


def test_two_schedules_and_mixed_precision_are_refused(schema, people):
    model = DirectRanker(schema, hidden_units=[])
    model.compile(SGD(keras.optimizers.schedules.CosineDecay(0.1, 10)), run_eagerly=True)
    with pytest.raises(InputError, match="schedule of its own"):
        model.fit(people, callbacks=[CosineDecay(0.1)], verbose=0)
    keras.mixed_precision.set_global_policy("mixed_float16")
    try:
        with pytest.raises(InputError, match="32 bits"):
            DirectRanker(schema)
    finally:
        keras.mixed_precision.set_global_policy("float32")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ListMLELoss", "PairwiseLogisticLoss", "summed"])
def test_losses_follow_the_heavier_rows(people, name):
    library = pytest.importorskip("keras_rs" if _compat.KERAS_3 else "tensorflow_ranking.python.keras")
    is_heavy = people.index % 4 == 0  # The other rows say the opposite.
    frame = people.assign(grade=((people["skill"] > 0) == is_heavy).astype(int))
    model = DirectRanker(Schema.infer(frame, Task("grade", "sex")), hidden_units=[])
    loss = keras.losses.MeanSquaredError("sum") if name == "summed" else getattr(library.losses, name)()
    model.compile(keras.optimizers.Adam(0.05), loss)
    for weights, sign in ((None, -1), (np.where(is_heavy, 30, 1), 1)):
        model.fit(frame, sample_weight=weights, steps_per_epoch=200, verbose=0)
        assert sign * np.corrcoef(model.predict(frame), frame["skill"])[0, 1] > 0.7


@pytest.mark.skipif(_compat.KERAS_3, reason="Only TF-Ranking has such a loss.")
def test_a_loss_that_xla_cannot_compile_trains_without_it(schema, people):
    from tensorflow_ranking import keras as ranking

    model = DirectRanker(schema, hidden_units=[])
    model.compile(keras.optimizers.Adam(0.05), ranking.losses.GumbelApproxNDCGLoss())
    model.fit(people, batch_size=64, verbose=0)
    assert np.corrcoef(model.predict(people), people["skill"])[0, 1] > 0.7


def test_resampled_items_count_as_their_weights():
    weights = tf.constant([[3.0, 1.0, 0.5, 0.0]] * 20_000 + [[2.0, 2.0, 2.0, 0.0]])
    items, list_weights = (values.numpy() for values in resampled(weights, None))
    assert np.bincount(items[:-1, :3].ravel()) * list_weights[0] / 20_000 == pytest.approx(
        [3, 1, 0.5], rel=0.03
    )
    assert (items[:, 3] == 3).all() and items[-1].tolist() == [0, 1, 2, 3] and list_weights[-1] == 2


def entropy(y, y_pred):
    return keras.losses.binary_crossentropy(y[:, None], y_pred[:, None])


class PassesOn(AdversarialClassifier):
    def compute_loss(self, x=None, y=None, y_pred=None, sample_weight=None, training=True):
        own = tf.reduce_mean(entropy(y, y_pred) * sample_weight)
        return super().compute_loss(x, y, y_pred, 2 * sample_weight) + own


class IgnoresWeights(AdversarialClassifier):
    def compute_loss(self, x=None, y=None, y_pred=None, sample_weight=None):
        return tf.reduce_mean(entropy(y, y_pred))


@pytest.mark.slow
@pytest.mark.parametrize("kind", [PassesOn, IgnoresWeights])
def test_an_own_loss_learns_the_tables_rate_and_not_the_samplers(rare, kind):
    frame, schema = rare
    model = kind(schema, hidden_units=[])
    model.drop_terms()
    model.compile(keras.optimizers.Adam(0.05), jit_compile=False)
    model.fit(frame, steps_per_epoch=200, verbose=0)
    assert model.predict(frame).mean() == pytest.approx(0.1, abs=0.025)


def test_validation_runs_in_the_listed_epochs_and_verbose_prints(model, people, capsys):
    options = {"validation_data": people, "validation_freq": [1, 3], "steps_per_epoch": 10, "verbose": 0}
    history = model.fit(people, epochs=4, **options).history
    assert (len(history["loss"]), len(history["val_loss"]), capsys.readouterr().out) == (4, 2, "")
    model.evaluate(people, verbose=2)
    assert "auc" in capsys.readouterr().out
    model.predict(people, batch_size=200, verbose="auto")
    assert "3/3" in capsys.readouterr().out


def test_a_call_is_overridden_wherever_its_class_lives(schema, people):
    class Doubling(DirectRanker):
        def call(self, inputs):
            return super().call({name: 2 * x if name == "skill" else x for name, x in inputs.items()})

    Doubling.__module__ = Doubling.call.__module__ = "tf_fair.models._doubling"
    model, plain = Doubling(schema), DirectRanker(schema)
    doubled = people.assign(skill=2 * people["skill"])
    np.testing.assert_allclose(model.predict(people), plain.predict(doubled), atol=1e-6)
    np.testing.assert_allclose(model.represent(people), plain.represent(doubled), atol=1e-6)


def test_a_share_that_stands_for_a_top_k_counts_rows_after_loading_too(people):
    frame = people.assign(weight=np.where(people["skill"] > 0, 5, 1))
    selection = Selection(top_k=60).among(600)
    model = DirectRanker(Schema.infer(frame, Task("grade", "sex", weight="weight")), selection=selection)
    assert DirectRanker.from_config(model.get_config()).selection == selection
