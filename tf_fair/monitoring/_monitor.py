"""Checks new rows against a run."""

import warnings
from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np
import pandas as pd

from tf_fair._checks import check_number
from tf_fair.budgets import LIMITS, Limit, Sample
from tf_fair.budgets._rule import Rule
from tf_fair.budgets.samples._decisions import Decisions
from tf_fair.data import Schema, Targets
from tf_fair.data._frames import Frame, as_frame
from tf_fair.data._messages import listing, quote
from tf_fair.data._names import find_column
from tf_fair.errors import DataWarning, InputError
from tf_fair.monitoring._drift import judge_drift
from tf_fair.monitoring._findings import Findings
from tf_fair.monitoring._limits import Decide, Watch
from tf_fair.monitoring._log import SHORTEST, Log
from tf_fair.monitoring._references import compare_inputs, compare_scores
from tf_fair.report._report import Report

_ASPECTS = 3


class Launched(Protocol):
    """A run, as `tf_fair.load_run` gives it."""

    @property
    def model(self) -> Any: ...

    @property
    def report(self) -> Report: ...


def monitor(
    run: Launched,
    frame: Frame,
    *,
    time: str | None = None,
    max_drift: float = 0.1,
    confidence: float = 0.95,
) -> Findings:
    """Checks new rows for drift in each input and in the scores and, given their groups, each limit.

    Run it as often as you like on a log that grows at its end. If no limit is broken and no drift exceeds
    `max_drift`, the chance that any of those runs raises an alarm is at most `1 - confidence`.

    Args:
        run: From `train`, `tune`, `adjust` or `load_run`.
        frame: The log. It needs the features; the sensitive columns and the label are used if it has them.
        time: The column of dates or numbers that orders the rows. Without it they are judged only as a whole.
        max_drift: The drift that is not material, as the share of rows that would have to move for a
            column to look as it did in training.
        confidence: Of the promise above.

    Example:
        `monitor(load_run("runs/hiring"), applicants, time="applied").save("checks/today")`
    """
    frame = as_frame(frame)
    check_number("max_drift", max_drift, most=1)
    check_number("confidence", confidence, least=0.5, most=0.9999)
    model, report = run.model, run.report.to_dict()
    schema: Schema = model.schema
    log = Log.of(frame, time, schema.task.query if _has(frame, schema.task.query) else None)
    # In the table's own order, so that a message about a cell names the right row.
    scores = model.predict(frame)[log.order].astype(np.float64)
    rules, notes = _rules(report["budget"])
    chance = (1 - confidence) / (2 if rules else 1)

    each = chance / (_ASPECTS * len(schema.features) + 1)
    columns = [[compare_scores(report["score_histogram"], scores)], *compare_inputs(schema, log.frame)]
    drift = [judge_drift(one, log, allowed=max_drift, chance=each) for column in columns for one in column]
    if lacking := _lacking(schema, drift):
        notes.append(
            f"This run is from an earlier tf-fair, which did not record {lacking}. Those are not compared. "
            "Train it again with `train --like` to have them."
        )

    limits, units = [], len(frame)
    if rules and (targets := _targets(model, log.frame, notes)) is not None:
        separately, decide = report["budget"].get("separately", False), _deciding(model, log, targets)
        watch = Watch(log, schema, targets, scores, decide, report["setup"]["k"], separately)
        limits, units = watch.judge(rules, chance), watch.tested_units
    if time is None:
        notes.append("Without --time the rows are judged only as a whole, which can hide a recent fault.")
    if units < SHORTEST:
        unit = "rows" if units == len(frame) else "lists"
        notes.append(f"Under {SHORTEST} {unit} are too few for an alarm, whatever they show.")

    rows = np.arange(len(frame))
    return Findings.of(
        setup=log.span(rows)
        | {"time": time, "has_dates": log.has_dates, "max_drift": max_drift, "confidence": confidence},
        periods=[
            log.span(rows[part]) | {"score_quartiles": np.quantile(scores[part], [0.25, 0.5, 0.75])}
            for part in log.periods(rows)
        ],
        score_histogram={
            "edges": report["score_histogram"]["edges"],
            "held_out": np.diff(columns[0][0].low, prepend=0),
            "log": columns[0][0].shares(slice(None)),
        },
        drift=drift,
        limits=limits,
        notes=notes,
    )


