"""The record of a search for a less discriminatory alternative, in sentences and as a page."""

import copy
import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from tf_fair._files import read_versioned_json, write_json, write_text, writing
from tf_fair.report._drawing import COLORS, INK, RED, draw, legend
from tf_fair.report._html import render_html
from tf_fair.report._report import as_json_data
from tf_fair.report._words import SELECTED_IS_ADVERSE, beside, capitalized, joined, limit_words, named, number

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FORMAT_VERSION = 1
PAGE, RECORD = "alternatives.html", "alternatives.json"
_PLAIN_SUFFICES = "Its plain model already passes, so none of the remedy had to be applied."


class Alternatives:
    """What `tf_fair.alternatives` tried, and what it recommends. A run's `alternatives` gives one."""

    def __init__(self, data: Mapping[str, Any]) -> None:
        self._data = as_json_data({"format_version": FORMAT_VERSION, **data})
        self._data.setdefault("summary", _summarize(self._data))

    @property
    def recommended(self) -> str | None:
        """The remedy, or your own column, that is recommended. None if no alternative is viable."""
        return self._data["recommended"]

    @property
    def summary(self) -> list[str]:
        """The findings, in sentences."""
        return list(self._data["summary"])

    @property
    def candidates(self) -> pd.DataFrame:
        """Every candidate's `source`, `step`, and held-out `impact_ratio` and `selected_label`."""
        return pd.DataFrame(
            {"source": source["name"], **step} for source in self._data["sources"] for step in source["steps"]
        )

    def to_dict(self) -> dict[str, Any]:
        """What alternatives.json holds."""
        return copy.deepcopy(self._data)

    @classmethod
    def load(cls, directory: str | os.PathLike[str]) -> "Alternatives":
        return cls(read_versioned_json(Path(directory) / RECORD, FORMAT_VERSION))

    def save(self, directory: str | os.PathLike[str]) -> None:
        """Writes alternatives.html and alternatives.json."""
        data, folder = self._data, Path(directory)
        extras = {
            "plot": draw(partial(_plot_candidates, data), 3.6),
            "requirements": _requirements(data),
            "outcome_of": partial(_outcome, data),
            "title_of": _title,
        }
        page = render_html("tf_fair.report", "alternatives.html.jinja", data | extras)
        with writing(folder):
            folder.mkdir(parents=True, exist_ok=True)
            write_text(folder / PAGE, page)
            write_json(folder / RECORD, data)

    def __str__(self) -> str:
        return "\n".join(self.summary)


def _title(source: Mapping[str, Any]) -> str:
    return (
        f"the remedy {named(source['name'])}" if source["remedy"] else f"your column {named(source['name'])}"
    )


def _requirements(data: Mapping[str, Any]) -> list[str]:
    tolerance = data["max_loss"]
    return [
        *(limit_words(one["metric"], one["limit"], one["at_least"]) for one in data["limits"]),
        "fairer than the incumbent",
        *([] if tolerance is None else [f"at most {tolerance:g} lost of the selected's mean label"]),
    ]


def _figures(data: Mapping[str, Any], step: Mapping[str, Any]) -> str:
    ratio = beside(step["impact_ratio"], data["least_ratio"], digits=2)
    return f"an impact ratio of {ratio} and a mean label of the selected of {number(step['selected_label'])}"


def _outcome(data: Mapping[str, Any], source: Mapping[str, Any]) -> str:
    """Why a source's candidate won or lost."""
    if source["name"] == data["recommended"] and source["is_kept"]:
        order = (
            "the fairest that is proven"
            if not data["limits"]
            else "the first in order of mildness to be proven"
        )
        return f"Recommended, as {order}."
    if source["is_viable"]:
        return "Proven too, but " + ("not as mild." if data["limits"] else "not as fair.")
    if source["faults"]:
        return f"Not viable: it {joined(source['faults'])}."
    return (
        "Not proven: the held-out rows keep every requirement, but are too few to show that all people would."
    )


