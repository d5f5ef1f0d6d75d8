"""TensorFlow Serving's protocols, in plain HTTP and the official gRPC stubs, on every server at hand.

The built-in server always runs. So does `tensorflow_model_server` if it is on the PATH, and so does a
running server if TF_FAIR_REST_ADDRESS, TF_FAIR_GRPC_ADDRESS and TF_FAIR_MODEL_PATH are set. That server
must be set up as in serving/compose.yaml, and be one to throw away: the suite publishes versions to it.
"""

import base64
import json
import os
import shutil
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import numpy as np
import pytest
import requests
import tensorflow as tf
from tensorflow_serving.apis import (
    get_model_metadata_pb2,
    get_model_status_pb2,
    model_service_pb2_grpc,
    predict_pb2,
    prediction_service_pb2_grpc,
)

from tf_fair.serving import Client

ROW = {"age": 40, "net_pay": 100.5, "job": "clerk"}
COLUMNS = {name: [value, value] for name, value in ROW.items()}
BATCHING = Path(__file__).parents[2] / "serving/config/batching.config"
SERVERS = {
    "builtin": True,
    "binary": shutil.which("tensorflow_model_server"),
    "running": os.environ.get("TF_FAIR_REST_ADDRESS"),
}


@pytest.fixture(scope="module")
def builtin(start_builtin):
    return start_builtin()


@pytest.fixture(scope="module")
def binary(server_at, exports, tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        rest_port, grpc_port = first.getsockname()[1], second.getsockname()[1]
    server = server_at(tmp_path_factory.mktemp("ranker"), f"127.0.0.1:{rest_port}", f"127.0.0.1:{grpc_port}")
    server.add_version(exports[0])
    flags = [f"--rest_api_port={rest_port}", f"--port={grpc_port}", f"--model_base_path={server.base_path}"]
    flags += ["--model_name=ranker", "--enable_batching=true", f"--batching_parameters_file={BATCHING}"]
    with subprocess.Popen(["tensorflow_model_server", *flags]) as process:
        yield server
        process.kill()


@pytest.fixture(scope="module")
def running(server_at, exports):
    addresses = os.environ["TF_FAIR_REST_ADDRESS"], os.environ["TF_FAIR_GRPC_ADDRESS"]
    server = server_at(Path(os.environ["TF_FAIR_MODEL_PATH"]), *addresses)
    server.add_version(exports[0])
    return server


@pytest.fixture(scope="module", params=[name for name, at_hand in SERVERS.items() if at_hand])
def server(request, wait_until):
    server = request.getfixturevalue(request.param)
    wait_until(lambda: status_of(server, server.newest).get("state") == "AVAILABLE")
    return server


@pytest.fixture(scope="module")
def channel(server):
    with grpc.insecure_channel(server.grpc) as channel:
        yield channel


@pytest.fixture(scope="module")
def stub(channel):
    return prediction_service_pb2_grpc.PredictionServiceStub(channel)


@pytest.fixture(scope="module")
def columns(people):
    jobs = people["job"].fillna("").tolist()
    return {"age": people["age"].tolist(), "net_pay": people["net pay"].tolist(), "job": jobs}


def get(server, path):
    return requests.get(f"http://{server.rest}/v1/models/{path}", timeout=60)


def post(server, body, path="ranker:predict"):
    data = body if isinstance(body, bytes) else json.dumps(body)
    return requests.post(f"http://{server.rest}/v1/models/{path}", data=data, timeout=60)


def status_of(server, version):
    try:
        return get(server, f"ranker/versions/{version}").json()["model_version_status"][0]
    except (requests.ConnectionError, KeyError):
        return {}


def predict_request(inputs, signature="", output_filter=(), **spec):
    return predict_pb2.PredictRequest(
        model_spec={"name": "ranker", "signature_name": signature, **spec},
        inputs={name: tf.make_tensor_proto(values) for name, values in inputs.items()},
        output_filter=output_filter,
    )


def close_to(expected):
    return pytest.approx(np.asarray(expected), abs=1e-5)


def test_status(server):
    status = {"error_code": "OK", "error_message": ""}
    expected = {"version": str(server.newest), "state": "AVAILABLE", "status": status}
    assert expected in get(server, "ranker").json()["model_version_status"]


def test_metadata(server):
    reply = get(server, "ranker/metadata").json()
    assert reply["model_spec"] == {"name": "ranker", "signature_name": "", "version": str(server.newest)}
    signature = reply["metadata"]["signature_def"]["signature_def"]["serving_default"]
    dtypes = {name: info["dtype"] for name, info in signature["inputs"].items()}
    assert dtypes == {"age": "DT_FLOAT", "net_pay": "DT_FLOAT", "job": "DT_STRING"}
    assert [dim["size"] for dim in signature["outputs"]["score"]["tensor_shape"]["dim"]] == ["-1"]


def test_rows_with_missing_values(server, columns, scores):
    instances = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    assert post(server, {"instances": instances}).json() == {"predictions": close_to(scores)}


def test_columns_ignore_extra_keys(server, columns, scores):
    body = {"inputs": {**columns, "sex": ["f"]}, "signature_name": "", "note": 1}
    path = f"r%61nker/versions/{server.newest}:predict"
    assert post(server, body, path).json() == {"outputs": close_to(scores)}


def test_the_shipped_example_works(server, exports):
    reply = post(server, (exports[0] / "assets.extra/example_request.json").read_bytes()).json()
    assert [0 < score < 1 for score in reply["predictions"]] == [True, True]


def test_several_outputs_keep_their_names(server):
    rows = post(server, {"signature_name": "probabilities", "instances": [ROW]}).json()["predictions"]
    assert [row["classes"] for row in rows] == [["no", "yes"]]
    outputs = post(server, {"signature_name": "probabilities", "inputs": COLUMNS}).json()["outputs"]
    assert outputs["probabilities"] == close_to([rows[0]["probabilities"]] * 2)


def test_one_input_needs_no_name_and_may_be_base64(server, columns, scores):
    example = tf.train.Example()
    example.features.feature["age"].float_list.value.append(columns["age"][0])
    example.features.feature["net pay"].float_list.value.append(columns["net_pay"][0])
    example.features.feature["job"].bytes_list.value.append(columns["job"][0].encode())
    encoded = [{"b64": base64.b64encode(example.SerializeToString()).decode()}]
    for form, key in [("instances", "predictions"), ("inputs", "outputs")]:
        reply = post(server, {"signature_name": "score_examples", form: encoded}).json()
        assert reply == {key: close_to(scores[:1])}


def test_lists_sent_together_rank_as_they_would_alone(server, columns, scores):
    def ranks(length):
        instance = {name: values[:16] for name, values in columns.items()} | {"list_length": length}
        reply = post(server, {"signature_name": "rank", "instances": [instance]}).json()
        return reply["predictions"][0]["rank"][:length]

    lengths = range(1, 17)
    expected = [[1 + sum(scores[:length] > score) for score in scores[:length]] for length in lengths]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(ranks, lengths)) == expected


