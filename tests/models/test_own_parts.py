"""A user's own encoder, fairness term and text vectors."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from tf_fair.data import Schema, Task
from tf_fair.errors import InputError
from tf_fair.models import AdversarialRanker, DirectRanker, FairnessTerm, load_model, save_model

register = keras.utils.register_keras_serializable(package="own_parts")


@register
class Residual(keras.layers.Layer):
    """Keras numbers its unnamed layers anew in every instance."""

    def __init__(self, **options):
        super().__init__(**options)
        self.first, self.second = keras.layers.Dense(6, "relu"), keras.layers.Dense(6)

    def call(self, inputs):
        hidden = self.first(inputs)
        return hidden + self.second(hidden)


class MeanGap(FairnessTerm):
    def penalty(self, batch, outputs, model):
        members = batch.groups * batch.weights[..., None]
        means = tf.reduce_sum(members * outputs.logits, [0, 1]) / tf.reduce_sum(members, [0, 1])
        return 10 * tf.square(means[0] - means[1])


@register
class MeanGapRanker(DirectRanker):
    def __init__(self, schema, **options):
        super().__init__(schema, **options)
        self.add_term(MeanGap())


def stock_layers():
    dense = keras.layers.Dense(8, "relu", kernel_regularizer="l2")
    return keras.Sequential([dense, keras.layers.BatchNormalization(momentum=0.5), keras.layers.Dropout(0.1)])


@pytest.mark.slow
@pytest.mark.parametrize("make_encoder", [stock_layers, Residual])
@pytest.mark.filterwarnings("ignore:.* was called on layer 'residual'")
def test_an_own_encoder_trains_and_saves(make_encoder, schema, people, tmp_path):
    keras.utils.set_random_seed(0)
    model = AdversarialRanker(schema, encoder=make_encoder(), fairness_weight=0.1)
    before = model.encoder.get_weights()
    model.fit(people, epochs=2, verbose=0)
    assert model.evaluate(people, return_dict=True)["auc"] > 0.9
    assert not np.array_equal(before[0], model.encoder.get_weights()[0])
    save_model(model, tmp_path / "model")
    model.save(tmp_path / "model.keras")
    for loaded in (load_model(tmp_path / "model"), keras.models.load_model(tmp_path / "model.keras")):
        np.testing.assert_array_equal(loaded.predict(people), model.predict(people))


@pytest.mark.slow
def test_an_own_term_is_trained_for_logged_and_saved(schema, people, tmp_path):
    MeanGapRanker(schema)
    model = MeanGapRanker(schema, hidden_units=[8])
    assert set(model.fit(people, epochs=4, verbose=0).history) == {"loss", "mean_gap_loss"}
    scores, is_male = model.predict(people), people["sex"] == "m"
    assert abs(scores[is_male].mean() - scores[~is_male].mean()) < 0.15 * scores.std()
    save_model(model, tmp_path / "model")
    np.testing.assert_array_equal(load_model(tmp_path / "model").predict(people), scores)


def test_a_term_that_would_be_lost_is_refused(schema):
    model, learning = MeanGapRanker(schema), MeanGap("learning")
    with pytest.raises(InputError, match="already has a term called `mean_gap`"):
        model.add_term(MeanGap())
    learning.add_weight(name="offset", shape=(), initializer="zeros")
    model.compile()
    with pytest.raises(InputError, match="before `compile`"):
        model.add_term(learning)


@pytest.mark.slow
@pytest.mark.parametrize("pretrained", [False, True])
def test_text_alone_can_carry_the_label(people, pretrained, tmp_path):
    filler = np.random.default_rng(0).choice(["Really", "quite", "so"], len(people))
    frame = people[["sex", "hired"]].assign(
        note=filler + people["hired"].map({"yes": " keen!", "no": " late"})
    )
    path = tmp_path / "glove.txt"
    path.write_text("keen 1 0 0\nlate 0 1 0\nquite 0 0 1\n")
    schema = Schema.infer(frame, Task("hired", "sex", text="note"))
    model = DirectRanker(schema, word_vectors=path if pretrained else None)
    before = model.table_input.word_vectors.numpy()
    model.fit(frame, batch_size=64, verbose=0)
    assert model.evaluate(frame, return_dict=True)["auc"] == 1
    assert np.array_equal(model.table_input.word_vectors.numpy(), before) == pretrained

    save_model(model, tmp_path / "model")
    model.save(tmp_path / "model.keras")
    path.unlink()
    for loaded in (load_model(tmp_path / "model"), keras.models.load_model(tmp_path / "model.keras")):
        np.testing.assert_array_equal(loaded.predict(frame), model.predict(frame))
