"""What `monitor` found, as figures, sentences and a page."""

import copy
import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tf_fair._files import write_json, write_text, writing
from tf_fair._version import __version__
from tf_fair.monitoring import _plots
from tf_fair.monitoring._drift_sentences import in_units, subject
from tf_fair.monitoring._sentences import TOPICS, commands, findings, rows_of, verdict
from tf_fair.report._drawing import draw
from tf_fair.report._headline import Data, limits_of
from tf_fair.report._html import render_html
from tf_fair.report._report import as_json_data

_FORMAT_VERSION = 1
_MOST_PLOTS = 8
_CHECKS = ("limits", "groups", "quality", "drift")


class Findings:
    """The result of `monitor`. It holds totals, and no row of the log."""

    def __init__(self, data: dict[str, Any]) -> None:
        self._data = data

    @classmethod
    def of(cls, **parts: Any) -> "Findings":
        data = as_json_data(parts)
        topics = findings(data)
        head = {
            "format_version": _FORMAT_VERSION,
            "tf_fair_version": __version__,
            "alarm": any(entry["alarm"] for check in _CHECKS for entry in data[check]),
            "summary": [verdict(data)[1], *(sentence for topic in topics.values() for sentence in topic)],
            "findings": topics,
            "commands": list(commands(data)),
        }
        return cls(head | data)

    @property
    def alarm(self) -> bool:
        """Whether the rows show that something is wrong. False is no proof that all is well."""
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
        inputs: dict[str, dict[str, Any]] = {}
        for entry in sorted(data["drift"], key=_gravity):
            if entry["column"] is not None:
                inputs.setdefault(entry["column"], {})[entry["aspect"]] = entry

        def plot(function: Callable[..., None], *parts: object) -> str:
            return draw(functools.partial(function, data, *parts), height=2.5)

        def plots_of(function: Callable[..., None], entries: list[Data]) -> list[str | None]:
            return [None if entry["value"] is None else plot(function, entry) for entry in entries]

        plots = {
            "limits": plots_of(_plots.limit, data["limits"]),
            "quality": plots_of(_plots.quality, data["quality"]),
            "changes": [plot(_plots.change, entry) for entry in data["changes"][:_MOST_PLOTS]],
            "histogram": plot(_plots.histogram),
            "scores": plot(_plots.scores),
        }
        words = {
            "topics": TOPICS,
            "tone": verdict(data)[0],
            "rows_of": rows_of,
            "subject": subject,
            "in_units": in_units,
        }
        words["limits_of"] = functools.partial(limits_of, {"budget": data})
        return render_html(
            "tf_fair.monitoring", "monitor.html.jinja", data | words | {"inputs": inputs, "plots": plots}
        )

    def __str__(self) -> str:
        return "\n".join([*self.summary, *self.notes])

    def __repr__(self) -> str:
        return f"Findings(alarm={self.alarm})"


def _gravity(entry: Data) -> tuple[bool, float]:
    return not entry["alarm"], -((entry["evidence"] or entry)["distance"] or 0)
