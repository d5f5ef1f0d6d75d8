"""Pieces of the messages that point at a user's cells."""

import warnings
from collections.abc import Iterable

import numpy as np
import pandas as pd

from tf_fair.errors import DataWarning


def quote(value: object) -> str:
    """A value on one short line, without control characters."""
    text = "".join(char if char.isprintable() else " " for char in str(value)[:61])
    return f'"{text[:57]}..."' if len(text) > 60 else f'"{text}"'


def spell_number(value: float | np.floating) -> str:
    """A user's number as they would type it: 1234567, where `:g` gives 1.23457e+06."""
    return np.format_float_positional(value, 15, fractional=False, trim="-")


def listing(values: Iterable[object], most: int = 8) -> str:
    items = list(values)
    shown = ", ".join(map(quote, items[:most]))
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def first_cell(series: pd.Series, flagged: np.ndarray) -> str:
    """Opens a message with the first flagged cell.

    The row comes from the index, which splits and chunks keep, so it still leads to the place in the file.
    """
    position = int(np.argmax(flagged))
    index = series.index[position]
    row = f"data row {index + 1} (index {index})" if pd.api.types.is_integer(index) else f"row {quote(index)}"
    return f"Column {quote(series.name)} has {quote(series.iloc[position])} in {row}"


def notify(message: str) -> None:
    warnings.warn(message, DataWarning, stacklevel=3)
