"""Each method goes through the gate and a server, and keeps its scores."""

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

from tf_fair.audit import explain_scores
from tf_fair.data import Schema, Task
from tf_fair.export import ops_without_gpu_kernel, publish
from tf_fair.metrics import Budget
from tf_fair.models import METHODS
from tf_fair.serving import Client

pytestmark = pytest.mark.slow

SETTINGS = {
    "adversarial": {"noise": "fresh"},
    "flipped": {"noise": "fixed"},
    "constrained": {"budget": Budget(max_rnd=0.1)},
}


@pytest.fixture(scope="module")
def server(start_builtin):
    return start_builtin()


@pytest.fixture(scope="module", params=METHODS)
def model(request, people):
    """Its weights are moved, since corrections and flows start as the identity."""
    schema = Schema.infer(people, Task("hired", "sex", query="vacancy"))
    model = METHODS[request.param](schema, **SETTINGS.get(request.param, {}))
    random = np.random.default_rng(0)
    for weight in model.trainable_weights:
        weight.assign_add(random.normal(0, 0.1, weight.shape).astype(np.float32))
    return model


@pytest.fixture(scope="module")
def version(model, server, wait_until):
    version = publish(model, server.base_path)
    wait_until(lambda: f"Version {version.name} of ranker is loaded." in server.log)
    return version


@pytest.fixture(scope="module")
def applicants(people):
    strangers = {"age": [None, 120, -3], "net pay": [1e6, None, 0], "job": ["astronaut", " CLERK", None]}
    return pd.concat([people[list(strangers)], pd.DataFrame(strangers)], ignore_index=True)


def test_served_scores_are_the_models_within_1e_5(model, version, server, applicants):
    expected = model.predict(applicants)
    assert np.ptp(expected) > 0.01
    for protocol in ("rest", "grpc"):
        with Client(
            getattr(server, protocol), "ranker", protocol=protocol, version=int(version.name)
        ) as client:
            np.testing.assert_allclose(client.score(applicants), expected, rtol=0, atol=1e-5)


@pytest.mark.skipif(not tf.test.is_built_with_gpu_support(), reason="no GPU kernels")
def test_every_numeric_op_has_a_gpu_kernel(version):
    assert ops_without_gpu_kernel(version) == []


def test_attributions_add_up_to_the_difference_from_the_reference(model, applicants):
    reasons = explain_scores(model.predict, applicants, model.schema)
    difference = model.predict(applicants) - model.predict(model.schema.reference_row())
    np.testing.assert_allclose(reasons.filter(like="attribution_").sum(axis=1), difference, atol=1e-5)
