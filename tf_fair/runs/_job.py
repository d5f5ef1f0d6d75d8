"""What `train`, `tune` and `adjust` share: divide the rows, fit, prove, audit and write."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import keras
import pandas as pd

from tf_fair._checks import check_count
from tf_fair._files import RUN_MARKER, check_new_folder
from tf_fair.budgets import Budget
from tf_fair.data import Task, notify
from tf_fair.models import FairModel
from tf_fair.runs._card import describe_origin, model_card
from tf_fair.runs._evidence import audit_run, unconstrained_twin
from tf_fair.runs._parts import Parts, Splits, divide
from tf_fair.runs._run import Run, load_run, write_run
from tf_fair.runs._tables import Table
from tf_fair.tuning import (
    Progress,
    SearchResult,
    build_model,
    check_budget_type,
    default_settings,
    fit_options,
)

_SUSPECT_AUC, _LEAST_ROWS_TO_SUSPECT = 0.995, 200


@dataclasses.dataclass(frozen=True)
class Job:
    """One run in the making. `train` documents the fields."""

    folder: Path
    overwrite: bool
    parts: Parts
    budget: Budget | None
    k: int
    seed: int
    progress: Progress
    facts: Mapping[str, Any]

    @classmethod
    def start(
        cls,
        data: Table,
        task: Task,
        splits: Splits,
        *,
        out: str | os.PathLike[str],
        overwrite: bool,
        budget: Budget | None,
        k: int,
        seed: int,
        progress: Progress | None,
        facts: Mapping[str, Any],
    ) -> "Job":
        """Finds what is wrong with the arguments, the path or the table before anything is trained."""
        check_new_folder(Path(out), marker=RUN_MARKER, overwrite=overwrite)
        check_budget_type(budget)
        check_count("seed", seed, least=0)
        parts = divide(data, task, splits, seed)
        return cls(
            Path(out).expanduser().resolve(),
            overwrite,
            parts,
            budget or None,
            k,
            seed,
            progress or (lambda *_: None),
            describe_origin(data, splits, parts) | dict(facts),
        )

    def train(
        self,
        method: Any,
        fixed: Mapping[str, Any],
        *,
        found: Mapping[str, Any] | None = None,
        callbacks: Sequence[keras.callbacks.Callback] = (),
        doing: str = "Training",
    ) -> tuple[FairModel, dict[str, Any]]:
        """The trained model, and all of its settings."""
        settings = self.settings(method, fixed, found)
        model = build_model(self.parts.schema, method, settings, **self.aims)
        self._fit(model, settings, callbacks, doing)
        return model, settings

    def settings(
        self, method: Any, fixed: Mapping[str, Any], found: Mapping[str, Any] | None = None
    ) -> dict[str, Any]:
        """The method's defaults, over them what a search found, and over that what the user fixed."""
        rows = self.parts.training_rows
        settings = default_settings(method, rows) | dict(found or {}) | dict(fixed)
        if self.parts.streamed_file is not None and "steps" not in fixed:
            check_count("batch_size", settings["batch_size"], least=2)
            settings["steps"] = max(settings["steps"], rows // settings["batch_size"])  # Reads it once.
        return settings

    @property
    def aims(self) -> dict[str, Any]:
        """The keywords that every model of this job gets."""
        return {"budget": self.budget, "k": self.k, "seed": self.seed}

    def finish(
        self,
        model: FairModel,
        settings: Mapping[str, Any],
        search: SearchResult | None = None,
        folds: pd.DataFrame | None = None,
    ) -> Run:
        """Audits the model beside its baseline, and writes the run."""
        baseline = unconstrained_twin(model, settings)
        if baseline is not None:
            self._fit(baseline, settings, (), "Training the unconstrained model")
        self.progress("Auditing the held-out rows", 0, 1)
        card = {**self.facts, **model_card(model, self.budget, settings)}
        report = audit_run(
            model, baseline, self.parts.test, budget=self.budget, card=card, search=search, folds=folds
        )
        if (report.metrics["auc"] or 0) >= _SUSPECT_AUC and len(self.parts.test) >= _LEAST_ROWS_TO_SUSPECT:
            notify("The held-out AUC is nearly 1. If an input is known only after the outcome, `--drop` it.")
        self.progress("Exporting and checking", 0, 1)
        write_run(self.folder, model, report, search, overwrite=self.overwrite)
        return load_run(self.folder)

    def _fit(
        self,
        model: FairModel,
        settings: Mapping[str, Any],
        callbacks: Sequence[keras.callbacks.Callback],
        doing: str,
    ) -> None:
        options = fit_options(model, settings, callbacks)
        options["callbacks"].append(
            keras.callbacks.LambdaCallback(
                on_epoch_begin=lambda epoch, _: self.progress(doing, epoch, options["epochs"])
            )
        )
        validation = self.parts.validation if callbacks else None
        model.fit(self.parts.training_data(model.seed), validation_data=validation, **options)
