"""`audit`."""

from pathlib import Path
from typing import Annotated

from tf_fair.cli._options import Cutoff, Data, Limits, Overwrite, Roles, Seed, Spelling, flag, given
from tf_fair.cli._reading import identifiers, report_folder, whole_table
from tf_fair.cli._terminal import say


def audit(
    *,
    data: Data,
    score: Annotated[str, flag("The column of scores. Higher ranks earlier.", metavar="COL")],
    roles: Roles,
    out: Annotated[Path, flag("The folder for report.html and report.json.", metavar="DIR")],
    overwrite: Overwrite = False,
    threshold: Annotated[float | None, flag("Scores from this one up are selected.", metavar="X")] = None,
    top_k: Annotated[int | None, flag("The first N of each list are selected.", metavar="N")] = None,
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
    from tf_fair.audit import audit_scores
    from tf_fair.budgets import Budget
    from tf_fair.cli._findings import exit_if_missed, show_findings

    folder = report_folder(out, overwrite)
    budget = Budget(**given(limits))
    frame, known = whole_table(data, spelling, identifiers(roles))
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
        top_k=top_k,
        features=feature or (),
        budget=budget or None,
        k=k,
        resamples=resamples,
        seed=seed,
    )
    report.save(folder)
    show_findings(report, "scores")
    say(f"Report: {out / 'report.html'}")
    exit_if_missed(report)
