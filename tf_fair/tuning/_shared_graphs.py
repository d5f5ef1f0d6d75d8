"""Lets models of one shape train through one compiled graph. Compiling takes longer than a whole trial."""

import contextlib
import json
from collections import OrderedDict
from collections.abc import Iterator

import keras

from tf_fair.budgets import Budget
from tf_fair.models import FairModel, assign_weights, weight_arrays

# These live in weights, or are arguments of the compiled call.
_VARIABLE_SETTINGS = ("fairness_weight", "margin", "regularization", "code_gap", "seed")
_MOST_GRAPHS = 16


class SharedGraphs:
    """Keeps one compiled stand-in for each shape, and forgets the least recently used."""

    def __init__(self) -> None:
        self._stand_ins: OrderedDict[str, FairModel] = OrderedDict()

    @contextlib.contextmanager
    def standing_in_for(self, model: FairModel) -> Iterator[FairModel]:
        """Gives a stand-in in the state of `model`, which afterwards takes over what it has learned."""
        shape = _shape_of(model)
        if shape not in self._stand_ins:
            with model.distribute_strategy.scope():
                stand_in = type(model).from_config(model.get_config())
                stand_in.compile_from_config(model.get_compile_config() or {})
            self._stand_ins[shape] = stand_in
            if len(self._stand_ins) > _MOST_GRAPHS:
                self._stand_ins.popitem(last=False)
        self._stand_ins.move_to_end(shape)
        stand_in = self._stand_ins[shape]
        _copy_state(model, stand_in)
        yield stand_in
        _copy_state(stand_in, model)


def _shape_of(model: FairModel) -> str:
    settings = {name: value for name, value in model.settings.items() if name not in _VARIABLE_SETTINGS}
    settings["budget"] = list(Budget(**settings.get("budget") or {}).limits)
    optimizer = keras.optimizers.serialize(model.optimizer)
    options = {
        name: value for name, value in optimizer["config"].items() if name not in ("name", "learning_rate")
    }
    compiled = [optimizer["class_name"], options, {**(model.get_compile_config() or {}), "optimizer": None}]
    return json.dumps([model.method, id(model.distribute_strategy), settings, compiled], default=str)


def _copy_state(source: FairModel, target: FairModel) -> None:
    assign_weights(target, weight_arrays(source))
    for given, taken in zip(source.optimizer.variables, target.optimizer.variables, strict=True):
        taken.assign(given)
    target.optimizer.learning_rate.assign(source.optimizer.learning_rate)
    target.seed = source.seed
    target.record_settings(**source.settings)
