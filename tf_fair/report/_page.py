"""The audit's page."""

from functools import partial
from typing import Any

from tf_fair.report import _plots
from tf_fair.report._drawing import draw, wrapped
from tf_fair.report._headline import (
    badge,
    baseline_title,
    behind,
    entries,
    limits_of,
    opening_cut,
    other_cuts,
    own_title,
    pooling,
    table_title,
)
from tf_fair.report._html import render_html
from tf_fair.report._older import completed
from tf_fair.report._summary import TOPICS, error_meanings


def render_page(report: _plots.Findings) -> str:
    data = completed(report.to_dict())
    extras = {
        "plots": _draw_all(report, data),
        "most_plotted": _plots.MOST_PLOTTED_GROUPS,
        "topics": TOPICS,
        "badge": badge(data),
        "leading": opening_cut(data),
        "other_cuts": other_cuts(data),
        "table_title": partial(table_title, data),
        "pooling": pooling(data),
        "entries": entries,
        "behind": behind,
        "own_title": own_title(data),
        "baseline_title": baseline_title(data),
        "limits_of": partial(limits_of, data),
        "error_meanings": error_meanings(data),
    }
    return render_html("tf_fair.report", "report.html.jinja", data | extras)


def _draw_all(report: _plots.Findings, data: dict[str, Any]) -> dict[str, str]:
    names = [data["groups"][index]["name"] for index in _plots.plotted_groups(data)]
    lines = max(wrapped(name, _plots.NAME_WIDTH).count("\n") + 1 for name in names)
    height = max(2.7, 0.8 + max(0.32, 0.14 * lines) * len(names))
    plots = {
        "shares": draw(partial(_plots.plot_group_shares, report), height),
        "scores": draw(partial(_plots.plot_score_distributions, report), height),
    }
    if data["baseline"] is not None:
        plots["baseline"] = draw(partial(_plots.plot_group_shares, report, baseline=True), height)
    if data["search"] is not None:
        plots["search"] = draw(partial(_plots.plot_trade_off, report), 3.2)
    if data["position_bias"] is not None:
        plots["clicks"] = draw(partial(_plots.plot_position_bias, report))
    return plots
