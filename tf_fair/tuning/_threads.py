"""Runs trials side by side in this process, where a worker process would first have to import TensorFlow."""

import contextlib
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import keras_tuner
import tensorflow as tf

from tf_fair._threads import side_by_side
from tf_fair.models import METHODS
from tf_fair.tuning._hypermodel import FairHyperModel
from tf_fair.tuning._trials import Job, TrialRunner

# The same on every machine, since it decides which results the oracle has when it proposes a trial.
_TRIALS_UNDER_WAY = 4
# Each thread compiles its own graph, which takes about as long as so many trials.
_LEAST_TRIALS_PER_THREAD = 5
_USERS_OBJECTS = {"encoder", "loss", "metrics", "weighted_metrics"}


def can_share_threads(job: Job) -> bool:
    """Not with a user's code, which may not be thread-safe, nor with devices, whose scope is a thread's."""
    hypermodel = job.hypermodel
    varied = {name for space in hypermodel.space.to_dict().values() for name in space}
    return (
        type(hypermodel) is FairHyperModel
        and set(hypermodel.classes.values()) <= set(METHODS.values())
        and not (job.callbacks or _USERS_OBJECTS & {*hypermodel.settings, *varied})
        and len(tf.config.list_logical_devices()) == 1
        and not tf.distribute.has_strategy()
    )


class ThreadedRunner:
    def __init__(self, runner: TrialRunner, threads: ThreadPoolExecutor) -> None:
        self._runner, self._threads = runner, threads

    def start(self, number: int, hp: keras_tuner.HyperParameters) -> Future[float | None]:
        return self._threads.submit(self._runner.run, number, hp)


@contextlib.contextmanager
def threaded(job: Job, trials: int) -> Iterator[list[ThreadedRunner]]:
    """One runner for each trial that may be under way."""
    with side_by_side(min(_TRIALS_UNDER_WAY, trials // _LEAST_TRIALS_PER_THREAD)) as threads:
        runner = TrialRunner(job)
        try:
            yield [ThreadedRunner(runner, threads)] * _TRIALS_UNDER_WAY
        finally:
            runner.interrupted.set()