@pytest.mark.skipif(
    not (SERVERS["binary"] or SERVERS["running"]), reason="no real TensorFlow Serving at hand"
)
def test_real_servers_are_tested_with_batching_on(server, builtin):
    reply = post(server, {"instances": [ROW] * 10_001})
    assert reply.status_code == (200 if server is builtin else 400)


BAD_BODIES = {
    "not JSON": b'{"instances": [',
    "no body": b"",
    "not an object": [ROW],
    "neither form": {},
    "both forms": {"instances": [ROW], "inputs": COLUMNS},
    "no rows": {"instances": []},
    "missing key in a row": {"instances": [ROW, {"age": 1, "job": ""}]},
    "extra key in a row": {"instances": [ROW | {"sex": "f"}]},
    "objects mixed with values": {"instances": [ROW, 1]},
    "values without names": {"instances": [1, 2]},
    "missing column": {"inputs": {"age": [1]}},
    "name in another case": {"instances": [{"Age": 1, "net_pay": 1, "job": ""}]},
    "null": {"instances": [ROW | {"age": None}]},
    "null string": {"instances": [ROW | {"job": None}]},
    "quoted number": {"instances": [ROW | {"age": "40"}]},
    "boolean number": {"instances": [ROW | {"age": True}]},
    "number for a string": {"instances": [ROW | {"job": 3}]},
    "object for a string": {"instances": [ROW | {"job": {"name": "clerk"}}]},
    "ragged": {"inputs": COLUMNS | {"age": [[1], [2, 3]]}},
    "short column": {"inputs": COLUMNS | {"age": [1]}},
    "extra axis": {"inputs": COLUMNS | {"age": [[1], [2]]}},
    "unknown signature": {"signature_name": "sort", "instances": [ROW]},
    "signature not a string": {"signature_name": 1, "instances": [ROW]},
    "float for an integer": {"signature_name": "rank", "instances": [COLUMNS | {"list_length": 2.0}]},
    "length past the list": {"signature_name": "rank", "instances": [COLUMNS | {"list_length": 3}]},
}


@pytest.mark.parametrize("fault", BAD_BODIES)
def test_bad_bodies_get_400(server, fault):
    reply = post(server, BAD_BODIES[fault])
    assert (reply.status_code, list(reply.json())) == (400, ["error"])


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("other:predict", 404),
        ("ranker/versions/999:predict", 404),
        ("ranker/labels/unknown:predict", 400),
        ("ranker/versions/one:predict", 400),
        ("ranker:guess", 400),
    ],
)
def test_bad_paths(server, path, status):
    reply = post(server, {"instances": [ROW]}, path)
    assert (reply.status_code, list(reply.json())) == (status, ["error"])


