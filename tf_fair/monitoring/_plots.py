"""The plots of the monitor's page. Each takes the findings' data."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tf_fair.report._drawing import COLORS, GREY, INK, LITERAL, RED, legend

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Data = Mapping[str, Any]


def limit(data: Data, entry: Data, *, ax: "Axes") -> None:
    periods = entry["periods"]
    values = np.array([period["value"] for period in periods], float)
    low, high = np.array([period["interval"] or [np.nan] * 2 for period in periods], float).T
    times = _time_axis(data, periods, ax)
    ax.vlines(times, low, high, color=COLORS[0], alpha=0.35, linewidth=4)
    (line,) = ax.plot(times, values, "o-", color=COLORS[0], markersize=4)
    bar = ax.axhline(entry["limit"], color=RED, linestyle="--", linewidth=1)
    legend(ax, [line, bar], [entry["title"], "limit"])
    ax.set_ylim(bottom=0)
    _mark(data, entry, ax)


def histogram(data: Data, *, ax: "Axes") -> None:
    shares = data["score_histogram"]
    before = ax.stairs(shares["held_out"], shares["edges"], fill=True, color=GREY, alpha=0.4)
    after = ax.stairs(shares["log"], shares["edges"], color=COLORS[0], linewidth=1.8)
    legend(ax, [before, after], ["held-out rows", "these rows"])
    ax.set(xlabel="Score", ylabel="Share of rows")


def scores(data: Data, *, ax: "Axes") -> None:
    times = _time_axis(data, data["periods"], ax)
    low, middle, high = np.array([period["score_quartiles"] for period in data["periods"]]).T
    bars = ax.vlines(times, low, high, color=COLORS[0], alpha=0.35, linewidth=4)
    legend(
        ax, [*ax.plot(times, middle, "o-", color=COLORS[0], markersize=4), bars], ["median", "middle half"]
    )
    ax.set_ylabel("Score")
    _mark(data, data["drift"][0], ax)


def drift(data: Data, aspects: Mapping[str, Data], *, ax: "Axes") -> None:
    times, lines = _time_axis(data, data["periods"], ax), {}
    for color, aspect in zip(COLORS, ("values", "missing", "unseen"), strict=False):
        if aspect in aspects:
            (lines[aspect],) = ax.plot(
                times, np.array(aspects[aspect]["periods"], float), "o-", color=color, markersize=3
            )
            _mark(data, aspects[aspect], ax)
    lines["allowed"] = ax.axhline(data["setup"]["max_drift"], color=INK, linestyle="--", linewidth=1)
    legend(ax, list(lines.values()), list(lines))
    ax.set(ylabel="Drift", ylim=(-0.01, max(ax.get_ylim()[1], 0.25)))


def _ends(data: Data, spans: Sequence[Data]) -> np.ndarray:
    kind = "datetime64[h]" if data["setup"]["has_dates"] else float
    return np.array([[span["first"], span["last"]] for span in spans], kind).T


def _time_axis(data: Data, periods: Sequence[Data], ax: "Axes") -> np.ndarray:
    """Labels the axis, and gives the middle of each period."""
    from matplotlib import dates

    if data["setup"]["has_dates"]:
        ax.xaxis.set_major_locator(locator := dates.AutoDateLocator(minticks=2, maxticks=7))
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
    else:
        ax.locator_params("x", nbins=5)
    ax.set_xlabel(data["setup"]["time"] or "Row", **LITERAL)
    first, last = _ends(data, periods)
    return first + (last - first) / 2


def _mark(data: Data, entry: Data, ax: "Axes") -> None:
    """Shades the rows that raised the alarm."""
    if entry["evidence"]:
        ax.axvspan(*_ends(data, [entry["evidence"]])[:, 0], color=RED, alpha=0.1, linewidth=0)
