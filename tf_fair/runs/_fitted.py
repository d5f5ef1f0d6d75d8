"""What `prove`, `adjust` and `tune` share for a model that is already fitted."""

from dataclasses import replace
from typing import TypeAlias, TypeGuard

import keras
import numpy as np
import pandas as pd

from tf_fair.budgets import Budget
from tf_fair.data import NumericColumn, Schema, Task, VectorColumn
from tf_fair.data._names import get_column, name_key
from tf_fair.data.cells._distinct import Distinct
from tf_fair.data.cells._missing import blank
from tf_fair.data.schema._columns import describe_categories
from tf_fair.errors import ExportError, InputError
from tf_fair.models import FairModel, FrozenModel
from tf_fair.models.frozen._feeds import Inputs
from tf_fair.models.frozen._freezing import freeze
from tf_fair.models.frozen._model import ScoringGraph
from tf_fair.runs._run import Run
from tf_fair.runs._unseen import check_unseen
from tf_fair.runs.remedies._choice import remedy_of

Fitted: TypeAlias = keras.Model | FrozenModel | Run

_AS_IT_IS = "The model was judged as it came. Nothing here shows whether its training made use of the group."
_READS_GROUP = "The model reads each person's group when it scores. Check that this is lawful for your use."
# Room for float32 sums to round differently, as a share of the scores' range.
_TOLERANCE = 1e-4


def is_fitted(scorer: object) -> TypeGuard[Fitted]:
    return isinstance(scorer, keras.Model | FrozenModel | Run)


def model_of(fitted: Fitted) -> keras.Model | FrozenModel:
    return fitted.model if isinstance(fitted, Run) else fitted


def frozen_graph(
    fitted: Fitted, frame: pd.DataFrame, task: Task, judges: pd.DataFrame, inputs: Inputs, use_group: bool
) -> ScoringGraph:
    """`frame` shows what the model's columns hold, and `judges` are the rows that it must not have seen."""
    graph = freeze(model_of(fitted), frame, task, inputs=inputs, use_group=use_group)
    check_unseen(fitted, judges)
    return graph


def check_no_decisions(budget: Budget | None) -> None:
    """For a job without a cut."""
    if fields := [limit.field for limit in (budget or Budget()).rules if limit.needs == "decisions"]:
        raise InputError(f"`{fields[0]}` is about who is selected. Say who is, with `top_share` or `top_k`.")


def use_of_group(fitted: Fitted, frozen: FrozenModel) -> dict[str, object]:
    """The card's entries on the remedy, as far as the model or its run tells."""
    if frozen.settings["use_group"]:
        return {"remedy": "group", "remedy_sentence": _READS_GROUP, "uses_group": True}
    if isinstance(fitted, Run) and (card := fitted.report.to_dict()["model_card"]).get("remedy"):
        return {name: card[name] for name in ("remedy", "remedy_sentence")}
    model = model_of(fitted)
    model = model.adjusted if isinstance(model, FrozenModel) else model
    remedy = remedy_of(model, model.budget) if isinstance(model, FairModel) else None
    return {"remedy": remedy and remedy.name, "remedy_sentence": remedy.sentence if remedy else _AS_IT_IS}


def free_name(*frames: pd.DataFrame) -> str:
    """For a column of the model's scores."""
    name, taken = "original score", {name_key(header) for frame in frames for header in frame.columns}
    while name_key(name) in taken:
        name += "'"
    return name


def agreeing_schema(schema: Schema, graph: ScoringGraph, frame: pd.DataFrame) -> Schema:
    """A column is one input of the export, so what the model takes as text is no number to the correction."""
    as_text = {
        name_key(one.name) for one in graph.columns if not isinstance(one, NumericColumn | VectorColumn)
    }
    features = []
    for column in schema.features:
        if not (isinstance(column, NumericColumn) and name_key(column.name) in as_text):
            features.append(column)
        elif not column.is_date:
            cells = Distinct.of(blank(get_column(frame, column.name), schema.task.missing))
            features.append(describe_categories(column.name, cells))
    return replace(schema, features=tuple(features))


def composed(graph: ScoringGraph, adjusted: FairModel) -> FrozenModel:
    """The model and then its correction. It reads the columns of both."""
    score, task = adjusted.settings["score"], adjusted.schema.task
    taken = {name_key(name) for name in (score, *(column.name for column in graph.columns))}
    others = [column for column in adjusted.schema.features if name_key(column.name) not in taken]
    task = replace(task, numeric=tuple(name for name in task.numeric if name != score))
    return FrozenModel(
        graph=graph,
        schema=replace(adjusted.schema, task=task, features=(*graph.columns, *others)),
        adjusted=adjusted,
        selection=adjusted.selection,
        thresholds=adjusted.thresholds.astype(np.float64),
        k=adjusted.k,
        seed=adjusted.seed,
    )


def check_same_scores(whole: FrozenModel, adjusted: FairModel, rows: pd.DataFrame) -> None:
    """The correction was proven on a column of scores, and must give the same from raw columns."""
    served, judged = whole.predict(rows), adjusted.predict(rows)
    if not np.allclose(served, judged, rtol=0, atol=_TOLERANCE * np.ptp(judged)):
        raise ExportError(
            "No run was written: from raw columns, the corrected model gives other scores than were judged. "
            "Put the model's scores in a column, and adjust that."
        )
