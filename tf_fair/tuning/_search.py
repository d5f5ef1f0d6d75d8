"""A search that can be killed and resumed, and a sweep along one setting."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

import keras
import pandas as pd

from tf_fair._checks import check_choice, check_count
from tf_fair.budgets import Budget
from tf_fair.data import folds
from tf_fair.errors import InputError
from tf_fair.tuning._directory import claimed
from tf_fair.tuning._hypermodel import FairHyperModel
from tf_fair.tuning._oracles import ORACLES, open_oracle
from tf_fair.tuning._result import SearchResult, finished_trials
from tf_fair.tuning._settings import check_settings
from tf_fair.tuning._trials import Job, TrialRunner

Progress = Callable[[str, int, int], None]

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
    progress: Progress | None = None,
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
        progress: Called with what is being done, how many trials have ended and how many there are.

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
    hypermodel._check_space()

    def after_trial() -> None:
        if progress is not None:
            progress("Searching", len(finished_trials(job.directory)), trials)

    with claimed(job, algorithm=algorithm):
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
    callbacks: Sequence[keras.callbacks.Callback] = (),
) -> SearchResult:
    """The trade-off curve: one trial for each method and each value of one setting, on shared graphs.

    Args:
        hypermodel: Gives the methods and the other settings. Its space is not searched.
        setting: Such as `"fairness_weight"`, or a limit of the budget such as `"max_rnd"`.
        values: The values to try.
        directory: As in `search`.
        callbacks: As in `search`.
    """
    is_limit = setting in Budget.__dataclass_fields__
    check_settings(hypermodel.methods, [] if is_limit else [setting])
    if not len(values):
        raise InputError("A sweep needs at least one value.")
    job = Job(hypermodel, [(training, validation)], list(callbacks), Path(directory).expanduser().resolve())
    points = [(method, value) for method in hypermodel.methods for value in pd.Series(values).tolist()]
    for method, value in points:
        hypermodel._build_model(method, {setting: value})  # Refuses a bad value before any trial.
    with claimed(job, sweep=[setting, points]):
        runner, done = TrialRunner(job), finished_trials(job.directory)
        for number, (method, value) in enumerate(points):
            if number not in done:
                runner.run(number, method, {setting: value})
    return SearchResult(job.directory)
