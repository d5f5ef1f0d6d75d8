"""Turns a column of any dtype into numbers, days or text, so that every source gives the same values."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa

from tf_fair.data._dates import days_since_1970, parse_dates, times_of_day
from tf_fair.data._messages import first_cell, listing, notify, quote
from tf_fair.data._numbers import parse_numbers, readings
from tf_fair.errors import InputError

# "none" and "unknown" are absent on purpose: they are real answers, as in "religion: none".
MISSING_TOKENS = frozenset({"", "?", "n/a", "#n/a", "na", "<na>", "nan", "null"})

_NEEDLESS_ZEROS = re.compile(r"(-?\d+)\.00?|(\d{4}-\d\d-\d\d)[ T]00:00:00(\.0+)?")
_CLOSING_PERIOD = re.compile(r"(?<=\w)\.(?= |$)")
_BOOLEANS = {"true": 1.0, "false": 0.0}


def _spell(value: object) -> str:
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    elif isinstance(value, float | np.floating | Decimal) and float(value).is_integer():
        value = int(value)
    text = unicodedata.normalize("NFC", str(value).strip())
    padded = _NEEDLESS_ZEROS.fullmatch(text)
    return padded[1] or padded[2] if padded else text


def cell_text(value: object) -> str:
    """One spelling for a value, whichever type it arrived in, and "" if it is missing."""
    text = _spell(value)
    return "" if text.lower() in MISSING_TOKENS else text


def _loose(text: str) -> str:
    """A text without what a reader overlooks: case, spacing, letter width and a closing period."""
    return _CLOSING_PERIOD.sub("", " ".join(unicodedata.normalize("NFKC", text).lower().split()))


@dataclass(frozen=True)
class Distinct:
    """A column as its distinct texts, so that work is done once per value and not once per row.

    Attributes:
        codes: Each row's index into `texts`, or -1 if it is missing.
        texts: One spelling for each value.
    """

    codes: np.ndarray
    texts: list[str]

    @classmethod
    def of(cls, series: pd.Series) -> "Distinct":
        try:
            codes, values = pd.factorize(series)
        except (TypeError, pa.ArrowNotImplementedError):
            raise InputError(
                f"Column {quote(series.name)} holds lists or records. Flatten it, or use --drop."
            ) from None
        # Iterating over the index itself would widen float32 0.1 to 0.10000000149.
        cells = values.to_numpy() if values.dtype.kind == "f" else values.tolist()
        text_codes, texts = pd.factorize(np.array([cell_text(cell) or None for cell in cells], dtype=object))
        return cls(np.append(text_codes, -1)[codes], texts.tolist())

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes + 1, minlength=len(self.texts) + 1)[1:]

    @property
    def arrow(self) -> pa.Array:
        return pa.array(self.texts, pa.large_string())

    def per_row(self, per_text: Sequence | np.ndarray, missing: object) -> np.ndarray:
        """Spreads one result per text over the rows."""
        dtype = object if isinstance(missing, str) else type(missing)
        return np.array([*per_text, missing], dtype=dtype)[self.codes]

    def ignoring_case(self) -> "Distinct":
        """Merges texts that look alike, under their usual spelling, most frequent first."""
        totals: Counter[str] = Counter()
        spellings: dict[str, str] = {}
        keys = list(map(_loose, self.texts))
        for negated_count, text, key in sorted(zip((-self.counts).tolist(), self.texts, keys, strict=True)):
            totals[key] -= negated_count
            spellings.setdefault(key, text)
        order = {key: index for index, key in enumerate(sorted(totals, key=lambda key: (-totals[key], key)))}
        codes = self.per_row([order[key] for key in keys], -1)
        return Distinct(codes, [spellings[key] for key in order])

    def numbers(self) -> np.ndarray:
        """Each text as a number under the decimal mark that fits more of them, else NaN."""
        return min(readings(self.arrow).values(), key=lambda values: np.isnan(values).sum())


def _as_number(text: str) -> float | None:
    try:
        return _BOOLEANS[text] if text in _BOOLEANS else float(Decimal(text.replace(",", ".")))
    except (ArithmeticError, ValueError):
        return None


def match_texts(texts: Sequence[str], known: Sequence[object]) -> np.ndarray:
    """Each text's index in `known`, or -1. Failing the same spelling, an equal number matches (7 and 007)."""
    by_text = {_loose(cell_text(value)): index for index, value in enumerate(known)}
    by_number: dict[float, int] = {}
    for text, index in by_text.items():
        if (number := _as_number(text)) is not None and abs(number) < 2**53:
            by_number[number] = -1 if number in by_number else index

    def match(text: str) -> int:
        if text in by_text or not by_number:
            return by_text.get(text, -1)
        number = _as_number(text)
        return -1 if number is None else by_number.get(number, -1)

    return np.array([match(_loose(text)) for text in texts], dtype=np.int64)


def find_value(value: object, known: Sequence[object], option: str, column: str) -> int:
    index = int(match_texts([cell_text(value)], known)[0])
    if index < 0:
        raise InputError(
            f"--{option} {quote(value)} does not occur in {column}. Choose from {listing(known)}."
        )
    return index


