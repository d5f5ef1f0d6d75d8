"""A report, in a few lines for the terminal."""

import typer
from rich import box
from rich.table import Table

from tf_fair.audit import Report
from tf_fair.cli._terminal import console, say
from tf_fair.report import metric_words, number

_BUDGET_MISSED = 3


def show_findings(report: Report, heading: str) -> None:
    """The figures beside the unconstrained model's and a random order's, and then the report's sentences."""
    baseline, limits = report.baseline, (report.to_dict()["budget"] or {}).get("limits", [])
    budget = {limit["metric"]: f"{limit['limit']:g}" for limit in limits}
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    table.add_column("")
    for title in (
        heading,
        "95% interval",
        *["unconstrained"] * bool(baseline),
        "random",
        *["budget"] * bool(budget),
    ):
        table.add_column(title, justify="right")
    for key, value in report.metrics.items():
        if value is None and key not in budget:
            continue
        interval = report.intervals[key]
        others = [*([baseline[key]] if baseline else []), report.random_order[key]]
        table.add_row(
            metric_words(key).title,
            number(value),
            " to ".join(map(number, interval or ())),
            *("" if other is None else number(other) for other in others),
            *[budget.get(key, "")] * bool(budget),
        )
    console().print("", table, "")
    for sentence in report.summary:
        say(sentence)
    for warning in report.warnings:
        say(f"Warning: {warning}")
    say("")


def exit_if_missed(report: Report) -> None:
    if report.budget_met is False:
        raise typer.Exit(_BUDGET_MISSED)
