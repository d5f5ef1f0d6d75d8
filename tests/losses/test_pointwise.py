"""Losses and metrics on a model that gives one score for each row."""

from math import log

import keras
import numpy as np
import pytest
import tensorflow as tf

from tf_fair import losses, metrics
from tf_fair.losses import with_groups


@pytest.fixture(scope="module")
def rows():
    """The second feature gives the group away."""
    random = np.random.default_rng(0)
    groups = random.integers(0, 2, 6000)
    features = (random.normal(size=(6000, 2)) + groups[:, None] * [0, 2]).astype("float32")
    return features, (features.sum(axis=1) > 1).astype(int), groups


def linear():
    inputs = keras.Input((2,))
    return keras.Model(inputs, keras.layers.Dense(1, kernel_initializer="ones")(inputs))


@pytest.mark.parametrize("label_shape", [(4,), (4, 1)])
@pytest.mark.parametrize("score_shape", [(4,), (4, 1)])
def test_a_batch_of_rows_is_one_list(label_shape, score_shape):
    truth = with_groups(np.reshape([1, -1, -1, -1], label_shape), np.reshape([1, 1, 0, 0], score_shape))
    scores = np.reshape([log(4), log(3), log(2), 0], score_shape)  # top-one: 0.4, 0.3, 0.2 and 0.1
    assert float(losses.ExposureLoss()(truth, scores)) == pytest.approx((4 * 0.2 / log(2)) ** 2, rel=1e-5)
    without_the_last = (3 * (3.5 - 2) / 9 / log(2)) ** 2
    weights = np.reshape([1, 1, 1, 0], score_shape)
    assert float(losses.ExposureLoss()(truth, scores, weights)) == pytest.approx(without_the_last, rel=1e-5)


@pytest.mark.parametrize("shape", [(20,), (20, 1)])
def test_the_heads_losses_on_rows_are_those_of_one_list(rows, shape):
    features, labels, groups = (values[:20] for values in rows)
    for loss, outputs in ((losses.AdversaryLoss(), features), (losses.FlippedLoss(), features[:, :1])):
        expected = float(loss(with_groups(labels[None], groups[None]), outputs[None]))
        truth = with_groups(labels.reshape(shape), groups.reshape(shape))
        assert float(loss(truth, outputs)) == pytest.approx(expected) and expected > 0


@pytest.mark.slow
def test_metrics_rank_all_batches_together_in_evaluate_and_in_fit(rows):
    features, labels, groups = rows
    model, weights = linear(), 1.0 + np.arange(6000) // 2000
    watched = [losses.RND(), losses.GPA(), losses.ExposureRatio(k=100)]
    model.compile(keras.optimizers.SGD(0.0), losses.ExposureLoss(), weighted_metrics=watched)
    features = features * [1, -1]
    scores, data = features.sum(axis=1), (features, with_groups(labels, groups).numpy())
    expected = {
        "rnd": metrics.rnd(scores, groups, weights=weights),
        "gpa": metrics.gpa(scores, labels, groups, weights=weights),
        "exposure_ratio": metrics.exposure_ratio(scores, groups, k=100, weights=weights),
    }
    logs = model.evaluate(*data, sample_weight=weights, batch_size=70, verbose=0, return_dict=True)
    history = model.fit(*data, sample_weight=weights, batch_size=100, epochs=2, verbose=0).history
    for name, value in expected.items():
        assert [logs[name], *history[name]] == pytest.approx([value] * 3, abs=1e-5)


def test_stock_fit_evens_out_a_pointwise_model(rows):
    features, labels, groups = rows
    model = linear()
    model.compile(keras.optimizers.Adam(0.05), losses.ExposureLoss())
    dataset = tf.data.Dataset.from_tensor_slices((features, labels[:, None], groups[:, None])).batch(256)
    model.fit(dataset.map(lambda x, y, group: (x, with_groups(y, group))), epochs=3, shuffle=False, verbose=0)
    scores = model.predict(features, batch_size=6000, verbose=0)[:, 0]
    assert abs(scores[groups == 1].mean() - scores[groups == 0].mean()) < 0.2  # It starts at 2.
