"""Losses against values worked by hand, and which loss trains which part."""

from math import e, log, tanh

import numpy as np
import pytest
import tensorflow as tf

from tf_fair import _compat
from tf_fair.models import (
    DELTR,
    AdversarialClassifier,
    AdversarialFlippedRanker,
    AdversarialRanker,
    DirectRanker,
    FairNF,
    FlippedRanker,
)
from tf_fair.training import Batch, Outputs

SEED = tf.constant([0, 0], tf.int64)


def one_list(labels, groups, weights=None):
    labels, weights = (tf.constant([values], tf.float32) for values in (labels, weights or [1] * len(labels)))
    return Batch(labels, tf.cast(labels, tf.int32), 2**labels - 1, tf.one_hot([groups], 2), weights)


def logits(*scores):
    return tf.constant(scores, tf.float32)[None, :, None]


def test_squared_pair_loss_puts_the_better_item_first_and_skips_ties(schema):
    head = DirectRanker(schema, pair_loss="squared").head
    loss = head.task_loss(one_list([0, 1, 1], [0, 0, 0]), logits(0.5, 2, 0))
    assert float(loss) == pytest.approx(((1 - tanh(1.5)) ** 2 + (1 - tanh(-0.5)) ** 2) / 2)


def test_logistic_pair_loss_weighs_pairs_by_gain(schema):
    head, batch, scores = DirectRanker(schema).head, one_list([2, 1, 0], [0, 0, 0]), logits(1, 30, 0)
    with tf.GradientTape() as tape:
        tape.watch(scores)
        loss = head.task_loss(batch, scores)
    assert float(loss) == pytest.approx((2 * log(1 + e**58) + 3 * log(1 + e**-2) + 1 * log(1 + e**-60)) / 6)
    pull = 3 * 2 / (1 + e**2)
    np.testing.assert_allclose(tape.gradient(loss, scores)[0, :, 0], np.array([-4 - pull, 4, pull]) / 6, 1e-5)


def test_lambda_pair_loss_weighs_pairs_by_their_places_too(schema):
    head = DirectRanker(schema, pair_loss="lambda").head
    first, second, third = (0.03 / (0.03 + place / 3) for place in range(3))
    loss = head.task_loss(one_list([0, 1, 0], [0, 0, 0]), logits(2, 1, 0))
    expected = (first - second) * log(1 + e**2) + (second - third) * log(1 + e**-2)
    assert float(loss) == pytest.approx(expected / (first - third))


def test_classification_loss_is_a_weighted_cross_entropy(schema):
    batch, odds = one_list([1, 0], [0, 0], [3, 1]), tf.math.log([[[1.0, 4], [1, 1]]])
    loss = AdversarialClassifier(schema).head.task_loss(batch, odds)
    assert float(loss) == pytest.approx(-(3 * log(4 / 5) + log(1 / 2)) / 4)


@pytest.mark.parametrize("padding", [0, 2])
def test_deltr_is_listnet_plus_the_squared_exposure_gap(schema, padding):
    model, gamma = DELTR(schema, fairness_weight=2, protected_only=True), 2 * 4**2
    batch = one_list([1, 0, 0, 0] + [1] * padding, [1, 1, 0, 0] + [0] * padding, [1] * 4 + [0] * padding)
    scores = logits(log(4), log(3), log(2), log(1), *[5] * padding)  # top-one: 0.4, 0.3, 0.2 and 0.1
    listnet = -(e * log(0.4) + log(0.3) + log(0.2) + log(0.1)) / (e + 3)
    assert float(model.head.task_loss(batch, scores)) == pytest.approx(listnet)
    penalty = model.terms[0].penalty(batch, Outputs(None, None, scores, SEED), model)
    assert float(penalty) == pytest.approx(gamma * ((0.35 - 0.15) / log(2)) ** 2, rel=1e-5)


