"""Runs trials, here or in a worker, and keeps each one's model and figures."""

import copy
import dataclasses
import math
import threading
import time
from collections.abc import Sequence
from concurrent.futures import CancelledError, Future
from pathlib import Path

import keras
import keras_tuner
import numpy as np
import pandas as pd

from tf_fair._files import write_json, writing
from tf_fair.errors import DivergedError
from tf_fair.layers import TableInput
from tf_fair.models import FairModel, save_model
from tf_fair.models._building import fit_options
from tf_fair.training._clicks import learn_position_bias
from tf_fair.training._inputs import as_rows
from tf_fair.training._rows import Rows
from tf_fair.tuning._hypermodel import FairHyperModel
from tf_fair.tuning._objective import LogObjective, Scale
from tf_fair.tuning._oracles import HYPERBAND_EPOCHS
from tf_fair.tuning._result import trial_folder


@dataclasses.dataclass
class Job:
    """All that a process needs to run a search's trials. With several splits, figures are their means."""

    hypermodel: FairHyperModel
    splits: Sequence[tuple[pd.DataFrame, pd.DataFrame]]
    callbacks: Sequence[keras.callbacks.Callback]
    directory: Path

    def record(
        self, number: int, hp: keras_tuner.HyperParameters, steps: int | None = None, **result: object
    ) -> None:
        """Marks the trial as finished. `values` is what the oracle is told again on resuming."""
        settings = self.hypermodel.space.settings(hp) | ({"steps": steps} if steps else {})
        known = {"method": hp.values["method"], "settings": settings, "values": hp.values}
        with writing(folder := trial_folder(self.directory, number)):
            folder.mkdir(parents=True, exist_ok=True)
            write_json(folder / "result.json", {"format_version": 1, **known, **result})


class TrialRunner:
    def __init__(self, job: Job) -> None:
        self.job, self.hypermodel, self.interrupted = job, job.hypermodel, threading.Event()
        table_input = TableInput(self.hypermodel.schema)
        self.rows = [tuple(as_rows(table_input, part, None) for part in split) for split in job.splits]
        self.scales = [
            self.hypermodel.judge.scale(validation.seen_by(learn_position_bias(training)))
            for training, validation in self.rows
        ]

    def start(self, number: int, hp: keras_tuner.HyperParameters) -> Future[float | None]:
        """As a worker's, but the trial has ended when this returns."""
        future: Future[float | None] = Future()
        future.set_result(self.run(number, hp))
        return future

    def run(self, number: int, hp: keras_tuner.HyperParameters) -> float | None:
        """Trains, stores and judges one trial. Returns its objective, or None if it diverged."""
        started = time.perf_counter()
        try:
            fits = [self._fit(number, hp, split) for split in range(len(self.rows))]
        except (DivergedError, keras_tuner.errors.FailedTrialError) as error:
            self.job.record(number, hp, status="diverged", message=str(error))
            return None
        metrics = pd.DataFrame([measured for _, _, measured in fits]).mean().to_dict()
        objective = self.hypermodel.judge_of(hp)(metrics, Scale(*np.mean(self.scales, axis=0).tolist()))
        model, steps, _ = fits[0]
        save_model(model, trial_folder(self.job.directory, number) / "model", overwrite=True)
        self.job.record(
            number,
            hp,
            steps,
            status="completed",
            objective=objective,
            metrics={name: value if math.isfinite(value) else None for name, value in metrics.items()},
            seconds=time.perf_counter() - started,
        )
        return objective

    def _fit(
        self, number: int, hp: keras_tuner.HyperParameters, split: int
    ) -> tuple[FairModel, int, dict[str, float]]:
        hypermodel, (training, validation) = self.hypermodel, self.rows[split]
        model, callbacks = hypermodel.build(hp), copies_for_trial(self.job.callbacks, number)
        judges = [LogObjective(hypermodel.judge_of(hp), validation, training)] if callbacks else []
        settings = hypermodel.settings | hypermodel.space.choose(hp)[1]
        options = fit_options(model, settings, [*judges, *callbacks])
        share = hp.values.get("tuner/epochs", HYPERBAND_EPOCHS) / HYPERBAND_EPOCHS
        steps = options["steps_per_epoch"] = math.ceil(options["steps_per_epoch"] * share)
        if type(hypermodel).fit is FairHyperModel.fit:
            options["callbacks"].append(keras.callbacks.LambdaCallback(on_train_batch_begin=self._may_go_on))
            with hypermodel.graphs.standing_in_for(model) as stand_in:
                # Only callbacks would read each epoch's validation figures.
                stand_in.fit(training, validation_data=validation if callbacks else None, **options)
                measured = _measured(stand_in, validation)
                measured |= hypermodel.judge.probe(stand_in, training, validation)
        else:
            frames, shortened = self.job.splits[split], {"steps_per_epoch": steps} if share < 1 else {}
            hypermodel.fit(hp, model, frames[0], validation_data=frames[1], callbacks=callbacks, **shortened)
            measured = _measured(model, validation) | hypermodel.judge.probe(model, training, validation)
        return model, options["epochs"] * steps, measured

    def _may_go_on(self, batch: int, logs: object) -> None:
        """Ctrl-C reaches only the main thread. The trial leaves no record, so it runs on resuming."""
        if self.interrupted.is_set():
            raise CancelledError


def copies_for_trial(
    callbacks: Sequence[keras.callbacks.Callback], number: int
) -> list[keras.callbacks.Callback]:
    copies = copy.deepcopy(list(callbacks))
    for callback in copies:
        if isinstance(callback, keras.callbacks.TensorBoard):
            callback.log_dir = str(Path(callback.log_dir) / str(number))
    return copies


def _measured(model: FairModel, validation: Rows) -> dict[str, float]:
    if not model.has_finite_weights:
        raise DivergedError("Training diverged: a weight is no longer finite.")
    return model.evaluate(validation, return_dict=True)
