"""From one flat dict of settings to a compiled model and its fit."""

import inspect
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import keras

from tf_fair._checks import check_choice, check_count, check_number
from tf_fair.budgets import Budget
from tf_fair.data import Schema, listing, notify
from tf_fair.errors import InputError
from tf_fair.models import METHODS, FairModel
from tf_fair.training import CosineDecay

EPOCHS = 5
BATCH_SIZE = 512
_FIT_SETTINGS = ("learning_rate", "steps", "batch_size")
_NOT_SETTINGS = {"self", "schema", "options", "name", "budget", "seed", "k"}
DECISION_METRICS = {"statistical_parity", "equalized_odds"}
_STEPS_PER_CALL = 64  # The learning rate falls between calls.
_PASSES, _LEAST_STEPS = 30, 300


def arguments_of(method: str) -> set[str]:
    """The keyword arguments that a method's class takes, its own and those it passes up."""
    check_choice("method", method, METHODS)
    names: set[str] = set()
    for ancestor in METHODS[method].__mro__:
        if issubclass(ancestor, FairModel):
            parameters = inspect.signature(ancestor.__init__).parameters.values()
            names |= {one.name for one in parameters if one.kind is one.KEYWORD_ONLY}
    return names


def settings_of(method: str) -> set[str]:
    return (arguments_of(method) - _NOT_SETTINGS) | set(_FIT_SETTINGS)


def check_settings(methods: Sequence[str], names: Iterable[str]) -> None:
    """Each setting must mean something to at least one of the methods."""
    known = set().union(*map(settings_of, methods))
    if unknown := [name for name in names if name not in known]:
        raise InputError(
            f"{listing(methods)} has no setting {listing(unknown)}. It has {listing(sorted(known), 30)}."
        )


def default_method(schema: Schema, budget: Budget | None) -> str:
    limits = (budget or Budget()).limits
    if schema.label.kind == "nominal" or DECISION_METRICS & set(limits):
        return "classifier"
    return "constrained" if limits else "adversarial"


def build_model(
    schema: Schema, method: str, settings: Mapping[str, Any], *, budget: Budget | None, k: int, seed: int
) -> FairModel:
    """Settings that are another method's are passed over."""
    accepted = arguments_of(method)
    offered = {**settings, "budget": budget or None, "k": k, "seed": seed}
    template = settings.get("encoder") if "encoder" in accepted else None
    if template is not None:
        if not isinstance(template, keras.layers.Layer):
            raise InputError(f"`encoder` must be a Keras layer, not {template!r}.")
        # A shared layer would carry what one trial or fold has learned into the next.
        offered["encoder"] = type(template).from_config(template.get_config())
    model = METHODS[method](schema, **{name: value for name, value in offered.items() if name in accepted})
    if template is not None and template.weights:
        model.encoder.set_weights(template.get_weights())
    _check_budget(model, set((budget or Budget()).limits))
    settings = default_settings(method, 0) | dict(settings)
    rate = settings["learning_rate"]
    check_number("learning_rate", rate)
    check_count("steps", settings["steps"])
    check_count("batch_size", settings["batch_size"], least=2)
    model.compile(keras.optimizers.Adam(float(rate)), steps_per_execution=_STEPS_PER_CALL)
    return model


def _check_budget(model: FairModel, limited: set[str]) -> None:
    if not model.is_classifier and limited & DECISION_METRICS:
        raise InputError(
            f"`{model.method}` ranks and makes no decisions, so it has no parity or equalised odds. "
            "Use `--method classifier`, or limit `--max-rnd` or `--max-gpa`."
        )
    if model.is_classifier and limited - DECISION_METRICS:
        if model.schema.label.kind == "nominal":
            raise InputError(
                "The label's values have no order, so there is no rND or GPA. Name the best value with "
                "`--positive`, or limit `--max-parity` or `--max-equalized-odds`."
            )
        notify("A classifier is judged by the limit on rND or GPA, but only `constrained` is trained for it.")


def check_budget_type(budget: object) -> None:
    if not (budget is None or isinstance(budget, Budget)):
        raise InputError(f"`budget` must be a Budget, such as Budget(max_rnd=0.05), not {budget!r}.")


def default_settings(method: str, row_count: int) -> dict[str, Any]:
    """A flow diverges at the others' rate, and its step costs as much as thirty of theirs."""
    rate, most_steps = (0.003, 600) if method == "fairnf" else (0.01, 1500)
    steps = min(max(_PASSES * row_count // BATCH_SIZE, _LEAST_STEPS), most_steps)
    return {"learning_rate": rate, "steps": steps, "batch_size": BATCH_SIZE}


def fit_options(
    model: FairModel, settings: Mapping[str, Any], callbacks: Iterable[keras.callbacks.Callback]
) -> dict[str, Any]:
    """Arguments for `fit` that take `steps` steps at a falling rate, unless a callback sets the rate."""
    settings = default_settings(model.method, sum(model.schema.group_sizes)) | dict(settings)
    callbacks = list(callbacks)
    schedules = (CosineDecay, keras.callbacks.LearningRateScheduler, keras.callbacks.ReduceLROnPlateau)
    if not any(isinstance(callback, schedules) for callback in callbacks):
        callbacks.insert(0, CosineDecay(float(model.optimizer.learning_rate.numpy())))
    return {
        "batch_size": settings["batch_size"],
        "epochs": EPOCHS,
        "steps_per_epoch": math.ceil(settings["steps"] / EPOCHS),
        "callbacks": callbacks,
        "verbose": 0,
    }
