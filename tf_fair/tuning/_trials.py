"""Runs trials for an oracle, here or in a worker, and keeps each one's model and figures."""

import copy
import dataclasses
import math
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
import pandas as pd

from tf_fair._files import write_json
from tf_fair.errors import DivergedError
from tf_fair.layers import TableInput
from tf_fair.models import FairModel, save_model
from tf_fair.training import as_rows
from tf_fair.tuning._hypermodel import OBJECTIVE_NAME, FairHyperModel
from tf_fair.tuning._oracles import HYPERBAND_EPOCHS
from tf_fair.tuning._result import FORMAT_VERSION, trial_folder
from tf_fair.tuning._settings import fit_options

_IDLE_SECONDS = 0.2


@dataclasses.dataclass
class Job:
    """All that a process needs to run a search's trials. With several splits, figures are their means."""

    hypermodel: FairHyperModel
    splits: Sequence[tuple[pd.DataFrame, pd.DataFrame]]
    callbacks: Sequence[keras.callbacks.Callback]
    directory: Path


class TrialRunner:
    def __init__(self, job: Job) -> None:
        self.job, self.hypermodel = job, job.hypermodel
        table_input = TableInput(self.hypermodel.schema)
        self.splits = [tuple(as_rows(table_input, part, None) for part in split) for split in job.splits]
        self.chance = [self.hypermodel._objective.chance_ndcg(validation) for _, validation in self.splits]

    def work_for(self, oracle: Any, tuner_id: str, after_trial: Callable[[], None]) -> None:
        """KerasTuner's own loop, less its clearing of Keras's state and its swallowing of every error."""
        while (trial := oracle.create_trial(tuner_id)).status != "STOPPED":
            if trial.status == "IDLE":
                time.sleep(_IDLE_SECONDS)
                continue
            method, chosen = self.hypermodel._choose(trial.hyperparameters)
            share = trial.hyperparameters.values.get("tuner/epochs", HYPERBAND_EPOCHS) / HYPERBAND_EPOCHS
            objective = self.run(int(trial.trial_id), method, chosen, share_of_steps=share)
            if objective is not None:
                oracle.update_trial(trial.trial_id, {OBJECTIVE_NAME: objective})
            trial.status = "FAILED" if objective is None else "COMPLETED"
            oracle.end_trial(trial)
            after_trial()

    def run(
        self, number: int, method: str, chosen: Mapping[str, Any], *, share_of_steps: float = 1.0
    ) -> float | None:
        """Trains, stores and judges one trial. Returns its objective, or None if it diverged."""
        started, folder = time.perf_counter(), trial_folder(self.job.directory, number)
        try:
            fits = [self._fit(number, method, chosen, split, share_of_steps) for split in self.splits]
        except DivergedError as error:
            record_failure(folder, method, chosen, "diverged", str(error))
            return None
        metrics = pd.DataFrame([measured for _, _, measured in fits]).mean().to_dict()
        judge = dataclasses.replace(self.hypermodel._objective, budget=self.hypermodel._budget_of(chosen))
        objective = judge(metrics, float(np.mean(self.chance)))
        model, steps, _ = fits[0]
        save_model(model, folder / "model", overwrite=True)
        _write_result(
            folder,
            method=method,
            settings={**chosen, "steps": steps},
            status="completed",
            objective=objective,
            metrics={name: None if math.isnan(value) else value for name, value in metrics.items()},
            seconds=time.perf_counter() - started,
        )
        return objective

    def _fit(
        self,
        number: int,
        method: str,
        chosen: Mapping[str, Any],
        split: tuple[Any, ...],
        share_of_steps: float,
    ) -> tuple[FairModel, int, dict[str, float]]:
        training, validation = split
        model, callbacks = self.hypermodel._build_model(method, chosen), copy.deepcopy(self.job.callbacks)
        for callback in callbacks:
            if isinstance(callback, keras.callbacks.TensorBoard):
                callback.log_dir = str(Path(callback.log_dir) / str(number))
        with self.hypermodel._graphs.standing_in_for(model) as stand_in:
            options = fit_options(stand_in, self.hypermodel.settings | dict(chosen), callbacks)
            options["steps_per_epoch"] = math.ceil(options["steps_per_epoch"] * share_of_steps)
            # Only callbacks would read each epoch's validation figures.
            stand_in.fit(training, validation_data=validation if callbacks else None, **options)
            if not stand_in._has_finite_weights():
                raise DivergedError("Training diverged: a weight is no longer finite.")
            measured = stand_in.evaluate(validation, return_dict=True)
        return model, options["epochs"] * options["steps_per_epoch"], measured


def record_failure(folder: Path, method: str, chosen: Mapping[str, Any], status: str, message: str) -> None:
    _write_result(folder, method=method, settings=dict(chosen), status=status, message=message)


def _write_result(folder: Path, **result: Any) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    write_json(folder / "result.json", {"format_version": FORMAT_VERSION, **result})
