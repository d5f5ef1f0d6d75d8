import keras
import numpy as np
import pytest
import tensorflow as tf
from sklearn.metrics import ndcg_score

from tf_fair import metrics
from tf_fair.data import Schema, Task
from tf_fair.errors import InputError
from tf_fair.models import AdversarialRanker, DirectRanker, FairnessTerm


def test_the_logs_hold_whole_list_metrics(model, people):
    validation = people[300:]
    history = model.fit(people[:300], validation_data=validation, batch_size=512, verbose=0).history
    scores, labels, groups = model.predict(validation), validation["grade"], validation["sex"]
    assert history["val_ndcg@50"] == pytest.approx([ndcg_score([2**labels - 1], [scores], k=50)], abs=1e-5)
    assert history["val_rnd"] == pytest.approx([metrics.rnd(scores, groups)])
    assert history["val_gpa"] == pytest.approx([metrics.gpa(scores, labels, groups)])


@pytest.mark.parametrize("k", [3, 500])
def test_with_queries_ndcg_is_the_mean_over_lists_that_hold_any_gain(people, k):
    frame = people.assign(vacancy=np.random.default_rng(1).geometric(0.05, len(people)))
    model = DirectRanker(Schema.infer(frame, Task("grade", "sex", query="vacancy")), k=k)
    measured, scores = model.evaluate(frame, return_dict=True), model.predict(frame)
    labels, groups, queries = frame["grade"], frame["sex"], frame["vacancy"]
    assert measured[f"ndcg@{k}"] == pytest.approx(
        metrics.ndcg(scores, labels, queries=queries, k=k), abs=1e-5
    )
    assert measured["rnd"] == pytest.approx(metrics.rnd(scores, groups, queries=queries))
    assert measured["gpa"] == pytest.approx(metrics.gpa(scores, labels, groups, queries=queries))


def test_a_constant_scorer_gains_nothing_from_a_sorted_file(model, people):
    model.head.kernel.assign(np.zeros((8, 1), np.float32))
    best_first = people.sort_values("grade", ascending=False)
    expected = ndcg_score([2 ** people["grade"] - 1], [np.zeros(len(people))], k=50)
    assert model.evaluate(best_first, return_dict=True)["ndcg@50"] == pytest.approx(expected, abs=0.15)


def test_an_undefined_metric_is_nan(model, people):
    men = model.evaluate(people[people["sex"] == "m"], return_dict=True)
    assert [name for name, value in men.items() if np.isnan(value)] == ["rnd", "gpa"]
    tied = model.evaluate(people.assign(grade=1), return_dict=True)
    assert [name for name, value in tied.items() if np.isnan(value)] == ["loss", "ndcg@50", "auc", "gpa"]


@pytest.mark.slow
def test_one_seed_gives_one_result(model, schema, people):
    def scores(other):
        other.fit(people, epochs=2, verbose=0)
        return other.predict(people)

    def new(seed):
        other = AdversarialRanker(schema, hidden_units=[8], noise="fresh", fairness_weight=0.1, seed=seed)
        other.compile(steps_per_execution=10)
        return other

    first = scores(model)
    np.testing.assert_array_equal(scores(new(0)), first)
    assert not np.allclose(scores(new(1)), first, atol=0.01)


class NoiseProbe(FairnessTerm):
    """Records a random number from each step's seed."""

    def __init__(self):
        super().__init__()
        self.draws = self.add_weight(name="draws", shape=(40,), initializer="zeros", trainable=False)

    def penalty(self, batch, outputs, model):
        self.draws.assign(tf.concat([self.draws[1:], tf.random.stateless_uniform([1], outputs.seed)], 0))
        return tf.constant(0.0)


@pytest.mark.slow
def test_every_step_has_its_own_seed(schema, people):
    model, probe = DirectRanker(schema, hidden_units=[]), NoiseProbe()
    model.add_term(probe)
    model.compile("sgd", steps_per_execution=7)
    model.fit(people, epochs=2, steps_per_epoch=20, verbose=0)
    assert len(np.unique(probe.draws.numpy())) == 40


@pytest.mark.slow
def test_compile_takes_a_schedule_and_more_metrics(schema, people, tmp_path):
    model, rate = DirectRanker(schema), keras.optimizers.schedules.PiecewiseConstantDecay([49], [0.01, 0.0])
    model.compile(keras.optimizers.Adam(rate), metrics=["mean_absolute_error"], jit_compile=False)
    history = model.fit(people, validation_data=people, epochs=4, validation_freq=2, verbose=0).history
    error = np.abs(model.predict(people) - people["grade"]).mean()
    assert history["val_mean_absolute_error"] == pytest.approx([error, error])
    assert len(history["loss"]) == 4
    model.save(tmp_path / "model.keras")
    assert keras.models.load_model(tmp_path / "model.keras").evaluate(people) == model.evaluate(people)


def test_labels_may_come_apart_and_columns_as_a_dict(restart, people):
    features, labels = people.drop(columns="grade"), people["grade"]
    expected = restart().fit(people, validation_data=people, verbose=0).history
    tensors = {name: tf.constant(values.to_numpy()) for name, values in features.items()}
    for x, y in ((features, labels), (tensors, labels.to_numpy()[:, None])):
        assert restart().fit(x, y, validation_data=(x, y), verbose=0).history == expected


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model, frame: model.fit(frame.to_numpy()), "columns are matched by name"),
        (lambda model, frame: model.fit(frame, [0, 1]), "`y` has 2 labels, but `x` has 600 rows"),
        (lambda model, frame: model.fit(frame, np.ones((600, 3))), "one value per row"),
        (lambda model, frame: model.fit(frame.drop(columns="sex")), 'no column "sex"'),
        (lambda model, frame: model.fit(frame[:0]), "No row has a value in `grade`"),
        (lambda model, frame: model.fit(frame.assign(grade=1)), "the same `grade`"),
        (lambda model, frame: model.fit(frame, batch_size=1), "`batch_size`"),
        (lambda model, frame: model.fit(frame, frame["grade"][::-1]), "in different orders"),
        (lambda model, frame: model.predict({"skill": frame["skill"], "job": frame["job"][::-1]}), "orders"),
        (lambda model, frame: model.fit(frame, sample_weight=-frame["grade"]), "at least 0"),
        (lambda model, frame: model.fit(frame, class_weight={7: 1}), "names 7"),
        (lambda model, frame: model.fit(frame, validation_split=1), "leaves no rows"),
        (lambda model, frame: model.fit(frame.assign(sex="x")), "would learn no fairness"),
        (lambda model, frame: model.predict(frame, batch_size=-1), "`batch_size`"),
        (lambda model, frame: model.predict({"skill": [1, 2], "job": ["a"]}), "equally long"),
        (lambda model, frame: model.train_on_batch(frame), "Use `fit`"),
    ],
)
def test_misuse_gets_a_plain_message(model, people, call, message):
    with pytest.raises(InputError, match=message):
        call(model, people)
