"""Finds columns by name, however the header was typed."""

import difflib
import re
import unicodedata
from collections.abc import Iterable

import pandas as pd

from tf_fair.data._messages import listing, quote
from tf_fair.errors import InputError

IDENTIFIER_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid)$|^id[\W_]|^index$|^unnamed: \d+$)|[a-z](Id|ID)$")


def as_names(names: object) -> tuple[str, ...]:
    """One name or several, without repeats."""
    several = names if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    return tuple(dict.fromkeys(map(str, several)))


def name_key(name: object) -> str:
    """A name without its case and padding, and with spaces, hyphens and underscores alike."""
    return re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFC", str(name)).strip().casefold())


def find_columns(frame: pd.DataFrame, names: Iterable[str]) -> list[str]:
    """The frame's own spelling of each name. An exact match wins over a loose one."""
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"Expected a pandas DataFrame, but got {type(frame).__name__}.")
    headers: dict[str, list[str]] = {}
    for header in frame.columns:
        headers.setdefault(name_key(header), []).append(header)

    found, absent = [], []
    for name in names:
        loose = headers.get(name_key(name), [])
        matches = [header for header in loose if header == name] or loose
        if len(matches) > 1:
            raise InputError(
                f"Several columns are called {quote(name)}: {listing(matches)}. Rename all but one."
            )
        found += matches
        if not matches:
            absent.append(name)
    if absent:
        close = [headers[key][0] for key in difflib.get_close_matches(name_key(absent[0]), headers)]
        hint = f" Did you mean {' or '.join(map(quote, close))}?" if close else ""
        problem = "There is no column" if len(absent) == 1 else "There are no columns"
        raise InputError(f"{problem} {listing(absent)}.{hint} The table has {listing(frame.columns, 20)}.")
    return found


def find_column(frame: pd.DataFrame, name: str) -> str:
    """The frame's own spelling of `name`, or an InputError that offers close matches."""
    return find_columns(frame, [name])[0]


def has_column(frame: pd.DataFrame, name: str | None) -> bool:
    return name is not None and name_key(name) in map(name_key, frame.columns)


def get_column(frame: pd.DataFrame, name: str) -> pd.Series:
    return frame[find_column(frame, name)]
