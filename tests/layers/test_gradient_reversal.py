import keras
import numpy as np
import pytest
import tensorflow as tf

from tf_fair.errors import InputError
from tf_fair.layers import GradientReversal


def gradient_of_squares(layer, values):
    with tf.GradientTape() as tape:
        tape.watch(values)
        loss = tf.reduce_sum(tf.square(layer(values)))
    return tape.gradient(loss, values)


@pytest.mark.parametrize(("strength", "expected"), [(1, [-2, 6]), (0.5, [-1, 3]), (0, [0, 0])])
def test_values_pass_and_gradients_turn(strength, expected):
    layer, values = GradientReversal(strength), tf.constant([[1.0, -3.0]])
    assert layer(values).numpy().tolist() == [[1, -3]]
    assert gradient_of_squares(layer, values).numpy().tolist() == [expected]


def test_a_compiled_graph_follows_a_new_strength():
    layer = GradientReversal(1.0)
    compiled = tf.function(lambda values: gradient_of_squares(layer, values), jit_compile=True)
    assert compiled(tf.constant([2.0])).numpy() == -4
    layer.strength.assign(3.0)
    assert compiled(tf.constant([2.0])).numpy() == -12


def test_in_stock_fit_the_head_descends_and_the_encoder_climbs():
    encoder, head = (
        keras.layers.Dense(1, use_bias=False, kernel_initializer=keras.initializers.Constant(start))
        for start in (2.0, 3.0)
    )
    model = keras.Sequential([keras.Input((1,)), encoder, GradientReversal(0.5), head])
    model.compile(keras.optimizers.SGD(0.01), "mse")
    model.fit(np.ones((1, 1)), np.zeros((1, 1)), verbose=0)
    # The loss is (a * b)^2, with a = 2 and b = 3.
    assert head.get_weights()[0].item() == pytest.approx(3 - 0.01 * (2 * 6 * 2))
    assert encoder.get_weights()[0].item() == pytest.approx(2 + 0.01 * 0.5 * (2 * 6 * 3))


@pytest.mark.parametrize("strength", [-1, float("nan"), "strong"])
def test_a_bad_strength_is_refused(strength):
    with pytest.raises(InputError, match="`strength` must be a number"):
        GradientReversal(strength)
