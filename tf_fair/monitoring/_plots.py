"""The plots of the monitor's page. Each takes the findings' data."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from tf_fair.report._drawing import COLORS, GREY, INK, LITERAL, RED, legend, wrapped
from tf_fair.report._headline import Data
from tf_fair.report._words import metric_words

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

_MOST_LINES = 6


def limit(data: Data, entry: Data, *, ax: "Axes") -> None:
    _figure_over_time(data, entry, "limit", entry["limit"], ax)
    ax.set_ylim(bottom=0)


def quality(data: Data, entry: Data, *, ax: "Axes") -> None:
    _figure_over_time(data, entry, "in the run", entry["in_the_run"]["value"], ax)


def _figure_over_time(data: Data, entry: Data, title: str, level: float, ax: "Axes") -> None:
    periods = entry["periods"]
    low, high = np.array([period["interval"] or [np.nan] * 2 for period in periods], float).T
    times = _time_axis(data, periods, ax)
    ax.vlines(times, low, high, color=COLORS[0], alpha=0.35, linewidth=4)
    values = np.array([period["value"] for period in periods], float)
    lines = {
        entry.get("title") or metric_words(entry["metric"]).title: ax.plot(
            times, values, "o-", color=COLORS[0], markersize=4
        )[0],
        title: ax.axhline(level, color=RED, linestyle="--", linewidth=1),
    }
    _finish(data, entry, lines, ax)


def change(data: Data, entry: Data, *, ax: "Axes") -> None:
    from matplotlib import ticker

    times, lines = _time_axis(data, data["periods"], ax), {}
    is_date = data["setup"]["kinds"].get(entry["column"]) == "date" and entry["kind"] == "mean"
    for color, group in zip(COLORS[:_MOST_LINES], entry["periods"], strict=False):
        means = np.array(group["means"], float)
        (lines[group["name"] or "all rows"],) = ax.plot(times, means, "o-", color=color, markersize=3)
    if is_date:
        ax.yaxis.set_major_formatter(lambda day, _: str(np.datetime64(round(day), "D")))
    elif entry["kind"] == "share":
        ax.yaxis.set_major_formatter(ticker.PercentFormatter(1))
    _finish(data, entry, lines, ax)


def histogram(data: Data, *, ax: "Axes") -> None:
    shares = data["score_histogram"]
    before = ax.stairs(shares["held_out"], shares["edges"], fill=True, color=GREY, alpha=0.4)
    after = ax.stairs(shares["log"], shares["edges"], color=COLORS[0], linewidth=1.8)
    legend(ax, [before, after], ["held-out rows", "these rows"])
    ax.locator_params("x", nbins=5)
    ax.set(xlabel="Score", ylabel="Share of rows")


def scores(data: Data, *, ax: "Axes") -> None:
    times = _time_axis(data, data["periods"], ax)
    low, middle, high = np.array([period["score_quartiles"] for period in data["periods"]]).T
    bars = ax.vlines(times, low, high, color=COLORS[0], alpha=0.35, linewidth=4)
    (line,) = ax.plot(times, middle, "o-", color=COLORS[0], markersize=4)
    ax.set_ylabel("Score")
    _finish(data, {}, {"median": line, "middle half": bars}, ax)


def _moments(data: Data, moments: Sequence[object]) -> np.ndarray:
    return np.array(moments, "datetime64[h]" if data["setup"]["has_dates"] else float)


def _time_axis(data: Data, periods: Sequence[Data], ax: "Axes") -> np.ndarray:
    """Labels the axis, and gives the middle of each period."""
    from matplotlib import dates

    if data["setup"]["has_dates"]:
        ax.xaxis.set_major_locator(locator := dates.AutoDateLocator(minticks=2, maxticks=7))
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, show_offset=False))
    else:
        ax.locator_params("x", nbins=5)
    ax.set_xlabel(wrapped(data["setup"]["time"] or "Row"), **LITERAL)
    first, last = (_moments(data, [period[end] for period in periods]) for end in ("first", "last"))
    return first + (last - first) / 2


def _finish(data: Data, entry: Data, lines: "Mapping[str, Artist]", ax: "Axes") -> None:
    """Marks when the change began, and adds the legend."""
    if since := entry.get("since"):
        at, *likely = _moments(data, [since["at"], since["earliest"], since["latest"]])
        ax.axvspan(*likely, color=GREY, alpha=0.2, linewidth=0)
        lines = {**lines, "change began": ax.axvline(at, color=INK, linestyle=":", linewidth=1)}
    legend(ax, list(lines.values()), list(lines))
