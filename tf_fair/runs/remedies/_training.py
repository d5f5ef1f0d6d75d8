"""The remedy that shapes a network's weights with a fairness term."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from tf_fair.budgets import Budget
from tf_fair.budgets._selection import Selection
from tf_fair.data import Schema
from tf_fair.errors import InputError
from tf_fair.models import (
    DELTR,
    AdditiveRanker,
    AdversarialClassifier,
    AdversarialRanker,
    CorrectionRanker,
    DirectRanker,
    FairModel,
    FairNF,
    FlippedRanker,
)
from tf_fair.models._budgeted import BudgetedModel
from tf_fair.models._building import Method, default_method, settings_of
from tf_fair.models._fine_tuning import Stop, fine_tune, scorer_of
from tf_fair.models._storage import assign_weights
from tf_fair.runs.remedies._remedy import Aim, Path, Remedy
from tf_fair.runs.remedies._steps import between, shortfall

PAPERS_METHODS = (AdversarialRanker, FlippedRanker, DELTR, CorrectionRanker, FairNF)
_STEPS_PER_STOP = (4, 8, 12, 12, 8, 6)
_MOST_MEASURED_ROWS = 30_000
_TWO_CLASSES = (
    "--remedy training holds the rates of a yes-or-no decision, but the label has more classes. Name the "
    "favourable one with --positive."
)


class Training(Remedy):
    name = "training"
    sentence = (
        "The group was used in training, by a fairness term that shaped the network's weights. The stored "
        "scorer has no part that estimates the group, but it can learn the same effect from its inputs."
    )
    solves_in_fit = False

    def default_method(self, schema: Schema, budget: Budget, selection: Selection | None) -> Method:
        if default_method(schema, budget, selection) != AdversarialClassifier.method:
            return DirectRanker if budget.max_leakage is None else AdversarialRanker
        if len(schema.label.classes) > 2:
            raise InputError(_TWO_CLASSES)
        return AdversarialClassifier

    def allows(self, method: type[FairModel]) -> bool:
        return issubclass(method, AdversarialClassifier) or not issubclass(
            method, BudgetedModel | AdditiveRanker
        )

    def applies_to(self, model: FairModel, budget: Budget) -> bool:
        is_papers = isinstance(model, (*PAPERS_METHODS, AdversarialClassifier)) and bool(model.terms)
        return bool(budget) and is_papers and not _estimates_group(model) and not _has_more_classes(model)

    def settings(self, method: Method, fixed: Mapping[str, Any]) -> dict[str, Any]:
        """The papers' plain layers blur the very top of the list, where the limit then costs the most."""
        can_have_curves = not (fixed.get("noise") or fixed.get("encoder")) and fixed.get("hidden_units", [1])
        wanted = {"estimate_group": False} | ({"curves": True} if can_have_curves else {})
        return {name: value for name, value in wanted.items() if name in settings_of(method)}

    def path(self, model: FairModel, aim: Aim) -> Path:
        if _has_more_classes(model):
            raise InputError(_TWO_CLASSES)
        if _estimates_group(model):
            raise InputError("`estimate_group` does not go with --remedy training. Leave it out.")
        # A baseline without the model's noise or codes, or whose flows learned no density, is another one.
        is_same = model.noise_layer is None and not (model.has_bottleneck or isinstance(model, FairNF))
        stops = fine_tune(
            model,
            aim.baseline if is_same else None,
            aim.budget,
            aim.parts.training,
            aim.parts.seen_sample(_MOST_MEASURED_ROWS),
            aim.settings,
            functools.partial(aim.progress, "Training toward the limit"),
        )
        path = _Weights(model, stops)
        path.advice = shortfall("Training", [stop.figures for stop in stops], aim.budget)
        return path


def _estimates_group(model: FairModel) -> bool:
    return isinstance(model, BudgetedModel) and model.adjustment is not None


def _has_more_classes(model: FairModel) -> bool:
    return model.is_classifier and model.head.outputs > 2


class _Weights(Path):
    """The stops of one fine-tuning lie in one valley of the loss, so the weights between them serve too."""

    def __init__(self, model: FairModel, stops: Sequence[Stop]) -> None:
        super().__init__(model)
        self.stops, self.places = stops, between(np.arange(len(stops), dtype=float), _STEPS_PER_STOP)
        self.length = len(self.places)
        own = ("fairness_weight", "adversary_weight", "gap_weight")
        self.full = {name: model.settings[name] for name in own if model.settings.get(name) is not None}

    def move(self, step: int) -> None:
        leg = min(int(self.places[step]), len(self.stops) - 2)
        (start, end), part = self.stops[leg : leg + 2], float(self.places[step] - leg)
        assign_weights(
            self.model, {name: one + part * (end.weights[name] - one) for name, one in start.weights.items()}
        )
        multiple = start.multiple + part * (end.multiple - start.multiple)
        self.model.record_settings(**{name: round(multiple * full, 4) for name, full in self.full.items()})

    def scorer(self, frame: pd.DataFrame) -> Callable[[int], np.ndarray]:
        score = scorer_of(self.model, frame)

        def scores(step: int) -> np.ndarray:
            self.move(step)
            return score()

        return scores
