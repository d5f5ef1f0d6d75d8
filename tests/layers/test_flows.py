import numpy as np
import pytest
import tensorflow as tf
from scipy.stats import norm

from tf_fair.layers import FlowEncoder


def shake(layer, seed=0):
    """Flows start as the identity, which would pass every test."""
    random = np.random.default_rng(seed)
    for weight in layer.trainable_weights:
        weight.assign_add(random.normal(0, 0.3, weight.shape).astype(np.float32))


@pytest.fixture(params=[1, 2, 5])
def case(request, schema_of):
    values = np.random.default_rng(1).normal(size=(40, request.param)).astype(np.float32)
    schema = schema_of({f"x{index}": column for index, column in enumerate(values.T)})
    encoder, inputs = FlowEncoder(schema, couplings=3, hidden_units=[4]), tf.constant(values[:6])
    np.testing.assert_allclose(encoder(inputs), inputs, atol=1e-6)
    shake(encoder)
    return encoder, inputs


def test_the_inverse_undoes_the_translation(case):
    encoder, inputs = case
    translated = encoder(inputs).numpy()
    assert np.abs(translated - inputs).max(axis=0).min() > 0.05
    np.testing.assert_allclose(encoder.inverse(tf.constant(translated)), inputs, atol=1e-4)


def test_the_log_density_uses_the_true_jacobian(case):
    encoder, inputs = case
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(inputs)
        latent = encoder.all_flow.forward(inputs)
    jacobians = tape.batch_jacobian(latent, inputs, experimental_use_pfor=False)
    expected = norm.logpdf(latent).sum(axis=1) + np.linalg.slogdet(jacobians)[1]
    np.testing.assert_allclose(encoder.all_flow.log_density(inputs), expected, rtol=1e-4)


def test_no_cached_result_outlives_a_weight_update(case):
    encoder, inputs = case
    flow = encoder.all_flow
    latent, density = flow.forward(inputs), flow.log_density(inputs)
    shake(encoder, seed=1)
    assert not np.allclose(flow.forward(inputs), latent, atol=1e-2)
    assert not np.allclose(flow.inverse(latent), inputs, atol=1e-2)
    assert not np.allclose(flow.log_density(inputs), density, atol=1e-2)


def test_dequantising_fills_each_discrete_cell_and_no_more(schema_of):
    schema = schema_of({"count": [0, 4] * 20, "pay": np.linspace(0.5, 9.3, 40), "job": list("aabb") * 10})
    noise = FlowEncoder(schema).dequantize(tf.zeros([5000, 4]), tf.constant([0, 0])).numpy()
    # One step of `count` is half its standard deviation.
    np.testing.assert_allclose(np.ptp(noise, axis=0), [0.5, 0.05, 1, 1], rtol=0.01)


def test_the_flow_is_a_chain_of_real_nvp_couplings(schema_of):
    import tensorflow_probability as tfp

    values = np.random.default_rng(1).normal(size=(40, 3)).astype(np.float32)
    encoder = FlowEncoder(schema_of(dict(zip("abc", values.T, strict=True))), couplings=2, forget=1)
    encoder(tf.constant(values))
    shake(encoder)
    chain = encoder.all_flow.bijector()
    assert type(chain).__name__.lstrip("_") == "Chain"  # TFP picks a private twin for parts with functions.
    assert [type(coupling) for coupling in chain.bijectors] == [tfp.bijectors.RealNVP] * 2

    # Two rows that differ only in the forgotten coordinate get one translation.
    latent = chain.forward(values).numpy()
    twins = chain.inverse(tf.constant(latent + np.float32([0, 0, 1])))
    assert np.abs(twins - values).max(axis=1).min() > 0.1
    np.testing.assert_allclose(encoder(twins), encoder(tf.constant(values)), atol=1e-4)
