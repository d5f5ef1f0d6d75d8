"""Losses, heads and metrics in a model that has nothing else of ours."""

from math import log

import keras
import keras_tuner
import numpy as np
import pytest
import tensorflow as tf

from tf_fair import losses, metrics
from tf_fair.errors import InputError
from tf_fair.losses import with_groups


@pytest.fixture(scope="module")
def lists():
    """The second feature gives the group away, and says nothing of the label."""
    random = np.random.default_rng(0)
    groups = random.integers(0, 3, (64, 12))
    features = random.normal(size=(64, 12, 2)) + groups[..., None] * [0, 3]
    labels = np.where(np.arange(12) < random.integers(2, 13, (64, 1)), features[..., 0] > 0, -1)
    return features.astype("float32"), labels, np.where(random.random(groups.shape) < 0.1, -1, groups)


@pytest.mark.parametrize("weighted", [False, True])
def test_metrics_over_batches_are_those_of_all_lists(lists, weighted):
    features, labels, groups = lists
    scores, weights = features.sum(axis=-1).round(), 1.0 + weighted * (np.arange(64) // 16)
    rows = np.nonzero(labels >= 0)
    context = {"queries": rows[0], "weights": weights[rows[0]]}
    expected = {
        losses.RND(3): metrics.rnd(scores[rows], groups[rows], **context),
        losses.GPA(3): metrics.gpa(scores[rows], labels[rows], groups[rows], **context),
        losses.ExposureRatio(3, k=4): metrics.exposure_ratio(scores[rows], groups[rows], k=4, **context),
    }
    for metric, value in expected.items():
        for batch in np.split(np.arange(64), [10, 40]):
            metric.update_state(with_groups(labels[batch], groups[batch]), scores[batch], weights[batch])
        assert float(metric.result()) == pytest.approx(value, abs=1e-6)
        metric.reset_state()
        assert np.isnan(metric.result())


def test_the_exposure_loss_is_deltrs_and_ignores_padding():
    truth = with_groups([[1, 0, 0, 0, -1]], [[1, 1, 0, 0, 0]])
    scores = tf.constant([[log(4), log(3), log(2), 0, 500]])  # top-one: 0.4, 0.3, 0.2 and 0.1
    assert float(losses.ExposureLoss()(truth, scores)) == pytest.approx((4 * 0.2 / log(2)) ** 2, rel=1e-5)
    assert float(losses.ExposureLoss(protected=1)(truth, scores)) == 0


def test_lists_of_an_unknown_length_give_the_same_flipped_loss(lists):
    features, labels, groups = lists
    loss, arguments = losses.FlippedLoss(3), (with_groups(labels, groups), features[..., [0, 1, 1]])
    signature = [tf.TensorSpec([None, None, 2]), tf.TensorSpec([None, None, 3])]
    traced = tf.function(lambda truth, leanings: loss(truth, leanings), signature, autograph=False)
    assert float(traced(*arguments)) == pytest.approx(float(loss(*arguments)))


def test_targets_that_are_not_groups_are_refused(lists):
    features, labels, groups = lists
    with pytest.raises(InputError, match="with_groups"):
        losses.ExposureLoss()(labels, features[..., 0])
    with pytest.raises(tf.errors.InvalidArgumentError, match="`group_count` of 2"):
        losses.ExposureLoss()(with_groups(labels, groups), features[..., 0])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Skipping variable loading for optimizer")
def test_a_stock_tuner_finds_that_the_heads_hide_the_group(lists, tmp_path):
    def build(hp):
        items = keras.Input((None, 2))
        start = keras.initializers.Constant(1.0)
        hidden = keras.layers.Dense(1, kernel_initializer=start, name="scores")(items)
        weight = hp.Choice("fairness_weight", [0.0, 1.0])
        heads = [
            head(3, fairness_weight=weight)(hidden) for head in (losses.AdversaryHead, losses.FlippedHead)
        ]
        model = keras.Model(items, [hidden, *heads])
        model.compile(
            keras.optimizers.Adam(0.05),
            [losses.ExposureLoss(3), losses.AdversaryLoss(3), losses.FlippedLoss(3)],
            loss_weights=[0.0, 1.0, 1.0],
            metrics=[[losses.ExposureRatio(3, k=4)], [], []],
        )
        return model

    features, labels, groups = lists
    targets = [with_groups(labels, groups).numpy()] * 3
    objective = keras_tuner.Objective("scores_exposure_ratio", "max")
    tuner = keras_tuner.GridSearch(build, objective, directory=tmp_path)
    tuner.search(features, targets, batch_size=8, epochs=6, verbose=0)
    fair, plain = tuner.oracle.get_best_trials(2)
    assert fair.hyperparameters["fairness_weight"] == 1 and fair.score > 0.7 and plain.score < 0.3
    (best,) = tuner.get_best_models()
    best.save(tmp_path / "model.keras")
    loaded = keras.models.load_model(tmp_path / "model.keras")
    np.testing.assert_array_equal(loaded(features)[1], best(features)[1])
