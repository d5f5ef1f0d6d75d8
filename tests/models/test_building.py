"""From a method and flat settings to a model and its baseline."""

import numpy as np
import pytest

from tf_fair import Budget
from tf_fair.layers import MLP
from tf_fair.models import METHODS, FairModel, PairwiseHead, load_model, save_model
from tf_fair.models._building import build_baseline, build_model
from tf_fair.models._storage import weight_arrays


@pytest.mark.slow
@pytest.mark.parametrize("method", sorted(METHODS.keys() - {"direct-ranker", "additive"}))
def test_a_baseline_is_the_same_network_without_its_terms(method, schema, tmp_path):
    settings, budget = (
        {"hidden_units": [3], "couplings": 2},
        Budget(max_rnd=0.1) if method == "constrained" else None,
    )
    model = build_model(schema, method, settings, budget=budget, k=7, seed=3)
    baseline = build_baseline(model, settings)
    terms = tuple(f"{term.name}/" for term in model.terms)
    network = {name: values for name, values in weight_arrays(model).items() if not name.startswith(terms)}
    save_model(baseline, tmp_path / "baseline")
    for twin in (baseline, load_model(tmp_path / "baseline")):
        assert (type(twin), twin.k, len(twin.terms)) == (type(model), 7, 0)
        np.testing.assert_equal(weight_arrays(twin), network)


def test_a_users_class_brings_its_defaults_and_opens_again_without_being_registered(schema, people, tmp_path):
    class Wide(FairModel):
        def __init__(self, schema, *, width=2, **options):
            super().__init__(schema, MLP([width]), PairwiseHead(schema), **options)
            self.record_settings(width=width)

        @classmethod
        def default_settings(cls, schema, rows):
            return super().default_settings(schema, rows) | {"width": 5}

    model = build_model(schema, Wide, {}, budget=None, k=7, seed=0)
    assert (model.representation_width, Wide(schema).representation_width) == (5, 2)
    assert build_baseline(model, {}) is None
    save_model(model, tmp_path / "model")
    np.testing.assert_array_equal(load_model(tmp_path / "model").predict(people), model.predict(people))
