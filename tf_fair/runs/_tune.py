"""`tune`."""

import dataclasses
import os
import shutil
from collections.abc import Mapping, Sequence
from typing import Any, Unpack

import keras
import pandas as pd

from tf_fair._checks import check_count
from tf_fair._files import writing
from tf_fair.budgets import Budget
from tf_fair.budgets._people import People
from tf_fair.data import Task
from tf_fair.models._building import Method
from tf_fair.runs._job import Job
from tf_fair.runs._parts import Splits
from tf_fair.runs._plan import Plan
from tf_fair.runs._run import Run
from tf_fair.runs._tables import Table
from tf_fair.tuning import FairHyperModel, cross_validate, search
from tf_fair.tuning._search import Progress


def tune(
    data: Table,
    task: Task,
    *,
    out: str | os.PathLike[str],
    methods: Method | Sequence[Method] = (),
    remedy: str | None = None,
    budget: Budget | None = None,
    top_share: float | Sequence[float] | None = None,
    top_k: int | None = None,
    settings: Mapping[str, Any] | None = None,
    space: str | Mapping[str, Any] = "default",
    weights: Mapping[str, float] | None = None,
    trials: int | None = None,
    algorithm: str = "bayesian",
    workers: int = 1,
    outer_folds: int | None = None,
    held_out: float | None = None,
    validation: Table | None = None,
    test: Table | None = None,
    split_by: str | None = None,
    k: int | None = None,
    seed: int = 0,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    model_card: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
    **people: Unpack[People],
) -> Run:
    """Searches on validation rows, audits the winner on held-out rows, and writes the run.

    Until it ends, the search lives in the folder `<out>.search`, from which the same call resumes. Where
    a proof is asked, the winner is trained again on the training and validation rows together. The
    arguments are those of `train`, `FairHyperModel` and `tf_fair.tuning.search`, and:

    Args:
        outer_folds: Adds a nested cross-validation of the whole search, with this many outer and three
            inner folds, to the report.
        held_out: The share that only the report sees. If you give it, as many rows again validate the
            trials, and otherwise a fifth do.
    """
    if outer_folds is not None:
        check_count("outer_folds", outer_folds, least=2, most=20)
    plan = Plan.of(
        task,
        budget=budget,
        top_share=top_share,
        top_k=top_k,
        settings=settings,
        k=k,
        seed=seed,
        remedy=remedy,
        people=people,
    )
    job = Job.start(
        data,
        plan,
        Splits(held_out=held_out, validation=validation, test=test, by=split_by, needs_validation=True),
        out=out,
        overwrite=overwrite,
        progress=progress,
        facts={"command": "tf_fair.tune", **(model_card or {})},
    )
    methods = [methods] if isinstance(methods, str | type) else methods
    if remedy is not None:
        methods = job.methods(methods)
    parts, workplace = job.parts, job.folder.with_name(f"{job.folder.name}.search")
    what: dict[str, Any] = {"space": space, **job.search_aims(methods, weights)}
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
                methods=methods,
                **what,
                **how,
            )
    model = result.model()
    if plan.needs_proof:
        # The held-out rows judge the final model, so the validation rows are free to train it too.
        job = dataclasses.replace(job, parts=parts.without_validation())
    if plan.needs_proof or parts.streamed_file is not None:
        model, chosen = job.train(type(model), found=result.settings(), doing="Training the winner")
    else:
        chosen = job.settings(type(model), result.settings())
    run = job.finish(model, chosen, search=result, folds=folds)
    shutil.rmtree(workplace, ignore_errors=True)
    return run
