"""What a comparison of two runs found, in sentences and as a page."""

import copy
import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from tf_fair._files import write_json, write_text, writing
from tf_fair.report._comparison_sentences import TOPICS, findings, headline
from tf_fair.report._headline import behind, limits_of, table_title
from tf_fair.report._html import render_html
from tf_fair.report._report import as_json_data

COMPARISON_FILES = ("comparison.html", "comparison.json")


class Comparison:
    """Two runs, A and B, on the same rows. Every difference is B's figure less A's. `compare` gives one.

    Attributes:
        summary: The findings, in sentences.
    """

    def __init__(self, data: Mapping[str, Any]) -> None:
        self._data = as_json_data({"format_version": 1, **data})
        topics, opening = findings(self._data), headline(self._data)
        self.summary = [*(opening or ())[1:], *(sentence for topic in topics.values() for sentence in topic)]
        self._data |= {"summary": self.summary, "findings": topics}

    @property
    def metrics(self) -> pd.DataFrame:
        """By metric: `a`, `b`, `difference`, its interval from `low` to `high`, and which run is `better`."""
        rows = {
            key: {side: found[side]["value"] for side in "ab"} | _change(found) | {"better": found["better"]}
            for key, found in self._data["metrics"].items()
        }
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("metric")

    @property
    def selection(self) -> pd.DataFrame | None:
        """By column and group: how many `gained` and `lost` selection, and the rates. None without a cut."""
        if self._data["selection"] is None:
            return None
        rows = [
            {"by": part["title"], "group": group["name"]}
            | {name: group[name] for name in ("rows", "gained", "lost", "a", "b")}
            | _change(group)
            for part in self._data["selection"]["by"]
            for group in part["groups"]
        ]
        return pd.DataFrame(rows).set_index(["by", "group"])

    def to_dict(self) -> dict[str, Any]:
        """What comparison.json holds."""
        return copy.deepcopy(self._data)

    def save(self, directory: str | os.PathLike[str]) -> None:
        """Writes comparison.html and comparison.json."""
        words: dict[str, object] = {
            "topics": TOPICS,
            "headline": headline(self._data),
            "behind": behind,
            "own_title": "B",
        }
        words |= {"baseline_title": "A", "limits_of": partial(limits_of, {"budget": self._data})}
        words |= {"table_title": partial(table_title, self._data)}
        page = render_html("tf_fair.report", "comparison.html.jinja", self._data | words)
        folder = Path(directory).expanduser()
        with writing(folder):
            folder.mkdir(parents=True, exist_ok=True)
            write_text(folder / COMPARISON_FILES[0], page)
            write_json(folder / COMPARISON_FILES[1], self._data)

    def __str__(self) -> str:
        return "\n".join(self.summary)


def _change(found: Mapping[str, Any]) -> dict[str, Any]:
    low, high = found["interval"] or (None, None)
    return {"difference": found["difference"], "low": low, "high": high}