@pytest.mark.parametrize("path", ["other", "other/metadata", "ranker/versions/999"])
def test_what_is_not_there_has_no_status(server, path):
    assert get(server, path).status_code == 404


def test_grpc_predict(server, stub, columns, scores):
    reply = stub.Predict(predict_request(columns), timeout=60)
    assert np.array(reply.outputs["score"].float_val) == close_to(scores)
    spec = reply.model_spec
    assert (spec.name, spec.version.value, spec.signature_name) == (
        "ranker",
        server.newest,
        "serving_default",
    )


def test_grpc_output_filter(stub, columns):
    reply = stub.Predict(predict_request(columns, "probabilities", ["classes"]), timeout=60)
    assert list(reply.outputs) == ["classes"]
    assert tf.make_ndarray(reply.outputs["classes"])[-1].tolist() == [b"no", b"yes"]


def test_grpc_metadata_and_status(server, channel, stub):
    spec = {"name": "ranker", "version": {"value": server.newest}}
    request = get_model_metadata_pb2.GetModelMetadataRequest(
        model_spec=spec, metadata_field=["signature_def"]
    )
    signatures = get_model_metadata_pb2.SignatureDefMap()
    assert stub.GetModelMetadata(request, timeout=60).metadata["signature_def"].Unpack(signatures)
    assert set(signatures.signature_def["serving_default"].inputs) == set(ROW)

    request = get_model_status_pb2.GetModelStatusRequest(model_spec=spec)
    reply = model_service_pb2_grpc.ModelServiceStub(channel).GetModelStatus(request, timeout=60)
    assert [status.state for status in reply.model_version_status] == [
        get_model_status_pb2.ModelVersionStatus.AVAILABLE
    ]


@pytest.mark.parametrize(
    ("changes", "options", "status"),
    [
        ({"sex": ["f", "m"]}, {}, "INVALID_ARGUMENT"),
        ({"age": np.float64([1, 2])}, {}, "INVALID_ARGUMENT"),
        ({"age": [1.0]}, {}, "INVALID_ARGUMENT"),
        ({"job": ["clerk"]}, {}, "INVALID_ARGUMENT"),
        ({"job": [["clerk"], ["clerk"]]}, {}, "INVALID_ARGUMENT"),
        ({}, {"signature": "rank"}, "INVALID_ARGUMENT"),
        ({}, {"output_filter": ["rank"]}, "INVALID_ARGUMENT"),
        ({}, {"output_filter": ["score", "score"]}, "INVALID_ARGUMENT"),
        ({}, {"version_label": "unknown"}, "INVALID_ARGUMENT"),
        ({}, {"signature": "sort"}, "FAILED_PRECONDITION"),
        ({}, {"name": "other"}, "NOT_FOUND"),
        ({}, {"version": {"value": 999}}, "NOT_FOUND"),
    ],
)
def test_grpc_refusals(stub, changes, options, status):
    with pytest.raises(grpc.RpcError) as raised:
        stub.Predict(predict_request(COLUMNS | {"age": [1.0, 2.0]} | changes, **options), timeout=60)
    assert raised.value.code().name == status


@pytest.mark.parametrize("protocol", ["rest", "grpc"])
def test_the_client_agrees_with_the_model(server, protocol, people, scores):
    with Client(getattr(server, protocol), "ranker", protocol=protocol, chunk_rows=25) as client:
        assert client.score(people[people.columns[::-1]]) == close_to(scores)


@pytest.mark.slow
def test_a_swap_under_load_loses_no_request(server, stub, exports, columns, scores, wait_until):
    stop, answered_by = threading.Event(), set()

    def call_until_stopped(protocol):
        while not stop.is_set():
            if protocol == "rest":
                assert post(server, {"inputs": columns}).json() == {"outputs": close_to(scores)}
            else:
                reply = stub.Predict(predict_request(columns), timeout=60)
                assert tf.make_ndarray(reply.outputs["score"]) == close_to(scores)
                answered_by.add(reply.model_spec.version.value)
            stop.wait(0.01)

    with ThreadPoolExecutor(4) as pool:
        callers = [pool.submit(call_until_stopped, protocol) for protocol in ["rest", "grpc"] * 2]
        try:
            wait_until(lambda: answered_by)
            old, new = server.newest, server.add_version(exports[0])
            wait_until(lambda: new in answered_by and status_of(server, old)["state"] == "END")
        finally:
            stop.set()
            for caller in callers:
                caller.result()
    assert answered_by == {old, new}


def test_a_broken_version_leaves_the_old_one_serving(server, stub, exports, columns, wait_until):
    """Last, since the real server goes on retrying the version for some minutes."""
    old = server.newest
    broken = server.add_version(exports[0], damage="assets.extra/tf_serving_warmup_requests")
    try:
        wait_until(lambda: status_of(server, broken).get("state") in ("LOADING", "END"))
        assert stub.Predict(predict_request(columns), timeout=60).model_spec.version.value == old
    finally:
        shutil.rmtree(server.base_path / str(broken))