def _cost(data: Mapping[str, Any]) -> str:
    loss, (low, high) = data["loss"]["value"], data["loss"]["interval"]
    if data["counts_successes"]:
        return (
            f"Of every 1,000 selected, {1000 * abs(loss):.0f} {'fewer' if loss > 0 else 'more'} succeed than "
            f"under the incumbent (95% interval of the change: {-1000 * high:+.0f} to {-1000 * low:+.0f})."
        )
    return (
        f"Its selected have a mean label {number(abs(loss))} {'lower' if loss > 0 else 'higher'} than the "
        f"incumbent's (95% interval of the change: {-high:+.3f} to {-low:+.3f})."
    )


def _summarize(data: Mapping[str, Any]) -> list[str]:
    kept = next(source for source in data["sources"] if source["is_kept"])
    incumbent, step = data["incumbent"], kept["steps"][kept["step"]]
    asked, confidence = joined(_requirements(data)), f"{100 * data['confidence']:.10g}%"
    was = f"The incumbent, {incumbent['title']}, has {_figures(data, incumbent)} at the {data['cut']}."
    if data["recommended"] is None:
        sentences = [
            f"No viable alternative was found. It had to be proven on all of these: {asked}.",
            was,
            f"The nearest is {_title(kept)}, with {_figures(data, step)}. {_outcome(data, kept)} "
            "The folder holds it, unproven.",
        ]
    else:
        is_plain = kept["remedy"] and kept["step"] == 0
        sentences = [
            f"Recommended: {_title(kept)}. {_PLAIN_SUFFICES if is_plain else kept['sentence']}",
            f"{was} The recommended model has {_figures(data, step)}.",
            f"Proven together, with {confidence} confidence: {asked}.",
        ]
    if data["loss"]["value"] is not None:
        sentences.append(
            _cost(data) + (" No tolerance was set for that." if data["max_loss"] is None else "")
        )
    for source in data["sources"]:
        if not source["is_kept"]:
            figures = _figures(data, source["steps"][source["step"]])
            which = "best" if source["is_viable"] else "nearest"
            title = f"the {which} candidate of {_title(source)}" if source["remedy"] else _title(source)
            sentences.append(f"{capitalized(title)} has {figures}. {_outcome(data, source)}")
    return [*sentences, *([SELECTED_IS_ADVERSE] if data["high_is_bad"] else [])]


def _plot_candidates(data: Mapping[str, Any], ax: "Axes") -> None:
    shown: list[tuple[Any, str]] = []

    def mark(steps: list[Mapping[str, Any]], label: str, **style: Any) -> None:
        points = pd.DataFrame(steps, columns=["impact_ratio", "selected_label"], dtype=float)
        shown.append((ax.plot(points["impact_ratio"], points["selected_label"], **style)[0], label))

    incumbent = data["incumbent"]
    for index, source in enumerate(data["sources"]):
        size = 3 if source["remedy"] else 6
        mark(source["steps"], source["name"], color=COLORS[index % len(COLORS)], marker="o", ms=size, lw=0.6)
    mark([incumbent], "incumbent", color=INK, marker="D", ms=6, ls="")
    for source in data["sources"]:
        if source["is_kept"]:
            label = "nearest" if data["recommended"] is None else "recommended"
            mark([source["steps"][source["step"]]], label, color=INK, marker="o", ms=11, mfc="none", ls="")
    for limit in data["limits"]:
        if limit["metric"] == "impact_ratio":
            shown.append((ax.axvline(limit["limit"], color=RED, lw=1), "limit"))
    if data["max_loss"] is not None and incumbent["selected_label"] is not None:
        floor = incumbent["selected_label"] - data["max_loss"]
        shown.append((ax.axhline(floor, color=RED, lw=1, ls="--"), "tolerance"))
    ax.set(xlabel="Impact ratio (1 is even)", ylabel="Mean label of the selected")
    legend(ax, *zip(*shown, strict=True))
