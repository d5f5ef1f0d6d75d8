"""`compare`."""

import os
from dataclasses import replace
from typing import Any

import pandas as pd

from tf_fair.audit._comparison import Scorer, compare_scorers
from tf_fair.budgets import Budget
from tf_fair.budgets._selection import Selection
from tf_fair.budgets.samples._reading import read_population
from tf_fair.data import NumericColumn, fingerprint, read_table
from tf_fair.data._frames import Frame, as_frame
from tf_fair.data._messages import quote
from tf_fair.data._names import name_key
from tf_fair.errors import InputError
from tf_fair.report._comparison import Comparison
from tf_fair.runs._run import Run, load_run

Source = str | os.PathLike[str]


def compare(
    run_a: Run | Source,
    run_b: Run | Source,
    data: Frame | Source,
    *,
    top_share: float | None = None,
    top_k: int | None = None,
    resamples: int = 200,
    seed: int = 0,
) -> Comparison:
    """Measures two runs on the same rows: paired differences, and who gains or loses selection.

    Args:
        run_a: The run to compare with. Its task names the groups, and its `k` is the depth of nDCG.
        run_b: The run that may replace it.
        data: Rows that neither was trained on, with both runs' features and the sensitive columns. Without
            the label, only fairness and selection are compared.
        top_share: Both select this share of each list, and not by their own cuts.
        top_k: Both select so many of each list.
        resamples: How many bootstrap resamples, of rows or of whole lists, make each interval.
        seed: Fixes the resamples.
    """
    runs = [run if isinstance(run, Run) else load_run(run) for run in (run_a, run_b)]
    selection, notes = Selection.of(top_share, top_k), _check_tasks(*runs)
    if selection is not None and len(selection.shares) > 1:
        raise InputError("A comparison has one cut. Give one `top_share`.")
    schema = next((run.model.schema for run in runs if run.model.schema.task.label), runs[0].model.schema)
    task, frame = runs[0].model.schema.task, data
    if isinstance(frame, str | os.PathLike):
        identifiers = task.identifiers
        frame = read_table(frame, as_text=text_columns(*runs), identifiers=identifiers, missing=task.missing)
    frame = as_frame(frame, "data")
    if frame.empty:
        raise InputError("There are no rows to compare the runs on.")
    label = schema.task.label if schema.task.label and _has_column(frame, schema.task.label) else None
    if label is None:
        notes.append(
            "There are no labels, so the comparison says nothing of which run selects better people."
        )
    if fingerprint(frame) in [
        (run.report.to_dict()["model_card"] or {}).get("data_fingerprint") for run in runs
    ]:
        notes.append(
            "This table holds rows that a run was trained on, which flatters it. Compare on newer rows."
        )

    scorers = [_scorer(run, frame, selection) for run in runs]
    notes += _share_a_cut(scorers, runs)
    optional = {
        role: getattr(task, role)
        for role in ("weight", "position", "propensity", "within", "person", "count")
    }
    absent: dict[str, Any] = {
        role: None for role, name in optional.items() if name and not _has_column(frame, name)
    }
    if label is None:
        absent |= dict.fromkeys(("positive", "gain", "position", "propensity"))
    population = read_population(
        frame,
        replace(task, label=label, **absent),
        budget=Budget(separately=any(_budget_of(run).get("separately") for run in runs)),
        schema=schema,
        position_bias=runs[0].model.position_bias,
    )
    notes += [
        f"There is no column {quote(name)}, so the figures take no account of the {role}."
        for role, name in optional.items()
        if name and not _has_column(frame, name)
    ]
    return compare_scorers(
        population, *scorers, k=runs[0].model.k, notes=tuple(notes), resamples=resamples, seed=seed
    )


def text_columns(*runs: Run) -> list[str]:
    """The columns that a file's reader must leave as text for these runs."""
    features = [column for run in runs for column in run.model.schema.features]
    return [column.name for column in features if not isinstance(column, NumericColumn)]


def _has_column(frame: pd.DataFrame, name: str) -> bool:
    return name_key(name) in map(name_key, frame.columns)


def _budget_of(run: Run) -> dict[str, object]:
    return run.report.to_dict()["budget"] or {}


def _check_tasks(run_a: Run, run_b: Run) -> list[str]:
    """Refuses runs whose scores mean different things."""
    first, second = run_a.model.schema, run_b.model.schema
    meanings: dict[str, list[Any]] = {
        "query": [one.task.query for one in (first, second)],
        "high-is-bad": [one.task.high_is_bad for one in (first, second)],
    }
    if first.task.label and second.task.label:
        meanings["label"] = [one.task.label for one in (first, second)]
        if "binary" in (first.label.kind, second.label.kind):
            meanings["positive"] = [str(one.label.classes[-1:]) for one in (first, second)]
    for flag, (one, other) in meanings.items():
        if one != other:
            raise InputError(
                f"The runs differ in --{flag}: {one} in {run_a.path}, and {other} in {run_b.path}. "
                "Only runs that do the same job can be compared."
            )
    if (first.task.sensitive, first.task.protected) != (second.task.sensitive, second.task.protected):
        return ["The runs were trained for different groups. These are A's; swap the runs to see B's."]
    return []


def _scorer(run: Run, frame: pd.DataFrame, selection: Selection | None) -> Scorer:
    scored = run.score(frame)
    scorer = Scorer(str(run.path), scored["score"].to_numpy())
    if selection is not None:
        return replace(scorer, selection=selection)
    if "selected" in scored:
        return replace(scorer, selected=scored["selected"].to_numpy(float))
    if "prediction" in scored:
        return replace(scorer, classes=run.model.schema.label.encode(scored["prediction"]))
    return scorer


def _share_a_cut(scorers: list[Scorer], runs: list[Run]) -> list[str]:
    """A run without a cut selects as many as the other does. Returns what the reader must know of that."""
    lacking = [one.selected is None and one.classes is None and one.selection is None for one in scorers]
    if not any(lacking):
        return []
    index = lacking.index(True)
    other, model = scorers[1 - index], runs[1 - index].model
    if other.selected is None or not 0 < other.selected.mean() < 1:
        who = "Neither run says" if all(lacking) else f"{'AB'[index]} does not say"
        return [f"{who} who is selected. Give --top-share or --top-k to see who gains and who loses."]
    per_list = model.selection if model.schema.task.query else None
    scorers[index] = replace(scorers[index], selection=per_list or Selection((float(other.selected.mean()),)))
    return [f"{'AB'[index]} has no cut of its own, so here it selects as many as {'BA'[index]} does."]
