"""Pieces of the messages that point at a user's cells."""

import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np
import pandas as pd

from tf_fair.errors import DataWarning, InputError

FlagSpelling = Callable[[str], str | None]

_flag_spelling: ContextVar[FlagSpelling] = ContextVar("flag_spelling", default=lambda flag: flag)
# Quoted text is the user's, so neither a flag nor the end of a sentence is looked for in it.
_FLAG = re.compile(r'"[^"]*"|`--[^`]+`|(?<![\w-])--[a-z][a-z-]*')
_SENTENCE = re.compile(r'(?:"[^"]*"|.)+?(?:[.?]\s+|$)', re.DOTALL)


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
    warnings.warn(_respelt(message), DataWarning, stacklevel=3)


@contextmanager
def flags_spelt(spelling: FlagSpelling) -> Iterator[None]:
    """Fits the advice of notices and InputErrors to a caller that has other options than `train`.

    `spelling` gives the caller's word for a flag, or None if it has none. Such advice is left out.
    """
    token = _flag_spelling.set(spelling)
    try:
        yield
    except InputError as error:
        error.args = (_respelt(str(error)),)
        raise
    finally:
        _flag_spelling.reset(token)


def _respelt(message: str) -> str:
    spelling = _flag_spelling.get()

    def respell(found: re.Match[str]) -> str | None:
        flag = found[0].strip("`")
        word = spelling(flag) if flag.startswith("--") else flag
        return found[0] if word == flag else word

    problem, *advice = _SENTENCE.findall(message) or [""]
    possible = [sentence for sentence in advice if all(map(respell, _FLAG.finditer(sentence)))]
    return _FLAG.sub(lambda found: respell(found) or found[0], "".join([problem, *possible])).rstrip()
