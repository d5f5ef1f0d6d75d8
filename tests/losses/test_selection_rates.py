"""The loss on rates of selection."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tf_fair.errors import InputError
from tf_fair.losses import SelectionRateLoss, with_groups


def loss_of(scores, groups, top_share, **options):
    targets = with_groups(np.zeros((len(scores), 1)), np.reshape(groups, (-1, 1)))
    return float(SelectionRateLoss(top_share=top_share)(targets, np.float32(scores)[:, None], **options))


def test_it_sums_each_groups_squared_gap_by_the_share_that_is_due_to_it():
    # The top 4 of 10 hold 3 of one group's 5 and 1 of the other's: 1.5 and 0.5 times everyone's rate.
    groups = [0, 0, 1, 0, 1, 1, 0, 1, 0, 1]
    assert loss_of(-np.arange(10), groups, 0.4) == pytest.approx(2 * 0.4 * 0.5 * 0.5**2)
    assert loss_of(-np.arange(10), [0, 1] * 5, [0.2, 0.4]) == pytest.approx(0, abs=1e-9)


@given(st.integers(0, 1000))
def test_a_rising_function_of_the_scores_and_rows_of_no_weight_change_nothing(seed):
    random = np.random.default_rng(seed)
    scores, groups = random.permutation(40) / 10, random.integers(-1, 2, 40)
    expected = loss_of(scores, groups, 0.25)
    assert loss_of(np.exp(scores) / 100, groups, 0.25) == pytest.approx(expected, abs=1e-6)
    weights = np.append(np.ones(40), 0)
    padded = loss_of(np.append(scores, 99), np.append(groups, 1), 0.25, sample_weight=weights)
    assert padded == pytest.approx(expected, abs=1e-6)


def test_it_needs_a_cut_and_keeps_it_in_its_config():
    with pytest.raises(InputError, match="top_share"):
        SelectionRateLoss(top_share=10)
    config = SelectionRateLoss(3, top_share=[0.1, 0.3]).get_config()
    again = SelectionRateLoss.from_config(config)
    assert (again.group_count, again.top_share) == (3, (0.1, 0.3))


@pytest.mark.slow
def test_it_evens_the_top_of_a_stock_pointwise_model(people):
    features = people[["skill", "network"]].to_numpy(np.float32)
    hired, is_male = (people["hired"] == "yes").to_numpy(np.float32), (people["sex"] == "m").to_numpy()

    def ratio(weight):
        keras.utils.set_random_seed(0)
        model, rates = keras.Sequential([keras.layers.Dense(1)]), SelectionRateLoss(top_share=0.3)

        def loss(targets, logits):
            labels = tf.reshape(targets[..., 0], [-1, 1])
            fit = keras.losses.binary_crossentropy(labels, logits, from_logits=True)
            return tf.reduce_mean(fit) + weight * rates(targets, logits)

        model.compile(keras.optimizers.Adam(0.1), loss)
        model.fit(features, with_groups(hired[:, None], is_male[:, None]), 500, epochs=40, verbose=0)
        scores = model(features).numpy()[:, 0]
        selected = scores > np.quantile(scores, 0.7)
        assert hired[selected].mean() > hired.mean() + 0.25
        return selected[~is_male].mean() / selected[is_male].mean()

    assert ratio(0) < 0.3
    assert 0.8 < ratio(30) < 1.25
