"""`train` and `tune`."""

import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import keras
import pandas as pd

from tf_fair._checks import check_count
from tf_fair._files import RUN_MARKER, check_replaceable
from tf_fair.budgets import Budget
from tf_fair.data import Task, notify
from tf_fair.errors import InputError
from tf_fair.models import FairModel
from tf_fair.runs._evidence import audit_run, unconstrained_twin
from tf_fair.runs._parts import Parts, Table, divide
from tf_fair.runs._run import Run, load_run, write_run
from tf_fair.tuning import (
    BATCH_SIZE,
    FairHyperModel,
    Progress,
    SearchResult,
    build_model,
    check_budget_type,
    check_settings,
    cross_validate,
    default_method,
    default_settings,
    fit_options,
    search,
)

_SUSPECT_AUC, _LEAST_ROWS_TO_SUSPECT = 0.995, 200


def train(
    data: Table,
    task: Task,
    *,
    out: str | os.PathLike[str],
    method: str | None = None,
    budget: Budget | None = None,
    settings: Mapping[str, Any] | None = None,
    held_out: float = 0.2,
    k: int = 500,
    seed: int = 0,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Run:
    """Trains one model, audits it on held-out rows beside its unconstrained twin, and writes the run.

    A missed budget is no error: the run is kept, and `run.report.budget_met` is False.

    Args:
        data: A DataFrame or a file. A Parquet file of more than 500,000 rows is streamed.
        task: Names the label, the sensitive columns and any query.
        out: The run's folder. It appears whole or not at all.
        method: One of `tf_fair.models.METHODS`. By default `constrained` under a ranking budget, `classifier`
            under a decision budget or for classes without an order, and otherwise `adversarial`.
        budget: The limits that the held-out rows are judged by.
        settings: Any argument of the method's class, and `learning_rate`, `steps` and `batch_size`.
        held_out: The share of the rows, or of the queries, that only the report sees.
        k: The cut-off of nDCG.
        seed: Seeds the split and the model. One seed gives one result.
        callbacks: Any Keras callbacks. With them, a further `held_out` share gives validation logs.
        overwrite: Replaces a run that is at `out`.
        progress: Called with what is being done, how much of it is done and how much there is.
    """
    folder, progress = _free_folder(out, overwrite), progress or _ignore
    check_budget_type(budget)
    parts = divide(data, task, _fractions(held_out, validates=bool(callbacks)), seed)
    method = method or default_method(parts.schema, budget)
    check_settings([method], settings or {})
    settings = (
        default_settings(method, parts.training_rows) | _one_pass(parts, settings) | dict(settings or {})
    )
    model = build_model(parts.schema, method, settings, budget=budget, k=k, seed=seed)
    _fit(model, parts, settings, callbacks, "Training", progress)
    return _finish(model, parts, settings, folder, budget=budget, overwrite=overwrite, progress=progress)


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
    held_out: float = 0.2,
    k: int = 500,
    seed: int = 0,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Run:
    """Searches on validation rows, audits the winner on held-out rows, and writes the run.

    Until it ends, the search lives in the folder `<out>.search`, from which the same call resumes. The
    arguments are those of `train`, `FairHyperModel` and `tf_fair.tuning.search`, and:

    Args:
        outer_folds: Adds a nested cross-validation of the whole search, with this many outer and three
            inner folds, to the report.
        held_out: The share that only the report sees. As many rows again validate the trials.
    """
    folder, progress = _free_folder(out, overwrite), progress or _ignore
    if outer_folds is not None:
        check_count("outer_folds", outer_folds, least=2, most=20)
    parts = divide(data, task, _fractions(held_out, validates=True), seed)
    what: dict[str, Any] = {
        "budget": budget,
        "weights": weights,
        "space": space,
        "settings": settings,
        "k": k,
    }
    how: dict[str, Any] = {
        "trials": trials,
        "algorithm": algorithm,
        "workers": workers,
        "callbacks": callbacks,
    }
    hypermodel = FairHyperModel(parts.schema, methods, seed=seed, **what)
    workplace = folder.with_name(f"{folder.name}.search")
    result = search(
        hypermodel,
        parts.training,
        parts.validation,
        directory=workplace,
        progress=progress,
        **how,
    )
    folds = None
    if outer_folds is not None:
        folds = cross_validate(
            pd.concat([parts.training, parts.validation, parts.test]),
            task,
            directory=workplace / "folds",
            outer_folds=outer_folds,
            progress=progress,
            methods=hypermodel.methods,
            seed=seed,
            **what,
            **how,
        )
    model = result.model()
    chosen = default_settings(model.method, len(parts.training)) | hypermodel.settings | result.settings()
    if parts.streamed_file is not None:
        chosen |= _one_pass(parts, chosen) | hypermodel.settings
        model = hypermodel._build_model(model.method, chosen)
        _fit(model, parts, chosen, (), "Training on the whole file", progress)
    run = _finish(
        model,
        parts,
        chosen,
        folder,
        budget=budget,
        overwrite=overwrite,
        progress=progress,
        found=result,
        folds=folds,
    )
    shutil.rmtree(workplace, ignore_errors=True)
    return run


def _finish(
    model: FairModel,
    parts: Parts,
    settings: Mapping[str, Any],
    folder: Path,
    *,
    budget: Budget | None,
    overwrite: bool,
    progress: Progress,
    found: SearchResult | None = None,
    folds: pd.DataFrame | None = None,
) -> Run:
    baseline = unconstrained_twin(model, settings)
    if baseline is not None:
        _fit(baseline, parts, settings, (), "Training the unconstrained model", progress)
    progress("Auditing the held-out rows", 0, 1)
    report = audit_run(
        model, baseline, parts, budget=budget, settings=settings, search=found, cross_validation=folds
    )
    if (report.metrics["auc"] or 0) >= _SUSPECT_AUC and len(parts.test) >= _LEAST_ROWS_TO_SUSPECT:
        notify("The held-out AUC is nearly 1. If an input is known only after the outcome, `--drop` it.")
    progress("Exporting and checking", 0, 1)
    write_run(folder, model, report, found, overwrite=overwrite)
    return load_run(folder)


def _fit(
    model: FairModel,
    parts: Parts,
    settings: Mapping[str, Any],
    callbacks: Sequence[keras.callbacks.Callback],
    doing: str,
    progress: Progress,
) -> None:
    options = fit_options(model, settings, callbacks)
    options["callbacks"].append(
        keras.callbacks.LambdaCallback(
            on_epoch_begin=lambda epoch, _: progress(doing, epoch, options["epochs"])
        )
    )
    model.fit(
        parts.training_data(model.seed), validation_data=parts.validation if callbacks else None, **options
    )


def _one_pass(parts: Parts, settings: Mapping[str, Any] | None) -> dict[str, int]:
    """A streamed file gets at least the steps that read it once."""
    if parts.streamed_file is None:
        return {}
    batch_size = (settings or {}).get("batch_size", BATCH_SIZE)
    check_count("batch_size", batch_size, least=2)
    return {"steps": max(parts.training_rows // batch_size, (settings or {}).get("steps", 1500))}


def _free_folder(out: str | os.PathLike[str], overwrite: bool) -> Path:
    folder = Path(out).expanduser().resolve()
    check_replaceable(folder, marker=RUN_MARKER, overwrite=overwrite)
    nearest = next(parent for parent in folder.parents if parent.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise InputError(f"Cannot write {folder}: {nearest} is not a folder that you may write to.")
    return folder


def _fractions(held_out: float, *, validates: bool) -> tuple[float, ...]:
    if not (isinstance(held_out, float) and 0 < held_out < 0.5):
        raise InputError(f"`held_out` must be a share between 0 and 0.5, such as 0.2, not {held_out!r}.")
    return (1 - 2 * held_out, held_out, held_out) if validates else (1 - held_out, held_out)


def _ignore(doing: str, done: int, total: int) -> None:
    pass
