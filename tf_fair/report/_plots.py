"""The report's plots, for any Matplotlib axes. Users' text is never read as mathematics or markup."""

import textwrap
from typing import TYPE_CHECKING, Any

import numpy as np

from tf_fair.errors import InputError
from tf_fair.report._report import Report
from tf_fair.report._words import metric_words

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_PLOTTED_GROUPS = 12
_MOST_GUIDE_LINES = 3
# Neighbours differ in lightness as well as hue, so that stacked bars survive a grey printer.
_COLORS = (
    *("#27608f", "#f0a73a", "#2c8566", "#e79ab8", "#6b4c9a", "#8ecae6"),
    *("#b8452f", "#b5cf6b", "#7a5c3e", "#c5b3e6", "#1f7f8c", "#e6d27a"),
)
_INK, _GREY, _PALE = "#1c2530", "#8b95a1", "#dfe3e8"
_LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}


def plot_group_shares(report: Report, *, ax: "Axes | None" = None, baseline: bool = False) -> "Axes":
    """Draws who holds the places from the top of the ranking to the bottom, beside the overall shares.

    Args:
        report: An audit. Its twelve largest groups are drawn; the rest are grey.
        ax: Where to draw. By default, a new pyplot figure.
        baseline: Draw the unconstrained model's ranking.
    """
    data = report.to_dict()
    bands = data["shares_by_position"]["baseline" if baseline else "scores"]
    if bands is None:
        raise InputError("The report has no baseline. Give `baseline_scores` in the audit's evidence.")
    ax, shown = _axes(ax), plotted_groups(data)
    shares = np.array([*bands, [group["share"] for group in data["groups"]]], dtype=np.float64)[:, shown]
    labels = [_short(data["groups"][index]["name"]) for index in shown]
    colors = list(_COLORS[: len(shown)])
    rest = 1 - shares.sum(axis=1, keepdims=True)
    if rest[-1] > 1e-9:
        shares, colors = np.hstack([shares, rest]), [*colors, _PALE]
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
    ax.set(xlim=(0, 1.12), ylim=(0, 1), xlabel="Position in the ranking", ylabel="Share of the places")
    ax.set_xticks([0, 0.25, 0.5, 0.75, 1.085], ["top", "25%", "50%", "75%", "all rows"])
    ax.set_yticks([0, 0.25, 0.5, 0.75, 1], ["0%", "25%", "50%", "75%", "100%"])
    _legend(ax, handles, labels)
    return ax


def plot_score_distributions(report: Report, *, ax: "Axes | None" = None) -> "Axes":
    """Draws each group's scores as a histogram of its own height, with the quartiles and median beneath.

    Args:
        report: An audit. Its twelve largest groups are drawn.
        ax: Where to draw. By default, a new pyplot figure.
    """
    data = report.to_dict()
    ax, shown, histogram = _axes(ax), plotted_groups(data), data["score_histogram"]
    edges = histogram["edges"]
    for line, index in enumerate(shown):
        counts = np.array(histogram["counts"][index])
        ax.stairs(0.7 * counts / counts.max() - line, edges, baseline=-line, fill=True, color=_COLORS[line])
        _, low, median, high, _ = data["groups"][index]["score_quartiles"]
        ax.plot([low, high], [-line - 0.1] * 2, color=_INK, linewidth=1.2)
        ax.plot(median, -line - 0.1, "o", color=_INK, markersize=3.5)
    ax.axvline(histogram["median"], color=_INK, linewidth=0.8, linestyle=(0, (3, 2)))
    names = [textwrap.fill(_short(data["groups"][index]["name"]), 23) for index in shown]
    ax.set_yticks(
        0.25 - np.arange(len(shown)), names, fontsize="small" if len(shown) > 6 else None, **_LITERAL
    )
    ax.set(xlim=(edges[0], edges[-1]), ylim=(0.7 - len(shown), 0.8))
    ax.set_xlabel(_short(data["setup"]["score"], 60), **_LITERAL)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    return ax


def plot_trade_off(report: Report, *, ax: "Axes | None" = None) -> "Axes":
    """Draws a search's trials on validation rows, with the trade-off front and the winner marked.

    Args:
        report: An audit whose evidence had `trials`.
        ax: Where to draw. By default, a new pyplot figure.
    """
    data = report.to_dict()
    search = data["search"]
    if search is None:
        raise InputError("The report has no search. Give `trials` in the audit's evidence.")
    ax = _axes(ax)
    trials = [trial for trial in search["trials"] if None not in (trial["unfairness"], trial["relevance"])]

    def points(key: str, value: Any) -> tuple[list[float], list[float]]:
        chosen = sorted((trial["unfairness"], trial["relevance"]) for trial in trials if trial[key] == value)
        return [x for x, _ in chosen], [y for _, y in chosen]

    methods = list(dict.fromkeys(trial["method"] for trial in trials))
    handles: list[Any] = [
        ax.scatter(*points("method", method), s=26, color=_COLORS[index % len(_COLORS)], zorder=3)
        for index, method in enumerate(methods)
    ]
    handles += ax.plot(*points("on_front", True), color=_GREY, linewidth=1.2, drawstyle="steps-post")
    handles.append(ax.scatter(*points("winner", True), s=150, facecolors="none", edgecolors=_INK, zorder=4))
    _legend(ax, handles, [*(_short(str(method)) for method in methods), "trade-off front", "winner"])
    ax.set_xlabel(f"{metric_words(search['unfairness']).title} (lower is fairer)", **_LITERAL)
    ax.set_ylabel(f"{metric_words(search['relevance']).title} (higher is better)", **_LITERAL)
    ax.margins(0.08)
    return ax


def plotted_groups(data: dict[str, Any]) -> list[int]:
    """The indices of the largest groups, in the report's order."""
    by_size = sorted(range(len(data["groups"])), key=lambda index: -data["groups"][index]["rows"])
    return sorted(by_size[:MOST_PLOTTED_GROUPS])


def _axes(ax: "Axes | None") -> "Axes":
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _short(text: str, most: int = 34) -> str:
    """Cuts from the middle, because intersections often differ only at the end."""
    text = "".join(char if char.isprintable() else " " for char in text)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def _legend(ax: "Axes", handles: list[Any], labels: list[str]) -> None:
    # The texts are set afterwards, since Matplotlib may drop a label that starts with an underscore.
    columns = 3 if max(map(len, labels)) <= 15 else 2
    legend = ax.legend(
        handles,
        ["label"] * len(handles),
        loc="lower center",
        bbox_to_anchor=(0.46, 1.01),
        ncols=columns,
        frameon=False,
        fontsize="small",
        handlelength=1.1,
        columnspacing=1.2,
    )
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, **_LITERAL)
