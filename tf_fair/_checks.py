"""Checks of settings, whose messages name the setting, the rule and the value given."""

import math
from collections.abc import Collection, Sequence
from numbers import Integral, Real
from typing import Any

from tf_fair.errors import InputError


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if value not in list(choices):
        raise InputError(f"`{name}` must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def check_number(name: str, value: Any, *, least: float = 0.0, most: float = math.inf) -> None:
    if not (isinstance(value, Real) and math.isfinite(value) and least <= float(value) <= most):
        rule = f"from {least:g} to {most:g}" if math.isfinite(most) else f"of at least {least:g}"
        raise InputError(f"`{name}` must be a number {rule}, not {value!r}.")


def check_count(name: str, value: Any, *, least: int = 1, most: int = 2**31 - 1) -> None:
    if not (isinstance(value, Integral) and least <= int(value) <= most):
        raise InputError(f"`{name}` must be a whole number from {least} to {most:,}, not {value!r}.")


def layer_widths(name: str, value: Sequence[int]) -> tuple[int, ...]:
    """`value` as a tuple of layer widths."""
    if isinstance(value, str) or not isinstance(value, Sequence):
        raise InputError(f"`{name}` must be a list of layer widths such as [32, 16], not {value!r}.")
    for width in value:
        check_count(name, width, most=10_000)
    return tuple(map(int, value))
