"""What a search varies, for each method."""

import contextlib
import inspect
import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

import keras_tuner
import numpy as np

from tf_fair.budgets import Budget
from tf_fair.data import Schema
from tf_fair.errors import InputError
from tf_fair.models import FairModel
from tf_fair.models._building import settings_of

_GRID_POINTS = 3


@dataclass(frozen=True)
class Range:
    """Numbers from `low` to `high`, on a log scale where that is possible. Two ints give whole numbers."""

    low: float
    high: float
    default: float | None = None

    @property
    def is_whole(self) -> bool:
        return isinstance(self.low, int) and isinstance(self.high, int)

    def declare(self, hp: keras_tuner.HyperParameters, name: str) -> object:
        kind = hp.Int if self.is_whole else hp.Float
        sampling = "log" if self.low > 0 else "linear"
        default = self.grid()[1] if self.default is None else self.default
        return kind(name, self.low, self.high, sampling=sampling, default=default)

    def encode(self, value: float) -> float:
        return value

    def grid(self) -> list[float]:
        points = (np.geomspace if self.low > 0 else np.linspace)(self.low, self.high, _GRID_POINTS)
        return [round(point) if self.is_whole else point for point in points.tolist()]


@dataclass(frozen=True)
class Choice:
    """Any JSON values. KerasTuner takes only plain ones of one type, so others travel as JSON text."""

    values: Sequence[object]

    @property
    def is_plain(self) -> bool:
        return {type(value) for value in self.values} in ({int}, {float}, {str})

    def declare(self, hp: keras_tuner.HyperParameters, name: str) -> object:
        chosen = hp.Choice(name, list(dict.fromkeys(map(self.encode, self.values))))
        return chosen if self.is_plain or chosen is None else json.loads(chosen)

    def encode(self, value: object) -> object:
        return value if self.is_plain else json.dumps(value)


Space = dict[str, Range | Choice]


def _two_layers(widths: Sequence[int]) -> Choice:
    return Choice([[first, second] for first in widths for second in widths])


# Table 5.1 of the thesis, with each range of widths cut to a few so that trials can share graphs.
_THESIS: Space = {
    "hidden_units": _two_layers((5, 20, 50, 100)),
    "adversary_units": _two_layers((2, 15, 50)),
    "steps": Range(500, 10_000),
    "fairness_weight": Choice([0.1, 1.0, 2.0, 5.0, 10.0, 100.0]),
}
PRESETS = ("default", "thesis")


def space_of(
    method: type[FairModel], given: str | Mapping[str, Any], schema: Schema, budget: Budget | None
) -> Space:
    """A preset or the user's space, less the settings that the method does not take."""
    if given == "thesis":
        space = _THESIS
    elif isinstance(given, str):
        space = {name: _parse(name, values) for name, values in method.search_space(schema, budget).items()}
    else:
        space = {name: _parse(name, values, _is_count(method, name)) for name, values in given.items()}
    return {name: values for name, values in space.items() if name in settings_of(method)}


def _parse(name: str, values: Any, is_count: bool | None = None) -> Range | Choice:
    """A list is a choice. A range is `(low, high)`, `(low, high, first)` or `{"low": ..., "high": ...}`."""
    if isinstance(values, list) and values:
        return Choice(values)
    ends: Any = (values.get("low"), values.get("high")) if isinstance(values, Mapping) else values
    is_range = (
        isinstance(ends, tuple) and len(ends) in (2, 3) and all(isinstance(x, int | float) for x in ends)
    )
    if is_range and ends[0] < ends[1] and ends[0] <= ends[-1] <= ends[1]:
        return Range(*ends) if is_count is None else Range(*map(int if is_count else float, ends))
    raise InputError(f"The space of `{name}` must be a list or a rising (low, high) range, not {values!r}.")


def _is_count(method: type[FairModel], name: str) -> bool:
    """Users type (0, 1) for a weight too, so the argument's own type decides."""
    for ancestor in method.__mro__:
        if found := inspect.signature(ancestor.__init__).parameters.get(name):  # type: ignore[misc]
            kind = type(found.default) if found.annotation is found.empty else found.annotation
            return kind in (int, int | None, "int", "int | None")
    return name in ("steps", "batch_size")


@dataclass(frozen=True)
class SearchSpace:
    """Each method's space, as KerasTuner's hyperparameters. With several methods, each has its own."""

    by_method: Mapping[str, Space]

    def choose(self, hp: keras_tuner.HyperParameters) -> tuple[str, dict[str, Any]]:
        """Declares the space, and returns the trial's method and searched settings."""
        method, chosen = hp.Choice("method", list(self.by_method)), {}
        for candidate, space in self.by_method.items():
            prefix = self._prefix(candidate)
            with hp.conditional_scope("method", [candidate]) if prefix else contextlib.nullcontext():
                chosen[candidate] = {name: one.declare(hp, prefix + name) for name, one in space.items()}
        return method, chosen[method]

    def settings(self, hp: keras_tuner.HyperParameters) -> dict[str, Any]:
        """The searched settings, and any hyperparameters that a subclass's `build` declared."""
        method, chosen = self.choose(hp)
        values = {
            name.removeprefix(self._prefix(method)): value
            for name, value in hp.values.items()
            if name != "method" and not name.startswith("tuner/")
        }
        return values | chosen

    def point(self, method: str, chosen: Mapping[str, Any]) -> keras_tuner.HyperParameters:
        """The trial with these settings, and with the defaults of the others."""
        hp, space = keras_tuner.HyperParameters(), self.by_method[method]
        hp.values = {"method": method}
        hp.values |= {self._prefix(method) + name: space[name].encode(x) for name, x in chosen.items()}
        return hp

    def extremes(self) -> Iterator[keras_tuner.HyperParameters]:
        """Trials that between them hold every choice and both ends of every range."""
        for method, space in self.by_method.items():
            ends = {name: (x.low, x.high) if isinstance(x, Range) else x.values for name, x in space.items()}
            for index in range(max(map(len, ends.values()), default=1)):
                yield self.point(method, {name: each[index % len(each)] for name, each in ends.items()})

    def without(self, fixed: Collection[str]) -> "SearchSpace":
        return SearchSpace(
            {
                method: {name: values for name, values in space.items() if name not in fixed}
                for method, space in self.by_method.items()
            }
        )

    def as_grid(self) -> "SearchSpace":
        return SearchSpace(
            {
                method: {name: Choice(x.grid()) if isinstance(x, Range) else x for name, x in space.items()}
                for method, space in self.by_method.items()
            }
        )

    def to_dict(self) -> dict[str, Any]:
        return dict(asdict(self)["by_method"])

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        return cls(
            {
                method: {name: Choice(**x) if "values" in x else Range(**x) for name, x in space.items()}
                for method, space in stored.items()
            }
        )

    def _prefix(self, method: str) -> str:
        return f"{method}." if len(self.by_method) > 1 else ""
