"""What a comparison of two runs found, in sentences and as a page."""

import copy
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from tf_fair._files import write_json, write_text, writing
from tf_fair.report._html import render_html
from tf_fair.report._report import as_json_data
from tf_fair.report._words import joined, metric_words

COMPARISON_FILES = ("comparison.html", "comparison.json")


class Comparison:
    """Two runs, A and B, on the same rows. Every difference is B's figure less A's. `compare` gives one.

    Attributes:
        summary: The findings, in sentences.
    """

    def __init__(self, data: Mapping[str, Any]) -> None:
        self._data = as_json_data({"format_version": 1, **data})
        self.summary: list[str] = _summarize(self._data)
        self._data["summary"] = self.summary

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
        page, folder = render_html("tf_fair.report", "comparison.html.jinja", self._data), Path(directory)
        with writing(folder):
            folder.mkdir(parents=True, exist_ok=True)
            write_text(folder / COMPARISON_FILES[0], page)
            write_json(folder / COMPARISON_FILES[1], self._data)

    def __str__(self) -> str:
        return "\n".join(self.summary)


def _change(found: Mapping[str, Any]) -> dict[str, Any]:
    low, high = found["interval"] or (None, None)
    return {"difference": found["difference"], "low": low, "high": high}


def _summarize(data: Mapping[str, Any]) -> list[str]:
    sentences = _who_moved(data) if data["selection"] else []
    for side, verb in (("b", "better"), ("a", "worse")):
        if clear := [key for key, found in data["metrics"].items() if found["better"] == side]:
            sentences.append(f"B is {verb} in {joined([_both(key, data['metrics'][key]) for key in clear])}.")
    unclear = [key for key, found in data["metrics"].items() if not (found["better"] or found["undefined"])]
    if unclear:
        titles = joined([metric_words(key).title for key in unclear])
        sentences.append(f"These rows show no clear difference in {titles}.")
    return sentences


def _both(key: str, found: Mapping[str, Any]) -> str:
    return f"{metric_words(key).title} ({found['a']['value']:.3f} to {found['b']['value']:.3f})"


def _who_moved(data: Mapping[str, Any]) -> list[str]:
    selection, verb = data["selection"], "spares" if data["setup"]["high_is_bad"] else "selects"
    rows, gained, lost = (round(selection["everyone"][name]) for name in ("rows", "gained", "lost"))
    if not (gained or lost):
        return [f"B {verb} the same people as A, among {rows:,} rows."]
    sentences = [
        f"Of {rows:,} rows, B {verb} {gained:,} that A does not, and A {verb} {lost:,} that B does not."
    ]
    for part in selection["by"]:
        moved = [
            one for one in part["groups"] if one["interval"] and one["interval"][0] * one["interval"][1] > 0
        ]
        changes = [_moved(one) for one in sorted(moved, key=lambda one: -abs(one["difference"]))[:4]]
        changes += [f"{len(moved) - 4} more groups move"] * (len(moved) > 4)
        sentences.append(f"By {part['title']}, {joined(changes) or 'no rate clearly changes'}.")
    return sentences


def _moved(group: Mapping[str, Any]) -> str:
    verb = "gains" if group["difference"] > 0 else "loses"
    return f'"{group["name"]}" {verb} ({group["a"]:.1%} to {group["b"]:.1%})'
