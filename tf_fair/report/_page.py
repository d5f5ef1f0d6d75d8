"""Renders a report as one self-contained HTML page."""

import base64
import io
import warnings
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import jinja2
import matplotlib.style
from matplotlib.figure import Figure

from tf_fair.report import _plots
from tf_fair.report._report import Report
from tf_fair.report._words import FEWEST_ROWS_TO_JUDGE, capitalized, metric_words, number

_PLOT_WIDTH = 4.4  # Inches: legible when scaled to a phone, and half of a desktop page.
_PLOT_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",  # The browser draws the text, so every script that it knows is shown.
    "svg.hashsalt": "tf-fair",
    "font.size": 9,
    "axes.edgecolor": "#8b95a1",
    "axes.labelcolor": "#4a5563",
    "xtick.color": "#4a5563",
    "ytick.color": "#4a5563",
}


def render_page(report: Report) -> str:
    """The page. It has no scripts and fetches nothing, and every value is escaped."""
    data = report.to_dict()
    return _template().render(
        data,
        plots=_draw_all(report, data),
        fewest_rows=FEWEST_ROWS_TO_JUDGE,
        most_plotted=_plots.MOST_PLOTTED_GROUPS,
    )


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("tf_fair.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        number=number,
        percent=lambda value: "undefined" if value is None else f"{value:.1%}",
        count=lambda value: f"{value:,.1f}".removesuffix(".0"),
        metric_title=lambda key: capitalized(metric_words(key).title),
        metric_meaning=lambda key: metric_words(key).meaning,
        capitalized=capitalized,
        plain=_plain,
    )
    return environment.get_template("report.html.jinja")


def _plain(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.6g}"
    if isinstance(value, list):
        return ", ".join(map(_plain, value)) or "none"
    return "none" if value is None or value == {} else str(value)


def _draw_all(report: Report, data: dict[str, Any]) -> dict[str, str]:
    shown = len(_plots.plotted_groups(data))
    height = max(2.7, 0.8 + 0.32 * shown)
    plots = {
        "shares": _draw(partial(_plots.plot_group_shares, report), height),
        "scores": _draw(partial(_plots.plot_score_distributions, report), height),
    }
    if data["baseline"] is not None:
        plots["baseline"] = _draw(partial(_plots.plot_group_shares, report, baseline=True), height)
    if data["search"] is not None:
        plots["search"] = _draw(partial(_plots.plot_trade_off, report), 3.2)
    return plots


def _draw(plot: Callable[..., Any], height: float) -> str:
    """Returns an SVG as a data address. Inside an `img`, a browser lets it run nothing."""
    buffer = io.BytesIO()
    with matplotlib.style.context(["default", _PLOT_STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        figure = Figure((_PLOT_WIDTH, height), layout="constrained")
        plot(ax=figure.add_subplot())
        figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()
