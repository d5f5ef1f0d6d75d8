"""What a Keras user does without reading the manual."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from tf_fair import _compat, metrics
from tf_fair.data import Schema, Task
from tf_fair.errors import InputError
from tf_fair.models import AdversarialClassifier, AdversarialRanker, DirectRanker

QUICK = {"steps_per_epoch": 20, "verbose": 0}


def tensors(schema, frame):
    return {name: tf.constant(values) for name, values in schema.inputs(frame).items()}


class Reversed(DirectRanker):
    def call(self, inputs):
        return tf.cast(inputs["network"] > 0, tf.float32) / 10 - super().call(inputs)


@pytest.mark.slow
def test_an_own_call_trains_predicts_serves_and_exports(schema, people, tmp_path):
    model, plain = Reversed(schema, hidden_units=[]), DirectRanker(schema, hidden_units=[])
    assert model.fit(people, validation_data=people, epochs=4, **QUICK).history["val_auc"][-1] > 0.85
    plain.set_weights(model.get_weights())
    expected, columns = (people["network"] > 0) / 10 - plain.predict(people), tensors(schema, people)
    model.export(tmp_path / "exported")
    exported = tf.saved_model.load(str(tmp_path / "exported")).signatures["serving_default"]
    for scores in (model.predict(people), model.serve(columns)["score"], exported(**columns)["score"]):
        np.testing.assert_allclose(scores, expected, atol=1e-5)


class FromTheGuide(AdversarialRanker):
    """The steps as Keras's guide to customising `fit` writes them."""

    def __init__(self, schema, **options):
        super().__init__(schema, **options)
        self.count = keras.metrics.Sum(name="count")

    def train_step(self, data):
        x, y = data
        with tf.GradientTape() as tape:
            loss = self.compute_loss(y=y, y_pred=self(x, training=True))
        gradients = tape.gradient(loss, self.trainable_variables)
        self.optimizer.apply_gradients(zip(gradients, self.trainable_variables, strict=True))
        if loss > 0:
            self.count.update_state(1.0)
        return {"loss": loss, "count": self.count.result()}

    def compute_loss(self, x=None, y=None, y_pred=None, sample_weight=None):
        return super().compute_loss(x, y, y_pred, sample_weight) + 100

    def test_step(self, data):
        return super().test_step(data) | {"top_label": tf.reduce_max(data[1])}


@pytest.mark.slow
def test_own_steps_are_driven_and_keep_the_fairness_terms(model, schema, people):
    own = FromTheGuide(schema, hidden_units=[8], noise="fresh", fairness_weight=0.1, k=50)
    own.compile(steps_per_execution=10)
    logs, plain = (one.fit(people, validation_data=people, epochs=2, **QUICK).history for one in (own, model))
    assert (logs["count"], logs["val_top_label"]) == ([20, 20], [2, 2])
    for name in ("loss", "val_loss"):
        np.testing.assert_allclose(logs[name], np.add(plain[name], 100), atol=1e-3)
    np.testing.assert_allclose(own.predict(people), model.predict(people), atol=1e-4)
    assert own.metrics_names == list(own.evaluate(people, return_dict=True))


def test_an_eager_step_sees_rows_in_order_and_is_told_if_it_skips_the_terms(schema, people):
    seen = []

    class Watching(AdversarialRanker):
        def train_step(self, data):
            seen.extend(data[1].numpy())
            return {"loss": 0.0}

    model = Watching(schema)
    model.compile(run_eagerly=True)
    with pytest.warns(UserWarning, match="without its fairness terms"):
        model.fit(people, batch_size=32, steps_per_epoch=1, shuffle=False, verbose=0)
    assert seen == people["grade"][:32].tolist()


def test_a_nested_model_is_refused_unless_it_is_frozen(schema, people):
    class Outer(keras.Model):
        def __init__(self):
            super().__init__()
            self.inner, self.dense = AdversarialRanker(schema), keras.layers.Dense(1)

        def call(self, columns):
            return self.dense(self.inner(columns)[:, None])

    outer, columns = Outer(), tensors(schema, people)
    with pytest.raises(InputError, match="would train without fairness"):
        outer(columns, training=True)
    with pytest.warns(UserWarning, match="hold no fairness"):
        outer.inner(columns, training=True)
    outer.inner.trainable = False
    assert outer(columns, training=True).shape == (600, 1)


