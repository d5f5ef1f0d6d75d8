"""`compare`."""

import datetime
import os
from dataclasses import replace
from typing import Any, Unpack

import pandas as pd

from tf_fair._files import short_path
from tf_fair.audit._comparison import Scorer, compare_scorers
from tf_fair.budgets import Budget
from tf_fair.budgets._people import People, with_people
from tf_fair.budgets._rule import Rule
from tf_fair.budgets._selection import Selection
from tf_fair.budgets.samples._population import Population
from tf_fair.budgets.samples._reading import read_population
from tf_fair.data import CategoricalColumn, Task, TextColumn, fingerprint, read_table
from tf_fair.data._frames import Frame, as_frame
from tf_fair.data._messages import quote
from tf_fair.data._names import find_columns, has_column, name_key
from tf_fair.errors import InputError
from tf_fair.report._comparison import Comparison
from tf_fair.runs._card import name_of
from tf_fair.runs._run import Run, load_run

Source = str | os.PathLike[str]

_OPTIONAL_ROLES = ("weight", "position", "propensity", "within", "person", "count")


def compare(
    run_a: Run | Source,
    run_b: Run | Source,
    data: Frame | Source,
    *,
    top_share: float | None = None,
    top_k: int | None = None,
    resamples: int = 200,
    seed: int = 0,
    name: str | None = None,
    **people: Unpack[People],
) -> Comparison:
    """Measures two runs on the same rows: which keeps the limits, at what cost, and who gains or loses.

    Args:
        run_a: The run to compare with. Its task names the groups, and its `k` is the depth of nDCG.
        run_b: The run that may replace it. Both are judged by the limits of either.
        data: Rows that neither was trained on, with both runs' features and the sensitive columns. Without
            the label, only fairness and selection are compared.
        top_share: Both select this share of each list, and not by their own cuts.
        top_k: Both select so many of each list.
        resamples: How many bootstrap resamples, of rows or of whole lists, make each interval.
        seed: Fixes the resamples.
        name: What the page calls the data.
        **people: `within`, `person`, `count`, `group_probability` and `min_group_share`, if not as stored.
    """
    runs = [_opened(run) for run in (run_a, run_b)]
    selection, notes = Selection.of(top_share, top_k), _check_tasks(*runs)
    if selection is not None and len(selection.shares) > 1:
        raise InputError("A comparison has one cut. Give one `top_share`.")
    task, budget = with_people(_joint_task(*runs), _joint_budget(runs, notes), **people)
    if isinstance(frame := data, str | os.PathLike):
        frame = read_table(
            frame, as_text=text_columns(*runs), identifiers=task.identifiers, missing=task.missing
        )
    frame = as_frame(frame, "data")
    if frame.empty:
        raise InputError("There are no rows to compare the runs on.")
    find_columns(frame, [str(one) for role in _OPTIONAL_ROLES if (one := people.get(role))])
    task, lacking = _as_far_as_in(frame, task, notes)
    population = _read(frame, task, budget, runs, lacking, notes)
    scorers = [_scorer(run, frame, selection) for run in runs]
    notes += _share_a_cut(scorers, runs, population)
    facts = {"data": name or name_of(data), "date": datetime.date.today().isoformat()}
    facts |= {role: column for role in _OPTIONAL_ROLES if has_column(frame, column := getattr(task, role))}
    return compare_scorers(
        population,
        *scorers,
        k=runs[0].model.k,
        budget=budget,
        read_from=(frame, task),
        notes=notes,
        facts=facts,
        resamples=resamples,
        seed=seed,
    )


def text_columns(*runs: Run) -> list[str]:
    """The columns that a file's reader must leave as text for these runs."""
    features = [column for run in runs for column in run.model.schema.features]
    return [column.name for column in features if isinstance(column, CategoricalColumn | TextColumn)]


def _opened(run: Run | Source) -> Run:
    if not isinstance(run, Run | str | os.PathLike):
        raise InputError(
            f"`compare` takes runs or their folders, and got a {type(run).__name__}. Make a run of a fitted "
            "model with `tf_fair.prove`."
        )
    return run if isinstance(run, Run) else load_run(run)


def _joint_task(run_a: Run, run_b: Run) -> Task:
    """A's, with what only B knows of the rows."""
    first, second = run_a.model.schema.task, run_b.model.schema.task
    return replace(
        first,
        **{
            role: getattr(first, role) or getattr(second, role)
            for role in ("label", "within", "person", "count")
        },
    )


