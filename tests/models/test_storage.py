import json

import numpy as np
import pytest

from tf_fair.errors import DivergedError, InputError
from tf_fair.models import AdversarialRanker, load_model, save_model


@pytest.fixture
def folder(schema, tmp_path):
    save_model(AdversarialRanker(schema, hidden_units=[4], adversary_units=[], noise="fixed"), tmp_path / "m")
    return tmp_path / "m"


def test_weights_have_the_same_names_on_both_stacks(folder):
    with np.load(folder / "weights.npz") as arrays:
        assert sorted(arrays) == [
            *("adversary/network/bias", "adversary/network/kernel", "adversary/reversal/strength"),
            *("encoder/bias", "encoder/kernel", "head/kernel"),
            *("noise/eta", "noise/noise_weight", "noise/signal_weight"),
        ]


@pytest.mark.parametrize("name", ["weights.npz", "model.json"])
def test_a_truncated_file_is_refused(folder, name):
    (folder / name).write_bytes((folder / name).read_bytes()[:200])
    with pytest.raises(InputError, match="damaged"):
        load_model(folder)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"format_version": 99}, "Upgrade"), ({"class": "theirs>Model"}, "Import the module")],
)
def test_an_unknown_format_or_class_is_refused(folder, change, message):
    path = folder / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match=message):
        load_model(folder)


def test_a_saved_model_gives_way_neither_unasked_nor_to_broken_weights(folder, schema):
    model = AdversarialRanker(schema)
    with pytest.raises(InputError):
        save_model(model, folder)
    model.head.kernel.assign(np.full((16, 1), np.nan, np.float32))
    with pytest.raises(DivergedError):
        save_model(model, folder, overwrite=True)
    assert load_model(folder).settings["hidden_units"] == [4]
