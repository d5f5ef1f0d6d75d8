"""The chief's side of a search in several processes: KerasTuner's oracle service, and a watch on workers."""

import contextlib
import os
import pickle
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent import futures
from typing import IO, Any
from unittest import mock

import grpc
from keras_tuner.src import protos
from keras_tuner.src.distribute.oracle_chief import OracleServicer
from keras_tuner.src.engine import conditions

from tf_fair.errors import InputError
from tf_fair.tuning._result import trial_folder
from tf_fair.tuning._trials import Job, record_failure

_POLL_SECONDS = 0.1
_TRIES_PER_TRIAL = 2
_MOST_DEATHS_WITHOUT_PROGRESS = 4


# KerasTuner 1.4.8 has a stray `print` for each conditional parameter that it sends.
@mock.patch.object(conditions, "print", lambda _: None, create=True)
def run_workers(job: Job, oracle: Any, count: int, *, grid: bool, after_trial: Callable[[], None]) -> None:
    """KerasTuner's own chief waits for ever for a dead worker. This one starts it again.

    The oracle hands a worker that returns under the same name the trial that it had.
    """
    hypermodel = job.hypermodel
    try:
        order = pickle.dumps((hypermodel.schema, hypermodel._arguments(), grid, job.splits, job.callbacks))
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise InputError(f"Workers need callbacks and settings that can be pickled: {error}") from error
    server = grpc.server(futures.ThreadPoolExecutor(max_workers=1))
    protos.get_service_grpc().add_OracleServicer_to_server(OracleServicer(oracle), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    workers: dict[str, subprocess.Popen[bytes]] = {}
    deaths: Counter[str] = Counter()
    ended, fruitless = len(oracle.end_order), 0
    try:
        for index in range(count):
            workers[f"worker{index}"] = _start(job, order, f"worker{index}", port, count)
        while workers:
            time.sleep(_POLL_SECONDS)
            if len(oracle.end_order) > ended:
                ended, fruitless = len(oracle.end_order), 0
                after_trial()
            for name in [name for name, process in workers.items() if process.poll() is not None]:
                if _stop(workers.pop(name)) == 0:
                    continue
                last_words = (job.directory / f"{name}.log").read_text(errors="replace").strip()[-600:]
                if (fruitless := fruitless + 1) > _MOST_DEATHS_WITHOUT_PROGRESS * count:
                    raise ChildProcessError(f"The workers keep dying. The last one said: {last_words}")
                if trial := oracle.ongoing_trials.get(name):
                    deaths[trial.trial_id] += 1
                    if deaths[trial.trial_id] >= _TRIES_PER_TRIAL:
                        folder = trial_folder(job.directory, int(trial.trial_id))
                        record_failure(
                            folder, *hypermodel._choose(trial.hyperparameters), "crashed", last_words
                        )
                        trial.status = "FAILED"
                        oracle.end_trial(trial)
                workers[name] = _start(job, order, name, port, count)
    finally:
        for process in workers.values():
            _stop(process)
        server.stop(0).wait()
    after_trial()


def _start(job: Job, order: bytes, name: str, port: int, count: int) -> subprocess.Popen[bytes]:
    threads = str(max((os.cpu_count() or 1) // count, 1))
    environment = os.environ | {
        "KERASTUNER_ORACLE_IP": "127.0.0.1",
        "KERASTUNER_ORACLE_PORT": str(port),
        "KERASTUNER_TUNER_ID": name,
        "no_grpc_proxy": "127.0.0.1",
        "PYTHONPATH": os.pathsep.join(sys.path),
        "TF_FORCE_GPU_ALLOW_GROWTH": "true",
        **dict.fromkeys(("TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS", "OMP_NUM_THREADS"), threads),
    }
    command = [sys.executable, "-P", "-m", "tf_fair.tuning._worker", str(job.directory)]
    with (job.directory / f"{name}.log").open("wb") as log:
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=log, stderr=log, env=environment)
    # A worker reads only once it has imported TensorFlow, and the others should not wait for that.
    threading.Thread(target=_send, args=(process.stdin, order), daemon=True).start()
    return process


def _send(pipe: IO[bytes], order: bytes) -> None:
    with contextlib.suppress(OSError, ValueError):
        pipe.write(order)
        pipe.flush()


def _stop(process: subprocess.Popen[bytes]) -> int:
    process.kill()
    status = process.wait()
    with contextlib.suppress(OSError):
        if process.stdin:
            process.stdin.close()
    return status
