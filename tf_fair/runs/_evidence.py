"""The report on a run's held-out rows, beside its baseline."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tf_fair.audit import ModelEvidence, Report, audit_scores
from tf_fair.budgets import Budget
from tf_fair.data.cells._missing import blank_table
from tf_fair.models import FairModel, QuantizedRanker
from tf_fair.models.frozen._model import StoredModel
from tf_fair.runs._parts import as_far_as_in
from tf_fair.runs.remedies._effects import measure_remedy
from tf_fair.tuning import SearchResult


class Baseline(NamedTuple):
    """What the held-out rows would get without fairness."""

    scores: np.ndarray | None = None
    decisions: np.ndarray | None = None
    thresholds: Any = None
    model: FairModel | None = None

    @classmethod
    def of(cls, model: FairModel, test: pd.DataFrame) -> "Baseline":
        return cls(model.predict(test), _decisions(model, test), _thresholds(model), model)

    def change_to(self, model: StoredModel, test: pd.DataFrame) -> dict[str, Any] | None:
        """What the model's remedy did, as the report's `remedy` holds it."""
        if self.scores is None:
            return None
        scorers = None if self.model is None else (self.model.predict, model.predict)
        share = max(model.selection.shares, default=None) if model.selection else None
        return measure_remedy(model.schema, test, (self.scores, model.predict(test)), scorers, share)


def audit_run(
    model: StoredModel,
    baseline: Baseline,
    test: pd.DataFrame,
    *,
    budget: Budget | None,
    card: Mapping[str, Any],
    search: SearchResult | None,
    folds: pd.DataFrame | None,
    proof: Mapping[str, Any],
) -> Report:
    """`proof` holds further fields of `ModelEvidence`."""
    task = as_far_as_in(test, model.schema.task)
    representation = model.represent(test) if isinstance(model, FairModel) else None
    code_count = model.encoder.code_count if isinstance(model, QuantizedRanker) else None
    evidence = ModelEvidence(
        schema=model.schema,
        representation=representation,
        decisions=_decisions(model, test),
        baseline_scores=baseline.scores,
        baseline_decisions=baseline.decisions,
        thresholds=_thresholds(model),
        baseline_thresholds=baseline.thresholds,
        codes=representation[:, 0] if code_count and representation is not None else None,
        code_count=code_count,
        cross_validation=None if folds is None else _folds(folds),
        position_bias=model.position_bias if task.position else None,
        model_card=card,
        ties_by_row=True,
        **proof,
        **({} if search is None else {"trials": _trials(search), "trial_axes": search.axes}),
    )
    score = "model score"
    while score in test.columns:
        score += "'"
    return audit_scores(
        blank_table(test, task.missing).assign(**{score: model.predict(test)}),
        score=score,
        sensitive=task.sensitive,
        label=task.label,
        query=task.query,
        weight=task.weight,
        position=task.position,
        propensity=task.propensity,
        gain=task.gain,
        within=task.within,
        person=task.person,
        count=task.count,
        group_probability=dict(task.group_probability),
        protected=task.protected,
        positive=task.positive,
        high_is_bad=task.high_is_bad,
        k=model.k,
        top_share=model.selection.shares or None if model.selection else None,
        top_k=model.selection.top_k if model.selection else None,
        budget=budget,
        seed=model.seed,
        evidence=evidence,
    )


def _thresholds(model: StoredModel) -> list[float] | None:
    return model.thresholds.tolist() or None


def _decisions(model: StoredModel, frame: pd.DataFrame) -> np.ndarray | None:
    if isinstance(model, FairModel) and model.is_classifier:
        return model.schema.label.encode(model.predict_labels(frame))
    return None


def _folds(table: pd.DataFrame) -> dict[str, Any]:
    return {
        str(metric): {"mean": row["mean"], "std": row["std"], "values": row.iloc[2:].tolist()}
        for metric, row in table.iterrows()
    }


def _trials(search: SearchResult) -> pd.DataFrame:
    trials, (relevance, unfairness) = search.trials, search.axes
    shown = trials[["method", "status", "on_front", "winner"]]
    shown = shown.assign(relevance=trials[relevance], unfairness=trials[unfairness])
    settings = {number: search.settings(number) for number in trials.index[trials["status"] == "completed"]}
    return shown.join(pd.DataFrame.from_dict(settings, orient="index", dtype=object)).reset_index()