def holds_numbers(series: pd.Series) -> bool:
    """Whether the dtype itself is numeric or boolean."""
    return series.dtype.kind in "biuf"


def blank(series: pd.Series, missing: Collection[str]) -> pd.Series:
    """Empties the cells that the user has declared missing. -999 also covers -999.0."""
    if not missing:
        return series
    if series.dtype.kind in "iuf":
        declared = pd.to_numeric(pd.Series(list(missing), dtype=object), errors="coerce").dropna().to_numpy()
        numbers = series.to_numpy(
            np.float32 if series.dtype.name.lower() == "float32" else float, na_value=np.nan
        )
        flagged = np.isin(numbers, declared.astype(numbers.dtype))
    else:
        try:
            codes, values = pd.factorize(series)
        except (TypeError, pa.ArrowNotImplementedError):
            return series  # Lists and records, which only a dropped column may hold.
        spellings = {_spell(value).lower() for value in missing}
        flagged = np.array([*(_spell(value).lower() in spellings for value in values), False])[codes]
    if not flagged.any():
        return series
    # Floats would round long identifiers.
    is_long = series.dtype.kind in "iu" and (series.abs() >= 2**53).any()
    return (series.astype(object) if is_long else series).mask(flagged)


def blank_table(frame: pd.DataFrame, missing: Collection[str]) -> pd.DataFrame:
    """`blank` for every column."""
    if not missing or frame.empty:
        return frame
    blanked = frame.copy(deep=False)
    for position, (_, series) in enumerate(frame.items()):
        blanked.isetitem(position, blank(series, missing).array)
    return blanked


def _refuse_strays(series: pd.Series, strays: np.ndarray, expected: str, advice: str) -> None:
    if strays.any():
        others = f" ({strays.sum():,} such cells in all)" if strays.sum() > 1 else ""
        raise InputError(
            f"{first_cell(series, strays)}, which is not {expected}{others}. "
            f"Correct the cell, or pass its text to --missing if it stands for a missing value.{advice}"
        )


def _note_doubtful_comma(name: object, cells: Distinct, values: np.ndarray) -> None:
    gaps = (
        np.abs(values - parse_numbers(cells.arrow, ",")) if np.isfinite(values).all() else np.array([np.nan])
    )
    if not np.isnan(gaps).any() and gaps.any() and "," in (example := cells.texts[int(gaps.argmax())]):
        notify(
            f"Reading the comma of {quote(example)} in {quote(name)} as setting off thousands. "
            "If it is a decimal mark, convert the column to numbers first."
        )


def to_numbers(series: pd.Series, *, advice: str = "") -> np.ndarray:
    """The column as float64, NaN where missing, durations in days. Refuses stray text and infinity."""
    if holds_numbers(series):
        numbers = series.to_numpy(dtype=np.float64, na_value=np.nan)
    elif series.dtype.kind == "m":
        numbers = series.dt.total_seconds().to_numpy(dtype=np.float64, na_value=np.nan) / 86_400
    else:
        cells = Distinct.of(series)
        values = cells.numbers()
        _note_doubtful_comma(series.name, cells, values)
        if all(text.lower() in _BOOLEANS for text in cells.texts):
            values = np.array([_BOOLEANS[text.lower()] for text in cells.texts])
        numbers = cells.per_row(values, np.nan)
        _refuse_strays(series, np.isnan(numbers) & (cells.codes >= 0), "a number", advice)
    too_large = np.abs(numbers) > np.finfo(np.float32).max
    if too_large.any():
        raise InputError(
            f"{first_cell(series, too_large)}, which is infinite or too large for 32-bit arithmetic. "
            "Replace it with a finite number, or leave the cell empty."
        )
    return numbers


def to_days(series: pd.Series, *, advice: str = "") -> np.ndarray:
    """The column as days since 1970, NaN where missing. Cells that are not dates are refused."""
    if pd.api.types.is_datetime64_any_dtype(series):
        return days_since_1970(series)
    cells = Distinct.of(series)
    days = cells.per_row(parse_dates(cells.arrow, series.name), np.nan)
    _refuse_strays(series, np.isnan(days) & (cells.codes >= 0), "a date such as 2024-12-31", advice)
    return days


def to_moments(series: pd.Series) -> np.ndarray:
    """What orders rows in time: days since 1970 with the time of day, or numbers such as years as given."""
    if pd.api.types.is_datetime64_any_dtype(series):
        return _days_with_fraction(series)
    if holds_numbers(series) or not np.isnan((cells := Distinct.of(series)).numbers()).any():
        return to_numbers(series)
    times = [f"1970-01-01 {time.lstrip('Tt, ').replace(',', '.')}" for time in times_of_day(cells.arrow)]
    within_day = _days_with_fraction(
        pd.Series(pd.to_datetime(times, format="mixed", utc=True, errors="coerce"))
    )
    return to_days(series) + cells.per_row(np.nan_to_num(within_day), np.nan)


def _days_with_fraction(moments: pd.Series) -> np.ndarray:
    since_1970 = pd.to_datetime(moments, utc=True) - pd.Timestamp(0, tz="UTC")
    return since_1970.dt.total_seconds().to_numpy(dtype=np.float64, na_value=np.nan) / 86_400
