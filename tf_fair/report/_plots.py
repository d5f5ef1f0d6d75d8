"""The report's plots, for any Matplotlib axes. Users' text is never read as mathematics or markup."""

from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from tf_fair.errors import InputError
from tf_fair.report._drawing import COLORS, GREY, INK, LITERAL, PALE, legend, plain_axes, wrapped
from tf_fair.report._words import metric_words

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_PLOTTED_GROUPS = 12
NAME_WIDTH = 26
_MOST_GUIDE_LINES = 3


class Findings(Protocol):
    """A `Report`."""

    def to_dict(self) -> dict[str, Any]: ...


def plot_group_shares(report: Findings, *, ax: "Axes | None" = None, baseline: bool = False) -> "Axes":
    """Draws who holds the places from the best to the worst, beside the overall shares.

    Where a high score harms the person, the best places are those of the lowest scores.

    Args:
        report: An audit. Its twelve largest groups are drawn; the rest are grey.
        ax: Where to draw. By default, a new pyplot figure.
        baseline: Draw the unconstrained model's ranking.
    """
    data = report.to_dict()
    bands = data["shares_by_position"]["baseline" if baseline else "scores"]
    if bands is None:
        raise InputError("The report has no baseline. Give `baseline_scores` in the audit's evidence.")
    ax, shown, high_is_bad = plain_axes(ax), plotted_groups(data), data["setup"]["high_is_bad"]
    bands = bands[::-1] if high_is_bad else bands
    shares = np.array([*bands, [group["share"] for group in data["groups"]]], dtype=np.float64)[:, shown]
    labels = [data["groups"][index]["name"] for index in shown]
    colors = list(COLORS[: len(shown)])
    rest = 1 - shares.sum(axis=1, keepdims=True)
    if rest[-1] > 1e-9:
        shares, colors = np.hstack([shares, rest]), [*colors, PALE]
        labels.append("other or unknown" if len(shown) < len(data["groups"]) else "unknown")

    edges, tops = np.linspace(0, 1, len(bands) + 1), shares.cumsum(axis=1)
    handles = []
    for top, share, color in zip(tops.T, shares.T, colors, strict=True):
        handles.append(
            ax.stairs(top[:-1], edges, baseline=(top - share)[:-1], fill=True, color=color, linewidth=0)
        )
        ax.bar(1.085, share[-1], 0.07, top[-1] - share[-1], color=color, linewidth=0)
    if len(colors) <= _MOST_GUIDE_LINES + 1:
        ax.hlines(tops[-1, :-1], 0, 1, color="white", linewidth=1, linestyle=(0, (3, 2)))
    start = ", from the lowest score" if high_is_bad else ""
    ax.set(
        xlim=(0, 1.12), ylim=(0, 1), xlabel=f"Position in the ranking{start}", ylabel="Share of the places"
    )
    ax.set_xticks(
        [0, 0.25, 0.5, 0.75, 1.085], ["best" if high_is_bad else "top", "25%", "50%", "75%", "all rows"]
    )
    ax.set_yticks([0, 0.25, 0.5, 0.75, 1], ["0%", "25%", "50%", "75%", "100%"])
    legend(ax, handles, labels)
    return ax


def plot_score_distributions(report: Findings, *, ax: "Axes | None" = None) -> "Axes":
    """Draws each group's scores as a histogram of its own height, with the quartiles and median beneath.

    Args:
        report: An audit. Its twelve largest groups are drawn.
        ax: Where to draw. By default, a new pyplot figure.
    """
    data = report.to_dict()
    ax, shown, histogram = plain_axes(ax), plotted_groups(data), data["score_histogram"]
    edges = histogram["edges"]
    for line, index in enumerate(shown):
        counts = np.array(histogram["counts"][index])
        ax.stairs(
            0.7 * counts / max(counts.max(), 1) - line, edges, baseline=-line, fill=True, color=COLORS[line]
        )
        _, low, median, high, _ = data["groups"][index]["score_quartiles"]
        ax.plot([low, high], [-line - 0.1] * 2, color=INK, linewidth=1.2)
        ax.plot(median, -line - 0.1, "o", color=INK, markersize=3.5)
    ax.axvline(histogram["median"], color=INK, linewidth=0.8, linestyle=(0, (3, 2)))
    names = [wrapped(data["groups"][index]["name"], NAME_WIDTH) for index in shown]
    ax.set_yticks(
        0.25 - np.arange(len(shown)), names, fontsize="small" if len(shown) > 6 else None, **LITERAL
    )
    ax.set(xlim=(edges[0], edges[-1]), ylim=(0.7 - len(shown), 0.8))
    ax.set_xlabel(wrapped(data["setup"]["score"], 40), **LITERAL)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    return ax


