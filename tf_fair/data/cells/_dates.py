"""Dates as people write them. The order of day and month is never guessed."""

import re
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tf_fair.data._messages import notify, quote
from tf_fair.errors import InputError

_TIME = r"(?i)(T|,? +)\d{1,2}:\d\d(:\d\d([.,]\d+)?)? ?([ap]m)? ?(Z|UTC|[-+]\d\d(:?\d\d)?)?$"
_LONGEST_DATE = 64  # Spares free text the work.
_LIKELY_YEARS_AHEAD = 10
_START = r"^\w{1,9}[-/., ]+\w{1,9}[-/., ]+\d"
_SHAPE = r"^(\d{4} \d\d? \d\d?|(\d\d? \d\d?|\d\d? [A-Za-z]{3,9}|[A-Za-z]{3,9} \d\d?) (\d\d|\d{4}))$"
_PLAIN_FORMATS = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y")


def _parse(texts: pa.Array, *formats: str) -> np.ndarray:
    days = np.full(len(texts), np.nan)
    cells = texts.to_numpy(zero_copy_only=False)
    for date_format in formats:
        todo = np.isnan(days)
        days[todo] = days_since_1970(
            pd.Series(pd.to_datetime(cells[todo], format=date_format, errors="coerce"))
        )
    return days


def days_since_1970(moments: pd.Series) -> np.ndarray:
    """The local calendar day of each moment, NaN where it is missing."""
    days = moments.dt.tz_localize(None).to_numpy().astype("datetime64[D]")
    return np.where(np.isnat(days), np.nan, days.astype(np.int64))


def iso_dates(days: np.ndarray) -> np.ndarray:
    """`YYYY-MM-DD` for each day since 1970, and "" for NaN."""
    codes, distinct = pd.factorize(days)
    return np.append(distinct.astype(np.int64).astype("datetime64[D]").astype(str).astype(object), "")[codes]


def times_of_day(texts: pa.Array) -> np.ndarray:
    """What follows the date in each text, such as " 14:30", or ""."""
    matches = map(re.compile(_TIME).search, texts.to_pylist())
    return np.array([match[0] if match else "" for match in matches], dtype=object)


def _with_centuries(days: np.ndarray, has_short_year: np.ndarray, column: object) -> np.ndarray:
    """Moves two-digit years, which `strptime` reads as 1969 to 2068, to where they lie closest together."""
    short = np.flatnonzero(has_short_year & ~np.isnan(days))
    dates = days[short].astype(np.int64).astype("datetime64[D]")
    years = dates.astype("datetime64[Y]").astype(np.int64) + 1970
    distinct, this_year = np.unique(years), date.today().year
    if not (years > this_year).any():
        return days
    # The widest gap, counted round the century, parts the newest year from the oldest.
    newest = distinct[np.diff(distinct, append=distinct[0] + 100).argmax()]
    if distinct[0] > this_year and np.median(years) > this_year + _LIKELY_YEARS_AHEAD:
        newest = this_year
    months, too_late = dates.astype("datetime64[M]"), years > max(newest, 2000)
    days[short] = (dates - months + (months - 1200 * too_late).astype("datetime64[D]")).astype(np.int64)
    years -= 100 * too_late
    notify(
        f"Reading the two-digit years of {quote(column)} as {years.min()} to {years.max()}. "
        "If that is wrong, write them with four digits."
    )
    return days


def parse_dates(texts: pa.Array, column: object, date_format: str | None = None) -> np.ndarray:
    """Days since 1970 for trimmed texts, and NaN for whatever is not a date."""
    texts = pc.if_else(pc.less(pc.binary_length(texts), _LONGEST_DATE), texts, None)
    if date_format is None and not pc.any(pc.match_substring_regex(texts, _START)).as_py():
        return np.full(len(texts), np.nan)
    without_time = pc.replace_substring_regex(texts, _TIME, "")
    parts = pc.replace_substring_regex(without_time, r"[-/., ]+", " ")
    parts = pc.if_else(pc.match_substring_regex(parts, _SHAPE), parts, None)
    plain = _parse(parts, *_PLAIN_FORMATS)
    has_short_year = pc.invert(pc.match_substring_regex(parts, r"\d{4}")).fill_null(False).to_numpy(False)
    if date_format is not None:
        stated = _parse(without_time, date_format)
        stated = np.where(np.isnan(stated), _parse(texts, date_format), stated)
        has_short_year = np.where(np.isnan(stated), has_short_year, "%y" in date_format)
        return _with_centuries(np.where(np.isnan(stated), plain, stated), has_short_year, column)

    day_first, month_first = _parse(parts, "%d %m %Y", "%d %m %y"), _parse(parts, "%m %d %Y", "%m %d %y")
    lead = int(np.isnan(month_first).sum() - np.isnan(day_first).sum())
    differs = np.abs(day_first - month_first) > 0
    only_day_first = np.isnan(month_first) & ~np.isnan(day_first)
    only_month_first = np.isnan(day_first) & ~np.isnan(month_first)
    days = np.where(np.isnan(plain), day_first if lead > 0 else month_first, plain)
    unsettled = only_day_first.any() == only_month_first.any() and differs.any()
    if unsettled and np.isnan(days).mean() <= 0.5:
        raise InputError(
            f"Column {quote(column)} has the date {quote(texts[int(differs.argmax())])}, which could "
            'start with the day or the month. Say which with --date-format, such as "%d/%m/%Y" or "%m/%d/%Y".'
        )
    return _with_centuries(days, has_short_year, column)
