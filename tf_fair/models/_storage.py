"""The stored form of a model: JSON and plain arrays, which open on either stack and run no code."""

import os
import sys
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import keras
import numpy as np

from tf_fair import _compat
from tf_fair._files import new_folder, read_versioned_json, write_json
from tf_fair._version import __version__
from tf_fair.errors import DivergedError, InputError
from tf_fair.models._base import FairModel

FORMAT_VERSION = 2
FROZEN_MARKER = "frozen.json"


def save_model(model: FairModel, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """Writes the folder `path` with `model.json` and `weights.npz`: whole, or not at all.

    Unlike `model.save`, it opens under both Keras 2 and Keras 3. It leaves out the optimiser.
    """
    if not model.has_finite_weights:
        raise DivergedError("The model has weights that are not finite, so it was not saved.")
    description = {
        "format_version": FORMAT_VERSION,
        "tf_fair_version": __version__,
        "class": keras.utils.get_registered_name(type(model)),
        "config": model.get_config(),
    }
    if keras.utils.get_registered_object(description["class"]) is not type(model):
        description["defined_as"] = _definition(type(model))
    with new_folder(Path(path), marker="model.json", overwrite=overwrite) as folder:
        write_json(folder / "model.json", description)
        np.savez(folder / "weights.npz", **weight_arrays(model))


def load_model(path: str | os.PathLike[str]) -> FairModel:
    """Opens a folder that `save_model` wrote, such as a run's `model`."""
    folder = Path(path)
    if (folder / FROZEN_MARKER).exists():
        raise InputError(f"{folder} holds a frozen model, and no Keras model. Open its run with `load_run`.")
    description = read_versioned_json(folder / "model.json", FORMAT_VERSION)
    try:
        if lacking := next(_unknown_classes(description["config"]), None):
            raise InputError(
                f"The model in {folder} needs `{lacking}`, which this process has not defined. In Python, "
                "import it and register it with `keras.utils.register_keras_serializable`. There, "
                "`tf_fair.prove(run, new_rows, ...)` makes a run that needs no classes. The SavedModel in "
                "the run's `serving` folder needs none either."
            )
        model_class = _subclasses().get(description.get("defined_as", ""))
        model_class = model_class or keras.utils.get_registered_object(description["class"])
        if not (isinstance(model_class, type) and issubclass(model_class, FairModel)):
            raise InputError(
                f"{folder} holds a `{description['class']}`. Import the module that defines it, and register "
                "it with `keras.utils.register_keras_serializable`."
            )
        model = model_class.from_config(description["config"])
        with np.load(folder / "weights.npz", allow_pickle=False) as arrays:
            assign_weights(model, arrays)
    except InputError:
        raise
    except (OSError, EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile) as error:
        raise InputError(
            f"The model in {folder} is damaged or incomplete ({error}). Restore it from a copy."
        ) from error
    return model


def _unknown_classes(config: object) -> Iterator[str]:
    """The users' own classes and functions in a config that Keras could not find again."""
    if isinstance(config, dict) and "class_name" in config:
        module, name = config.get("module") or "", config.get("registered_name") or config["class_name"]
        name = config["config"] if config["class_name"] == "function" else name
        is_ours = module.partition(".")[0] in ("keras", "tf_fair") or str(name).startswith("__")
        is_found = keras.utils.get_registered_object(str(name)) or hasattr(sys.modules.get(module), str(name))
        if "module" in config and not (is_ours or is_found):
            yield str(name)
    for part in config.values() if isinstance(config, dict) else config if isinstance(config, list) else ():
        yield from _unknown_classes(part)


def _definition(model_class: type) -> str:
    return f"{model_class.__module__}.{model_class.__qualname__}"


def _subclasses(parent: type[FairModel] = FairModel) -> dict[str, type[FairModel]]:
    """The classes that this process has defined, so that a user's opens again without being registered."""
    found: dict[str, type[FairModel]] = {}
    for child in parent.__subclasses__():
        found |= {_definition(child): child} | _subclasses(child)
    return found


def weight_arrays(model: FairModel) -> dict[str, Any]:
    return {name: weight.numpy() for name, weight in _compat.named_weights(model).items()}


def assign_weights(model: FairModel, arrays: Mapping[str, np.ndarray]) -> None:
    for name, weight in _compat.named_weights(model).items():
        weight.assign(arrays[name])


def copy_of(model: FairModel) -> FairModel:
    """Another model with the same weights, not yet compiled."""
    copy = type(model).from_config(model.get_config())
    assign_weights(copy, weight_arrays(model))
    return copy
