"""The report on a run's held-out rows, with its baseline and its model card."""

import importlib.metadata
import platform
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import tensorflow as tf

from tf_fair._version import __version__
from tf_fair.audit import ModelEvidence, Report, audit_scores
from tf_fair.budgets import Budget
from tf_fair.models import FairModel, QuantizedRanker
from tf_fair.runs._parts import Parts
from tf_fair.tuning import SearchResult, build_model

_LIMITS = [
    "The figures hold for people like those in the held-out rows. They cannot show that the label is fair.",
    "The model never reads the sensitive columns, but its inputs may stand in for them.",
    "Groups that the table does not name were not measured.",
]
_PROPENSITY_LIMIT = (
    "To meet its limits, the model estimates each person's group from the inputs and shifts scores by that "
    "estimate. Check that this is lawful for your use."
)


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
    parts: Parts,
    *,
    budget: Budget | None,
    settings: Mapping[str, Any],
    search: SearchResult | None,
    cross_validation: pd.DataFrame | None,
) -> Report:
    test, task = parts.test, parts.schema.task
    representation = model.represent(test)
    is_quantized = isinstance(model, QuantizedRanker)
    evidence = ModelEvidence(
        schema=parts.schema,
        representation=representation,
        decisions=_decisions(model, test),
        baseline_scores=None if baseline is None else baseline.predict(test),
        baseline_decisions=None if baseline is None else _decisions(baseline, test),
        codes=representation[:, 0] if is_quantized else None,
        code_count=model.encoder.code_count if is_quantized else None,
        cross_validation=None if cross_validation is None else _folds(cross_validation),
        model_card=_model_card(model, parts, budget, settings),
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


def _model_card(
    model: FairModel, parts: Parts, budget: Budget | None, settings: Mapping[str, Any]
) -> dict[str, Any]:
    task = parts.schema.task
    fitted = {name: settings[name] for name in ("learning_rate", "steps", "batch_size") if name in settings}
    shown = {name: value for name, value in model.settings.items() if name not in ("budget", "seed")}
    adjusts = any(term.name == "propensity" for term in model.terms)
    return {
        "method": model.method,
        "label": task.label,
        "sensitive": list(task.sensitive),
        "groups": list(parts.schema.groups),
        "budget": (budget or Budget()).limits or None,
        "inputs": parts.schema.summary()["kind"].to_dict(),
        "data_fingerprint": parts.fingerprint,
        "splits": {
            "training": parts.training_rows,
            "validation": len(parts.validation),
            "held_out": len(parts.test),
        },
        "seed": model.seed,
        "settings": {name: value for name, value in (shown | fitted).items() if value is not None},
        "versions": {
            "tf-fair": __version__,
            "python": platform.python_version(),
            **{name: importlib.metadata.version(name) for name in ("keras", "keras-tuner", "pandas")},
            "tensorflow": tf.__version__,
        },
        "limits": [*_LIMITS, *[_PROPENSITY_LIMIT] * adjusts],
    }
