"""`alternatives`."""

import dataclasses
import os
import shutil
from collections.abc import Mapping, Sequence
from typing import Any, Unpack

import numpy as np
import pandas as pd

from tf_fair._checks import check_number
from tf_fair.budgets import Budget
from tf_fair.budgets._people import People
from tf_fair.data import Task
from tf_fair.data._messages import quote
from tf_fair.data._names import as_names, find_columns, get_column, name_key
from tf_fair.data.cells._missing import blank
from tf_fair.data.cells._values import to_scores
from tf_fair.errors import InputError
from tf_fair.models._building import check_settings, settings_of
from tf_fair.report._alternatives import Alternatives
from tf_fair.runs._adjust import uncorrected
from tf_fair.runs._job import Job
from tf_fair.runs._parts import Splits
from tf_fair.runs._plan import Plan
from tf_fair.runs._review import Review
from tf_fair.runs._review_record import Source
from tf_fair.runs._run import Run
from tf_fair.runs._tables import Table
from tf_fair.runs._tune import find_winner
from tf_fair.runs.remedies._choice import REMEDIES, remedy_named
from tf_fair.runs.remedies._remedy import Aim, Path, Remedy
from tf_fair.tuning._search import Progress

_USUAL_TRIALS = 3
# Differences between two scorers need as many held-out rows as any proof gets.
_HELD_OUT = 0.4
# Without a limit, a remedy's path must still lead to about even rates.
_NEARLY_EVEN = 0.9


def alternatives(
    data: Table,
    task: Task,
    *,
    out: str | os.PathLike[str],
    score: str | None = None,
    candidates: str | Sequence[str] = (),
    remedies: str | Sequence[str] = ("inputs", "training"),
    budget: Budget | None = None,
    max_loss: float | None = None,
    top_share: float | Sequence[float] | None = None,
    top_k: int | None = None,
    settings: Mapping[str, Any] | None = None,
    trials: int = _USUAL_TRIALS,
    held_out: float | None = None,
    validation: Table | None = None,
    test: Table | None = None,
    split_by: str | None = None,
    k: int | None = None,
    seed: int = 0,
    model_card: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
    **people: Unpack[People],
) -> Run:
    """Searches for a less discriminatory alternative, and writes a run of it with the search's record.

    An alternative is viable if it is proven to keep the budget, to be fairer than the incumbent and to stay
    within `max_loss`. If none is, the run holds the nearest, and `run.alternatives.recommended` is None.
    The other arguments are those of `tune`.

    Args:
        score: The incumbent's column of scores, which is no input. By default our unconstrained model.
        candidates: Columns of your own rival scores. They come before any remedy, and are no inputs.
        remedies: Those that may be used. The mildest that is viable is recommended.
        budget: Without any limit, the fairest candidate within `max_loss` is recommended. Its `separately`
            and `confidence` still count.
        max_loss: How much of the selected's mean label may be given up.
        trials: How many settings are tried for each remedy.
    """
    aim = budget or Budget(
        **(budget if budget is not None else Budget()).to_dict(), min_impact_ratio=_NEARLY_EVEN
    )
    aim.check_no_leakage("`alternatives`")
    plan = Plan.of(
        task, budget=aim, top_share=top_share, top_k=top_k, settings=settings, k=k, seed=seed, people=people
    )
    named = [remedy_named(name, aim) for name in as_names(remedies)]
    columns = [*as_names(score or ()), *as_names(candidates)]
    _check_terms(plan, bool(budget), max_loss, columns, bool(named or as_names(candidates)))
    assert plan.budget is not None
    aim = dataclasses.replace(plan.budget, confidence=plan.budget.proof_confidence)
    asked = aim if budget else dataclasses.replace(aim, min_impact_ratio=None)
    task = dataclasses.replace(plan.task, drop=(*plan.task.drop, *columns))
    job = Job.start(
        data,
        dataclasses.replace(plan, task=task, budget=asked, carried=columns, least_held_out=_HELD_OUT),
        Splits(held_out=held_out, validation=validation, test=test, by=split_by, needs_validation=True),
        out=out,
        overwrite=overwrite,
        progress=progress,
        facts={"command": "tf_fair.alternatives", **(model_card or {})},
    )
    for column in columns:
        _scores_in(pd.concat([job.parts.seen, job.parts.test]), column, task)
    aiming = {
        remedy: dataclasses.replace(job, plan=dataclasses.replace(job.plan, budget=aim, remedy=remedy))
        for remedy in REMEDIES.values()
        if remedy in named
    }
    if aiming:
        check_settings([one.methods(())[0] for one in aiming.values()], plan.settings)
    job = dataclasses.replace(job, parts=job.parts.without_validation())

    if score is None:
        model = _with_settings_of(job, "direct-ranker", budget=None).train(
            "direct-ranker", doing="Training the incumbent"
        )[0]
        review = Review.of(job, "the unconstrained model", model.predict, max_loss)
    else:
        review = Review.of(
            job, f"the column {quote(score)}", lambda rows: _scores_in(rows, score, task), max_loss
        )
    sources = [Source(name, Path(uncorrected(job, name))) for name in as_names(candidates)]
    sources += [_searched(one, remedy, trials) for remedy, one in aiming.items()]
    kept, report, record = review.decide(sources)
    run = job.write(kept.path.model, report, kept.search, Alternatives(record))
    shutil.rmtree(job.workplace, ignore_errors=True)
    return run


