import numpy as np
import pandas as pd
import pytest

from tf_fair.data import Schema, Task
from tf_fair.errors import InputError
from tf_fair.layers import MLP, CurveEncoder
from tf_fair.metrics import auc
from tf_fair.models import AdversarialRanker, DirectRanker


@pytest.mark.slow
def test_the_default_ranker_learns_rare_values_of_a_column_that_is_mostly_zero():
    random = np.random.default_rng(0)
    step = np.where(random.random(6000) < 0.85, 0, random.integers(1, 31, 6000))
    frame = pd.DataFrame({"gain": 100 * step, "rich": step % 2, "sex": random.choice(["f", "m"], 6000)})
    model = DirectRanker(Schema.infer(frame[:4000], Task("rich", "sex")))
    model.fit(frame[:4000], epochs=4, verbose=0)
    rare = frame[4000:].query("gain > 0")
    assert auc(model.predict(rare), rare["rich"]) > 0.98  # Neighbouring values have opposite labels.


def test_a_config_rebuilds_the_network_that_it_was_made_from(schema):
    config = DirectRanker(schema).get_config()
    assert isinstance(DirectRanker.from_config(config).encoder, CurveEncoder)
    del config["curves"], config["regularization"]
    assert isinstance(DirectRanker.from_config(config).encoder, MLP)


def test_curves_give_way_to_settings_that_rule_them_out_unless_asked_for(schema):
    assert isinstance(AdversarialRanker(schema).encoder, MLP)
    assert isinstance(AdversarialRanker(schema, curves=True).encoder, CurveEncoder)
    for options in ({"noise": "fresh"}, {"hidden_units": []}):
        assert isinstance(DirectRanker(schema, **options).encoder, MLP)
        with pytest.raises(InputError, match="`curves` needs"):
            DirectRanker(schema, curves=True, **options)
