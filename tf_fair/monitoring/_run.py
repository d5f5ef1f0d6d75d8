"""What the monitor takes from a run."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd

from tf_fair._files import short_path
from tf_fair.budgets import LIMITS, Budget
from tf_fair.budgets._budget import LEAKAGE
from tf_fair.budgets._rule import Rule
from tf_fair.data._messages import quote
from tf_fair.errors import InputError
from tf_fair.monitoring._log import Log
from tf_fair.monitoring._people import Logged
from tf_fair.monitoring._watch import Watch
from tf_fair.report._report import Report


class Launched(Protocol):
    """A run, as `tf_fair.load_run` gives it."""

    @property
    def model(self) -> Any: ...

    @property
    def report(self) -> Report: ...


def check_run(run: object) -> None:
    if isinstance(run, str | Path):
        raise InputError(
            f"`monitor` takes a run, not its path. Open it with `tf_fair.load_run({str(run)!r})`."
        )
    if not isinstance(getattr(run, "report", None), Report):
        raise InputError(
            f"`monitor` compares new rows with a run, and got a {type(run).__name__}. Make a run of a fitted "
            "model with `tf_fair.prove(model, new_rows, task, budget=budget, top_share=0.1, out=folder)`."
        )


def folder_of(run: Launched) -> Path | None:
    return getattr(run, "path", None)


def describe_run(run: Launched) -> dict[str, Any]:
    """A run of a user's own model is frozen: it holds a graph, and cannot be trained again."""
    folder = folder_of(run)
    return {"run": folder and short_path(folder), "is_frozen": hasattr(run.model, "graph")}


def stored_budget(report: Mapping[str, Any]) -> Budget | None:
    if not (stored := report["budget"]):
        return None
    limits = {entry["metric"].partition("@")[0]: entry["limit"] for entry in stored["limits"]}
    limits.pop(LEAKAGE, None)
    fields = {limit.metric: limit.field for limit in LIMITS}
    if unknown := [metric for metric in limits if metric not in fields]:
        raise InputError(f"The run has a limit on {quote(unknown[0])}. Import its class before you monitor.")
    options = (report["model_card"] or {}) | stored
    return Budget(
        separately=options.get("separately", False),
        min_group_share=options.get("min_group_share"),
        **{fields[metric]: value for metric, value in limits.items()},
    )


def watch_of(model: Any, frame: pd.DataFrame, logged: Logged, log: Log, k: int) -> Watch:
    classes, rule = None, None
    if model.is_classifier:
        classes = model.schema.label.encode(model.predict_labels(frame))
    elif model.selection:
        rule = Rule.stored(model.selection, () if model.schema.task.query else model.thresholds)
    return Watch(log, logged.people, logged.recorded, np.asarray(model.predict(frame)), classes, rule, k)