def _joint_budget(runs: list[Run], notes: list[str]) -> Budget | None:
    """Every limit of either run, at the stricter of their values."""
    whole = [run.budget or Budget() for run in runs]
    if any(budget.max_leakage for budget in whole):
        notes.append("The limit on leakage is not judged here. A run's own report says whether it was met.")
    budgets = [budget for one in whole if (budget := one.on_scores)]
    if len(budgets) < 2 or budgets[0] == budgets[1]:
        return next(iter(budgets), None)
    notes.append("The runs' budgets differ, so both are judged by the stricter of each limit.")
    limits = {
        limit.field: (max if limit.is_ratio else min)(
            one.rules[limit] for one in budgets if limit in one.rules
        )
        for budget in budgets
        for limit in budget.rules
    }
    return Budget(
        separately=any(one.separately for one in budgets),
        confidence=max(one.proof_confidence for one in budgets),
        min_group_share=min(one.min_group_share or 0 for one in budgets),
        **limits,
    )


def _as_far_as_in(frame: pd.DataFrame, task: Task, notes: list[str]) -> tuple[Task, dict[str, str]]:
    """The task without the columns that the table lacks, and those columns by their roles."""
    lacking = {
        role: name
        for role in _OPTIONAL_ROLES
        if (name := getattr(task, role)) and not has_column(frame, name)
    }
    notes += [
        f"There is no column {quote(name)}, so the figures take no account of --{role}."
        for role, name in lacking.items()
    ]
    changes: dict[str, Any] = dict.fromkeys(lacking)
    if not has_column(frame, task.label):
        notes.append(
            "There are no labels, so the comparison says nothing of which run selects better people."
        )
        changes |= dict.fromkeys(("label", "positive", "gain", "position", "propensity"))
    if task.group_probability:
        changes["sensitive"] = [name for name in task.sensitive if has_column(frame, name)]
    return replace(task, **changes), lacking


def _read(
    frame: pd.DataFrame,
    task: Task,
    budget: Budget | None,
    runs: list[Run],
    lacking: dict[str, str],
    notes: list[str],
) -> Population:
    schema = next((run.model.schema for run in runs if run.model.schema.task.label), runs[0].model.schema)
    population = read_population(
        frame,
        task,
        budget=budget,
        schema=schema,
        position_bias=runs[0].model.position_bias,
    )
    if any(_was_trained_on(run, frame) for run in runs):
        notes.append(
            "This table holds rows that a run was trained on, which flatters it. Compare on newer rows."
        )
        return replace(population, obstacle="Rows that a run was trained on prove nothing.")
    if needed := [lacking[role] for role in ("within", "person") if role in lacking]:
        return replace(population, obstacle=f"Nothing is proven without the column {quote(needed[0])}.")
    return population


def _was_trained_on(run: Run, frame: pd.DataFrame) -> bool:
    """Whether this is the run's own table, as it was or with more columns."""
    schema, card = run.model.schema, run.report.to_dict()["model_card"] or {}
    names = [*(column.name for column in schema.features), *schema.task.target_columns, *schema.task.drop]
    known = set(map(name_key, names))
    own_columns = frame[[header for header in frame.columns if name_key(header) in known]]
    return card.get("data_fingerprint") in (fingerprint(frame), fingerprint(own_columns))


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
    if (first.task.group_columns, first.task.protected) != (second.task.group_columns, second.task.protected):
        return ["The runs were trained for different groups. These are A's; swap the runs to see B's."]
    return []


def _scorer(run: Run, frame: pd.DataFrame, selection: Selection | None) -> Scorer:
    model, scored = run.model, run.score(frame)
    scorer = Scorer(short_path(run.path), scored["score"].to_numpy(), schema=model.schema)
    if selection is not None:
        return replace(scorer, rule=Rule(selection))
    if model.selection is not None:
        return replace(
            scorer, rule=Rule.stored(model.selection, () if model.schema.task.query else model.thresholds)
        )
    if "selected" in scored:
        return replace(scorer, selected=scored["selected"].to_numpy(float))
    if "prediction" in scored:
        return replace(scorer, classes=model.schema.label.encode(scored["prediction"]))
    return scorer


def _share_a_cut(scorers: list[Scorer], runs: list[Run], population: Population) -> list[str]:
    """A run without a cut selects as many as the other does. Returns what the reader must know of that."""
    lacking = [one.selected is None and one.classes is None and one.rule is None for one in scorers]
    if not any(lacking):
        return []
    index = lacking.index(True)
    other = scorers[1 - index]
    rule, selected = other.rule, other.selected
    if rule is not None and rule.thresholds:
        selected = other.scores.astype(float) >= rule.thresholds[0]
    if selected is not None:
        share = float(population.align(selected, "selected").mean())
        rule = Rule(Selection((share,))) if 0 < share < 1 else None
    if rule is None:
        who = "Neither run says" if all(lacking) else f"{'AB'[index]} does not say"
        return [f"{who} who is selected. Give --top-share or --top-k to see who gains and who loses."]
    scorers[index] = replace(scorers[index], rule=rule)
    return [f"{'AB'[index]} has no cut of its own, so here it selects as many as {'BA'[index]} does."]
