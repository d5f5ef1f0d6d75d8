"""`tune`."""

import os
import shutil
from collections.abc import Mapping, Sequence
from typing import Any

import keras
import pandas as pd

from tf_fair._checks import check_count
from tf_fair._files import writing
from tf_fair.budgets import Budget
from tf_fair.data import Task
from tf_fair.runs._job import Job
from tf_fair.runs._parts import Splits
from tf_fair.runs._run import Run
from tf_fair.runs._tables import Table
from tf_fair.tuning import FairHyperModel, Progress, cross_validate, search


def tune(
    data: Table,
    task: Task,
    *,
    out: str | os.PathLike[str],
    methods: str | Sequence[str] = (),
    budget: Budget | None = None,
    settings: Mapping[str, Any] | None = None,
    space: str | Mapping[str, Any] = "default",
    weights: Mapping[str, float] | None = None,
    trials: int = 30,
    algorithm: str = "bayesian",
    workers: int = 1,
    outer_folds: int | None = None,
    held_out: float | None = None,
    validation: Table | None = None,
    test: Table | None = None,
    split_by: str | None = None,
    k: int = 500,
    seed: int = 0,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    model_card: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Run:
    """Searches on validation rows, audits the winner on held-out rows, and writes the run.

    Until it ends, the search lives in the folder `<out>.search`, from which the same call resumes. The
    arguments are those of `train`, `FairHyperModel` and `tf_fair.tuning.search`, and:

    Args:
        outer_folds: Adds a nested cross-validation of the whole search, with this many outer and three
            inner folds, to the report.
        held_out: The share that only the report sees. If you give it, as many rows again validate the
            trials, and otherwise a fifth do.
    """
    if outer_folds is not None:
        check_count("outer_folds", outer_folds, least=2, most=20)
    job = Job.start(
        data,
        task,
        Splits(held_out=held_out, validation=validation, test=test, by=split_by, needs_validation=True),
        out=out,
        overwrite=overwrite,
        budget=budget,
        k=k,
        seed=seed,
        progress=progress,
        facts={"command": "tf_fair.tune", **(model_card or {})},
    )
    parts, workplace = job.parts, job.folder.with_name(f"{job.folder.name}.search")
    what: dict[str, Any] = {"weights": weights, "space": space, "settings": settings, **job.aims}
    how: dict[str, Any] = {
        "trials": trials,
        "algorithm": algorithm,
        "workers": workers,
        "callbacks": callbacks,
        "progress": job.progress,
    }
    hypermodel, folds = FairHyperModel(parts.schema, methods, **what), None
    with writing(workplace):
        result = search(hypermodel, parts.training, parts.validation, directory=workplace, **how)
        if outer_folds is not None:
            folds = cross_validate(
                pd.concat([parts.training, parts.validation, parts.test]),
                parts.schema.task,
                directory=workplace / "folds",
                outer_folds=outer_folds,
                methods=hypermodel.methods,
                **what,
                **how,
            )
    model = result.model()
    if parts.streamed_file is not None:
        model, chosen = job.train(
            model.method, hypermodel.settings, found=result.settings(), doing="Training on the whole file"
        )
    else:
        chosen = job.settings(model.method, hypermodel.settings, result.settings())
    run = job.finish(model, chosen, result, folds)
    shutil.rmtree(workplace, ignore_errors=True)
    return run
