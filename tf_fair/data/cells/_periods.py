"""Months, quarters and weeks, which place a row in time as a date does."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from tf_fair.data.cells._dates import days_since_1970

_MONTH_FORMATS = ("%Y %m", "%m %Y", "%b %Y", "%B %Y", "%Y %b", "%Y %B")
_QUARTER = re.compile(r"(\d{4}) ?Q([1-4])|Q([1-4]) (\d{4})", re.IGNORECASE)


def first_days(texts: Sequence[str]) -> np.ndarray:
    """The day since 1970 on which each of `2024-07`, `Jul 2024`, `2024Q3` or `2024-W27` starts, else NaN."""
    parts = pd.Series([_as_month(re.sub(r"[-/., ]+", " ", text)) for text in texts], dtype=object)
    readings = [pd.to_datetime(parts, format=one, errors="coerce") for one in _MONTH_FORMATS]
    readings.append(pd.to_datetime(parts + " 1", format="%G W%V %u", errors="coerce"))
    return np.fmax.reduce([days_since_1970(reading) for reading in readings])


def _as_month(text: str) -> str:
    if quarter := _QUARTER.fullmatch(text):
        return f"{quarter[1] or quarter[4]} {3 * int(quarter[2] or quarter[3]) - 2}"
    return text.replace("Sept ", "Sep ")
