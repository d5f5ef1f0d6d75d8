"""`adjust`."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from typing import Any, Unpack

import keras
import numpy as np
import pandas as pd

from tf_fair._checks import check_number
from tf_fair.budgets import Budget
from tf_fair.budgets._people import People
from tf_fair.budgets._rule import Rule
from tf_fair.budgets._selection import Selection
from tf_fair.budgets.samples._reading import read_population
from tf_fair.data import ScoreColumn, Task
from tf_fair.data._messages import listing, notify, quote, spell_number
from tf_fair.data._names import find_column, get_column, name_key
from tf_fair.data.cells._missing import blank, blank_table
from tf_fair.data.cells._values import to_scores
from tf_fair.data.schema._grouping import Grouping
from tf_fair.data.schema._scores import describe_scores
from tf_fair.errors import InputError
from tf_fair.models import FairModel
from tf_fair.models._adjusted import AdjustedScores
from tf_fair.models._building import build_baseline, check_settings
from tf_fair.models.frozen._feeds import Inputs
from tf_fair.models.frozen._model import ScoringGraph
from tf_fair.runs._card import name_of
from tf_fair.runs._evidence import Baseline
from tf_fair.runs._fitted import (
    Fitted,
    agreeing_schema,
    check_same_scores,
    composed,
    free_name,
    frozen_graph,
    is_fitted,
)
from tf_fair.runs._job import Job
from tf_fair.runs._parts import Parts, Splits
from tf_fair.runs._plan import Plan
from tf_fair.runs._run import Run
from tf_fair.runs._tables import Table, load
from tf_fair.tuning import SearchResult
from tf_fair.tuning._search import Progress


def adjust(
    data: Table,
    task: Task,
    *,
    score: str | Fitted,
    budget: Budget,
    out: str | os.PathLike[str],
    inputs: Inputs = None,
    use_group: bool = False,
    top_share: float | Sequence[float] | None = None,
    top_k: int | None = None,
    threshold: float | None = None,
    settings: Mapping[str, Any] | None = None,
    held_out: float | None = None,
    validation: Table | None = None,
    test: Table | None = None,
    split_by: str | None = None,
    k: int | None = None,
    seed: int = 0,
    model_card: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
    **people: Unpack[People],
) -> Run:
    """Learns only the correction that brings another system's scores within a budget, and writes the run.

    The report has the original scores as its baseline. The other arguments are those of `train`.

    Args:
        data: Rows that the other system was not trained on. A row without a score counts as the median.
        task: Its label may be None, unless a limit needs one.
        score: The column of scores; higher ranks earlier. Or a fitted Keras model, which the run then keeps
            and exports together with the correction, as one SavedModel.
        inputs: For a model, as in `prove`.
        use_group: Reads the sensitive columns when scoring, and no others beside the score. That is unlawful
            for many uses. By default the correction is blind: it estimates the group from the other columns.
        threshold: Selects as large a share of the rows, by their weight, as reach this original score.
        settings: `margin`, `learning_rate`, `steps` or `batch_size`.
    """
    plan = Plan.of(
        task,
        method=AdjustedScores,
        budget=budget,
        top_share=top_share,
        top_k=top_k,
        settings={**(settings or {}), "score": score, "use_group": use_group},
        k=k,
        seed=seed,
        people=people,
    )
    return run_adjustment(
        data,
        plan,
        Splits(held_out=held_out, validation=validation, test=test, by=split_by),
        inputs=inputs,
        threshold=threshold,
        out=out,
        overwrite=overwrite,
        progress=progress,
        facts={"command": "tf_fair.adjust", **(model_card or {})},
    )


def run_adjustment(
    data: Table,
    plan: Plan,
    splits: Splits,
    *,
    inputs: Inputs = None,
    threshold: float | None = None,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    facts: Mapping[str, Any],
    **options: Any,
) -> Run:
    """`options` are `Job.start`'s."""
    check_settings([AdjustedScores], plan.settings)
    if plan.budget is None:
        raise InputError("`adjust` needs a limit to adjust to, such as --min-impact-ratio or --max-rnd.")
    plan.budget.check_no_leakage("`adjust`")
    score, use_group = plan.settings["score"], plan.settings.get("use_group", False)
    task, graph = plan.task, None
    frames, names = load_parts(data, splits, task)
    if is_fitted(score):
        graph = frozen_graph(
            score, frames["data"], task, frames.get("test", frames["data"]), inputs, use_group
        )
        score = free_name(*frames.values())
        plan = dataclasses.replace(plan, carried=[column.name for column in graph.columns])
        frames = {name: frame.assign(**{score: graph.scores(frame, task)}) for name, frame in frames.items()}
    elif inputs is not None:
        raise InputError("`inputs` maps columns to a model's inputs. Leave it out for a column of scores.")
    elif not isinstance(score, str | int):
        raise InputError(
            f"`score` must name a column or be a fitted Keras model, not {type(score).__name__}."
        )
    for frame in frames.values():
        _check_scores(frame, score, task)
    frame = frames.pop("data")
    if threshold is not None:
        facts = {"threshold": threshold, **facts}
        selection, threshold = _reaching(threshold, frame, score, plan)
        plan = dataclasses.replace(plan, selection=selection)
    plan = dataclasses.replace(
        plan,
        task=dataclasses.replace(task, numeric=(*task.numeric, score)),
        settings={**plan.settings, "score": score},
        inputs=[score] if use_group else plan.inputs,
    )
    job = Job.start(frame, plan, dataclasses.replace(splits, **frames), facts={**names, **facts}, **options)
    return correct(job, graph, threshold=threshold, callbacks=callbacks)


