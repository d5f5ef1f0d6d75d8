"""Times a ranker for the Adult data on a loopback server, beside the bare SavedModel call.

    python benchmarks/serving.py [--rows 1 100 10000] [--calls 200] [--json]

`tf_fair.serving.serve` runs in a process of its own, so it is `tensorflow_model_server` if that is
installed. The routes take turns, one call at a time, so that a busy spell slows them all alike.

bare         arrays -> the signature from `tf.saved_model.load`, in this process -> scores
grpc, rest   the same arrays -> one predict request -> scores, encoding and decoding included
client-*     a DataFrame -> `Client.score`, which also finds the version and reads the columns

The exit status is 1 if gRPC, at 10,000 rows or more, takes over twice the bare call.
"""

import argparse
import functools
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import numpy as np
import pandas as pd
import tensorflow as tf
import urllib3

from tf_fair.data import Schema, load_dataset
from tf_fair.export import publish
from tf_fair.export._servable import describe
from tf_fair.models import DirectRanker
from tf_fair.serving import Client

JUDGED_ROWS = 10_000
MOST_TIMES_BARE = 2
SERVE = "import sys, tf_fair.serving as s; s.serve(sys.argv[1], model_name='m', rest_port=0, grpc_port=0)"


@contextmanager
def server(base_path: Path) -> Iterator[dict[str, str]]:
    """Gives each protocol's address."""
    command = [sys.executable, "-c", SERVE, str(base_path)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            addresses = {}
            for line in process.stdout:
                print(line, end="", file=sys.stderr)
                if line.startswith(("REST:", "gRPC:")):
                    addresses[line[:4].lower()] = line.split()[1]
                if len(addresses) == 2:
                    break
            # `serve` prints the addresses of the real server before that server listens.
            retries = urllib3.Retry(connect=8, backoff_factor=0.25)
            urllib3.request("GET", addresses["rest"], retries=retries)
            yield addresses
        finally:
            process.terminate()


def routes(
    signature: Callable, clients: dict[str, Client], frame: pd.DataFrame, inputs: dict[str, np.ndarray]
) -> dict[str, Callable[[], np.ndarray]]:
    def bare() -> np.ndarray:
        return signature(**{name: tf.constant(values) for name, values in inputs.items()})["score"].numpy()

    def request(client: Client) -> np.ndarray:
        return client._transport.predict(1, "serving_default", inputs, ["score"])["score"]

    calls = {"bare": bare}
    for protocol, client in clients.items():
        calls[protocol] = functools.partial(request, client)
        calls[f"client-{protocol}"] = functools.partial(client.score, frame)
    return calls


def measure(calls: dict[str, Callable[[], np.ndarray]], expected: np.ndarray, count: int) -> Iterator[dict]:
    for call in calls.values():
        np.testing.assert_allclose(call(), expected, atol=1e-5)
    seconds: dict[str, list[float]] = {route: [] for route in calls}
    for _ in range(count):
        for route, call in calls.items():
            start = time.perf_counter()
            call()
            seconds[route].append(time.perf_counter() - start)
    for route, times in seconds.items():
        yield {
            "rows": len(expected),
            "route": route,
            "p50_ms": 1000 * np.median(times),
            "p99_ms": 1000 * np.percentile(times, 99),
            "rows_per_second": round(len(expected) / np.mean(times)),
            "times_bare": np.median(times) / np.median(seconds["bare"]),
        }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, nargs="+", default=[1, 100, 10_000], help="rows per call")
    parser.add_argument("--calls", type=int, default=200, help="timed calls per route and size")
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    options = parser.parse_args()

    people, task = load_dataset("adult")
    model = DirectRanker(Schema.infer(people, task))  # Untrained: the weights do not change the time.
    results = []
    with tempfile.TemporaryDirectory() as folder:
        version = publish(model, folder)
        loaded = tf.saved_model.load(str(version))
        with server(version.parent) as addresses:
            clients = {
                protocol: Client(address, "m", protocol=protocol, chunk_rows=max(options.rows))
                for protocol, address in addresses.items()
            }
            for rows in options.rows:
                frame = people.sample(rows, replace=True, random_state=0)
                inputs = describe(model).inputs(frame)
                calls = routes(loaded.signatures["serving_default"], clients, frame, inputs)
                results += measure(calls, model.predict(frame), options.calls)

    largest = next(row for row in results if (row["rows"], row["route"]) == (max(options.rows), "grpc"))
    if options.json:
        print(json.dumps({"grpc_times_bare": largest["times_bare"], "results": results}, indent=2))
    else:
        print(pd.DataFrame(results).round(2).to_string(index=False))
    return int(largest["rows"] >= JUDGED_ROWS and largest["times_bare"] > MOST_TIMES_BARE)


if __name__ == "__main__":
    sys.exit(main())