@pytest.mark.slow
def test_the_stacks_ranking_loss_and_metrics_work_per_list(people, tmp_path):
    if _compat.KERAS_3:
        import keras_rs

        loss, ndcg = keras_rs.losses.PairwiseLogisticLoss(), lambda: keras_rs.metrics.NDCG(k=3, name="theirs")
    else:
        from tensorflow_ranking import keras as tfr

        loss, ndcg = tfr.losses.SoftmaxLoss(), lambda: tfr.metrics.NDCGMetric("theirs", topn=3)
    frame = people.assign(vacancy=np.random.default_rng(1).integers(0, 40, len(people)))
    model = AdversarialRanker(Schema.infer(frame, Task("grade", "sex", query="vacancy")), fairness_weight=0.1)
    model.compile(loss=loss, metrics=[ndcg(), "mae"], weighted_metrics=["mae"])
    logs = model.fit(frame, validation_data=(frame, None, frame["grade"] + 1), epochs=2, **QUICK).history
    scores, labels = model.predict(frame), frame["grade"]
    expected = metrics.ndcg(scores, labels, queries=frame["vacancy"], k=3)
    assert logs["theirs"][-1] == logs["val_theirs"][-1] == pytest.approx(expected, abs=1e-5)
    assert expected > 0.85 and logs["adversary_loss"][-1] > 0
    *_, plain, weighted = model.metrics_names
    errors = np.abs(scores - labels)
    assert logs[f"val_{plain}"][-1] == pytest.approx(errors.mean())
    assert logs[f"val_{weighted}"][-1] == pytest.approx(np.average(errors, weights=labels + 1))
    model.save(tmp_path / "model.keras")
    assert keras.models.load_model(tmp_path / "model.keras").evaluate(frame) == model.evaluate(frame)


@pytest.mark.slow
def test_weights_by_row_by_class_and_in_a_dataset_move_a_classifier_alike(people):
    frame = people.assign(grade=np.where(people.index % 2, "yes", "no"))
    model = AdversarialClassifier(
        Schema.infer(frame, Task("grade", "sex")), hidden_units=[], fairness_weight=0
    )
    weights = np.where(frame["grade"] == "yes", 3.0, 1.0)
    columns = {name: values.to_numpy() for name, values in frame.items()}
    triples = tf.data.Dataset.from_tensor_slices((columns, columns["grade"], weights)).batch(100)
    for x, options, share in (
        (frame, {"sample_weight": weights}, 3 / 4),
        (frame, {"class_weight": {"no": 3}}, 1 / 4),
        (frame, {"class_weight": {0: 1, 1: 3}}, 3 / 4),
        (frame, {}, 1 / 2),
        (triples, {}, 3 / 4),
    ):
        model.fit(x, steps_per_epoch=200, verbose=0, **options)
        assert model.predict(frame).mean() == pytest.approx(share, abs=0.04)


@pytest.mark.parametrize("weights", [np.ones(600), np.linspace(0, 2, 600), np.full(600, 5)])
def test_weights_are_never_read_as_groups(people, weights):
    frame = people.assign(sex=(people["sex"] == "m").astype(int))
    columns = {name: frame[name].to_numpy() for name in ("skill", "network", "job")}
    with pytest.raises(InputError, match="If they are weights"):
        DirectRanker(Schema.infer(frame, Task("grade", "sex"))).fit(
            tf.data.Dataset.from_tensor_slices((columns, frame["grade"], weights)).batch(600)
        )


def test_validation_split_takes_the_last_rows_in_whole_queries(model, people):
    logs = model.fit(people, validation_split=0.25, **QUICK).history
    assert logs["val_auc"] == [model.evaluate(people[450:], return_dict=True)["auc"]]
    frame = people.assign(vacancy=people.index % 10)
    rows = DirectRanker(Schema.infer(frame, Task("grade", "sex", query="vacancy"))).rows(frame)
    assert [set(part.targets.queries) for part in rows.split(0.2)] == [set(range(8)), {8, 9}]


def test_predict_and_evaluate_call_their_hooks(model, people):
    class Notes(keras.callbacks.Callback):
        def on_predict_batch_end(self, batch, logs=None):
            sizes.append(len(logs["outputs"]))

        def on_test_end(self, logs=None):
            sizes.append(len(logs))

    sizes = []
    model.predict(people, batch_size=250, callbacks=[Notes()])
    model.evaluate(people, callbacks=[Notes()])
    assert sizes == [250, 250, 100, len(model.metrics_names)]


@pytest.mark.slow
@pytest.mark.parametrize("marked_by", ["label", "mask", "ragged"])
def test_padded_lists_give_what_their_rows_give(people, marked_by):
    is_item = np.arange(30) < np.random.default_rng(0).permutation(np.arange(11, 31))[:, None]
    people = people.assign(job=np.repeat(people["job"][:20].to_numpy(), 30))
    frame = people.assign(vacancy=people.index // 30)[is_item.ravel()]
    model = DirectRanker(Schema.infer(frame, Task("grade", "sex", query="vacancy")))
    x = {name: values.to_numpy().reshape(20, 30) for name, values in people.items()}
    x["job"], y = x["job"][:, 0], x.pop("grade")
    if marked_by == "label":
        x, y = x | {"skill": x["skill"][..., None]}, np.where(is_item, y, -1)
    elif marked_by == "mask":
        x["mask"] = is_item
    else:
        x = {name: tf.ragged.boolean_mask(v, is_item) if v.ndim == 2 else v for name, v in x.items()}
        y = {"labels": tf.ragged.boolean_mask(y, is_item)}
    dataset = tf.data.Dataset.from_tensor_slices((x, y)).batch(7)
    assert model.evaluate(x, y) == model.evaluate(dataset) == model.evaluate(frame)
    called = model(tf.data.Dataset.from_tensors(x).get_single_element()).numpy()
    for scores in (model.predict(x), model.predict(dataset), called):
        np.testing.assert_allclose(scores[is_item], model.predict(frame), atol=1e-6)
        assert marked_by == "label" or not scores[~is_item].any()
