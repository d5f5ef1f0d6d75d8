"""A report in the terminal. It says what the page's first screen does, and leaves the rest to the page."""

from collections.abc import Iterable, Sequence
from typing import Any

import typer
from rich import box
from rich.table import Table

from tf_fair.audit import Report
from tf_fair.cli._terminal import console, say
from tf_fair.report._headline import (
    Data,
    badge,
    baseline_title,
    behind,
    chosen_cuts,
    limits_of,
    opening_cut,
    other_cuts,
    own_title,
    table_title,
)
from tf_fair.report._older import completed
from tf_fair.report._summary import TOPICS
from tf_fair.report._words import beside, metric_words, number

BUDGET_MISSED = 3
_MOST_GROUPS, _MOST_STRATA, _MOST_WARNINGS = 8, 5, 4


def show_findings(report: Report, heading: str) -> None:
    """The first screen's sentences and tables. A ranking, which has no decision to tell, adds its metrics."""
    data = completed(report.to_dict())
    if verdict := badge(data):
        say(f"\n{verdict[1]}.")
    for topic, title in TOPICS.items():
        if not (sentences := data["findings"].get(topic)) or (topic == "details" and chosen_cuts(data)):
            continue
        if topic == "details":
            _show_metrics(data, heading)
        say(f"\n{title}: {' '.join(sentences)}")
        if topic == "selection":
            _show_strata(data)
            _show_groups(data)
            _show_other_cuts(data)
    say("")
    warnings = [warning for warning in report.warnings if warning not in report.summary]
    for warning in warnings[:_MOST_WARNINGS]:
        say(f"Warning: {warning}")
    if more := warnings[_MOST_WARNINGS:]:
        say(f"The report has {len(more)} more.")


def exit_if_missed(report: Report) -> None:
    if report.budget_met is False:
        raise typer.Exit(BUDGET_MISSED)


def _show_strata(data: dict[str, Any]) -> None:
    if not (data["strata"] and (strata := data["strata"]["strata"])):
        return
    limits = limits_of(data, "impact_ratio")
    rows = [
        [one["name"], f"{one['rows']:,}", beside(one["impact_ratio"], *limits, digits=2), one["behind"]]
        for one in strata[:_MOST_STRATA]
    ]
    if more := len(strata) - len(rows) + data["strata"]["more"]:
        rows.append([f"and {more:,} more"])
    _show_table([f"within each {data['strata']['column']}", "rows", "ratio", "behind"], rows)


def _show_groups(data: dict[str, Any]) -> None:
    cut = opening_cut(data)
    if cut is None:
        return
    is_page, scorers = "k" in cut, ["scores", *["baseline"] * bool(cut["baseline"])]
    limits = limits_of(data, f"exposure_ratio@{cut['k']}" if is_page else "impact_ratio")
    rate = "attention" if is_page else "spared" if data["setup"]["high_is_bad"] else "selected"

    def cells(own: Data, *others: Data) -> list[str]:
        rates = [format(row["rate"]["value"] or 0, ".3f" if is_page else ".1%") for row in (own, *others)]
        note = "too few to judge" if own["too_small"] else "under 4/5" * own["under_four_fifths"]
        ratio = beside(own["impact_ratio"]["value"], *limits, digits=2)
        return [own["name"], f"{own['rows']:,}", *rates, ratio, note]

    for tables in zip(*(cut[scorer]["tables"] for scorer in scorers), strict=True):
        if tables[0]["is_held"]:
            titles = [rate, *[baseline_title(data).split()[0]] * (len(scorers) - 1)]
            groups = list(zip(*(table["groups"] for table in tables), strict=True))
            rows = [cells(*entries) for entries in _most_telling(groups)]
            if more := len(groups) - len(rows):
                rows.append([f"and {more:,} more"])
            _show_table([table_title(data, cut, tables[0]), "rows", *titles, "ratio", ""], rows)


def _most_telling(groups: list[tuple[Data, ...]]) -> list[tuple[Data, ...]]:
    """As many as fit a screen: the reference, those that are flagged, and then the largest."""
    if len(groups) <= _MOST_GROUPS:
        return groups
    ranked = sorted(
        groups, key=lambda one: [one[0][key] for key in ("is_reference", "under_four_fifths", "rows")]
    )
    return ranked[::-1][:_MOST_GROUPS]


def _show_other_cuts(data: dict[str, Any]) -> None:
    cuts, limits = other_cuts(data), limits_of(data, "impact_ratio")
    scorers = {"scores": own_title(data), "baseline": baseline_title(data)}

    def cell(found: Data) -> str:
        ratio, group = beside(found["impact_ratio"]["value"], *limits, digits=2), behind(found)
        return f"{ratio} ({group})" if group else ratio

    rows = [
        [title, *(cell(cut[key]) for cut in cuts)]
        for key, title in scorers.items()
        if cuts and all(cut[key] for cut in cuts)
    ]
    if rows:
        _show_table(["impact ratio", *(cut["title"] for cut in cuts)], rows)


def _show_metrics(data: dict[str, Any], heading: str) -> None:
    limits = {one["metric"]: f"{one['limit']:g}" for one in (data["budget"] or {}).get("limits", ())}
    rivals = {baseline_title(data).split()[0]: data["baseline"], "random": data["random_order"]}
    rivals = {title: values for title, values in rivals.items() if values}
    rows = [
        [
            metric_words(key).title,
            beside(value, *limits_of(data, key)),
            " to ".join(map(number, data["intervals"][key] or ())),
            *("" if values[key] is None else number(values[key]) for values in rivals.values()),
            *[limits.get(key, "")] * bool(limits),
        ]
        for key, value in data["metrics"].items()
        if value is not None or key in limits
    ]
    _show_table(["", heading, "95% interval", *rivals, *["budget"] * bool(limits)], rows)


def _show_table(titles: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    def printable(text: str) -> str:
        return "".join(char if char.isprintable() else " " for char in text)

    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for index, title in enumerate(titles):
        table.add_column(printable(title), justify="right" if index else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(printable, row))
    console().print("", table)
