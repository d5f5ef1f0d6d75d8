"""Strategies need a process of their own, since devices are fixed when TensorFlow starts."""

import contextlib
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest

from tf_fair import metrics
from tf_fair.models import AdversarialRanker

pytestmark = pytest.mark.slow

SCRIPT = Path(__file__).with_name("distributed_fit.py")


def two_workers():
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        cluster = {"worker": [f"127.0.0.1:{server.getsockname()[1]}" for server in (first, second)]}
    tasks = ({"type": "worker", "index": index} for index in range(2))
    return [{"TF_CONFIG": json.dumps({"cluster": cluster, "task": task})} for task in tasks]


@pytest.fixture(scope="module", params=["mirrored", "multi-worker"])
def results(request, people, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    people.to_parquet(folder / "people.parquet")
    shared = os.environ | {"PYTHONPATH": str(SCRIPT.parents[2]), "no_grpc_proxy": "127.0.0.1"}
    with contextlib.ExitStack() as stack:
        processes = {}
        for index, own in enumerate(two_workers() if request.param == "multi-worker" else [{}]):
            command = [sys.executable, SCRIPT, folder / "people.parquet", folder / f"{index}.json"]
            log = stack.enter_context((folder / f"{index}.log").open("w"))
            processes[index] = subprocess.Popen(command, env=shared | own, stdout=log, stderr=log)
            stack.callback(processes[index].kill)
        for index, process in processes.items():
            assert process.wait(timeout=240) == 0, (folder / f"{index}.log").read_text()[-4000:]
    return [json.loads((folder / f"{index}.json").read_text()) for index in processes]


def test_both_replicas_end_with_the_same_weights(results):
    first, second = (weights for result in results for weights in result["weights"])
    assert first == second


def test_the_budget_is_met_and_the_model_loads_without_the_strategy(results, people):
    for result in results:
        assert result["replicas"] == 2
        assert result["logs"]["val_rnd"] == pytest.approx(metrics.rnd(result["scores"], people["sex"]))
        assert result["logs"]["val_rnd"] < 0.1
        assert result["logs"]["val_auc"] > 0.85
        assert result["loaded_scores"] == result["scores"]


def test_gradients_are_averaged_over_replicas(results, schema, people):
    alone = AdversarialRanker(schema, hidden_units=[8])
    alone.compile(keras.optimizers.SGD(0.5), jit_compile=False)
    alone.fit(people[:16], steps_per_epoch=3, batch_size=16, verbose=0)
    np.testing.assert_allclose(results[0]["scores_after_whole_batches"], alone.predict(people), atol=1e-4)