def load_parts(data: Table, splits: Splits, task: Task) -> tuple[dict[str, pd.DataFrame], dict[str, str]]:
    """Each table that was given, whole and by its argument, and the model card's entries that name them."""
    tables = {"data": data, "validation": splits.validation, "test": splits.test}
    given = {name: table for name, table in tables.items() if table is not None}
    names = {name if name == "data" else f"{name}_data": name_of(table) for name, table in given.items()}
    return {name: load(table, task, name) for name, table in given.items()}, names


def correct(
    job: Job,
    graph: ScoringGraph | None,
    *,
    threshold: float | None = None,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    search: SearchResult | None = None,
) -> Run:
    """Corrects the column of scores that the job's settings name, which is what `graph` gave, if any."""
    score, use_group, parts = job.plan.settings["score"], job.plan.settings.get("use_group", False), job.parts
    schema = AdjustedScores.reading_groups(parts.schema, parts.training) if use_group else parts.schema
    schema = schema if graph is None else agreeing_schema(schema, graph, parts.training)
    if len(schema.features) == 1:
        notify("The table has no other column from which to estimate the group, so little can be corrected.")
    parts = dataclasses.replace(parts, schema=schema)
    job = dataclasses.replace(
        job, parts=parts, facts={**job.facts, "score": score, "uses_group": bool(use_group)}
    )
    model, settings = job.train(AdjustedScores, callbacks=callbacks)
    card = None if graph is None else {"inputs": composed(graph, model).schema.summary()["kind"].to_dict()}
    report = job.judge(
        model,
        settings,
        baseline=_original(model, settings, parts, threshold),
        search=search,
        cautions=_unscored(parts, score),
        card=card,
    )
    if graph is None:
        return job.write(model, report, search)
    whole = composed(graph, model)
    check_same_scores(whole, model, parts.test)
    return dataclasses.replace(job, parts=dataclasses.replace(parts, schema=whole.schema)).write(
        whole, report, search
    )


def uncorrected(job: Job, score: str) -> FairModel:
    """A model that serves a column's scores in their own order, and selects as `job` asks."""
    task, training = job.parts.schema.task, job.parts.training
    column = describe_scores(str(find_column(training, score)).strip(), _scores(training, score, task))
    schema = dataclasses.replace(job.parts.schema, features=(column,))
    aims: dict[str, Any] = job.aims | {"budget": job.plan.budget or Budget()}
    model = AdjustedScores(schema, score=score, **aims)
    model.drop_terms()
    if len(model.thresholds):
        model.set_thresholds(job.parts.seen)
    return model


