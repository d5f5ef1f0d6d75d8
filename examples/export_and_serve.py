"""Trains under a budget, publishes the model, serves it on this machine and ranks five people."""

import subprocess
import sys

import tf_fair
from tf_fair.data import load_dataset
from tf_fair.serving import Client

frame, task = load_dataset("adult")
run = tf_fair.train(
    frame[:10_000], task, budget=tf_fair.Budget(max_rnd=0.15), out="runs/example", overwrite=True
)
print(run.report)
run.export("models/ranker")

command = [sys.executable, "-m", "tf_fair", "serve", "models/ranker", "--builtin"]
with subprocess.Popen(
    [*command, "--rest-port=0", "--grpc-port=0"], stdout=subprocess.PIPE, text=True
) as server:
    try:
        address = next(line.split()[1] for line in server.stdout if line.startswith("gRPC:"))
        with Client(address, "ranker", protocol="grpc") as client:
            print(client.rank(frame.tail(5)))
    finally:
        server.terminate()
