"""`serve`, and what the built-in server does beyond the shared protocol."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys

import grpc
import pytest
import requests
import tensorflow as tf
from tensorflow.core.framework.tensor_pb2 import TensorProto
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

from tf_fair.errors import InputError, ServingError
from tf_fair.serving import Client, serve
from tf_fair.serving._model_watcher import ModelWatcher

FREE_PORTS = {"rest_port": 0, "grpc_port": 0}


@pytest.fixture(scope="module")
def server(start_builtin):
    return start_builtin()


@pytest.fixture
def install_stand_in(tmp_path, monkeypatch):
    """Puts a shell script on the PATH under the real server's name."""

    def install(script):
        binary = tmp_path / "tensorflow_model_server"
        binary.write_text(f"#!/bin/sh\n{script}\n")
        binary.chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")

    return install


def start_serve(base_path, **options):
    script = f"import sys, tf_fair.serving as s; s.serve(sys.argv[1], rest_port=0, grpc_port=0, **{options})"
    return subprocess.Popen([sys.executable, "-c", script, base_path], stdout=subprocess.PIPE, text=True)


@pytest.mark.slow
def test_without_the_binary_it_says_so_serves_on_loopback_and_stops_cleanly(
    exports, people, scores, monkeypatch
):
    monkeypatch.setenv("PATH", "")
    with start_serve(exports[0].parent, model_name="my ranker") as process:
        try:
            notice, _, rest, rpc = (process.stdout.readline().strip() for _ in range(4))
            assert notice.startswith("tensorflow_model_server is not installed")
            assert rest.startswith("REST: http://127.0.0.1:")
            assert requests.get(rest.split()[1], timeout=60).ok
            assert rpc.startswith("gRPC: 127.0.0.1:")
            served = Client(rpc.split()[1], "my ranker", protocol="grpc").score(people)
            assert served == pytest.approx(scores, abs=1e-5)
        finally:
            process.terminate()
    assert process.returncode == 0


def test_the_binary_gets_its_flags_and_the_user_a_warning(install_stand_in, exports, capfd):
    install_stand_in('printf "%s\\n" "$@"; exit 7')
    with pytest.raises(ServingError, match="status 7"):
        serve(exports[0].parent, model_name="a; b", **FREE_PORTS)
    printed = capfd.readouterr().out
    flags = dict(line.split("=") for line in printed.splitlines() if line.startswith("--"))
    assert "listens on every interface" in printed
    assert (flags["--model_name"], flags["--model_base_path"]) == ("a; b", str(exports[0].parent))
    assert f"REST: http://127.0.0.1:{flags['--rest_api_port']}/" in printed
    assert f"gRPC: 127.0.0.1:{flags['--port']}\n" in printed
    assert len({flags["--rest_api_port"], flags["--port"], "0"}) == 3


def test_the_binary_stops_with_serve(install_stand_in, exports):
    install_stand_in("echo $$; exec sleep 100")
    with start_serve(exports[0].parent) as process:
        child = int(next(line for line in process.stdout if line.strip().isdigit()))
        process.send_signal(signal.SIGTERM)
    assert process.returncode == 0
    with pytest.raises(ProcessLookupError):
        os.kill(child, 0)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_while_the_binary_starts_stops_it_too(install_stand_in, exports, monkeypatch, number):
    install_stand_in("exec sleep 100")
    started = []

    class Interrupted(subprocess.Popen):
        def __init__(self, *arguments, **options):
            super().__init__(*arguments, **options)
            started.append(self)
            signal.raise_signal(number)

    before = signal.getsignal(number)
    monkeypatch.setattr(subprocess, "Popen", Interrupted)
    serve(exports[0].parent, **FREE_PORTS)
    assert [process.returncode for process in started] == [-signal.SIGTERM]
    assert signal.getsignal(number) == before


@pytest.mark.parametrize("setting", ["rest_port", "grpc_port"])
def test_a_port_in_use(exports, setting):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(InputError, match=f"{port}.*in use.*--{setting.replace('_', '-')}"):
            serve(exports[0].parent, **FREE_PORTS | {setting: port})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rest_port": 70000}, "between 0 and 65535"),
        ({"max_request_bytes": 0}, "--max-request-bytes"),
    ],
)
def test_wrong_settings(exports, options, message):
    with pytest.raises(InputError, match=message):
        serve(exports[0].parent, **FREE_PORTS | options)


