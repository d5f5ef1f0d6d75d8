"""`alternatives`."""

from typing import Annotated

import typer

from tf_fair.budgets import Budget
from tf_fair.cli._job import Job, Settings, arguments_for, conclude_with, working
from tf_fair.cli._options import flag, given
from tf_fair.cli._terminal import say


def alternatives(
    context: typer.Context,
    *,
    score: Annotated[
        str | None,
        flag("The incumbent's column of scores. By default our unconstrained model.", metavar="COL"),
    ] = None,
    candidate: Annotated[
        list[str] | None, flag("A column of your own rival scores. Repeatable.", metavar="COL")
    ] = None,
    remedy: Annotated[
        list[str] | None,
        flag("inputs, training or estimate. Repeatable. By default the first two.", metavar="NAME"),
    ] = None,
    max_loss: Annotated[
        float | None,
        flag("How much of the selected's mean label may be given up, such as 0.01.", metavar="X"),
    ] = None,
    job: Job,
    trials: Annotated[int, flag("How many settings to try for each remedy.", metavar="N")] = 3,
    steps: Annotated[int | None, flag("Optimiser steps for each model.", metavar="N")] = None,
) -> None:
    """Search for a less discriminatory alternative to the scores in use, and record the search."""
    # --separately and --confidence mean something here even without a limit.
    budget = Budget(**given(job.limits))
    budget.check_no_leakage("`alternatives`")
    arguments = arguments_for(context, job, Settings(steps=steps), budget=budget)
    with working("The finished trials are kept, and the same command resumes the search.") as progress:
        from tf_fair import runs

        run = runs.alternatives(
            **arguments,
            remedies=[name.strip().lower() for name in remedy or ("inputs", "training")],
            score=score,
            candidates=candidate or (),
            max_loss=max_loss,
            trials=trials,
            progress=progress,
        )
    record = run.alternatives
    assert record is not None
    findings, cautions = (record.to_dict()[key] for key in ("findings", "cautions"))
    for sentence in (*record.summary, *findings["harm"], *findings["remedy"][1:], *cautions):
        say(f"\n{sentence}")
    say(f"\nRecord:     {job.folder / 'alternatives.html'}")
    conclude_with(run, job, "no alternative is viable" if record.recommended is None else None)
