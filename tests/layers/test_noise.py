import numpy as np
import pytest
import tensorflow as tf

from tf_fair.errors import InputError
from tf_fair.layers import NoiseLayer

ZEROS = tf.zeros([4000, 2])


def test_the_formula_holds_feature_by_feature():
    layer = NoiseLayer("fixed")
    layer(ZEROS)
    layer.signal_weight.assign([3.0, 0.0])
    layer.noise_weight.assign([1.0, -2.0])
    layer.eta.assign([0.25, 0.5])
    expected = 1 / (1 + np.exp(-np.array([3 * 0.5 + 0.25, -2 * 0.5])))
    np.testing.assert_allclose(layer(tf.constant([[0.5, 99.0]]))[0], expected, rtol=1e-6)


def test_fixed_noise_is_one_untrained_vector_for_all_rows_and_steps():
    layer = NoiseLayer("fixed", activation="linear")
    outputs = np.concatenate([layer(ZEROS, training=True), layer(ZEROS, training=False)])
    assert np.unique(outputs, axis=0).tolist() == [layer.eta.numpy().tolist()]
    assert len(layer.trainable_weights) == 2


@pytest.mark.parametrize(("distribution", "mean", "std"), [("uniform", 0.5, 12**-0.5), ("normal", 0, 1)])
def test_fresh_noise_is_drawn_in_training_and_its_mean_otherwise(distribution, mean, std):
    tf.random.set_seed(0)
    layer = NoiseLayer("fresh", activation="linear", distribution=distribution)
    first, second = (layer(ZEROS, training=True).numpy() for _ in range(2))
    assert (first.mean(), first.std()) == pytest.approx((mean, std), abs=0.04)
    assert abs(np.corrcoef(first.ravel(), second.ravel())[0, 1]) < 0.05
    assert np.unique(layer(ZEROS)).tolist() == [mean]


def test_a_seed_repeats_fresh_noise():
    layer = NoiseLayer("fresh")
    first, again, other = (layer(ZEROS, seed=tf.constant([0, seed])).numpy() for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_an_unknown_mode_is_refused():
    with pytest.raises(InputError, match="'fixed', 'fresh', not 'loud'"):
        NoiseLayer("loud")
