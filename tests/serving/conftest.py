import shutil
import time
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tf_fair.data import Schema, Task
from tf_fair.export import publish
from tf_fair.models import AdversarialClassifier
from tf_fair.serving._builtin_server import builtin_server
from tf_fair.serving._layout import list_versions


@pytest.fixture(scope="session")
def people():
    random, rows = np.random.default_rng(0), 60
    return pd.DataFrame(
        {
            "age": random.uniform(18, 70, rows),
            "net pay": np.where(np.arange(rows) % 5 == 1, np.nan, random.exponential(900, rows)),
            "job": random.choice(["clerk", "infirmière", "driver", None], rows),
            "vacancy": np.arange(rows) % 4,
            "sex": random.choice(["f", "m"], rows),
            "hired": random.choice(["no", "yes"], rows),
        },
        index=np.arange(rows)[::-1] * 10,
    )


@pytest.fixture(scope="session")
def models(people):
    """Two models that score differently, and of which the second reads one column fewer."""
    tasks = [Task("hired", "sex", query="vacancy", drop=drop) for drop in [(), ("job",)]]
    return [AdversarialClassifier(Schema.infer(people, task), seed=seed) for seed, task in enumerate(tasks)]


@pytest.fixture(scope="session")
def exports(models, tmp_path_factory):
    return [publish(model, tmp_path_factory.mktemp("export")) for model in models]


@pytest.fixture(scope="session")
def scores(models, people):
    return models[0].predict(people)


@dataclass
class Server:
    """A server that watches `base_path` for the model "ranker"."""

    base_path: Path
    rest: str = ""
    grpc: str = ""
    log: list[str] = field(default_factory=list)

    @property
    def newest(self):
        return max(list_versions(self.base_path), default=0)

    def add_version(self, export, damage=None):
        staged = shutil.copytree(export, self.base_path / "staged")
        if damage:
            (staged / damage).write_bytes(b"not what belongs here")
        return int(staged.rename(self.base_path / str(self.newest + 1)).name)


@pytest.fixture(scope="session")
def server_at():
    return Server


@pytest.fixture(scope="module")
def start_builtin(exports, tmp_path_factory):
    with ExitStack() as stack:

        def start(max_request_bytes=2**20):
            server = Server(tmp_path_factory.mktemp("ranker"))
            server.add_version(exports[0])
            options = {"host": "127.0.0.1", "rest_port": 0, "grpc_port": 0, "poll_seconds": 0.05}
            running = builtin_server(
                server.base_path,
                "ranker",
                max_request_bytes=max_request_bytes,
                say=server.log.append,
                **options,
            )
            server.rest, server.grpc = (f"127.0.0.1:{port}" for port in stack.enter_context(running))
            return server

        yield start


@pytest.fixture(scope="session")
def wait_until():
    def wait(condition, seconds=120):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, "waited in vain"
            time.sleep(0.02)

    return wait
