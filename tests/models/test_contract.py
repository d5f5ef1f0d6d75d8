"""What every method promises."""

import keras
import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from tf_fair.metrics import Budget
from tf_fair.models import METHODS, load_model, save_model

SETTINGS = {
    "adversarial": {"noise": "fresh"},
    "flipped": {"noise": "fixed", "pair_loss": "squared"},
    "classifier": {"noise": "fixed"},
    "deltr": {"noise": "fresh"},
    "fairnf": {"couplings": 2, "coupling_units": [4]},
    "constrained": {"budget": Budget(max_rnd=0.2)},
}


@pytest.mark.slow
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.filterwarnings("ignore:The inputs say little about the group")
def test_a_method_trains_scores_and_saves(method, people, schema, tmp_path):
    model = METHODS[method](
        schema, **{} if method == "additive" else {"hidden_units": [8]} | SETTINGS.get(method, {})
    )
    train, held_out = people[:1000], people[1000:]
    features = held_out.drop(columns=["sex", "hired"])
    callbacks = [
        keras.callbacks.EarlyStopping(patience=5),
        keras.callbacks.ModelCheckpoint(str(tmp_path / "model.keras")),
    ]
    history = model.fit(train, validation_data=held_out, epochs=2, callbacks=callbacks, verbose=0).history

    scores, representation = model.predict(features), model.represent(features)
    measured = model.evaluate(held_out, return_dict=True)
    assert measured["auc"] == pytest.approx(roc_auc_score(held_out["hired"] == "yes", scores))
    assert measured["auc"] > 0.7
    assert {"loss", "ndcg@500", "rnd", "gpa"} <= set(measured)
    assert measured == {name: history[f"val_{name}"][-1] for name in measured}
    assert model.evaluate(held_out) == list(measured.values())
    assert representation.shape == (500, model.representation_width)
    np.testing.assert_allclose(model(schema.inputs(features)), scores, atol=1e-5)
    np.testing.assert_allclose(model.predict(features, batch_size=300), scores, atol=1e-5)

    save_model(model, tmp_path / "model")
    plain, checkpoint = load_model(tmp_path / "model"), keras.models.load_model(tmp_path / "model.keras")
    for loaded in (plain, checkpoint):
        assert (type(loaded), loaded.settings) == (type(model), model.settings)
        np.testing.assert_array_equal(loaded.predict(features), scores)
    np.testing.assert_array_equal(plain.represent(features), representation)
    assert checkpoint.optimizer.iterations.numpy() == 100
