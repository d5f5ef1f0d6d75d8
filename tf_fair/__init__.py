"""Fair ranking and classification for TensorFlow. Importing this does not load TensorFlow."""

import importlib
from typing import TYPE_CHECKING, Any

from tf_fair._version import __version__

if TYPE_CHECKING:
    from tf_fair.budgets import Budget
    from tf_fair.data import Task
    from tf_fair.estimators import FairClassifier, FairRanker
    from tf_fair.monitoring import monitor
    from tf_fair.runs import Run, adjust, alternatives, compare, load_run, prove, train, tune

__all__ = [
    "Budget",
    "FairClassifier",
    "FairRanker",
    "Run",
    "Task",
    "__version__",
    "adjust",
    "alternatives",
    "compare",
    "load_run",
    "monitor",
    "prove",
    "train",
    "tune",
]

_HOMES = {
    "Budget": "budgets",
    "Task": "data",
    "monitor": "monitoring",
    **dict.fromkeys(("FairClassifier", "FairRanker"), "estimators"),
    **dict.fromkeys(
        ("Run", "adjust", "alternatives", "compare", "load_run", "prove", "train", "tune"), "runs"
    ),
}
_PACKAGES = (
    "audit",
    "budgets",
    "data",
    "errors",
    "estimators",
    "export",
    "layers",
    "losses",
    "metrics",
    "models",
    "monitoring",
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