def _rules(budget: Mapping[str, Any] | None) -> tuple[dict[Limit, float], list[str]]:
    if not budget:
        return {}, [
            "The run has no budget, so there is no limit to check. `tf-fair audit` measures its scores."
        ]
    stored = {entry["metric"].partition("@")[0]: entry["limit"] for entry in budget["limits"]}
    known = {limit.metric: limit for limit in LIMITS}
    if unknown := [metric for metric in stored if metric not in known]:
        raise InputError(f"The run has a limit on {quote(unknown[0])}. Import its class before you monitor.")
    notes = [] if budget["met"] else ["The run's own report does not show that it kept its budget."]
    return {known[metric]: value for metric, value in stored.items()}, notes


def _has(frame: pd.DataFrame, name: str | None) -> bool:
    try:
        return name is not None and find_column(frame, name) is not None
    except InputError:
        return False


def _lacking(schema: Schema, drift: list[dict[str, Any]]) -> str:
    compared = {(entry["column"], entry["aspect"]) for entry in drift}
    columns = {
        "how often these were missing": [
            one for one in schema.features if (one.name, "missing") not in compared
        ],
        "the shares of these columns' categories": [
            one
            for one in schema.features
            if hasattr(one, "categories") and (one.name, "values") not in compared
        ],
    }
    return ", or ".join(
        f"{what} ({listing([one.name for one in some])})" for what, some in columns.items() if some
    )


def _targets(model: Any, frame: pd.DataFrame, notes: list[str]) -> Targets | None:
    """None if no limit can be measured. What the rows lack goes into `notes`."""
    schema: Schema = model.schema
    task = schema.task
    if absent := [name for name in (*task.group_columns, task.query) if name and not _has(frame, name)]:
        notes.append(f"No limit was checked, since the rows lack {listing(absent)}.")
        return None
    if task.label is not None and not _has(frame, task.label):
        frame = frame.assign(**{task.label: np.nan})
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", DataWarning)
        targets = schema.targets(frame)
    notes += [str(warning.message) for warning in caught if warning.category is DataWarning]
    if (task.position or task.propensity) and targets.propensities is None:
        if targets.positions is None or model.position_bias is None:
            # Clicks that are not corrected for their position would show a gap where there is none.
            targets = targets._replace(labels=np.full(len(frame), np.nan))
        else:
            targets = targets._replace(propensities=model.position_bias.at(targets.positions))
    if (targets.groups < 0).all() or (targets.queries is not None and (targets.queries < 0).all()):
        lacks = "one of the run's groups" if (targets.groups < 0).all() else "a query"
        notes.append(f"No limit was checked, since no row has {lacks}.")
        return None
    if unknown := int((targets.groups < 0).sum()):
        notes.append(
            f"{unknown:,} of {len(targets.groups):,} rows have no group, or one that training never saw. "
            "The others stand for them, which is right if groups are unknown at random."
        )
    return targets


def _deciding(model: Any, log: Log, targets: Targets) -> Decide:
    if model.is_classifier:
        classes = model.schema.label.classes
        decided = model.predict_probabilities(log.frame).to_numpy().argmax(axis=1)
        is_indexed = len(classes) == 2 or isinstance(classes[0], str)
        truths = pd.Index(np.arange(len(classes)) if is_indexed else classes, float).get_indexer(
            targets.labels
        )
        names = tuple(map(str, classes))
        return lambda sample, rows: sample.deciding(
            Decisions("", names, decided[rows], np.ones(len(rows)), truths[rows])
        )
    selection = model.selection

    def cut(sample: Sample, rows: np.ndarray) -> Sample:
        return (
            Rule.stored(selection, model.thresholds if targets.queries is None else ()).cut(sample)
            if selection
            else sample
        )

    return cut
