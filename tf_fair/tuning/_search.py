"""A search that can be killed and resumed, and a sweep along one setting."""

import contextlib
import os
from collections.abc import Callable, Sequence
from concurrent import futures
from pathlib import Path
from typing import Protocol

import keras
import keras_tuner
import pandas as pd
from keras_tuner.engine.trial import Trial

from tf_fair._checks import check_choice, check_count
from tf_fair.budgets import LIMITS
from tf_fair.data import folds
from tf_fair.data._frames import Frame, as_frame
from tf_fair.errors import InputError
from tf_fair.models._building import check_settings
from tf_fair.tuning._directory import Finished, claimed, space_in_use
from tf_fair.tuning._hypermodel import FairHyperModel
from tf_fair.tuning._objective import OBJECTIVE_NAME
from tf_fair.tuning._oracles import ALGORITHMS, open_oracle
from tf_fair.tuning._result import SearchResult
from tf_fair.tuning._spaces import Choice, SearchSpace
from tf_fair.tuning._threads import can_share_threads, threaded
from tf_fair.tuning._trials import Job, TrialRunner
from tf_fair.tuning._workers import hired

Progress = Callable[[str, int, int], None]

_MOST_WORKERS = 64
# Where a solver finds the trade-off, what is left to search matters little.
TRIALS, _TRIALS_IF_SOLVED = 30, 10


class Runner(Protocol):
    def start(self, number: int, hp: keras_tuner.HyperParameters) -> futures.Future[float | None]:
        """Gives the trial's objective, or None if it diverged."""


