"""The methods and their search spaces, as a KerasTuner hypermodel."""

import copy
import inspect
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import keras
import keras_tuner

from tf_fair._checks import check_choice, check_count
from tf_fair.budgets import LIMITS, Budget
from tf_fair.budgets._selection import Selection
from tf_fair.data import Schema
from tf_fair.errors import DivergedError, InputError
from tf_fair.models import FairModel
from tf_fair.models._building import (
    Method,
    arguments_of,
    build_model,
    check_budget_type,
    check_settings,
    default_method,
    fit_options,
    method_class,
)
from tf_fair.tuning._objective import OBJECTIVE_NAME, LogObjective, Objective
from tf_fair.tuning._shared_graphs import SharedGraphs
from tf_fair.tuning._spaces import PRESETS, SearchSpace, space_of


class FairHyperModel(keras_tuner.HyperModel):
    """Builds and fits tf_fair's methods for `tf_fair.tuning.search`, or for any stock tuner.

    Give a stock tuner `objective=hypermodel.objective`. It is the weighted mean of validation nDCG, 1 - rND
    and 1 - GPA. Under a budget it is relevance alone, and a trial that misses the budget pays for that. With
    a selection, relevance is the quality of those selected. A scorer at chance comes last either way.

    A subclass's `build` may change the model and declare more hyperparameters, as in KerasTuner. A changed
    model compiles its own graph.

    Args:
        schema: From `Schema.infer` on the training rows.
        methods: One or several, each a name or your own `FairModel` class. By default `classifier` under a
            decision budget or for classes without an order, `constrained` under another budget
            without `max_leakage`, and otherwise `adversarial`.
        budget: The limits that a trial must meet on the validation rows.
        weights: Of the objective's parts, such as `{"ndcg": 2, "rnd": 1}`. The others are `auc`, `gpa`, any
            limited metric, a classifier's `accuracy`, `statistical_parity` and `equalized_odds`, a
            selection's `selected_label` and `impact_ratio`, and the name of each of `settings["metrics"]`,
            whose weight is negative if lower is better.
        space: `"default"`, which is each method's own, `"thesis"` (its table 5.1), or a dict from each
            setting to vary to a list of values or a `(low, high)` range.
        settings: Values that stay fixed: any argument of a method, `learning_rate`, `steps`, `batch_size`,
            or `compile`'s `loss`, `metrics` and `weighted_metrics`.
        top_share: The share of the rows, or of each list, that is selected. There may be several.
        top_k: Or how many are: of each list, or else of as many rows as the schema was inferred from.
        selection: In place of those two, a model's `selection`.
        k: The cut-off of nDCG.
        seed: Seeds every trial's model.
    """

    def __init__(
        self,
        schema: Schema,
        methods: Method | Sequence[Method] = (),
        *,
        budget: Budget | None = None,
        weights: Mapping[str, float] | None = None,
        space: str | Mapping[str, Any] = "default",
        settings: Mapping[str, Any] | None = None,
        top_share: float | Sequence[float] | None = None,
        top_k: int | None = None,
        selection: Selection | None = None,
        k: int = 500,
        seed: int = 0,
    ) -> None:
        super().__init__()
        check_count("k", k)
        check_budget_type(budget)
        check_count("seed", seed, least=0)
        self.schema, self.budget, self.k, self.seed = schema, budget or None, k, seed
        self.selection, self.settings = selection or Selection.of(top_share, top_k), dict(settings or {})
        self.classes = _by_name(methods or default_method(schema, budget, self.selection))
        self.methods, kinds = tuple(self.classes), list(self.classes.values())
        self.preset = space if isinstance(space, str) else None
        if isinstance(space, str):
            check_choice("space", space, PRESETS)
        elif both := [name for name in space if name in self.settings]:
            raise InputError(f"`{both[0]}` is both fixed and varied. Leave one of the two out.")
        check_settings(kinds, [*self.settings, *(() if isinstance(space, str) else space)])
        if weights is None and not (methods or self.selection) and self.methods == ("direct-ranker",):
            weights = {"ndcg": 1}  # The default for clicks has no fairness to trade.
        self.judge = Objective.create(
            weights,
            budget,
            k,
            for_classifiers=all(kind.classifies(self.settings) for kind in kinds),
            selection=self.selection,
            has_queries=schema.task.query is not None,
            metrics=[*self.settings.get("metrics", ()), *self.settings.get("weighted_metrics", ())],
        )
        spaces = {method: space_of(kind, space, schema, self.budget) for method, kind in self.classes.items()}
        self.space, self.graphs = SearchSpace(spaces).without(self.settings), SharedGraphs()

    @property
    def objective(self) -> keras_tuner.Objective:
        return keras_tuner.Objective(OBJECTIVE_NAME, "max")

    def declare_hyperparameters(self, hp: keras_tuner.HyperParameters) -> None:
        self.space.choose(hp)

    def build(self, hp: keras_tuner.HyperParameters) -> FairModel:
        return self.build_method(*self.space.choose(hp))

    def build_method(self, method: str, chosen: Mapping[str, Any]) -> FairModel:
        """The compiled model for one of the methods, with `chosen` beside the fixed settings."""
        budget, limits = self._budget_of(chosen), [limit.field for limit in LIMITS]
        settings = self.settings | {name: value for name, value in chosen.items() if name not in limits}
        return self.graphs.build(
            lambda: build_model(
                self.schema,
                self.classes[method],
                settings,
                budget=budget,
                k=self.k,
                seed=self.seed,
                selection=self.selection,
            ),
            settings | {"budget": budget},
        )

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
                validation = stand_in.rows(*given)
                probed = stand_in.rows(x, y) if self.judge.budget.max_leakage else None
                judge = LogObjective(self.judge_of(hp), validation, probed)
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

    def judge_of(self, hp: keras_tuner.HyperParameters) -> Objective:
        """The objective for one trial."""
        method, chosen = self.space.choose(hp)
        return self.judge.within(self._budget_of(chosen), solves=self.solves(method))

    def solves(self, method: str) -> bool:
        """Whether the method solves for the budget, and is not merely judged by it."""
        return bool(self.budget) and "budget" in arguments_of(self.classes[method])

    def __getstate__(self) -> dict[str, object]:
        """Leaves out KerasTuner's wrapper around `build`, which would tie a copy to the original."""
        return {
            name: value
            for name, value in vars(self).items()
            if not (inspect.ismethod(value) and value.__self__ is self)
        }

    def _budget_of(self, chosen: Mapping[str, Any]) -> Budget:
        """A sweep can vary a limit."""
        limits = {limit.field: chosen[limit.field] for limit in LIMITS if limit.field in chosen}
        return Budget(**(self.budget or Budget()).to_dict() | limits)


def _by_name(methods: Method | Sequence[Method]) -> dict[str, type[FairModel]]:
    named: dict[str, type[FairModel]] = {}
    for kind in map(method_class, [methods] if isinstance(methods, str | type) else methods):
        name = kind.method if "method" in vars(kind) else kind.__name__
        if named.setdefault(name, kind) is not kind:
            raise InputError(f"Two of the methods are called `{name}`. Give each class its own `method`.")
    return named