def _check_terms(
    plan: Plan, has_limit: bool, max_loss: float | None, columns: Sequence[str], has_rivals: bool
) -> None:
    if plan.selection is None:
        raise InputError("Alternatives are compared where the decision is made. Give --top-share or --top-k.")
    if max_loss is not None:
        check_number("max_loss", max_loss)
    elif not has_limit:
        raise InputError(
            "Say what an alternative must do: give a limit such as --min-impact-ratio, --max-loss, or both."
        )
    if not has_rivals:
        raise InputError("There is nothing to try. Name a --remedy or a --candidate.")
    task = plan.task
    taken = [
        *task.target_columns,
        *task.numeric,
        *task.categorical,
        *task.text,
        *task.increasing,
        *task.decreasing,
    ]
    for index, column in enumerate(columns):
        if name_key(column) in map(name_key, [*taken, *columns[:index]]):
            raise InputError(
                f"Column {quote(column)} is given to --score or --candidate, and again. Keep one."
            )


def _scores_in(frame: pd.DataFrame, column: str, task: Task) -> np.ndarray:
    find_columns(frame, [column])
    scores = to_scores(blank(get_column(frame, column), task.missing))
    if missing := int(np.isnan(scores).sum()):
        raise InputError(
            f"{missing:,} rows have no {quote(column)}, so it is not known whom that scorer selects. Fill in "
            "what it does with them, such as its lowest score if they are passed over."
        )
    if len(np.unique(scores)) < 2:
        raise InputError(f"Column {quote(column)} has fewer than two different scores, so it ranks no one.")
    return scores


def _with_settings_of(job: Job, method: Any, **changes: Any) -> Job:
    """A setting may be one method's alone."""
    settings = {name: value for name, value in job.plan.settings.items() if name in settings_of(method)}
    return dataclasses.replace(job, plan=dataclasses.replace(job.plan, settings=settings, **changes))


def _searched(job: Job, remedy: Remedy, trials: int) -> Source:
    (method,) = job.methods(())
    job, model, settings, search, _ = find_winner(
        _with_settings_of(job, method), method, trials, job.workplace / remedy.name
    )
    assert job.plan.budget is not None
    aim = Aim(job.plan.budget, job.parts, settings, None, job.progress, is_named=True)
    return Source(remedy.name, remedy.path(model, aim), remedy, settings, search)