def search(
    hypermodel: FairHyperModel,
    training: Frame,
    validation: Frame | None = None,
    *,
    directory: str | os.PathLike[str],
    trials: int | None = None,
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
        trials: How many trials to run in all: by default 30, or 10 over the default space of methods that
            solve for a budget. A grid may end sooner.
        algorithm: `"bayesian"`, `"hyperband"`, `"random"` or `"grid"`, which takes three points of a range.
        workers: More than one runs trials in that many processes. One runs them in threads where it can,
            and one seed then gives one result.
        callbacks: Any Keras callbacks. Each trial gets its own copies.
        progress: Called with what is being done, how many trials have ended and how many there are.

    Raises:
        InputError: `directory` holds a search with other data or settings, or one that is running.
    """
    training = as_frame(training, "training")
    validation = None if validation is None else as_frame(validation, "validation")
    check_count("workers", workers, most=_MOST_WORKERS)
    check_choice("algorithm", algorithm, ALGORITHMS)
    folder = Path(directory).expanduser().resolve()
    space = space_in_use(folder, hypermodel, is_grid=algorithm == "grid")
    if trials is None:
        is_usual = hypermodel.preset == "default" and space == hypermodel.space and algorithm != "hyperband"
        is_solved = is_usual and all(map(hypermodel.solves, hypermodel.methods))
        trials = _TRIALS_IF_SOLVED if is_solved else TRIALS
    check_count("trials", trials, most=100_000)
    hypermodel = hypermodel.over(space)
    if validation is None:
        splits = folds(training, hypermodel.schema.task, count=inner_folds, seed=hypermodel.seed)
    else:
        splits = [(training, validation)]
    job, declared = Job(hypermodel, splits, list(callbacks), folder), _declared(hypermodel)
    with claimed(job, space=hypermodel.space.to_dict(), algorithm=algorithm) as finished:
        oracle = open_oracle(
            algorithm,
            declared,
            hypermodel.objective,
            trials=trials,
            seed=hypermodel.seed,
            finished=set(finished),
            directory=folder,
        )
        with _runners(job, workers, algorithm, trials - len(finished)) as runners:
            run_trials(oracle, runners, finished, progress or (lambda *_: None), in_order=workers == 1)
    return SearchResult(folder)


def sweep(
    hypermodel: FairHyperModel,
    training: Frame,
    validation: Frame,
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
    training, validation = as_frame(training, "training"), as_frame(validation, "validation")
    is_limit = any(setting == limit.field for limit in LIMITS)
    check_settings(list(hypermodel.classes.values()), [] if is_limit else [setting])
    if not len(values):
        raise InputError("A sweep needs at least one value.")
    values = pd.Series(values).tolist()
    hypermodel = hypermodel.over(
        SearchSpace({name: {setting: Choice(values)} for name in hypermodel.methods})
    )
    job = Job(hypermodel, [(training, validation)], list(callbacks), Path(directory).expanduser().resolve())
    points = [(method, value) for method in hypermodel.methods for value in values]
    trials = [hypermodel.space.point(method, {setting: value}) for method, value in points]
    for hp in trials:
        hypermodel.build(hp)  # Refuses a bad value before any trial.
    with claimed(job, sweep=[setting, points]) as finished:
        runner = TrialRunner(job)
        for number, hp in enumerate(trials):
            if number not in finished:
                runner.run(number, hp)
    return SearchResult(job.directory)


def _runners(
    job: Job, workers: int, algorithm: str, trials: int
) -> contextlib.AbstractContextManager[Sequence[Runner]]:
    if workers > 1:
        return hired(job, workers)
    # Hyperband would open other brackets while it waits, and so misread a stored search.
    if algorithm != "hyperband" and can_share_threads(job):
        return threaded(job, trials)
    return contextlib.nullcontext([TrialRunner(job)])


def _declared(hypermodel: FairHyperModel) -> keras_tuner.HyperParameters:
    """Builds models, to refuse a bad value before any trial and to find what a subclass declares."""
    declared, space = keras_tuner.HyperParameters(), hypermodel.space
    hypermodel.declare_hyperparameters(declared)
    for hp in (
        (space.point(name, {}) for name in hypermodel.methods) if hypermodel.preset else space.extremes()
    ):
        hypermodel.build(hp)
        declared.merge(hp, overwrite=False)
    return declared


def run_trials(
    oracle: keras_tuner.Oracle,
    runners: Sequence[Runner],
    finished: Finished,
    progress: Progress,
    *,
    in_order: bool = True,
) -> None:
    """Keeps the runners busy with the oracle's trials. One that is `finished` gets its recorded result.

    If the oracle hears the results `in_order`, its proposals do not depend on which trial was quicker.
    """
    running: dict[futures.Future[float | None], tuple[int, Trial, keras_tuner.HyperParameters]] = {}
    ended = len(finished)
    progress("Searching", min(ended, oracle.max_trials), oracle.max_trials)
    while True:
        for index in sorted(set(range(len(runners))) - {index for index, *_ in running.values()}):
            if (trial := oracle.create_trial(str(index))).status != "RUNNING":
                continue
            if (record := finished.get(int(trial.trial_id))) is None:
                future = runners[index].start(int(trial.trial_id), hp := trial.hyperparameters.copy())
            else:
                hp, future = trial.hyperparameters, futures.Future()
                hp.values = record.get("values") or hp.values
                future.set_result(record["objective"])
            running[future] = index, trial, hp
        if not running:
            return
        awaited = list(running)[:1] if in_order else running
        for future in futures.wait(awaited, return_when=futures.FIRST_COMPLETED).done:
            _, trial, hp = running.pop(future)
            trial.hyperparameters.merge(hp, overwrite=False)  # A hypermodel's `fit` may declare more.
            _end(oracle, trial, future.result())
            if int(trial.trial_id) not in finished:
                ended += 1
                progress("Searching", ended, oracle.max_trials)


def _end(oracle: keras_tuner.Oracle, trial: Trial, objective: float | None) -> None:
    if objective is not None:
        oracle.update_trial(trial.trial_id, {OBJECTIVE_NAME: objective})
    trial.status = "FAILED" if objective is None else "COMPLETED"
    oracle.end_trial(trial)
