"""`train`, `tune` and `adjust`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tf_fair.budgets import Budget
from tf_fair.cli._job import Job, Settings, arguments_for, conclude, working
from tf_fair.cli._options import flag
from tf_fair.cli._reading import open_run
from tf_fair.cli._recipe import assignments, is_typed
from tf_fair.cli._terminal import say
from tf_fair.errors import InputError

if TYPE_CHECKING:
    from tf_fair.runs import Run

_METHODS = (
    "direct-ranker, adversarial, flipped, adversarial-flipped, classifier, deltr, corrections, fairnf, "
    "constrained, quantized or additive. By default adversarial, or direct-ranker for clicks; under a "
    "budget, constrained or classifier."
)
_REMEDY = (
    "What the model may do with the group: inputs (weigh inputs down), training (a fairness term) or "
    "estimate (shift scores by an estimate of it). By default the method's own."
)


def train(
    context: typer.Context,
    *,
    job: Job,
    method: Annotated[str | None, flag(_METHODS, metavar="NAME")] = None,
    remedy: Annotated[str | None, flag(_REMEDY, metavar="NAME")] = None,
    like: Annotated[
        Path | None, flag("Take this run's task, inputs, limits and settings. Flags win.", metavar="RUN")
    ] = None,
    settings: Settings,
) -> None:
    """Train one model, audit it on held-out rows and export it."""
    with working() as progress:
        earlier = None if like is None else open_run(like)
        arguments = arguments_for(context, job, settings, like=earlier, needs_label=like is None)
        from tf_fair import runs

        run = runs.train(
            **arguments,
            method=method and _name(method),
            remedy=remedy and _name(remedy),
            like=earlier,
            progress=progress,
        )
    conclude(run, run.model.method, job)


def tune(
    context: typer.Context,
    *,
    job: Job,
    method: Annotated[
        list[str] | None, flag(f"{_METHODS} Repeat it to search several.", metavar="NAME")
    ] = None,
    remedy: Annotated[str | None, flag(_REMEDY, metavar="NAME")] = None,
    trials: Annotated[
        int | None, flag("How many models to try. By default 30, or 10 under a budget.", metavar="N")
    ] = None,
    workers: Annotated[int, flag("Run trials in this many processes.", metavar="N")] = 1,
    algorithm: Annotated[str, flag("bayesian, hyperband, random or grid.", metavar="NAME")] = "bayesian",
    space: Annotated[str, flag("default, or thesis for its table 5.1.", metavar="NAME")] = "default",
    vary: Annotated[
        list[str] | None,
        flag(
            "Search only these: fairness_weight=[0.1,1] or steps={low=100,high=900}.", metavar="NAME=VALUES"
        ),
    ] = None,
    objective: Annotated[
        list[str] | None, flag("Weight a part of the objective, as in ndcg=2. Repeatable.", metavar="NAME=X")
    ] = None,
    outer_folds: Annotated[
        int | None, flag("Add a nested cross-validation with N outer folds.", metavar="N")
    ] = None,
    settings: Settings,
) -> None:
    """Search for the best fair model, audit it on held-out rows and export it.

    If it is interrupted, the same command resumes.
    """
    varied, weights = assignments(context, "vary", vary), assignments(context, "objective", objective)
    if is_typed(context, "space") and not vary:
        varied = {}
    elif varied and space != "default":
        raise InputError("--vary replaces the space, so leave --space out.")
    arguments = arguments_for(context, job, settings)
    with working("The finished trials are kept, and the same command resumes the search.") as progress:
        from tf_fair import runs

        run = runs.tune(
            **arguments,
            methods=list(map(_name, method or ())),
            remedy=remedy and _name(remedy),
            space=varied or space.lower(),
            weights=weights or None,
            trials=trials,
            algorithm=algorithm.lower(),
            workers=workers,
            outer_folds=outer_folds,
            progress=progress,
        )
    _describe_search(run)
    conclude(run, "winner", job)


def adjust(
    context: typer.Context,
    *,
    score: Annotated[str, flag("The column of scores to correct. Higher ranks earlier.", metavar="COL")],
    use_group: Annotated[
        bool, flag("Read each person's group when scoring. Unlawful for many uses.", "--use-group")
    ] = False,
    threshold: Annotated[
        float | None, flag("Select as many as reach this original score.", metavar="X")
    ] = None,
    job: Job,
    steps: Annotated[int | None, flag("Optimiser steps.", metavar="N")] = None,
) -> None:
    """Learn only the correction that brings another system's scores within a budget."""
    Budget(max_leakage=job.limits.max_leakage).check_no_leakage("`adjust`")
    arguments = arguments_for(context, job, Settings(steps=steps), needs_label=False)
    with working() as progress:
        from tf_fair import runs

        run = runs.adjust(
            **arguments, score=score, use_group=use_group, threshold=threshold, progress=progress
        )
    conclude(run, "adjusted", job)


def _name(typed: str) -> str:
    return typed.strip().lower().replace("_", "-")


def _describe_search(run: "Run") -> None:
    assert run.search is not None
    trials, final = run.search.trials, run.report.to_dict()["model_card"]["settings"]
    shown = {name: final[name] for name in run.search.settings() if name in final}
    chosen = ", ".join(
        f"{name} {value:.3g}" if isinstance(value, float) else f"{name} {value}"
        for name, value in shown.items()
    )
    say(f"\nThe winner of {len(trials)} trials is number {run.search.winner}, {run.model.method}: {chosen}.")
    if run.report.budget_met is not None and trials["objective"].max() < 0:
        say("No trial met the budget on the validation rows, so the winner is the nearest miss.")
    if failed := int((trials["status"] != "completed").sum()):
        say(f"{failed} of the trials diverged or crashed.")
    for name, found in (run.report.to_dict()["cross_validation"] or {}).items():
        if found["std"] is not None:
            say(f"Cross-validated {name}: {found['mean']:.3f} ± {found['std']:.3f}")
