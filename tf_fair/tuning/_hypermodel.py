"""The methods and their search spaces, as a KerasTuner hypermodel."""

import copy
import dataclasses
import inspect
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import keras
import keras_tuner

from tf_fair._checks import check_choice, check_count
from tf_fair.budgets import Budget
from tf_fair.data import Schema, as_names
from tf_fair.errors import DivergedError, InputError
from tf_fair.models import FairModel
from tf_fair.tuning._objective import OBJECTIVE_NAME, LogObjective, Objective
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
from tf_fair.tuning._spaces import PRESETS, SearchSpace, Space, parse_space, preset


class FairHyperModel(keras_tuner.HyperModel):
    """Builds and fits tf_fair's methods for `tf_fair.tuning.search`, or for any stock tuner.

    Give a stock tuner `objective=hypermodel.objective`. It is the weighted mean of validation nDCG, 1 - rND
    and 1 - GPA. Under a budget it is nDCG alone, and a trial that meets the budget beats every one that does
    not. A scorer that is no better than chance comes last either way.

    A subclass's `build` may change the model and declare more hyperparameters, as in KerasTuner. A changed
    model compiles its own graph.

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
        self.preset = space if isinstance(space, str) else None
        if isinstance(space, str):
            check_choice("space", space, PRESETS)
        elif both := [name for name in space if name in self.settings]:
            raise InputError(f"`{both[0]}` is both fixed and varied. Leave one of the two out.")
        check_settings(self.methods, [*self.settings, *(() if isinstance(space, str) else space)])
        decide = ("classifier", *["fairnf"] * (self.settings.get("head") == "classification"))
        for_classifiers = all(method in decide for method in self.methods)
        self.judge = Objective.create(weights, budget, k, for_classifiers=for_classifiers)
        self.space = SearchSpace({method: self._space_of(method, space) for method in self.methods})
        self.graphs = SharedGraphs()

    @property
    def objective(self) -> keras_tuner.Objective:
        return keras_tuner.Objective(OBJECTIVE_NAME, "max")

    def declare_hyperparameters(self, hp: keras_tuner.HyperParameters) -> None:
        self.space.choose(hp)

    def build(self, hp: keras_tuner.HyperParameters) -> FairModel:
        return self.build_method(*self.space.choose(hp))

    def build_method(self, method: str, chosen: Mapping[str, Any]) -> FairModel:
        """The compiled model for one of the methods, with `chosen` beside the fixed settings."""
        return self.graphs.build(lambda: self._build_model(method, chosen))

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
        settings = self.settings | self.space.choose(hp)[1]
        try:
            with self.graphs.standing_in_for(model) as stand_in:
                given = validation_data if isinstance(validation_data, tuple) else (validation_data,)
                validation = stand_in._rows(*given)
                judge = LogObjective(self.judge, self.judge.chance_ndcg(validation))
                options = fit_options(stand_in, settings, [judge, *callbacks]) | options
                return stand_in.fit(x, y, validation_data=validation, **options)
        except DivergedError as error:
            raise keras_tuner.errors.FailedTrialError(str(error)) from error
        except InputError as error:
            raise keras_tuner.errors.FatalValueError(str(error)) from error

    def over(self, space: SearchSpace) -> Self:
        """A copy that searches another space, on the same graphs."""
        other = copy.copy(self)
        other.space = space
        return other

    def budget_of(self, chosen: Mapping[str, Any]) -> Budget:
        """A sweep can vary a limit."""
        limits = {name: value for name, value in chosen.items() if name in Budget.__dataclass_fields__}
        return dataclasses.replace(self.budget or Budget(), **limits)

    def __getstate__(self) -> dict[str, Any]:
        """Leaves out KerasTuner's wrapper around `build`, which would tie a copy to the original."""
        return {
            name: value
            for name, value in vars(self).items()
            if not (inspect.ismethod(value) and value.__self__ is self)
        }

    def _build_model(self, method: str, chosen: Mapping[str, Any]) -> FairModel:
        settings = self.settings | dict(chosen)
        return build_model(
            self.schema, method, settings, budget=self.budget_of(chosen), k=self.k, seed=self.seed
        )

    def _space_of(self, method: str, given: str | Mapping[str, Any]) -> Space:
        if isinstance(given, str):
            decides = DECISION_METRICS & set((self.budget or Budget()).limits)
            space = preset(given, method, solves_for_budget=method == "classifier" and bool(decides))
        else:
            space = parse_space(given)
        return {name: one for name, one in space.items() if name in settings_of(method) - set(self.settings)}
