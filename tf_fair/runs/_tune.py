"""`tune`."""

import dataclasses
import functools
import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Unpack

import keras
import keras_tuner
import pandas as pd

from tf_fair._checks import check_count
from tf_fair._files import writing
from tf_fair.budgets import Budget
from tf_fair.budgets._people import People
from tf_fair.data import Task
from tf_fair.errors import InputError
from tf_fair.models import FairModel
from tf_fair.models._building import Method, build_model
from tf_fair.models.frozen._feeds import Inputs
from tf_fair.runs._adjust import load_parts
from tf_fair.runs._job import Job
from tf_fair.runs._parts import Splits
from tf_fair.runs._plan import Plan
from tf_fair.runs._run import Run
from tf_fair.runs._tables import Table
from tf_fair.runs._tune_stock import check_remedy, stock_hypermodel, tune_stock
from tf_fair.tuning import FairHyperModel, SearchResult, cross_validate, search
from tf_fair.tuning._search import Progress


def tune(
    data: Table,
    task: Task,
    *,
    out: str | os.PathLike[str],
    methods: Method | Sequence[Method] | keras_tuner.HyperModel = (),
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
    inputs: Inputs = None,
    use_group: bool = False,
    **people: Unpack[People],
) -> Run:
    """Searches on validation rows, audits the winner on held-out rows, and writes the run.

    Until it ends, the search lives in the folder `<out>.search`, from which the same call resumes. Where
    a proof is asked, the winner is trained again on the training and validation rows together. The
    arguments are those of `train`, `FairHyperModel` and `tf_fair.tuning.search`, and:

    Args:
        methods: As in `FairHyperModel`. Or a stock `keras_tuner.HyperModel`, whose `fit` gets the inputs, the
            label, `validation_data`, `callbacks` and any `settings`. Its winner is corrected as by `adjust`
            or, with `remedy="training"`, is the best trial that keeps the budget by itself.
        inputs: For a stock hypermodel, as in `prove`.
        use_group: Likewise.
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
    splits = Splits(held_out=held_out, validation=validation, test=test, by=split_by, needs_validation=True)
    facts = {"command": "tf_fair.tune", **(model_card or {})}
    start = functools.partial(Job.start, out=out, overwrite=overwrite, progress=progress)
    if (hypermodel := stock_hypermodel(methods)) is not None:
        unused = {
            "space": space != "default",
            "workers": workers != 1,
            "outer_folds": outer_folds is not None,
        }
        if given := [name for name, is_given in unused.items() if is_given]:
            raise InputError(
                f"`{given[0]}` is for tf-fair's own methods. Leave it out with a stock hypermodel."
            )
        check_remedy(remedy, use_group)
        (plan.budget or Budget()).check_no_leakage("a search of a stock hypermodel")
        frames, names = load_parts(data, splits, plan.task)
        # Which columns the model reads is not known before it is built.
        shared = [name for name in frames["data"] if all(name in frame for frame in frames.values())]
        frame, bare = frames.pop("data"), dataclasses.replace(plan, settings={}, carried=shared)
        job = start(frame, bare, dataclasses.replace(splits, **frames), facts={**names, **facts})
        options = {"weights": weights, "inputs": inputs, "use_group": use_group, "callbacks": callbacks}
        run = tune_stock(job, hypermodel, trials, algorithm, fit_options=plan.settings, **options)
    else:
        if inputs is not None or use_group:
            raise InputError("`inputs` and `use_group` are for a stock hypermodel. Leave them out.")
        job = start(data, plan, splits, facts=facts)
        found = find_winner(
            job,
            methods,
            trials,
            job.workplace,
            weights=weights,
            space=space,
            algorithm=algorithm,
            workers=workers,
            callbacks=callbacks,
            outer_folds=outer_folds,
        )
        run = found.job.finish(found.model, found.settings, search=found.search, folds=found.folds)
    shutil.rmtree(job.workplace, ignore_errors=True)
    return run


class Winner(NamedTuple):
    """A search's best model, trained and not yet held to the budget. `job` has the rows that trained it."""

    job: Job
    model: FairModel
    settings: dict[str, Any]
    search: SearchResult
    folds: pd.DataFrame | None


def find_winner(
    job: Job,
    methods: Method | Sequence[Method],
    trials: int | None,
    workplace: Path,
    *,
    weights: Mapping[str, float] | None = None,
    space: str | Mapping[str, Any] = "default",
    algorithm: str = "bayesian",
    workers: int = 1,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    outer_folds: int | None = None,
) -> Winner:
    """`tune` documents the arguments."""
    plan, parts = job.plan, job.parts
    methods = [methods] if isinstance(methods, str | type) else methods
    if plan.remedy is not None or (plan.budget and plan.budget.max_leakage):
        methods = job.methods(methods)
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
    assert isinstance(model, FairModel)
    if plan.needs_proof:
        # The held-out rows judge the final model, so the validation rows are free to train it too.
        job = dataclasses.replace(job, parts=parts.without_validation())
    chosen = job.settings(type(model), result.settings())
    if plan.needs_proof or parts.streamed_file is not None:
        build = functools.partial(build_model, job.parts.schema, type(model), chosen, **job.aims)
        model = hypermodel.graphs.build(build, chosen | {"budget": hypermodel.budget or Budget()})
        with hypermodel.graphs.standing_in_for(model) as stand_in:
            job.fit(stand_in, chosen, "Training the winner")
    return Winner(job, model, chosen, result, folds)
