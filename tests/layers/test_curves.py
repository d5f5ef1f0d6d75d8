import numpy as np
import pytest
import tensorflow as tf

from tf_fair.layers import CurveEncoder, TableInput


@pytest.fixture(scope="module")
def columns():
    random = np.random.default_rng(0)
    gain = np.where(random.random(2000) < 0.95, 0, random.integers(1, 40, 2000) * 100)
    return {"gain": gain, "age": random.normal(40, 9, 2000), "job": random.choice(["a", "b"], 2000)}


def built(schema, columns):
    features = TableInput(schema, scaling="knots")({name: tf.constant(v) for name, v in columns.items()})
    encoder = CurveEncoder(schema, hidden_units=[4])
    encoder(features)
    return encoder, features


def test_every_rare_value_of_a_spiky_column_is_a_knot(schema_of, columns):
    gain, age = CurveEncoder(schema_of(columns)).layout.knots
    assert gain[np.isin(gain, columns["gain"])].tolist() == np.unique(columns["gain"]).tolist()
    np.testing.assert_allclose(age, np.quantile(columns["age"], np.linspace(0, 1, 33)), rtol=1e-6)


def test_a_curve_is_the_broken_line_through_its_knots(schema_of, columns):
    schema = schema_of(columns)
    new = {"gain": np.linspace(-500, 5000, 300), "age": np.linspace(0, 90, 300), "job": ["a"] * 300}
    encoder, features = built(schema, new)
    rises = np.random.default_rng(1).normal(size=encoder.rises.shape).astype(np.float32)
    encoder.rises.assign(rises)
    curves = encoder.curves(features).numpy()
    for index, (name, knots) in enumerate(zip(["gain", "age"], encoder.layout.knots, strict=True)):
        pieces = len(knots) - 1
        heights = np.cumsum([0, *rises[index, :pieces]]) * 20 / pieces**0.5
        expected = np.interp(new[name], knots, heights - heights[:-1].mean())
        np.testing.assert_allclose(curves[:, index], expected, atol=1e-3)


def test_a_table_without_numbers_gets_the_dense_layers_and_their_prior(schema_of, columns):
    jobs = {"job": columns["job"]}
    encoder, features = built(schema_of(jobs), jobs)
    np.testing.assert_allclose(encoder(features), encoder.network(features))
    squares = np.square(encoder.network.kernels[0].numpy()).sum()
    assert float(sum(encoder.losses)) == pytest.approx(40 * squares / 2000, rel=1e-5)
