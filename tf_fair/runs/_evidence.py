"""The report on a run's held-out rows, beside its baseline."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from tf_fair.audit import ModelEvidence, Report, audit_scores
from tf_fair.budgets import Budget
from tf_fair.models import FairModel, QuantizedRanker
from tf_fair.tuning import SearchResult, build_model


def unconstrained_twin(model: FairModel, settings: Mapping[str, Any]) -> FairModel | None:
    """The same network, untrained and without noise or fairness terms. None if `model` has neither."""
    if not model.terms and model.noise_layer is None:
        return None
    method = "classifier" if model.is_classifier else "deltr" if model.method == "deltr" else "direct-ranker"
    plain: dict[str, Any] = {**settings, "noise": None, "fairness_weight": 0.0}
    return build_model(model.schema, method, plain, budget=None, k=model.k, seed=model.seed)


def audit_run(
    model: FairModel,
    baseline: FairModel | None,
    test: pd.DataFrame,
    *,
    budget: Budget | None,
    card: Mapping[str, Any],
    search: SearchResult | None,
    folds: pd.DataFrame | None,
) -> Report:
    task = model.schema.task
    representation = model.represent(test)
    is_quantized = isinstance(model, QuantizedRanker)
    evidence = ModelEvidence(
        schema=model.schema,
        representation=representation,
        decisions=_decisions(model, test),
        baseline_scores=None if baseline is None else baseline.predict(test),
        baseline_decisions=None if baseline is None else _decisions(baseline, test),
        codes=representation[:, 0] if is_quantized else None,
        code_count=model.encoder.code_count if is_quantized else None,
        cross_validation=None if folds is None else _folds(folds),
        model_card=card,
        **({} if search is None else {"trials": _trials(search), "trial_axes": search.axes}),
    )
    score = "model score"
    while score in test.columns:
        score += "'"
    return audit_scores(
        test.assign(**{score: model.predict(test)}),
        score=score,
        sensitive=task.sensitive,
        label=task.label,
        query=task.query,
        protected=task.protected,
        positive=task.positive,
        high_is_bad=task.high_is_bad,
        k=model.k,
        budget=budget,
        seed=model.seed,
        evidence=evidence,
    )


def _decisions(model: FairModel, frame: pd.DataFrame) -> np.ndarray | None:
    return model.schema.label.encode(model.predict_labels(frame)) if model.is_classifier else None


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