def test_folders_without_a_working_version(exports, tmp_path):
    with pytest.raises(InputError, match="tf-fair export"):
        serve(tmp_path / "absent", **FREE_PORTS)
    with pytest.raises(InputError, match="is one version"):
        serve(exports[0], **FREE_PORTS)
    (tmp_path / "serving/1").mkdir(parents=True)
    with pytest.raises(InputError, match=r"Did you mean .*serving\?"):
        serve(tmp_path, **FREE_PORTS)
    with pytest.raises(InputError, match="can be loaded"):
        serve(tmp_path / "serving", builtin=True, **FREE_PORTS)


@pytest.mark.slow
def test_a_half_copied_version_loads_once_whole_and_removing_it_rolls_back(server_at, exports, tmp_path):
    folder, log = server_at(tmp_path), []
    folder.add_version(exports[0])
    folder.add_version(exports[1], damage="saved_model.pb")
    watcher = ModelWatcher("ranker", tmp_path, log.append)
    watcher.refresh()
    watcher.refresh()
    assert [(status.state, bool(status.error)) for status in watcher.statuses("ranker")] == [
        ("END", True),
        ("AVAILABLE", False),
    ]
    assert sum("Version 2 is broken" in line for line in log) == 1

    shutil.copy(exports[1] / "saved_model.pb", tmp_path / "2")
    watcher.refresh()
    assert watcher.find("ranker").number == 2
    for removed in ("2", "1"):
        shutil.rmtree(tmp_path / removed)
        watcher.refresh()
        assert watcher.find("ranker").number == 1


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        (" " * (2**20 + 1), 413, "larger than 1048576 bytes"),
        ("[" * 100_000, 400, "not valid JSON"),
        ('{"inputs": {"age": [null], "net_pay": [1], "job": [""]}}', 400, "missing number as NaN"),
        ('{"inputs": {"age": [1], "net_pay": [1], "job": ["\\ud800"]}}', 400, '"job"'),
        ('{"inputs": {"age": [1], "net_pay": [1], "job": [{"b64": "?"}]}}', 400, '"job"'),
        (json.dumps({"inputs": {"age": [10**400], "net_pay": [1], "job": [""]}}), 400, '"age"'),
        (json.dumps({"inputs": {"age": 1, "net_pay": 1, "job": ""}}), 400, "Wrong shape"),
        (
            json.dumps(
                {
                    "signature_name": "rank",
                    "instances": [{"age": [1], "net_pay": [1], "job": [""], "list_length": 2**32 + 1}],
                }
            ),
            400,
            '"list_length"',
        ),
    ],
    ids=["large", "deep", "null", "surrogate", "base64", "huge number", "scalars", "huge length"],
)
def test_rest_refusals_say_why(server, body, status, message):
    reply = requests.post(f"http://{server.rest}/v1/models/ranker:predict", data=body, timeout=60)
    assert reply.status_code == status
    assert message in reply.json()["error"]


@pytest.mark.parametrize(
    ("rows", "strings", "status"),
    [
        (10**10, [b""], "RESOURCE_EXHAUSTED"),
        (10**5, [b"a" * 10**5], "RESOURCE_EXHAUSTED"),
        (1, [b"a", b"b"], "INVALID_ARGUMENT"),
        (-1, [b"a", b"b"], "INVALID_ARGUMENT"),
    ],
    ids=["many rows", "a long string repeated", "too many values", "unknown size"],
)
def test_grpc_tensors_must_fit_their_shape_and_the_limit(server, rows, strings, status):
    tensor = {
        "dtype": tf.string.as_datatype_enum,
        "tensor_shape": {"dim": [{"size": rows}]},
        "string_val": strings,
    }
    spec = {"name": "ranker", "signature_name": "schema"}
    request = predict_pb2.PredictRequest(model_spec=spec, inputs={"known_digest": TensorProto(**tensor)})
    with grpc.insecure_channel(server.grpc) as channel, pytest.raises(grpc.RpcError) as raised:
        prediction_service_pb2_grpc.PredictionServiceStub(channel).Predict(request, timeout=60)
    assert raised.value.code().name == status
