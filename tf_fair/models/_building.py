"""From a method and one flat dict of settings to a compiled model, its baseline and its fit."""

import inspect
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import keras

from tf_fair._checks import check_choice, check_count, check_number
from tf_fair.budgets import Budget
from tf_fair.budgets._selection import Selection
from tf_fair.data import Schema
from tf_fair.data._messages import listing, notify
from tf_fair.errors import InputError
from tf_fair.models._base import FairModel
from tf_fair.models._methods import METHODS
from tf_fair.training import CosineDecay

Method: TypeAlias = str | type[FairModel]

EPOCHS = 5
_FIT_SETTINGS = ("learning_rate", "steps", "batch_size")
_COMPILE_SETTINGS = ("loss", "metrics", "weighted_metrics")
_NOT_SETTINGS = {"name", "budget", "max_leakage", "seed", "k", "selection", "top_share", "top_k"}
_STEPS_PER_CALL = 64  # The learning rate falls between calls.


def method_class(method: Method) -> type[FairModel]:
    if isinstance(method, type) and issubclass(method, FairModel):
        return method
    check_choice("method", method, METHODS)
    return METHODS[method]


def arguments_of(method: Method) -> set[str]:
    """The keyword arguments that a method's class takes, its own and those it passes up."""
    names: set[str] = set()
    for ancestor in method_class(method).__mro__:
        if "__init__" in vars(ancestor):
            parameters = list(inspect.signature(ancestor.__init__).parameters.values())  # type: ignore[misc]
            names |= {
                one.name for one in parameters if one.kind is one.KEYWORD_ONLY or one.default is not one.empty
            }
            if not any(one.kind is one.VAR_KEYWORD for one in parameters):
                break
    return names


def settings_of(method: Method) -> set[str]:
    return (arguments_of(method) - _NOT_SETTINGS) | {*_FIT_SETTINGS, *_COMPILE_SETTINGS}


def check_settings(methods: Sequence[Method], names: Iterable[str]) -> None:
    """Each setting must mean something to at least one of the methods."""
    known = set().union(*map(settings_of, methods))
    if unknown := [name for name in names if name not in known]:
        named = listing([method_class(method).method for method in methods])
        raise InputError(f"{named} has no setting {listing(unknown)}. It has {listing(sorted(known), 30)}.")


def check_budget_type(budget: object) -> None:
    if not (budget is None or isinstance(budget, Budget)):
        raise InputError(f"`budget` must be a Budget, such as Budget(max_rnd=0.05), not {budget!r}.")


def default_method(schema: Schema, budget: Budget | None, selection: Selection | None = None) -> str:
    """A classifier where nothing else makes the decisions that parity or equalised odds are about."""
    needs_classes = selection is None and {"statistical_parity", "equalized_odds"} & set(
        (budget or Budget()).limits
    )
    if schema.label.kind == "nominal" or needs_classes:
        return "classifier"
    if budget:
        return "constrained" if budget.max_leakage is None else "adversarial"
    # A click log is corrected first. On short lists, an adversary without a limit would only chase noise.
    return "direct-ranker" if schema.task.position or schema.task.propensity else "adversarial"


def default_settings(method: Method, schema: Schema, rows: int | None = None) -> dict[str, Any]:
    return method_class(method).default_settings(schema, sum(schema.group_sizes) if rows is None else rows)


def build_model(
    schema: Schema,
    method: Method,
    settings: Mapping[str, object],
    *,
    budget: Budget | None,
    k: int,
    seed: int,
    selection: Selection | None = None,
    top_share: float | Sequence[float] | None = None,
    top_k: int | None = None,
) -> FairModel:
    """A compiled model. Settings that are another method's are passed over."""
    settings = default_settings(method, schema) | dict(settings)
    selection = selection or Selection.of(top_share, top_k)
    budget = budget or Budget()
    aims = {"budget": budget.on_scores, "max_leakage": budget.max_leakage, "k": k, "seed": seed}
    model = _create(method_class(method), schema, settings | aims, selection)
    if selection is not None and model.selection is None:
        raise InputError(f"`{model.method}` cannot select: its `__init__` must pass `**options` on.")
    model.budget = budget.on_scores
    _check_budget(model, budget)
    return _compiled(model, settings)


