"""One number that says how good a trial is."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import keras

from tf_fair._checks import check_choice, check_number
from tf_fair.budgets import Budget
from tf_fair.errors import InputError
from tf_fair.metrics import random_ndcg
from tf_fair.training import Rows, or_nan

OBJECTIVE_NAME = "val_objective"
_RELEVANCE = ("ndcg", "auc", "accuracy")
_UNFAIRNESS = ("rnd", "gpa", "statistical_parity", "equalized_odds")
# A random scorer is perfectly fair. One counts as real once it has come this share of the way to the best.
_LEAST_SKILL = 0.1


@dataclass(frozen=True)
class Objective:
    """Higher is better: 0 to 1 for a usable trial, -2 to 0 past the budget, and below that at chance."""

    weights: Mapping[str, float]
    budget: Budget
    k: int
    for_classifiers: bool

    @classmethod
    def create(
        cls, weights: Mapping[str, float] | None, budget: Budget | None, k: int, *, for_classifiers: bool
    ) -> "Objective":
        if weights is None and budget:
            decides = for_classifiers and not {"rnd", "gpa"} >= set(budget.limits)
            weights = {"accuracy" if decides else "ndcg": 1}
        elif weights is None:
            weights = dict.fromkeys(
                ("auc", "statistical_parity") if for_classifiers else ("ndcg", "rnd", "gpa"), 1
            )
        for name, weight in weights.items():
            known = (*_RELEVANCE, *_UNFAIRNESS) if for_classifiers else ("ndcg", "auc", "rnd", "gpa")
            check_choice("weights", name, known)
            check_number(f"weights[{name}]", weight)
        used = {name: float(weight) for name, weight in weights.items() if weight}
        if not used:
            raise InputError("At least one of the objective's `weights` must be above 0.")
        return cls(used, budget or Budget(), k, for_classifiers)

    @property
    def axes(self) -> tuple[str, str]:
        """The metrics of the trade-off front: relevance, then unfairness."""
        named = [*self.budget.limits, *sorted(self.weights, key=lambda name: -self.weights[name])]
        usual = ("auc", "statistical_parity") if self.for_classifiers else ("ndcg", "rnd")
        relevance, unfairness = (
            next(name for name in (*named, *usual) if name in kind) for kind in (_RELEVANCE, _UNFAIRNESS)
        )
        return self._key(relevance), unfairness

    def __call__(self, metrics: Mapping[str, float], chance_ndcg: float) -> float:
        """An undefined metric is left out of the mean, and misses any limit on it."""
        merits = {name: metrics.get(self._key(name), math.nan) for name in self.weights}
        merits = {name: x if name in _RELEVANCE else 1 - x for name, x in merits.items() if not math.isnan(x)}
        total = sum(self.weights[name] for name in merits)
        merit = sum(self.weights[name] * value for name, value in merits.items()) / (total or 1)
        ndcg_skill = (metrics.get(self._key("ndcg"), math.nan) - chance_ndcg) / max(1 - chance_ndcg, 1e-9)
        if not (2 * metrics["auc"] - 1 >= _LEAST_SKILL or ndcg_skill >= _LEAST_SKILL):
            return (0.0 if math.isnan(metrics["auc"]) else metrics["auc"]) - 4
        excess = [metrics.get(name, math.nan) - limit for name, limit in self.budget.limits.items()]
        if all(amount <= 0 for amount in excess):
            return merit
        # The nearest miss wins, and relevance parts misses that are about as near.
        missed = sum(1.0 if math.isnan(amount) else max(amount, 0) for amount in excess) / len(excess)
        return -missed - 0.1 * (1 - merit) - 1e-6

    def chance_ndcg(self, rows: Rows) -> float:
        return or_nan(lambda: random_ndcg(rows.gains, queries=rows.targets.queries, k=self.k, gain="linear"))

    def _key(self, name: str) -> str:
        return f"ndcg@{self.k}" if name == "ndcg" else name


class LogObjective(keras.callbacks.Callback):
    """Adds the objective to the logs of each validated epoch."""

    def __init__(self, objective: Objective, chance_ndcg: float) -> None:
        super().__init__()
        self._objective, self._chance_ndcg = objective, chance_ndcg
        self._supports_tf_logs = True  # Keras 2 otherwise hands over a copy of the logs.

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        measured = {name[4:]: value for name, value in logs.items() if name.startswith("val_")}
        if measured:
            logs[OBJECTIVE_NAME] = self._objective(measured, self._chance_ndcg)
