"""A model's arguments as plain JSON values, and back."""

import json
from typing import Any

import keras
import numpy as np

from tf_fair.budgets import Budget
from tf_fair.data import Schema


def to_plain(settings: dict[str, Any]) -> dict[str, Any]:
    return json.loads(json.dumps(settings, default=_as_plain))


def from_plain(config: dict[str, Any]) -> dict[str, Any]:
    """The arguments that a model's config stands for."""
    settings: dict[str, Any] = config | {"schema": Schema.from_dict(config["schema"])}
    if settings.get("budget") is not None:
        settings["budget"] = Budget(**settings["budget"])
    if settings.get("encoder") is not None:
        settings["encoder"] = keras.saving.deserialize_keras_object(settings["encoder"])
    return settings


def _as_plain(value: Any) -> Any:
    if isinstance(value, Budget):
        return value.to_dict()
    if isinstance(value, keras.layers.Layer):
        return keras.saving.serialize_keras_object(value)
    return np.asarray(value).item() if np.isscalar(value) else list(value)
