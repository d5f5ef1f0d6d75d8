"""The methods and their search spaces, as a KerasTuner hypermodel."""

import contextlib
import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import keras
import keras_tuner

from tf_fair._checks import check_choice, check_count
from tf_fair.budgets import Budget
from tf_fair.data import Schema, as_names
from tf_fair.errors import DivergedError, InputError
from tf_fair.models import FairModel
from tf_fair.tuning._objective import Objective
from tf_fair.tuning._settings import (
    DECISION_METRICS,
    build_model,
    check_budget_type,
    check_settings,
    default_method,
    fit_options,
    settings_of,
)
from tf_fair.tuning._shared_graphs import SharedGraphs
from tf_fair.tuning._spaces import PRESETS, Space, as_grid, extremes, parse_space, preset

OBJECTIVE_NAME = "val_objective"


class FairHyperModel(keras_tuner.HyperModel):
    """Builds and fits tf_fair's methods for `tf_fair.tuning.search`, or for any stock tuner.

    Give a stock tuner `objective=hypermodel.objective`. It is the weighted mean of validation nDCG, 1 - rND
    and 1 - GPA. Under a budget it is nDCG alone, and a trial that meets the budget beats every one that does
    not. A scorer that is no better than chance comes last either way.

    Args:
        schema: From `Schema.infer` on the training rows.
        methods: One name or several. By default `constrained` under a ranking budget, `classifier` under a
            decision budget or for classes without an order, and otherwise `adversarial`.
        budget: The limits that a trial must meet on the validation rows.
        weights: Of the objective's parts, such as `{"ndcg": 2, "rnd": 1}`. The other parts are `auc` and
            `gpa` and, for classifiers, `accuracy`, `statistical_parity` and `equalized_odds`. Classifiers
            default to `auc` and `statistical_parity`, or to `accuracy` under a decision budget.
        space: `"default"`, `"thesis"` (its table 5.1), or a dict from each setting to vary to a list of
            values or a `(low, high)` range.
        settings: Values that stay fixed: any argument of a method, `learning_rate`, `steps` or `batch_size`.
        k: The cut-off of nDCG.
        seed: Seeds every trial's model.
    """

    def __init__(
        self,
        schema: Schema,
        methods: str | Sequence[str] = (),
        *,
        budget: Budget | None = None,
        weights: Mapping[str, float] | None = None,
        space: str | Mapping[str, Any] = "default",
        settings: Mapping[str, Any] | None = None,
        k: int = 500,
        seed: int = 0,
    ) -> None:
        super().__init__()
        check_count("k", k)
        check_budget_type(budget)
        check_count("seed", seed, least=0)
        self.schema, self.budget, self.k, self.seed = schema, budget or None, k, seed
        self.methods = as_names(methods) or (default_method(schema, budget),)
        self.settings = dict(settings or {})
        self._space = space
        if isinstance(space, str):
            check_choice("space", space, PRESETS)
        elif both := [name for name in space if name in self.settings]:
            raise InputError(f"`{both[0]}` is both fixed and varied. Leave one of the two out.")
        check_settings(self.methods, [*self.settings, *(() if isinstance(space, str) else space)])
        decide = ("classifier", *["fairnf"] * (self.settings.get("head") == "classification"))
        for_classifiers = all(method in decide for method in self.methods)
        self._objective = Objective.create(weights, budget, k, for_classifiers=for_classifiers)
        self._spaces = {method: self._space_of(method) for method in self.methods}
        self._graphs = SharedGraphs()

    @property
    def objective(self) -> keras_tuner.Objective:
        return keras_tuner.Objective(OBJECTIVE_NAME, "max")

    def declare_hyperparameters(self, hp: keras_tuner.HyperParameters) -> None:
        self._choose(hp)

    def build(self, hp: keras_tuner.HyperParameters) -> FairModel:
        method, chosen = self._choose(hp)
        return self._build_model(method, chosen)

    def fit(
        self,
        hp: keras_tuner.HyperParameters,
        model: FairModel,
        x: Any,
        y: Any = None,
        *,
        validation_data: Any = None,
        callbacks: Iterable[keras.callbacks.Callback] = (),
        **options: Any,
    ) -> keras.callbacks.History:
        """Takes `model.fit`'s arguments, and adds `val_objective` to each epoch's logs."""
        if validation_data is None:
            raise keras_tuner.errors.FatalValueError("A search needs `validation_data` to judge its trials.")
        validation = model._rows(
            *(validation_data if isinstance(validation_data, tuple) else [validation_data])
        )
        judge = _LogObjective(self._objective, self._objective.chance_ndcg(validation))
        try:
            with self._graphs.standing_in_for(model) as stand_in:
                options = (
                    fit_options(stand_in, self.settings | self._choose(hp)[1], [judge, *callbacks]) | options
                )
                return stand_in.fit(x, y, validation_data=validation, **options)
        except DivergedError as error:
            raise keras_tuner.errors.FailedTrialError(str(error)) from error
        except InputError as error:
            raise keras_tuner.errors.FatalValueError(str(error)) from error

    def _build_model(self, method: str, chosen: Mapping[str, Any]) -> FairModel:
        settings = self.settings | dict(chosen)
        return build_model(
            self.schema, method, settings, budget=self._budget_of(chosen), k=self.k, seed=self.seed
        )

    def _check_space(self) -> None:
        """Builds models, so that a bad value is refused before any trial or worker starts."""
        for method, space in self._spaces.items():
            for chosen in [{}] if isinstance(self._space, str) else extremes(space):
                self._build_model(method, chosen)

    def _budget_of(self, chosen: Mapping[str, Any]) -> Budget:
        """A sweep can vary a limit."""
        limits = {name: value for name, value in chosen.items() if name in Budget.__dataclass_fields__}
        return dataclasses.replace(self.budget or Budget(), **limits)

    def _space_of(self, method: str) -> Space:
        if isinstance(self._space, str):
            decides = DECISION_METRICS & set((self.budget or Budget()).limits)
            space = preset(self._space, method, solves_for_budget=method == "classifier" and bool(decides))
        else:
            space = parse_space(self._space)
        return {name: one for name, one in space.items() if name in settings_of(method) - set(self.settings)}

    def _choose(self, hp: keras_tuner.HyperParameters) -> tuple[str, dict[str, Any]]:
        """The trial's method and searched settings. With several methods, each has its own parameters."""
        method = hp.Choice("method", list(self.methods))
        chosen, several = {}, len(self.methods) > 1
        for candidate, space in self._spaces.items():
            with hp.conditional_scope("method", [candidate]) if several else contextlib.nullcontext():
                prefix = f"{candidate}." if several else ""
                chosen[candidate] = {name: one.declare(hp, prefix + name) for name, one in space.items()}
        return method, chosen[method]

    def _arguments(self) -> dict[str, Any]:
        """What makes this hypermodel again, in another process or for another schema."""
        return {
            "methods": self.methods,
            "budget": self.budget,
            "weights": self._objective.weights,
            "space": self._space,
            "settings": self.settings,
            "k": self.k,
            "seed": self.seed,
        }

    def _for_grid(self) -> "FairHyperModel":
        """A copy whose ranges are a few points each."""
        copy = FairHyperModel(self.schema, **self._arguments())
        copy._spaces, copy._graphs = {name: as_grid(one) for name, one in self._spaces.items()}, self._graphs
        return copy

    def _description(self) -> dict[str, Any]:
        spaces = {
            method: {name: dataclasses.asdict(one) for name, one in space.items()}
            for method, space in self._spaces.items()
        }
        return self._arguments() | {"budget": (self.budget or Budget()).limits, "space": spaces}


class _LogObjective(keras.callbacks.Callback):
    def __init__(self, objective: Objective, chance_ndcg: float) -> None:
        super().__init__()
        self._objective, self._chance_ndcg = objective, chance_ndcg
        self._supports_tf_logs = True  # Keras 2 otherwise hands over a copy of the logs.

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        measured = {name[4:]: value for name, value in logs.items() if name.startswith("val_")}
        if measured:
            logs[OBJECTIVE_NAME] = self._objective(measured, self._chance_ndcg)
