"""What must be the same for a search to go on, in terms that are the same in every process."""

import functools
import hashlib
import inspect
import json
import re
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

import keras
import numpy as np
import pandas as pd

from tf_fair.budgets import Budget
from tf_fair.budgets._selection import Selection
from tf_fair.data import Schema, fingerprint
from tf_fair.tuning._trials import Job

# These only watch, so it does not matter that a log's path often holds the time.
_WATCHERS = (keras.callbacks.TensorBoard, keras.callbacks.CSVLogger, keras.callbacks.ModelCheckpoint)
_NOT_SETTINGS = ("model", "_model", "params", "validation_data", "verbose")
_SCALARS = (bool, int, float, str, bytes, tuple, np.generic, PurePath)
_DEEPEST = 8
# Searches of the first release did not record these. Any other entry that they lack stands for None.
_UNKNOWN_AT_FIRST = (
    "settings of callbacks",
    "configuration of layers, losses or metrics",
    "starting weights",
)


def identity_of(job: Job, plan: Mapping[str, object]) -> dict[str, Any]:
    hypermodel, budget = job.hypermodel, job.hypermodel.budget or Budget()
    layers = [value for value in hypermodel.settings.values() if isinstance(value, keras.layers.Layer)]
    kinds = hypermodel.classes.values()
    identity = {
        "data": [[fingerprint(part) for part in split] for split in job.splits],
        "schema": hypermodel.schema.to_dict(),
        "methods": hypermodel.methods,
        "budget": budget.limits,
        "budget's options": [budget.confidence, budget.separately]
        if budget.confidence or budget.separately
        else None,
        "selection": hypermodel.selection,
        "classes": [kind.__qualname__ for kind in kinds if not kind.__module__.startswith("tf_fair.")]
        or None,
        "weights": hypermodel.judge.weights,
        "settings": hypermodel.settings,
        "k": hypermodel.k,
        "seed": hypermodel.seed,
        "callbacks": [type(callback).__name__ for callback in job.callbacks],
        **plan,
    }
    digested = (
        [callback for callback in job.callbacks if not isinstance(callback, _WATCHERS)],
        hypermodel.settings,
        [layer.get_weights() for layer in layers if layer.built],
    )
    identity |= dict(zip(_UNKNOWN_AT_FIRST, map(digest, digested), strict=True))
    return as_json(identity)


def as_json(identity: Mapping[str, object]) -> dict[str, Any]:
    return json.loads(json.dumps(identity, default=_name))


def differences(stored: Mapping[str, Any], identity: Mapping[str, Any], schema: Schema) -> list[str]:
    known = {name: identity[name] for name in _UNKNOWN_AT_FIRST if name in identity} | dict(stored)
    if "schema" in stored and schema.agrees_with(stored["schema"]):
        known["schema"] = identity["schema"]
    changed = [name for name, value in identity.items() if known.get(name) != value]
    implied = {"callbacks": _UNKNOWN_AT_FIRST[0], "settings": _UNKNOWN_AT_FIRST[1]}
    return [name for name in changed if name not in map(implied.get, changed)]


def _name(value: object) -> str:
    if isinstance(value, Selection):  # As stored searches spell it.
        return f"Selection(shares={value.shares}, top_k={value.top_k})"
    is_described = hasattr(value, "get_config") or callable(value)
    return type(value).__name__ if is_described else str(value)


def digest(value: object) -> str:
    return hashlib.sha256(repr(_describe(value, _DEEPEST)).encode()).hexdigest()[:16]


def _describe(value: Any, depth: int) -> object:
    """`depth` counts the objects on the way down, and ends cycles."""
    parts: object
    if isinstance(value, np.ndarray):
        return value.tolist() if value.dtype.hasobject else hashlib.sha256(value.tobytes()).hexdigest()
    if isinstance(value, pd.DataFrame | pd.Series):
        return fingerprint(pd.DataFrame(value))
    if isinstance(value, Mapping):
        return sorted((str(key), repr(_describe(item, depth))) for key, item in value.items())
    if isinstance(value, list | tuple | set | frozenset):
        items = [repr(_describe(item, depth)) for item in value]
        return items if isinstance(value, list | tuple) else sorted(items)
    if isinstance(value, (*_SCALARS, type, np.ufunc)) or value is None:
        return str(value)
    if depth == 0 or inspect.ismodule(value):
        parts = None
    elif inspect.iscode(value):
        parts = [value.co_code, value.co_consts, value.co_names]
    elif inspect.isfunction(value):
        # A list or an object that a function reaches is usually where it puts its results.
        seen = inspect.getclosurevars(value)
        reached = {
            name: x for name, x in {**seen.globals, **seen.nonlocals}.items() if isinstance(x, _SCALARS)
        }
        parts = [value.__code__, value.__defaults__, reached]
    elif inspect.ismethod(value):
        parts = [value.__func__, value.__self__]
    elif hasattr(value, "numpy"):
        parts = np.asarray(value.numpy())
    elif isinstance(value, functools.partial):
        parts = [value.func, value.args, value.keywords]
    elif hasattr(value, "get_config"):
        # Keras numbers names, and marks shared objects by their address, through the whole process.
        config = json.dumps(keras.saving.serialize_keras_object(value), default=_name)
        parts = re.sub(r'_\d+(?=(_input)?")|(?<="shared_object_id": )\d+', "", config)
    else:
        parts = {name: x for name, x in getattr(value, "__dict__", {}).items() if name not in _NOT_SETTINGS}
    return [type(value).__name__, _describe(parts, depth - 1)]