@pytest.mark.parametrize(
    ("groups", "protected_only", "gap"),
    [([0, 1], True, 0), ([0, 1], False, 0.5), ([1, 1], False, 0), ([-1, 0], False, 0)],
    ids=["protected-ahead", "either-group", "one-group", "unknown-group"],
)
def test_deltr_penalises_only_a_guarded_group_that_is_behind(schema, groups, protected_only, gap):
    model = DELTR(schema, protected_only=protected_only)
    penalty = model.terms[0].penalty(
        one_list([0, 1], groups), Outputs(None, None, logits(log(3), 0), SEED), model
    )
    assert float(penalty) == pytest.approx(2**2 * (gap / log(2)) ** 2, rel=1e-5)


def test_the_adversary_counts_a_small_group_as_much_as_a_large_one(schema):
    model = AdversarialRanker(schema, hidden_units=[1], adversary_units=[])
    adversary = model.terms[0]
    adversary.network.biases[0].assign([0.0, 0.5])
    outputs = Outputs(None, tf.zeros([5, 1]), None, SEED)
    lone, many, both = (
        float(adversary.penalty(one_list([0] * 5, groups), outputs, model))
        for groups in ([0] * 5, [1] * 5, [0, 1, 1, 1, -1])
    )
    assert e**-lone + e**-many == pytest.approx(1)
    assert lone > many
    assert both == pytest.approx((lone + many) / 2)


def test_the_flipped_head_aims_at_the_difference_of_groups(schema):
    model = FlippedRanker(schema, hidden_units=[1])
    model.terms[0].kernel.assign([[0.5]])
    outputs = Outputs(None, tf.constant([[100.0], [-100.0]]), None, SEED)  # standardised to 1 and -1
    for groups, target in (([0, 1], 1), ([1, 0], -1), ([1, 1], 0)):
        penalty = model.terms[0].penalty(one_list([0, 0], groups), outputs, model)
        assert float(penalty) == pytest.approx((target - tanh(1)) ** 2, rel=1e-4)


def gradients(model, frame, parts):
    """For the task's loss and then each term's: its flat gradient in each of `parts`."""
    rows = model.rows(frame)
    x, y = rows.tensors.as_data(tf.ones([1, len(rows)]), 2, SEED)
    with tf.GradientTape(persistent=True) as tape:
        scores = model(x, training=True)
        total = model.compute_loss(x, y, scores)
        penalties = list(model.compute_metrics(x, y, scores).values())
        losses = [total - sum(penalties), *penalties]

    def flat(loss, part):
        variables = [_compat.tf_variable(weight) for weight in part.trainable_weights]
        found = tape.gradient(loss, variables, unconnected_gradients="zero")
        return np.concatenate([np.ravel(gradient) for gradient in found])

    return [[flat(loss, part) for part in parts] for loss in losses]


def test_both_reversed_terms_train_and_the_weight_scales_only_the_encoders_share(schema, people):
    def of(weight):
        model = AdversarialFlippedRanker(schema, fairness_weight=weight)
        return gradients(model, people[:16], [model.encoder, *model.terms])

    once, thrice = of(1), of(3)
    for term in (1, 2):
        assert np.abs(once[term][0]).max() > 1e-3 < np.abs(once[term][term]).max()
        np.testing.assert_allclose(thrice[term][0], 3 * once[term][0], atol=1e-5)
        np.testing.assert_allclose(thrice[term][term], once[term][term], atol=1e-6)


def test_fairnf_trains_each_flow_on_its_own_rows_and_everything_on_the_task(schema, people, shake):
    model = shake(FairNF(schema, couplings=2, coupling_units=[4]))
    parts, frame = [model.encoder.all_flow, model.encoder.pivot_flow, model.head], people[:16]
    task, likelihood = gradients(model, frame, parts)
    assert [gradient.any() for gradient in task] == [True, True, True]
    assert [gradient.any() for gradient in likelihood] == [True, True, False]

    others_moved = frame.assign(skill=frame["skill"] + (frame["sex"] == "f"))
    _, moved = gradients(model, others_moved, parts)
    assert not np.allclose(moved[0], likelihood[0], atol=1e-3)
    np.testing.assert_allclose(moved[1], likelihood[1], atol=1e-6)