def plot_trade_off(report: Findings, *, ax: "Axes | None" = None) -> "Axes":
    """Draws a search's trials on validation rows, with the trade-off front and the winner marked.

    Args:
        report: An audit whose evidence had `trials`.
        ax: Where to draw. By default, a new pyplot figure.
    """
    data = report.to_dict()
    search = data["search"]
    if search is None:
        raise InputError("The report has no search. Give `trials` in the audit's evidence.")
    ax = plain_axes(ax)
    trials = [trial for trial in search["trials"] if None not in (trial["unfairness"], trial["relevance"])]

    def points(key: str, value: Any) -> tuple[list[float], list[float]]:
        chosen = sorted((trial["unfairness"], trial["relevance"]) for trial in trials if trial[key] == value)
        return [x for x, _ in chosen], [y for _, y in chosen]

    methods = list(dict.fromkeys(trial["method"] for trial in trials))
    handles: list[Any] = [
        ax.scatter(*points("method", method), s=26, color=COLORS[index % len(COLORS)], zorder=3)
        for index, method in enumerate(methods)
    ]
    handles += ax.plot(*points("on_front", True), color=GREY, linewidth=1.2, drawstyle="steps-post")
    handles.append(ax.scatter(*points("winner", True), s=150, facecolors="none", edgecolors=INK, zorder=4))
    legend(ax, handles, [*map(str, methods), "trade-off front", "winner"])
    fairer = "higher" if "_ratio" in search["unfairness"] else "lower"
    ax.set_xlabel(f"{metric_words(search['unfairness']).title} ({fairer} is fairer)", **LITERAL)
    ax.set_ylabel(f"{metric_words(search['relevance']).title} (higher is better)", **LITERAL)
    ax.margins(0.08)
    return ax


def plot_position_bias(report: Findings, *, ax: "Axes | None" = None) -> "Axes":
    """Draws the learned chance of being seen at each position, beside the raw click rates.

    Args:
        report: An audit of clicks with their positions.
        ax: Where to draw. By default, a new pyplot figure.
    """
    bias = report.to_dict().get("position_bias")
    if bias is None:
        raise InputError("The report has no position bias. Name the column of positions with --position.")
    ax, positions = plain_axes(ax), np.array(bias["positions"]) + (bias["positions"][0] == 0)
    rates = np.array(bias["click_rates"]) / max(bias["click_rates"][np.argmax(bias["chances"])], 1e-12)
    ax.fill_between(positions, *np.transpose(bias["intervals"]), color=COLORS[5], linewidth=0)
    handles = ax.plot(positions, bias["chances"], color=COLORS[0]) + ax.plot(
        positions, rates, ".", color=GREY
    )
    ax.set(ylim=(0, 1.05), xlabel="Position shown")
    ax.set_yticks([0, 0.25, 0.5, 0.75, 1], ["0%", "25%", "50%", "75%", "100%"])
    ax.locator_params(axis="x", integer=True)
    legend(ax, handles, ["chance of being seen", "raw click rate"])
    return ax


def plotted_groups(data: dict[str, Any]) -> list[int]:
    """The indices of the largest groups, in the report's order."""
    by_size = sorted(range(len(data["groups"])), key=lambda index: -data["groups"][index]["rows"])
    return sorted(by_size[:MOST_PLOTTED_GROUPS])
