"""`audit`."""

import dataclasses
from pathlib import Path
from typing import Annotated, Literal

import typer

from tf_fair.cli._options import Cutoff, Data, Limits, Overwrite, Roles, Seed, Spelling, Top, flag, given
from tf_fair.cli._reading import describe_command, known_dataset, read_for, report_folder
from tf_fair.cli._terminal import say


def audit(
    context: typer.Context,
    *,
    data: Data,
    score: Annotated[str, flag("The column of scores. Higher ranks earlier.", metavar="COL")],
    roles: Roles,
    out: Annotated[Path, flag("The folder for report.html, .json and .xlsx.", metavar="DIR")],
    overwrite: Overwrite = False,
    threshold: Annotated[float | None, flag("Scores from this one up are selected.", metavar="X")] = None,
    selected: Annotated[
        list[str] | None,
        flag("A favourable code, if --score is a column of decisions. Repeatable.", metavar="VALUE"),
    ] = None,
    unscored: Annotated[
        Literal["passed-over", "selected", "left-out"] | None,
        flag("What became of the rows without a score. By default a proof must hold either way."),
    ] = None,
    top: Top,
    feature: Annotated[
        list[str] | None, flag("Probe this column for the group. Repeatable.", metavar="COL")
    ] = None,
    limits: Limits,
    k: Cutoff = 500,
    resamples: Annotated[int, flag("Bootstrap resamples for each interval.", metavar="N")] = 200,
    seed: Seed = 0,
    spelling: Spelling,
) -> None:
    """Measure the relevance and fairness of any system's scores, without TensorFlow."""
    from tf_fair.audit import ModelEvidence, audit_scores
    from tf_fair.cli._findings import exit_if_missed, show_findings
    from tf_fair.report._report import REPORT_FILES

    folder = report_folder(out, overwrite, REPORT_FILES)
    budget = dataclasses.replace(limits, min_group_share=None).budget()
    if budget is not None:
        budget.check_no_leakage("an audit")
    frame, known = known_dataset(data) or (read_for(roles, data, spelling), None)
    usual = (
        {}
        if known is None or roles.sensitive
        else {"sensitive": known.sensitive, "protected": known.protected}
    )
    report = audit_scores(
        frame,
        score=score,
        **{"sensitive": (), **usual, **given(roles)},
        threshold=threshold,
        selected=selected or (),
        unscored=unscored,
        **given(top),
        features=feature or (),
        budget=budget,
        min_group_share=limits.min_group_share,
        k=k,
        resamples=resamples,
        seed=seed,
        evidence=ModelEvidence(model_card=describe_command(context, data)),
    )
    report.save(folder)
    show_findings(report, "scores")
    say(f"Report: {out / 'report.html'}")
    exit_if_missed(report)
