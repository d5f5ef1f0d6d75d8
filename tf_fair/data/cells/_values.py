"""Turns a column of any dtype into numbers or days, and refuses the cells that are neither."""

import numpy as np
import pandas as pd

from tf_fair.data._limits import MAX_SCORE
from tf_fair.data._messages import first_cell, notify, quote
from tf_fair.data.cells._dates import days_since_1970, parse_dates, times_of_day
from tf_fair.data.cells._distinct import BOOLEANS, Distinct
from tf_fair.data.cells._numbers import parse_numbers
from tf_fair.data.cells._periods import first_days
from tf_fair.errors import InputError


def holds_numbers(series: pd.Series) -> bool:
    """Whether the dtype itself is numeric or boolean."""
    return series.dtype.kind in "biuf"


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
    return _read_numbers(series, advice, float(np.finfo(np.float32).max), "too large for 32-bit arithmetic")


def to_scores(series: pd.Series, *, advice: str = "") -> np.ndarray:
    """As `to_numbers`, for another system's scores, which need not fit 32 bits."""
    return _read_numbers(series, advice, MAX_SCORE, f"beyond {MAX_SCORE:g}")


def _read_numbers(series: pd.Series, advice: str, largest: float, past_it: str) -> np.ndarray:
    if holds_numbers(series):
        numbers = series.to_numpy(dtype=np.float64, na_value=np.nan)
    elif series.dtype.kind == "m":
        numbers = series.dt.total_seconds().to_numpy(dtype=np.float64, na_value=np.nan) / 86_400
    else:
        cells = Distinct.of(series)
        values = cells.numbers()
        _note_doubtful_comma(series.name, cells, values)
        if all(text.lower() in BOOLEANS for text in cells.texts):
            values = np.array([BOOLEANS[text.lower()] for text in cells.texts])
        numbers = cells.per_row(values, np.nan)
        _refuse_strays(series, np.isnan(numbers) & (cells.codes >= 0), "a number", advice)
    too_large = np.abs(numbers) > largest
    if too_large.any():
        raise InputError(
            f"{first_cell(series, too_large)}, which is infinite or {past_it}. "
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
    if not np.isnan(first_days(cells.texts[:1])).any():
        days = cells.per_row(first_days(cells.texts), np.nan)
        _refuse_strays(series, np.isnan(days) & (cells.codes >= 0), "a month, quarter or week", "")
        return days
    times = [f"1970-01-01 {time.lstrip('Tt, ').replace(',', '.')}" for time in times_of_day(cells.arrow)]
    within_day = _days_with_fraction(
        pd.Series(pd.to_datetime(times, format="mixed", utc=True, errors="coerce"))
    )
    return to_days(series) + cells.per_row(np.nan_to_num(within_day), np.nan)


def _days_with_fraction(moments: pd.Series) -> np.ndarray:
    since_1970 = pd.to_datetime(moments, utc=True) - pd.Timestamp(0, tz="UTC")
    return since_1970.dt.total_seconds().to_numpy(dtype=np.float64, na_value=np.nan) / 86_400
