"""Lets models of one shape train through one compiled graph. Compiling takes longer than a whole trial."""

import contextlib
import json
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from tf_fair import _compat
from tf_fair.models import FairModel
from tf_fair.models._storage import assign_weights, weight_arrays

_NOT_IN_THE_GRAPH = ("learning_rate", "steps", "batch_size")
_MOST_GRAPHS = 16


class SharedGraphs:
    """Keeps a compiled stand-in of each shape for each fit that runs at once, and forgets the oldest."""

    def __init__(self) -> None:
        self._idle: deque[tuple[str, FairModel]] = deque(maxlen=_MOST_GRAPHS)
        self._lock, self._built = threading.Lock(), threading.local()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return SharedGraphs, ()  # Graphs stay in their process.

    def build(self, make: Callable[[], FairModel], settings: Mapping[str, Any]) -> FairModel:
        """Makes a model that can have a stand-in for as long as nothing but its weights' values changes."""
        model = make()
        self._built.latest = _parts_of(model), make, settings
        return model

    @contextlib.contextmanager
    def standing_in_for(self, model: FairModel) -> Iterator[FairModel]:
        """Gives a stand-in in the state of `model`, which afterwards takes over what it has learned.

        A model that was changed after `build`, for instance by `add_term`, stands for itself.
        """
        latest = vars(self._built).pop("latest", None)
        if latest is None or list(map(id, latest[0])) != list(map(id, _parts_of(model))):
            yield model
            return
        shape = _shape_of(model, latest[2])
        if (stand_in := self._take(shape)) is None:
            with model.distribute_strategy.scope():
                stand_in = latest[1]()
        _copy_state(model, stand_in)
        try:
            yield stand_in
            _copy_state(stand_in, model)
        finally:
            if _structure_of(stand_in) == _structure_of(
                model
            ):  # A callback can freeze a layer or add a term.
                with self._lock:
                    self._idle.append((shape, stand_in))

    def _take(self, shape: str) -> FairModel | None:
        with self._lock:
            if (found := next((idle for idle in self._idle if idle[0] == shape), None)) is None:
                return None
            self._idle.remove(found)
            return found[1]


def _parts_of(model: FairModel) -> list[Any]:
    """Every object that the model, its layers and its optimiser hold."""
    parts = list(model.trainable_weights)
    for holder in (model, model.optimizer, *_compat.nested_layers(model)):
        for name, value in vars(holder).items():
            if not name.startswith("_self_"):  # TensorFlow's notes on checkpoints, which Hyperband loads.
                items = list(value.values()) if isinstance(value, dict) else value
                parts += [holder, value, *(items if isinstance(items, list) else ())]
    return parts


def _structure_of(model: FairModel) -> list[Any]:
    return [[term.name for term in model.terms], [tuple(one.shape) for one in model.trainable_weights]]


def _shape_of(model: FairModel, settings: Mapping[str, Any]) -> str:
    """All that a compiled graph depends on. A value counts as variable only if a weight holds it."""
    held = [weight.numpy().tolist() for weight in model.non_trainable_weights if len(weight.shape) <= 1]
    variable = set(model.variable_settings) - {"seed"}
    fixed = {
        name: value
        for name, value in (dict(settings) | model.settings).items()
        if name not in _NOT_IN_THE_GRAPH and not (name in variable and _rounded(value) in held)
    }
    budget = settings["budget"]
    if _rounded(list(budget.limits.values())) in held:
        fixed["budget"] = [list(budget.limits), budget.separately, budget.confidence]
    return json.dumps([id(type(model)), id(model.distribute_strategy), fixed], default=str)


def _rounded(value: Any) -> Any:
    return np.asarray(value, np.float32).tolist()


def _copy_state(source: FairModel, target: FairModel) -> None:
    assign_weights(target, weight_arrays(source))
    for given, taken in zip(source.optimizer.variables, target.optimizer.variables, strict=True):
        taken.assign(given)
    target.optimizer.learning_rate.assign(source.optimizer.learning_rate)
    target.record_settings(**source.settings)
    target.budget, target.position_bias = source.budget, source.position_bias