def _original(
    model: FairModel, settings: Mapping[str, Any], parts: Parts, threshold: float | None
) -> Baseline:
    """The scores as they came. Its model gives their order on the scale that the shifts need."""
    score, schema, twin = settings["score"], parts.schema, build_baseline(model, settings)
    assert twin is not None
    twin.encoder.set_weights(model.encoder.get_weights())
    (column,) = (one for one in schema.features if isinstance(one, ScoreColumn))

    def as_served(frame: pd.DataFrame) -> np.ndarray:
        return column.filled(blank(get_column(frame, score), schema.task.missing))

    thresholds = None
    if threshold is not None:
        thresholds = tuple(column.filled(pd.Series([threshold])))
    elif model.selection is not None and schema.task.query is None:
        seen = parts.seen
        thresholds = Rule.fit(model.selection, as_served(seen), schema.targets(seen).weights).thresholds
    return Baseline(as_served(parts.test), thresholds=thresholds, model=twin)


def _scores(frame: pd.DataFrame, score: str, task: Task) -> np.ndarray:
    return to_scores(blank(get_column(frame, score), task.missing))


def _check_scores(frame: pd.DataFrame, score: str, task: Task) -> None:
    if name_key(find_column(frame, score)) in map(name_key, [*task.target_columns, *task.drop]):
        raise InputError(f"Column {quote(score)} is given to --score and to another flag. Keep one.")
    scores = _scores(frame, score, task)
    if len(np.unique(scores[~np.isnan(scores)])) < 2:
        raise InputError(f"Column {quote(score)} has fewer than two different scores, so it ranks no one.")
    if np.isnan(scores).any():
        grouping = Grouping.find(known := blank_table(frame, task.missing), task, separately=True)
        codes, groups = grouping.read(known).codes, grouping.names
        if lost := [groups[code] for code in np.setdiff1d(codes[codes >= 0], codes[~np.isnan(scores)])]:
            raise InputError(
                f"No row of {listing(lost)} has a {quote(score)}, so no limit could cover them. Score those "
                "rows, or take them out of the table."
            )


def _unscored(parts: Parts, score: str) -> list[str]:
    """Says how many held-out rows lack a score, and which group lacks it most."""
    schema = parts.schema
    lacks = pd.Series(np.isnan(_scores(parts.test, score, schema.task)))
    if not lacks.any():
        return []
    shares = lacks.groupby(schema.targets(parts.test).groups).mean().drop(-1, errors="ignore")
    most = (
        f", and {shares.max():.0%} of those of {quote(schema.groups[shares.idxmax()])}"
        if shares.any()
        else ""
    )
    return [
        f"{lacks.sum():,} of {len(lacks):,} held-out rows have no {quote(score)}{most}. Each counts as the "
        "median score: before and after the correction, and when it is served."
    ]


def _reaching(threshold: float, frame: pd.DataFrame, score: str, plan: Plan) -> tuple[Selection, float]:
    """The share that reaches the threshold, and the lowest score that does."""
    check_number("threshold", threshold, least=-np.inf)
    task = plan.task
    if plan.selection is not None:
        raise InputError("Give only one of --threshold, --top-share and --top-k.")
    if task.query is not None:
        raise InputError("With --query the top of each list is selected. Use --top-k or --top-share.")
    scores, stored_as = _scores(frame, score, task), get_column(frame, score).to_numpy().dtype
    scores = np.nan_to_num(scores, nan=np.nanquantile(scores, 0.5, method="lower"))
    reaches = scores >= Rule.at(threshold, stored_as if stored_as.kind == "f" else np.float64).thresholds[0]
    people = read_population(frame, task, budget=plan.budget)
    share = float(np.average(people.align(reaches, "scores"), weights=people.weights))
    if not 0 < share < 1:
        raise InputError(
            f"--threshold {spell_number(threshold)} selects {'all' if share else 'no one'}: the scores run "
            f"from {spell_number(scores.min())} to {spell_number(scores.max())}."
        )
    return Selection((share,)), float(scores[reaches].min())
