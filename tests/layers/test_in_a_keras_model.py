"""Each layer inside a user's own functional model, trained by stock `fit`."""

import json

import keras
import numpy as np
import pytest
import tensorflow as tf

from tf_fair import layers

RANDOM = np.random.default_rng(0)
NUMBERS = RANDOM.normal(size=(64, 3)).astype(np.float32)
LAYERS = {
    "MLP": lambda _: layers.MLP([5], activation="relu", output_units=2, seed=3),
    "NoiseLayer": lambda _: layers.NoiseLayer("fixed", activation="tanh", distribution="normal", seed=3),
    "GradientReversal": lambda _: layers.GradientReversal(0.25),
    "CorrectionEncoder": lambda schema: layers.CorrectionEncoder(schema, hidden_units=[4], keep_valid=True),
    "CurveEncoder": lambda schema: layers.CurveEncoder(schema, hidden_units=[4], seed=3),
    "FlowEncoder": lambda schema: layers.FlowEncoder(schema, couplings=2, hidden_units=[4], seed=3),
    "QuantizedEncoder": lambda _: layers.QuantizedEncoder(4, hidden_units=[4], seed=3),
}


@pytest.fixture(scope="module")
def schema(schema_of):
    return schema_of(dict(zip("abc", NUMBERS.T, strict=True)))


@pytest.mark.parametrize("name", sorted(set(layers.__all__) - {"TableInput"}))
def test_a_layer_trains_saves_and_rebuilds_from_its_config(name, schema, tmp_path):
    rows = np.hstack([NUMBERS, np.tanh(NUMBERS)]) if name == "CurveEncoder" else NUMBERS  # With their ranks.
    layer, inputs = LAYERS[name](schema), keras.Input(rows.shape[1:])
    model = keras.Model(inputs, keras.layers.Dense(1)(layer(inputs)))
    before = [weight.numpy() for weight in layer.trainable_weights]
    model.compile("adam", "mse")
    model.fit(rows, rows[:, 0], verbose=0)
    for start, weight in zip(before, layer.trainable_weights, strict=True):
        assert not np.array_equal(start, weight.numpy())

    model.save(tmp_path / "model.keras")
    np.testing.assert_array_equal(keras.models.load_model(tmp_path / "model.keras")(rows), model(rows))

    rebuilt = type(layer).from_config(json.loads(json.dumps(layer.get_config())))
    assert rebuilt.get_config() == layer.get_config()
    np.testing.assert_array_equal(rebuilt(rows), LAYERS[name](schema)(rows))


@pytest.mark.slow
def test_table_input_feeds_a_functional_model_with_raw_columns(schema_of, tmp_path):
    columns = {
        "pay": NUMBERS[:, 0],
        "job": RANDOM.choice(["clerk", "nurse"], 64),
        "note": RANDOM.choice(["keen and tidy", "often late"], 64),
    }
    layer = layers.TableInput(schema_of(columns, text="note"), word_dimensions=4)
    tensors = {name: tf.constant(values) for name, values in columns.items()}
    inputs = {name: keras.Input((), dtype=values.dtype.name, name=name) for name, values in tensors.items()}
    model = keras.Model(inputs, keras.layers.Dense(1)(layer(inputs)))
    model.compile(keras.optimizers.Adam(0.1), "mse")
    labels = (columns["job"] == "nurse") + 2.0 * (columns["note"] == "often late")
    assert model.fit(tensors, labels, epochs=30, verbose=0).history["loss"][-1] < 0.1

    model.save(tmp_path / "model.keras")
    np.testing.assert_array_equal(keras.models.load_model(tmp_path / "model.keras")(tensors), model(tensors))
