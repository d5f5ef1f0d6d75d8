"""One number that says how good a trial is."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import keras
import numpy as np

from tf_fair._checks import check_choice, check_number
from tf_fair.budgets import LIMITS, Budget, Limit
from tf_fair.budgets._budget import LEAKAGE
from tf_fair.budgets._selection import Selection
from tf_fair.errors import InputError
from tf_fair.models import FairModel
from tf_fair.models._probing import probe_model
from tf_fair.training._rows import Rows
from tf_fair.training._whole_list import chance_ndcg

OBJECTIVE_NAME = "val_objective"
# A random scorer is perfectly fair. One counts as real once it has come this share of the way to the best.
_LEAST_SKILL = 0.1
# About what a unit of excess costs to shift away, and how far validation rows alone move a fairness figure.
_PRICE_OF_EXCESS, _NOISE = 0.1, 0.05
_MOST_LUCK = 0.2


class Scale(NamedTuple):
    """What a random order gets on the validation rows, and the most that those selected could average.

    `luck` is about the standard error of a ratio of selection rates on these rows.
    """

    chance_ndcg: float
    mean_label: float = 0.0
    best_label: float = 1.0
    luck: float = 0.0


@dataclass(frozen=True)
class Objective:
    """Higher is better: from 0 for a usable trial, -2 to 0 past the budget, and below that at chance.

    Attributes:
        weights: Of the parts, which are figures in the logs of `evaluate`. One of the user's own metrics has
            a negative weight if lower is better.
        is_shifted_later: The proof sets this trial's final shift, so a near miss here is only noise.
    """

    weights: Mapping[str, float]
    budget: Budget
    k: int
    for_classifiers: bool = False
    selection: Selection | None = None
    is_shifted_later: bool = False

    @classmethod
    def create(
        cls,
        weights: Mapping[str, float] | None,
        budget: Budget | None,
        k: int,
        *,
        for_classifiers: bool,
        selection: Selection | None = None,
        has_queries: bool = False,
        metrics: Sequence[Any] = (),
    ) -> Self:
        budget = budget or Budget()
        if weights is None and selection is not None:
            # The top of a few thousand rows is noisy, so a figure of the whole order steadies it.
            weights = {
                "selected_label": 2,
                "ndcg" if has_queries else "auc": 1,
                "impact_ratio": 3 * (not budget),
            }
        elif weights is None and budget:
            decides = for_classifiers and any(limit.needs == "decisions" for limit in budget.rules)
            # A representation serves other models too, which need more of it than the top of the order.
            weights = {"accuracy" if decides else "ndcg": 1, "auc": int(budget.max_leakage is not None)}
        elif weights is None:
            weights = dict.fromkeys(
                ("auc", "statistical_parity") if for_classifiers else ("ndcg", "rnd", "gpa"), 1
            )
        own = [one if isinstance(one, str) else getattr(one, "name", None) or one.__name__ for one in metrics]
        known = ["ndcg", "auc", "rnd", "gpa", *budget.limits, *own]
        known += ["accuracy", "statistical_parity", "equalized_odds"] * for_classifiers
        known += ["selected_label", "impact_ratio"] * (selection is not None)
        for name, weight in weights.items():
            check_choice("weights", name, list(dict.fromkeys(known)))
            check_number(f"weights[{name}]", abs(weight) if name in own else weight)
        used = {name: float(weight) for name, weight in weights.items() if weight}
        if not used:
            raise InputError("At least one of the objective's `weights` must be above 0.")
        return cls(used, budget, k, for_classifiers, selection)

    def within(self, budget: Budget, *, solves: bool) -> Self:
        """For one trial, whose limits a sweep may vary and whose method may solve for them."""
        return replace(self, budget=budget, is_shifted_later=solves and budget.needs_proof)

    @property
    def axes(self) -> tuple[str, str]:
        """The metrics of the trade-off front: relevance, then fairness."""
        usual = ("auc", "statistical_parity") if self.for_classifiers else ("ndcg", "rnd")
        named = [*self.budget.limits, *sorted(self.weights, key=lambda name: -self.weights[name]), *usual]
        relevance = next(name for name in named if not _is_fairness(name) and self.weights.get(name, 1) > 0)
        return self._key(relevance), self._key(next(filter(_is_fairness, named)))

    def probe(self, model: FairModel, training: Rows, validation: Rows) -> dict[str, float]:
        """The leakage, if it is limited. `evaluate` cannot give it, since probes learn from other rows."""
        if self.budget.max_leakage is None:
            return {}
        found = probe_model(model, training, validation, self.budget, is_quick=True)
        return {LEAKAGE: found.estimate.value or math.nan}

    def __call__(self, metrics: Mapping[str, float], scale: Scale) -> float:
        """An undefined metric is left out of the mean, and misses any limit on it."""
        merits = {
            name: self._merit(name, metrics.get(self._key(name), math.nan), scale) for name in self.weights
        }
        weights = {name: abs(self.weights[name]) for name, merit in merits.items() if not math.isnan(merit)}
        merit = sum(weight * merits[name] for name, weight in weights.items()) / (sum(weights.values()) or 1)
        ndcg = metrics.get(self._key("ndcg"), math.nan)
        ndcg_skill = (ndcg - scale.chance_ndcg) / max(1 - scale.chance_ndcg, 1e-9)
        if not (2 * metrics["auc"] - 1 >= _LEAST_SKILL or ndcg_skill >= _LEAST_SKILL):
            return (0.0 if math.isnan(metrics["auc"]) else metrics["auc"]) - 4
        excess = np.array(list(self.budget.excess(metrics, self.k).values()))
        leaked = metrics.get(LEAKAGE, math.nan) - self.budget.max_leakage if self.budget.max_leakage else 0.0
        if not leaked <= 0:  # Nothing mends this later.
            excess = np.append(excess, leaked)
        elif self.is_shifted_later and not np.isnan(excess).any():
            # The square makes a gross miss, which no later shift may mend, cost more than relevance can win.
            smooth = _NOISE * np.logaddexp(0, (excess - scale.luck) / _NOISE)
            return merit - float(np.mean(_PRICE_OF_EXCESS * smooth + smooth**2))
        if (excess <= 0).all():
            return merit
        # The nearest miss wins, and relevance parts misses that are about as near.
        missed = float(np.nan_to_num(excess, nan=1.0).clip(0).mean())
        return -missed - 0.1 * max(1 - merit, 0) - 1e-6

    def scale(self, rows: Rows) -> Scale:
        targets, chance = rows.targets, chance_ndcg(rows, self.k)
        if self.selection is None:
            return Scale(chance)
        labels = np.sort(targets.labels[~np.isnan(targets.labels)])
        is_plain = targets.queries is None and self.selection.shares
        top = math.ceil(self.selection.shares[0] * len(labels)) if is_plain else 1
        sizes = np.unique(targets.groups[targets.groups >= 0], return_counts=True)[1]
        fewest_selected = sizes.min(initial=len(labels)) * top / len(labels)
        luck = min(fewest_selected**-0.5, _MOST_LUCK) if is_plain else 0.0
        return Scale(chance, float(labels.mean()), float(labels[-top:].mean()), float(luck))

    def _merit(self, name: str, value: float, scale: Scale) -> float:
        if name == "selected_label":  # As for AUC, chance is a half and the best is 1.
            return 0.5 + 0.5 * (value - scale.mean_label) / (scale.best_label - scale.mean_label or math.nan)
        if self.weights[name] < 0:
            return 1 / (1 + value)
        return 1 - value if _is_fairness(name) and not is_ratio(name) else value

    def _key(self, name: str) -> str:
        limit = limit_of(name)
        return limit.key(self.k) if limit else f"ndcg@{self.k}" if name == "ndcg" else name


class LogObjective(keras.callbacks.Callback):
    """Adds the objective to the logs of each validated epoch."""

    def __init__(self, objective: Objective, validation: Rows, training: Rows | None = None) -> None:
        super().__init__()
        self._objective, self._validation, self._training = objective, validation, training
        self._supports_tf_logs = True  # Keras 2 otherwise hands over a copy of the logs.

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        measured = {name[4:]: value for name, value in logs.items() if name.startswith("val_")}
        if measured and self._training is not None:
            probed = self._objective.probe(self.model, self._training, self._validation)
            measured |= probed
            logs.update({f"val_{name}": value for name, value in probed.items()})
        if measured:
            scale = self._objective.scale(self._validation.seen_by(self.model.position_bias))
            logs[OBJECTIVE_NAME] = self._objective(measured, scale)


def limit_of(key: str) -> Limit | None:
    """The kind of limit that a fairness figure belongs to."""
    return next((limit for limit in LIMITS if limit.metric == key.partition("@")[0]), None)


def _is_fairness(key: str) -> bool:
    return key == LEAKAGE or limit_of(key) is not None


def is_ratio(key: str) -> bool:
    return getattr(limit_of(key), "is_ratio", False)