def build_baseline(model: FairModel, settings: Mapping[str, object]) -> FairModel | None:
    """The same network as `model`, untrained and without fairness. None if `model` is that already."""
    changes = model.baseline_settings
    if not model.terms and all(model.settings.get(name, value) == value for name, value in changes.items()):
        return None
    recorded = {name: value for name, value in model.settings.items() if name != "encoder"}
    if recorded.get("budget"):
        recorded["budget"] = Budget(**recorded["budget"])
    settings = default_settings(type(model), model.schema) | recorded | dict(settings) | changes
    baseline = _create(type(model), model.schema, settings, model.selection)
    baseline.drop_terms()
    return _compiled(baseline, settings)


def fit_options(
    model: FairModel, settings: Mapping[str, object], callbacks: Iterable[keras.callbacks.Callback]
) -> dict[str, Any]:
    """Arguments for `fit` that take `steps` steps at a falling rate, unless a callback sets the rate."""
    chosen: dict[str, Any] = default_settings(type(model), model.schema) | dict(settings)
    callbacks = list(callbacks)
    # Without a callback, nobody sees an epoch but the last.
    settle_freq = 1 if callbacks else EPOCHS
    schedules = (CosineDecay, keras.callbacks.LearningRateScheduler, keras.callbacks.ReduceLROnPlateau)
    if not any(isinstance(callback, schedules) for callback in callbacks):
        callbacks.insert(0, CosineDecay(float(model.optimizer.learning_rate.numpy())))
    return {
        "batch_size": chosen["batch_size"],
        "epochs": EPOCHS,
        "steps_per_epoch": math.ceil(chosen["steps"] / EPOCHS),
        "settle_freq": settle_freq,
        "callbacks": callbacks,
        "verbose": 0,
    }


def _create(
    model_class: type[FairModel], schema: Schema, offered: Mapping[str, Any], selection: Selection | None
) -> FairModel:
    accepted = arguments_of(model_class)
    if selection is not None:  # A user's class may take `top_share` and `top_k` by name.
        cuts = {"selection": selection, "top_share": selection.shares or None, "top_k": selection.top_k}
        offered = {**offered, **cuts}
    arguments = {name: value for name, value in offered.items() if name in accepted}
    if (template := arguments.get("encoder")) is not None:
        if not isinstance(template, keras.layers.Layer):
            raise InputError(f"`encoder` must be a Keras layer, not {template!r}.")
        # A shared layer would carry what one trial or fold has learned into the next.
        arguments["encoder"] = type(template).from_config(template.get_config())
    model = model_class(schema, **arguments)
    if template is not None and template.weights:
        model.encoder.set_weights(template.get_weights())
    return model


def _compiled(model: FairModel, settings: Mapping[str, Any]) -> FairModel:
    check_number("learning_rate", settings["learning_rate"])
    check_count("steps", settings["steps"])
    check_count("batch_size", settings["batch_size"], least=2)
    model.compile(
        keras.optimizers.Adam(float(settings["learning_rate"])),
        steps_per_execution=_STEPS_PER_CALL,
        jit_compile=settings["steps"] >= model.least_steps_for_xla,
        **{name: settings[name] for name in _COMPILE_SETTINGS if name in settings},
    )
    return model


def _check_budget(model: FairModel, budget: Budget) -> None:
    if budget.max_leakage is not None and "max_leakage" not in arguments_of(type(model)):
        notify(
            f"`{model.method}` is judged by --max-leakage, but not trained for it as `adversarial` and "
            "`fairnf` are."
        )
    on_decisions = [limit.flag for limit in budget.rules if limit.needs == "decisions"]
    on_ranking = [limit.flag for limit in budget.rules if limit.needs == "ranking"]
    if on_decisions and not (model.is_classifier or model.selection):
        raise InputError(
            f"`{model.method}` ranks and makes no decisions, which {on_decisions[0]} needs. Say who is "
            "selected with --top-share or --top-k, or use `--method classifier`."
        )
    if on_ranking and model.is_classifier:
        if model.schema.label.kind == "nominal":
            raise InputError(
                f"The label's values have no order, which {on_ranking[0]} needs. Name the best value with "
                "`--positive`, or limit `--max-parity` or `--max-equalized-odds`."
            )
        if model.settings.get("estimate_group", True):
            notify(f"A classifier is judged by {on_ranking[0]}, but only `constrained` is trained for it.")
