"""An audit's findings, and their files."""

import copy
import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tf_fair._files import check_format_version, read_versioned_json, write_bytes, write_json, write_text
from tf_fair.errors import InputError
from tf_fair.report._older import completed
from tf_fair.report._page import render_page
from tf_fair.report._workbook import render_workbook

FORMAT_VERSION = 1
REPORT_FILES = ("report.json", "report.html", "report.xlsx")

_NONE = type(None)
_ENTRIES: dict[str, type | tuple[type, ...]] = {
    **dict.fromkeys(("summary", "warnings", "groups", "impact", "proxies"), list),
    **dict.fromkeys(("metrics", "intervals", "undefined", "random_order", "setup", "leakage"), dict),
    **dict.fromkeys(("shares_by_position", "score_histogram"), dict),
    **dict.fromkeys(("baseline", "baseline_intervals", "budget", "gpa_matrix"), (dict, _NONE)),
    **dict.fromkeys(("search", "cross_validation", "model_card"), (dict, _NONE)),
}


class Report:
    """The result of `audit_scores`. It holds totals, and no row of the table."""

    def __init__(self, data: dict[str, Any]) -> None:
        self._data = data

    @property
    def metrics(self) -> dict[str, float | None]:
        """Each metric's value, or None if it is undefined."""
        return dict(self._data["metrics"])

    @property
    def undefined(self) -> dict[str, str]:
        """For each undefined metric, the reason."""
        return dict(self._data["undefined"])

    @property
    def intervals(self) -> dict[str, tuple[float, float] | None]:
        """Each metric's 95% interval, or None if it has none."""
        return {key: bounds and tuple(bounds) for key, bounds in self._data["intervals"].items()}

    @property
    def random_order(self) -> dict[str, float | None]:
        """What a random order of the same rows gets on average."""
        return dict(self._data["random_order"])

    @property
    def baseline(self) -> dict[str, float | None] | None:
        """The metrics of the model without fairness terms, if its scores were given."""
        return copy.copy(self._data["baseline"])

    @property
    def budget_met(self) -> bool | None:
        """Whether every limit held for a scorer that beats chance. None without a budget."""
        return self._data["budget"] and self._data["budget"]["met"]

    @property
    def summary(self) -> list[str]:
        """The findings in plain words, a sentence or two each."""
        return list(self._data["summary"])

    @property
    def warnings(self) -> list[str]:
        """What the figures cannot show, and why."""
        return list(self._data["warnings"])

    def to_dict(self) -> dict[str, Any]:
        """Everything, as in report.json."""
        return copy.deepcopy(self._data)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Report":
        """The inverse of `to_dict`. Refuses an incomplete report, and one from a newer format."""
        check_format_version(data, FORMAT_VERSION, source="The report")
        lacking = [key for key, kind in _ENTRIES.items() if not isinstance(data.get(key, ...), kind)]
        if not lacking and data["budget"] is not None and not isinstance(data["budget"].get("met"), bool):
            lacking = ["budget"]
        if lacking:
            raise InputError(
                f"The report is incomplete: it has no valid `{lacking[0]}`. Run the audit again."
            )
        return cls(as_json_data(data))

    @classmethod
    def load(cls, directory: str | os.PathLike[str]) -> "Report":
        """Reads the report.json in a directory."""
        return cls.from_dict(read_versioned_json(Path(directory) / "report.json", FORMAT_VERSION))

    def save(self, directory: str | os.PathLike[str]) -> None:
        """Writes report.json, report.html and report.xlsx. Each replaces an older one whole or not at all."""
        page, workbook, folder = (
            render_page(self),
            render_workbook(completed(self.to_dict())),
            Path(directory),
        )
        try:
            folder.mkdir(parents=True, exist_ok=True)
            write_text(folder / "report.html", page)
            write_bytes(folder / "report.xlsx", workbook)
            write_json(folder / "report.json", self._data)
        except OSError as error:
            raise InputError(f"Cannot write the report to {directory}: {error.strerror}.") from error

    def __str__(self) -> str:
        return "\n".join(self.summary)

    def __repr__(self) -> str:
        return f"Report(metrics={self.metrics}, budget_met={self.budget_met})"


def as_json_data(value: Any) -> Any:
    """A copy made of what strict JSON can hold. NaN and infinities become None, unknown objects text."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): as_json_data(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json_data(item) for item in value]
    if value is None or value is pd.NA or (isinstance(value, float) and not math.isfinite(value)):
        return None
    return value if isinstance(value, str | int | float) else str(value)
