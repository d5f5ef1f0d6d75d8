"""`prove`."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Unpack

import numpy as np
import pandas as pd

from tf_fair._checks import check_number
from tf_fair._files import RUN_MARKER, check_new_folder
from tf_fair.budgets import Budget
from tf_fair.budgets._people import People
from tf_fair.budgets._rule import Rule
from tf_fair.budgets._selection import Selection
from tf_fair.budgets.samples._reading import read_population
from tf_fair.data import Schema, Task, fingerprint, usable_rows
from tf_fair.data._messages import spell_number
from tf_fair.data._names import find_columns
from tf_fair.errors import InputError
from tf_fair.models import AdjustedScores, FairModel, FrozenModel
from tf_fair.models.frozen._feeds import Inputs
from tf_fair.runs._card import describe_origin, describe_selection
from tf_fair.runs._evidence import Baseline
from tf_fair.runs._fitted import Fitted, check_no_decisions, free_name, frozen_graph, model_of, use_of_group
from tf_fair.runs._job import Job
from tf_fair.runs._parts import Parts, Splits
from tf_fair.runs._plan import Plan
from tf_fair.runs._run import Run
from tf_fair.runs._tables import Table, load
from tf_fair.tuning._search import Progress

_NO_BASELINE = (
    "Estimated groups flatter a model that was trained or corrected for fairness, and `prove` cannot tell "
    "whether this one was. If it was not, prove it with `adjust`, which leaves a model that needs no "
    "correction as it is."
)
_ADVICE = (
    "`prove` changes no score. Train the model with a fairness loss and judge it on other rows, or correct "
    "it with `tf_fair.adjust`, which shifts scores by an estimate of the group."
)


def prove(
    model: Fitted,
    data: Table,
    task: Task,
    *,
    budget: Budget,
    out: str | os.PathLike[str],
    inputs: Inputs = None,
    use_group: bool = False,
    top_share: float | Sequence[float] | None = None,
    top_k: int | None = None,
    threshold: float | None = None,
    k: int | None = None,
    seed: int = 0,
    model_card: Mapping[str, object] | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
    **people: Unpack[People],
) -> Run:
    """Judges a fitted model as it is, and writes a run that scores and exports without the model's Python.

    It sets the threshold, and changes nothing else. Every row both places the threshold and judges it: the
    threshold follows the scores alone, and never the groups or the verdict. One of our models keeps its own
    cut unless you give another. The other arguments are those of `train`.

    Args:
        model: A Functional, Sequential or subclassed Keras model with one score for each row, where higher
            ranks earlier. Or one of ours, or a run.
        data: Rows that played no part in training or choosing the model.
        task: Its label may be None, unless a limit needs one.
        inputs: From each input's name to its column, or to several that are joined side by side. By default
            an input reads the column of its own name. For a model with one input, give just the columns.
        use_group: Allows a model that reads a sensitive column, which is unlawful for many uses.
        threshold: Selects whoever reaches this score.
    """
    own = model_of(model)
    ours = own if isinstance(own, FairModel | FrozenModel) else None
    plan = Plan.of(
        task,
        method=AdjustedScores,  # Like that one, a fitted model needs no label.
        budget=budget,
        top_share=top_share,
        top_k=top_k,
        settings=None,
        k=ours.k if ours and k is None else k,
        seed=seed,
        people=people,
    )
    if plan.budget is None:
        raise InputError("`prove` needs a limit, such as budget=Budget(min_impact_ratio=0.8).")
    plan.budget.check_no_leakage("`prove`")
    check_new_folder(Path(out), marker=RUN_MARKER, overwrite=overwrite)
    task, frame = plan.task, load(data, plan.task, "data")
    rows = usable_rows(frame, task, keep_unlabelled=True, separately=plan.budget.separately)
    graph = frozen_graph(model, rows, task, frame, inputs, use_group)
    scores = graph.scores(rows, task)
    schema = dataclasses.replace(_without_features(rows, scores, plan), task=task, features=graph.columns)
    selection, thresholds = _cut(plan, threshold, ours, rows, scores)
    frozen = FrozenModel(
        graph=graph, schema=schema, selection=selection, thresholds=np.array(thresholds), k=plan.k, seed=seed
    )
    parts = Parts(schema, rows[:0], rows[:0], rows[:0], rows, len(frame), fingerprint(frame), None, {})
    facts = describe_origin(data, Splits(), parts) | describe_selection(plan.selection or selection)
    facts |= {"command": "tf_fair.prove", **(model_card or {})}
    job = Job(plan, parts, Path(out).expanduser().resolve(), overwrite, progress or (lambda *_: None), facts)
    proof = {"advice": [_ADVICE], "unproven": _NO_BASELINE if task.group_probability else None}
    report = job.audit(frozen, {}, Baseline(), None, proof, card=use_of_group(model, frozen))
    return job.write(frozen, report)


def _without_features(rows: pd.DataFrame, scores: np.ndarray, plan: Plan) -> Schema:
    """The label and the groups. Inference would leave out identifiers, which the model may well read."""
    if np.ptp(scores) == 0:
        raise InputError("The model gives every row the same score, so it ranks no one.")
    task = dataclasses.replace(
        plan.task, drop=(), numeric=(), categorical=(), text=(), increasing=(), decreasing=()
    )
    known, name = rows[list(dict.fromkeys(find_columns(rows, task.target_columns)))], free_name(rows)
    separately = plan.budget is not None and plan.budget.separately
    return Schema.infer(known.assign(**{name: scores}), task, score=name, separately=separately)


def _cut(
    plan: Plan,
    threshold: float | None,
    ours: FairModel | FrozenModel | None,
    rows: pd.DataFrame,
    scores: np.ndarray,
) -> tuple[Selection | None, tuple[float, ...]]:
    """Who is selected, and any thresholds."""
    selection, has_lists = plan.selection, plan.task.query is not None
    if threshold is not None and selection is not None:
        raise InputError("Give only one of `threshold`, `top_share` and `top_k`.")
    if threshold is None and selection is None and ours is not None:
        if ours.selection is not None and (has_lists or len(ours.thresholds)):
            return ours.selection, () if has_lists else tuple(map(float, ours.thresholds))
        if ours.is_classifier and len(ours.schema.label.classes) == 2 and not has_lists:
            threshold = float(np.nextafter(np.float32(0.5), np.float32(1)))  # Its score is a probability.
    if threshold is None and selection is None:
        check_no_decisions(plan.budget)
        return None, ()
    if has_lists:
        if selection is None:
            raise InputError("With a query the top of each list is selected. Give `top_k` or `top_share`.")
        return selection, ()
    people = read_population(rows, plan.task, budget=plan.budget)
    scores = people.align(scores, "scores")
    if selection is not None:
        selection = selection.among(len(scores))
        return selection, Rule.fit(selection, scores, people.weights).thresholds
    assert threshold is not None
    check_number("threshold", threshold, least=-np.inf)
    thresholds = Rule.at(threshold, scores.dtype).thresholds
    share = float(np.average(scores.astype(np.float64) >= thresholds[0], weights=people.weights))
    if not 0 < share < 1:
        raise InputError(
            f"The threshold {spell_number(threshold)} selects {'all' if share else 'no one'}: the scores run "
            f"from {spell_number(scores.min())} to {spell_number(scores.max())}."
        )
    return Selection((share,)), thresholds
