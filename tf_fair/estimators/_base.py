"""What the two estimators share: from arrays to a fitted model, and back out of a pickle."""

import functools
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral
from typing import Any, ClassVar, Concatenate, ParamSpec, Self, TypeVar

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from tf_fair.budgets import LIMITS, Budget
from tf_fair.data import Schema, Task, usable_rows
from tf_fair.data._frames import is_table
from tf_fair.data._messages import flags_spelt
from tf_fair.data.schema._task import Value
from tf_fair.errors import InputError
from tf_fair.estimators._remedies import apply_remedy
from tf_fair.estimators._tables import Values, as_column, as_columns, feature_table, handed_in, join
from tf_fair.metrics._arrays import check_same_rows
from tf_fair.models import FairModel
from tf_fair.models._building import (
    Method,
    build_model,
    check_budget_type,
    check_settings,
    default_settings,
    fit_options,
)
from tf_fair.models._storage import assign_weights, weight_arrays
from tf_fair.runs.remedies._choice import check_methods, remedy_named
from tf_fair.runs.remedies._remedy import Remedy

_Estimator = TypeVar("_Estimator", bound="FairEstimator")
_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

_NAMED_SETTINGS = ("fairness_weight", "hidden_units", "learning_rate", "steps")
_FLAG_WORDS = {
    "--label": "`y`",
    "--sensitive": "`sensitive_features`",
    "--weight": "`sample_weight`",
    "--query": "`queries`",
    "--drop": "`X.drop`",
    "--categorical": "the dtype `category`",
    "--method classifier": "FairClassifier",
}


class FairEstimator(BaseEstimator):
    """A subclass's `__init__` stores the parameters that are declared here."""

    # With metadata routing on, a Pipeline or search passes these along without being asked to.
    __metadata_request__fit: ClassVar = {"sensitive_features": True}

    budget: Budget | None
    remedy: str | None = None  # An estimator that an earlier release pickled has none.
    fairness_weight: float | None
    hidden_units: Sequence[int] | None
    learning_rate: float | None
    steps: int | None
    settings: Mapping[str, object] | None
    protected: Value | None
    high_is_bad: bool
    random_state: int | np.random.RandomState | None
    model_: FairModel

    def _table_and_task(
        self,
        X: Values,
        y: Values,
        sensitive_features: Values | None,
        sample_weight: Values | None,
        queries: Values | None = None,
        **options: Any,
    ) -> tuple[pd.DataFrame, Task]:
        check_budget_type(self.budget)
        table = feature_table(self, X, inputs=None)
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        if sensitive_features is None:
            raise InputError(
                "`fit` needs `sensitive_features`: each row's group. In a Pipeline, pass it as "
                "`STEP__sensitive_features`, and in `cross_val_score` within `params`."
            )
        further = {"y": y, "sample_weight": sample_weight, "queries": queries}
        check_same_rows(X=X, sensitive_features=sensitive_features, **further)
        # The columns of an array have no names by which to tell an identifier, or a copy of the group.
        numeric = () if is_table(X) else table.select_dtypes("number").columns
        groups = as_columns(sensitive_features, "sensitive_features", len(table))
        given = {
            role: as_column(values, role, len(table))
            for role, values in further.items()
            if values is not None
        }
        if is_table(X):
            table = table.drop(columns=handed_in(table, groups, given["y"], given.get("queries")))
        sensitive = [join(table, column) for _, column in groups.items()]
        names = {role: join(table, column) for role, column in given.items()}
        task = Task(
            names["y"],
            sensitive,
            query=names.get("queries"),
            weight=names.get("sample_weight"),
            numeric=list(numeric),
            protected=self.protected,
            high_is_bad=self.high_is_bad,
            **options,
        )
        return usable_rows(table, task), task

    def _train(self, table: pd.DataFrame, schema: Schema, method: Method, **aims: Any) -> Self:
        named = {name: value for name in _NAMED_SETTINGS if (value := getattr(self, name)) is not None}
        settings, seed = {**(self.settings or {}), **named}, self.random_state
        if remedy := self._remedy():
            check_methods(remedy, [method])
            settings = remedy.settings(method, settings) | settings
        check_settings([method], settings)
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31 - 1)
        model = build_model(schema, method, settings, budget=self.budget, seed=int(seed), **aims)
        model.fit(table, **fit_options(model, settings, ()))
        if remedy and self.budget:
            settings = default_settings(method, schema, len(table)) | settings
            apply_remedy(remedy, model, self.budget, table, settings)
        self.model_ = model
        return self

    def _remedy(self) -> Remedy | None:
        return None if self.remedy is None else remedy_named(self.remedy, self.budget)

    def _features(self, X: Values) -> pd.DataFrame:
        check_is_fitted(self, "model_")
        return feature_table(self, X, inputs=[column.name for column in self.model_.schema.features])

    def _word_for(self, flag: str) -> str | None:
        """What stands here for a flag of the command line, if anything does."""
        name = flag.removeprefix("--").replace("-", "_")
        if any(name == limit.field for limit in LIMITS):
            return f"`Budget({name}=)`"
        return f"`{name}`" if name in self.get_params(deep=False) else _FLAG_WORDS.get(flag)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inputs = tags.input_tags
        tags.target_tags.required = inputs.allow_nan = inputs.sparse = inputs.string = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """Graphs do not pickle, so the model travels as its settings and weights."""
        state = dict(super().__getstate__())
        if model := state.pop("model_", None):
            state["model_"] = type(model), model.get_config(), weight_arrays(model)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "model_" in state:
            model_class, config, weights = state["model_"]
            self.model_ = model_class.from_config(config)
            assign_weights(self.model_, weights)


def in_own_words(
    method: Callable[Concatenate[_Estimator, _Arguments], _Result],
) -> Callable[Concatenate[_Estimator, _Arguments], _Result]:
    """Makes a method's errors and warnings name the estimator's parameters, and no flags."""

    @functools.wraps(method)
    def advised(self: _Estimator, /, *args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        with flags_spelt(self._word_for):
            return method(self, *args, **kwargs)

    return advised
