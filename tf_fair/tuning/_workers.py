"""Runs trials in worker processes, and starts a dead worker again."""

import contextlib
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import cloudpickle
import keras
import keras_tuner

from tf_fair.errors import InputError
from tf_fair.tuning._trials import Job

_TRIES_PER_TRIAL = 2
_MOST_CRASHES_IN_A_ROW = 4


class Worker:
    """One process, which starts with its first trial."""

    def __init__(self, name: str, job: Job, packed: bytes, threads: ThreadPoolExecutor, cores: int) -> None:
        self._job, self._packed, self._threads, self._cores = job, packed, threads, cores
        self._log = job.directory / f"{name}.log"
        self._process: subprocess.Popen[bytes] | None = None
        self._crashes, self._dismissed, self._starting = 0, False, threading.Lock()

    def start(self, number: int, hp: keras_tuner.HyperParameters) -> Future[float | None]:
        return self._threads.submit(self._run, number, hp)

    def dismiss(self) -> None:
        with self._starting:
            self._dismissed = True
            if self._process is not None:
                self._process.kill()

    def close(self) -> None:
        if self._process is not None:
            self._process.kill()
            with contextlib.suppress(OSError), self._process:
                self._process = None

    def _run(self, number: int, hp: keras_tuner.HyperParameters) -> float | None:
        for _ in range(_TRIES_PER_TRIAL):
            try:
                reply = self._ask((number, hp.get_config()))
            except (OSError, EOFError, pickle.UnpicklingError):
                if self._dismissed:  # The search was interrupted, so this trial is still to do.
                    raise
                self.close()
                continue
            if isinstance(reply, InputError):
                raise reply
            self._crashes = 0
            return reply
        last_words = self._log.read_text(errors="replace").strip()[-600:]
        self._crashes += 1
        if self._crashes > _MOST_CRASHES_IN_A_ROW:
            raise ChildProcessError(f"The workers keep dying. The last one said: {last_words}")
        self._job.record(number, hp, status="crashed", message=last_words)
        return None

    def _ask(self, order: tuple[int, dict[str, Any]]) -> Any:
        with self._starting:
            if self._dismissed:
                raise EOFError
            introduction = b"" if self._process else self._packed
            self._process = process = self._process or self._launch()
        assert process.stdin and process.stdout
        process.stdin.write(introduction + pickle.dumps(order))
        process.stdin.flush()
        return pickle.load(process.stdout)

    def _launch(self) -> subprocess.Popen[bytes]:
        limits = ("TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS", "OMP_NUM_THREADS")
        environment = os.environ | dict.fromkeys(limits, str(self._cores))
        environment |= {"PYTHONPATH": os.pathsep.join(sys.path), "TF_FORCE_GPU_ALLOW_GROWTH": "true"}
        with self._log.open("wb") as log:
            return subprocess.Popen(
                [sys.executable, "-P", Path(__file__).with_name("_worker.py")],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=environment,
                start_new_session=True,  # Ctrl-C is for the search, which must not take it for a crash.
            )


@contextlib.contextmanager
def hired(job: Job, count: int) -> Iterator[list[Worker]]:
    # A worker does not run the user's script, so its classes travel whole, with their registered names.
    scripted = {
        name: kind for name, kind in keras.utils.get_custom_objects().items() if kind.__module__ == "__main__"
    }
    try:
        packed = pickle.dumps(cloudpickle.dumps((job, scripted)))
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise InputError(f"Workers need callbacks and settings that can be pickled: {error}") from error
    cores = max((os.cpu_count() or 1) // count, 1)
    with contextlib.ExitStack() as stack:
        threads = ThreadPoolExecutor(count)
        workers = [Worker(f"worker{index}", job, packed, threads, cores) for index in range(count)]
        for worker in workers:
            stack.callback(worker.close)
        stack.enter_context(threads)
        for worker in workers:
            stack.callback(worker.dismiss)
        yield workers
