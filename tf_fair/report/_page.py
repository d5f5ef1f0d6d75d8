"""The audit's page."""

from functools import partial
from typing import Any

from tf_fair.report import _plots
from tf_fair.report._drawing import draw
from tf_fair.report._html import render_html
from tf_fair.report._words import FEWEST_ROWS_TO_JUDGE


def render_page(report: _plots.Findings) -> str:
    data = report.to_dict()
    extras = {"plots": _draw_all(report, data), "most_plotted": _plots.MOST_PLOTTED_GROUPS}
    return render_html(
        "tf_fair.report", "report.html.jinja", data | extras | {"fewest_rows": FEWEST_ROWS_TO_JUDGE}
    )


def _draw_all(report: _plots.Findings, data: dict[str, Any]) -> dict[str, str]:
    shown = len(_plots.plotted_groups(data))
    height = max(2.7, 0.8 + 0.32 * shown)
    plots = {
        "shares": draw(partial(_plots.plot_group_shares, report), height),
        "scores": draw(partial(_plots.plot_score_distributions, report), height),
    }
    if data["baseline"] is not None:
        plots["baseline"] = draw(partial(_plots.plot_group_shares, report, baseline=True), height)
    if data["search"] is not None:
        plots["search"] = draw(partial(_plots.plot_trade_off, report), 3.2)
    return plots
