import functools
import http.server
import socket
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

from tf_fair.errors import DataWarning, InputError, ServingError
from tf_fair.serving import Client


@pytest.fixture(scope="module")
def server(start_builtin):
    return start_builtin(max_request_bytes=20_000)


@pytest.fixture(params=["rest", "grpc"])
def protocol(request):
    return request.param


@pytest.fixture
def connect(server, protocol):
    return functools.partial(Client, getattr(server, protocol), protocol=protocol)


def test_ranks_follow_the_models_query_column_or_the_callers(connect, people, scores):
    def expected(lists):
        return [1 + sum(scores[lists == key] > score) for key, score in zip(lists, scores, strict=True)]

    client = connect("ranker", chunk_rows=7)
    ranking = client.rank(people)
    assert ranking.index.equals(people.index)
    assert ranking["score"].to_numpy() == pytest.approx(scores, abs=1e-5)
    assert ranking["rank"].tolist() == expected(people["vacancy"].to_numpy())
    assert client.rank(people, query="SEX")["rank"].tolist() == expected(people["sex"].to_numpy())
    with pytest.warns(DataWarning, match='no query column "vacancy"'):
        assert client.rank(people.drop(columns="vacancy"))["rank"].tolist() == expected(np.zeros(len(people)))


def test_other_outputs(connect, models, people):
    client = connect("ranker", version=1)
    expected = models[0].predict_probabilities(people)
    pd.testing.assert_frame_equal(client.probabilities(people), expected, atol=1e-5)
    assert client.represent(people) == pytest.approx(models[0].represent(people), abs=1e-5)
    with pytest.raises(InputError, match="no corrections"):
        client.corrections(people)


def test_one_row_and_no_rows(connect, models, people, scores):
    client = connect("ranker")
    assert client.score(people[:1]) == pytest.approx(scores[:1], abs=1e-5)
    assert client.represent(people[:0]).shape == (0, models[0].representation_width)
    assert client.rank(people[:0]).shape == (0, 2)


def test_chunks_keep_a_large_frame_under_the_servers_limit(connect, people, scores):
    many = pd.concat([people] * 40)
    assert connect("ranker", chunk_rows=200).score(many) == pytest.approx(np.tile(scores, 40), abs=1e-5)
    with pytest.raises(ServingError, match="larger than"):
        connect("ranker", chunk_rows=len(many)).score(many)


def test_refusals_name_the_cause(connect, people):
    with pytest.raises(InputError, match="net pay"):
        connect("ranker").score(people.drop(columns="net pay"))
    with pytest.raises(ServingError, match='This server has "ranker"'):
        connect("rank/er?").score(people)
    with pytest.raises(ServingError, match="Version 7"):
        connect("ranker", version=7).score(people)
    with pytest.raises(ServingError, match='label "canary"'):
        connect("ranker", label="canary").score(people)


@pytest.mark.slow
def test_a_swap_between_chunks_never_mixes_versions(
    start_builtin, protocol, exports, models, people, wait_until
):
    server = start_builtin()
    client = Client(getattr(server, protocol), "ranker", protocol=protocol, chunk_rows=40)
    predict = client._transport.predict

    def predict_then_swap(version, signature, *arguments):
        reply = predict(version, signature, *arguments)
        if (version, signature) == (1, "serving_default"):
            server.add_version(exports[1])
            wait_until(lambda: "Version 2 of ranker is loaded." in server.log)
        return reply

    client._transport.predict = predict_then_swap
    assert client.score(people) == pytest.approx(models[1].predict(people), abs=1e-5)


def test_a_model_from_elsewhere_is_named_as_such(start_builtin, people, tmp_path, wait_until):
    double = tf.function(lambda x: 2 * x, autograph=False).get_concrete_function(tf.TensorSpec([None]))
    tf.saved_model.save(tf.Module(), str(tmp_path), double)
    server = start_builtin()
    server.add_version(tmp_path)
    wait_until(lambda: "Version 2 of ranker is loaded." in server.log)
    with pytest.raises(ServingError, match="not published by tf-fair"):
        Client(server.rest, "ranker").score(people)


def test_a_silent_or_absent_server(protocol, people):
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{held.getsockname()[1]}"
        with pytest.raises(ServingError, match="Is the server running"):
            Client(address, "ranker", protocol=protocol).score(people)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(ServingError, match=r"did not answer in 0\.2 seconds"):
            Client(address, "ranker", protocol=protocol, timeout=0.2).score(people)


def test_the_other_protocols_port(server, protocol, people):
    other = server.grpc if protocol == "rest" else server.rest
    with pytest.raises(ServingError, match=f"(?i)is that its {protocol} port"):
        Client(other, "ranker", protocol=protocol).score(people)


def test_a_web_server_that_is_no_model_server(people):
    with http.server.HTTPServer(("127.0.0.1", 0), http.server.BaseHTTPRequestHandler) as web:
        threading.Thread(target=web.handle_request, daemon=True).start()
        with pytest.raises(ServingError, match="not from a model server"):
            Client(f"127.0.0.1:{web.server_port}", "ranker").score(people)


@pytest.mark.parametrize(
    ("address", "options"),
    [
        ("localhost", {}),
        ("localhost:port", {}),
        ("ftp://localhost:1", {}),
        ("localhost:1", {"protocol": "soap"}),
        ("localhost:1", {"chunk_rows": 0}),
        ("localhost:1", {"timeout": 0}),
        ("localhost:1", {"version": 1, "label": "stable"}),
    ],
)
def test_wrong_settings_are_refused_before_any_request(address, options):
    with pytest.raises(InputError, match=next(iter(options), "address")):
        Client(address, "ranker", **options)


def test_rest_needs_no_tensorflow(server):
    script = """
import sys, pandas
from tf_fair.serving import Client
scores = Client(sys.argv[1], "ranker").score(pandas.DataFrame({"age": [30], "net pay": [1], "job": ["x"]}))
print(len(scores), "tensorflow" in sys.modules)
"""
    command = [sys.executable, "-c", script, f"http://{server.rest}/v1/models/ranker"]
    assert subprocess.check_output(command, text=True) == "1 False\n"
