"""What `monitor` found, as figures, sentences and a page."""

import copy
import functools
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from tf_fair._files import write_json, write_text, writing
from tf_fair._version import __version__
from tf_fair.data._messages import listing, quote, spell_number
from tf_fair.monitoring import _plots
from tf_fair.report._drawing import draw
from tf_fair.report._html import render_html
from tf_fair.report._report import as_json_data
from tf_fair.report._words import number, with_interval

_FORMAT_VERSION = 1
_MOST_SENTENCES = 8
_MOST_PLOTS = 8


class Findings:
    """The result of `monitor`. It holds totals, and no row of the log."""

    def __init__(self, data: dict[str, Any]) -> None:
        self._data = data

    @classmethod
    def of(cls, **parts: Any) -> "Findings":
        data = as_json_data(parts)
        alarm = any(entry["alarm"] for entry in (*data["limits"], *data["drift"]))
        head = {"format_version": _FORMAT_VERSION, "tf_fair_version": __version__, "alarm": alarm}
        return cls(head | {"summary": list(_sentences(data))} | data)

    @property
    def alarm(self) -> bool:
        """Whether the rows show a broken limit or a material drift. False is no proof that all is well."""
        return self._data["alarm"]

    @property
    def summary(self) -> list[str]:
        """The verdict, and then each finding, in plain words."""
        return list(self._data["summary"])

    @property
    def notes(self) -> list[str]:
        """What could not be checked, and why."""
        return list(self._data["notes"])

    def to_dict(self) -> dict[str, Any]:
        """Everything, as in report.json."""
        return copy.deepcopy(self._data)

    def save(self, directory: str | os.PathLike[str]) -> None:
        """Writes report.json and report.html. Each replaces an older file whole or not at all."""
        page, folder = self._page(), Path(directory).expanduser()
        with writing(folder):
            folder.mkdir(parents=True, exist_ok=True)
            write_text(folder / "report.html", page)
            write_json(folder / "report.json", self._data)

    def _page(self) -> str:
        data = self._data
        worst_first = sorted(data["drift"], key=_gravity)
        inputs: dict[str, dict[str, Any]] = {}
        for entry in worst_first:
            if entry["column"] is not None:
                inputs.setdefault(entry["column"], {})[entry["aspect"]] = entry

        def plot(function: Any, *parts: Any) -> str:
            return draw(functools.partial(function, data, *parts), height=2.4)

        plots = {
            "limits": [
                plot(_plots.limit, entry) if entry["value"] is not None else None for entry in data["limits"]
            ],
            "histogram": plot(_plots.histogram),
            "scores": plot(_plots.scores),
            "inputs": {name: plot(_plots.drift, inputs[name]) for name in list(inputs)[:_MOST_PLOTS]},
        }
        values = data | {"inputs": inputs, "plots": plots, "in_doubt": any(map(_is_past, data["limits"]))}
        return render_html("tf_fair.monitoring", "monitor.html.jinja", values)

    def __str__(self) -> str:
        return "\n".join([*self.summary, *self.notes])

    def __repr__(self) -> str:
        return f"Findings(alarm={self.alarm})"


def _gravity(entry: Mapping[str, Any]) -> tuple[bool, float]:
    return not entry["alarm"], -((entry["evidence"] or entry)["distance"] or 0)


def _is_past(limit: Mapping[str, Any]) -> bool:
    value = limit["value"]
    return value is not None and (value < limit["limit"] if limit["at_least"] else value > limit["limit"])


def _sentences(data: Mapping[str, Any]) -> Iterator[str]:
    broken = any(entry["alarm"] for entry in data["limits"])
    drifted = sorted((entry for entry in data["drift"] if entry["alarm"]), key=_gravity)
    found = ["a limit is broken"] * broken + ["the rows have drifted from those of training"] * bool(drifted)
    if found:
        yield f"Alarm: {', and '.join(found)}."
    else:
        checked = (
            "neither a broken limit nor a"
            if any(one["value"] is not None for one in data["limits"])
            else "no"
        )
        yield f"No alarm: these {data['setup']['rows']:,} rows show {checked} material drift beyond doubt."
    yield from map(_of_limit, data["limits"])
    yield from map(_of_drift, drifted[:_MOST_SENTENCES])
    if more := len(drifted[_MOST_SENTENCES:]):
        yield f"The report has {more:,} more such findings."
    allowed = data["setup"]["max_drift"]
    unsure = [one["column"] for one in data["drift"] if one["column"] and (one["distance"] or 0) > allowed]
    if unsure := [name for name in dict.fromkeys(unsure) if name not in {one["column"] for one in drifted}]:
        yield f"Some inputs look changed, but on too few rows to be sure: {listing(unsure)}."
    if found:
        yield (
            "Check first how the rows are collected and spelt. If the people have changed, train on "
            "recent rows with `tf-fair train NEW --like RUN`. If the model is new, `tf-fair rollback` "
            "restores the last."
        )


def _of_limit(entry: Mapping[str, Any]) -> str:
    title = entry["title"] if entry["title"][1:2].isupper() else f"The {entry['title']}"
    limit = f"{'at least' if entry['at_least'] else 'at most'} {spell_number(entry['limit'])}"
    if evidence := entry["evidence"]:
        return (
            f"{title} must be {limit}, but was {number(evidence['value'])} in {_where(evidence)}, "
            f"and {number(evidence['at_best'])} at best if luck is allowed for."
        )
    if entry["value"] is None:
        return f"{title} was not checked. {entry['undefined']}"
    verdict = (
        "which is past the limit, though not yet beyond doubt" if _is_past(entry) else "which keeps the limit"
    )
    left_out = listing([group["name"] for group in entry["left_out"]]) if entry["left_out"] else ""
    return (
        f"{title} must be {limit}. Over all rows it is "
        f"{with_interval(entry['value'], entry['interval'])}, {verdict}."
        + f" It leaves out {left_out}, with too few rows to judge."
        * bool(left_out)
    )


def _of_drift(entry: Mapping[str, Any]) -> str:
    evidence = entry["evidence"]
    name = "The scores have" if entry["column"] is None else f"{quote(entry['column'])} has"
    moved, where = f"{evidence['distance']:.0%}", _where(evidence)
    if entry["aspect"] == "values":
        return f"{name} drifted: in {where}, {moved} of rows would have to move to match the run's."
    if entry["aspect"] == "unseen":
        return f"{name} values that training never saw, in {evidence['share']:.0%} of {where}."
    usual = entry["training_share"]
    return f"{name} no value in {evidence['share']:.0%} of {where}, against {usual:.0%} in training."


def _where(span: Mapping[str, Any]) -> str:
    return (
        span["words"]
        if span["words"].startswith("rows ")
        else f"the {span['rows']:,} rows of {span['words']}"
    )
