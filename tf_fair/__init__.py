"""Fair ranking and classification for TensorFlow. Importing this does not load TensorFlow."""

import importlib
from typing import TYPE_CHECKING, Any

from tf_fair._version import __version__

if TYPE_CHECKING:
    from tf_fair.budgets import Budget
    from tf_fair.data import Task
    from tf_fair.runs import Run, load_run, train, tune

__all__ = ["Budget", "Run", "Task", "__version__", "load_run", "train", "tune"]

_HOMES = {"Budget": "budgets", "Task": "data", **dict.fromkeys(("Run", "load_run", "train", "tune"), "runs")}
_PACKAGES = (
    "audit",
    "budgets",
    "data",
    "errors",
    "export",
    "layers",
    "metrics",
    "models",
    "serving",
    "training",
    "tuning",
)


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(importlib.import_module(f"tf_fair.{_HOMES[name]}"), name)
    if name in _PACKAGES:
        return importlib.import_module(f"tf_fair.{name}")
    raise AttributeError(f"module 'tf_fair' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*__all__, *_PACKAGES])
