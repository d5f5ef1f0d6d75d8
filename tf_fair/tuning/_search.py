"""A search that can be killed and resumed, and a sweep along one setting."""

import contextlib
import json
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import filelock
import keras
import pandas as pd

from tf_fair._checks import check_choice, check_count
from tf_fair._files import read_versioned_json, write_json
from tf_fair.data import fingerprint, folds
from tf_fair.errors import InputError
from tf_fair.metrics import Budget
from tf_fair.tuning._hypermodel import FairHyperModel
from tf_fair.tuning._oracles import ORACLES, open_oracle
from tf_fair.tuning._result import FORMAT_VERSION, SearchResult, finished_trials
from tf_fair.tuning._settings import check_settings
from tf_fair.tuning._trials import Job, TrialRunner

_MOST_WORKERS = 64


def search(
    hypermodel: FairHyperModel,
    training: pd.DataFrame,
    validation: pd.DataFrame | None = None,
    *,
    directory: str | os.PathLike[str],
    trials: int = 30,
    algorithm: str = "bayesian",
    inner_folds: int = 3,
    workers: int = 1,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    progress: Callable[[int], None] | None = None,
) -> SearchResult:
    """Runs a KerasTuner oracle over the hypermodel's space, with trials of one shape sharing a graph.

    Args:
        hypermodel: The methods, their space and the objective.
        training: The rows to train on.
        validation: The rows that judge each trial. Without them, trials are judged by their mean over
            `inner_folds` folds of `training`, and the stored model is the first fold's.
        directory: Holds every trial as it ends. The same call resumes from it, also with more `trials`.
        trials: How many trials to run in all. A grid may end sooner.
        algorithm: `"bayesian"`, `"hyperband"`, `"random"` or `"grid"`, which takes three points of a range.
        workers: More than one runs trials in that many processes, with this one as KerasTuner's chief.
        callbacks: Any Keras callbacks. Each trial gets its own copies.
        progress: Called with the number of finished trials whenever it grows.

    Raises:
        InputError: `directory` holds a search with other data or settings, or one that is running.
    """
    check_count("trials", trials, most=100_000)
    check_count("workers", workers, most=_MOST_WORKERS)
    check_choice("algorithm", algorithm, ORACLES)
    if algorithm == "grid":
        hypermodel = hypermodel._for_grid()
    if validation is None:
        splits = folds(training, hypermodel.schema.task, count=inner_folds, seed=hypermodel.seed)
    else:
        splits = [(training, validation)]
    job = Job(hypermodel, splits, list(callbacks), Path(directory).expanduser().resolve())
    for method in hypermodel.methods:
        hypermodel._build_model(method, {})  # Bad settings are refused before anything is written.

    def after_trial() -> None:
        if progress is not None:
            progress(len(finished_trials(job.directory)))

    with _claimed(job, algorithm=algorithm):
        oracle = open_oracle(hypermodel, algorithm, trials, job.directory)
        after_trial()
        if workers == 1:
            TrialRunner(job).work_for(oracle, "tuner", after_trial)
        else:
            from tf_fair.tuning._workers import run_workers

            run_workers(job, oracle, workers, grid=algorithm == "grid", after_trial=after_trial)
    return SearchResult(job.directory)


def sweep(
    hypermodel: FairHyperModel,
    training: pd.DataFrame,
    validation: pd.DataFrame,
    setting: str,
    values: Sequence[float],
    *,
    directory: str | os.PathLike[str],
) -> SearchResult:
    """The trade-off curve: one trial for each method and each value of one setting, on shared graphs.

    Args:
        hypermodel: Gives the methods and the other settings. Its space is not searched.
        setting: Such as `"fairness_weight"`, or a limit of the budget such as `"max_rnd"`.
        values: The values to try.
        directory: As in `search`.
    """
    is_limit = setting in Budget.__dataclass_fields__
    check_settings(hypermodel.methods, [] if is_limit else [setting])
    if not len(values):
        raise InputError("A sweep needs at least one value.")
    job = Job(hypermodel, [(training, validation)], [], Path(directory).expanduser().resolve())
    points = [(method, value) for method in hypermodel.methods for value in pd.Series(values).tolist()]
    with _claimed(job, sweep=[setting, points]):
        runner, done = TrialRunner(job), finished_trials(job.directory)
        for number, (method, value) in enumerate(points):
            if number not in done:
                runner.run(number, method, {setting: value})
    return SearchResult(job.directory)


@contextlib.contextmanager
def _claimed(job: Job, **plan: Any) -> Iterator[None]:
    """Locks the directory, and checks that any search in it is this one."""
    directory, hypermodel = job.directory, job.hypermodel
    identity = {
        "data": [[fingerprint(part) for part in split] for split in job.splits],
        "schema": hypermodel.schema.to_dict(),
        **hypermodel._description(),
        "callbacks": [type(callback).__name__ for callback in job.callbacks],
        **plan,
    }
    identity = json.loads(json.dumps(identity, default=lambda value: getattr(value, "name", str(value))))
    marker, lock = directory / "search.json", filelock.FileLock(directory / ".lock", timeout=0)
    if not marker.exists() and any(not path.name.startswith(".") for path in directory.glob("*")):
        raise InputError(f"{directory} holds files that are not a search. Choose another path.")
    try:
        directory.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except filelock.Timeout:
        raise InputError(f"Another search is running in {directory}. Wait, or choose another path.") from None
    try:
        if marker.exists():
            stored = read_versioned_json(marker, FORMAT_VERSION).get("identity", {})
            if changed := [name for name, value in identity.items() if stored.get(name) != value]:
                raise InputError(
                    f"{directory} holds a search that differs in its {', '.join(changed)}. Repeat its "
                    "data and settings to resume it, or delete it to start again."
                )
        else:
            axes = hypermodel._objective.axes
            write_json(marker, {"format_version": FORMAT_VERSION, "axes": axes, "identity": identity})
        yield
    except InputError:
        # Without a trial there is nothing to resume, and the folder would refuse the corrected call.
        if not finished_trials(directory):
            shutil.rmtree(directory, ignore_errors=True)
        raise
    finally:
        lock.release()
