"""Which cells are gaps: those that the user declares so, and words such as NA unless they name something."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd
import pyarrow as pa

from tf_fair.data._messages import notify, quote
from tf_fair.data.cells._distinct import MISSING_TOKENS, spelling_of

# North America or Namibia, a Thai province, a surname. The other missing tokens name nothing.
DOUBTFUL_WORDS = frozenset({"na", "nan", "null"})
_CLOSED_SET = re.compile(r"(?i)[-+.,\d]+|true|false|yes|no|[yntfmwx]|(fe)?male|(wo)?m[ae]n")


def could_name(texts: Collection[str]) -> bool:
    """Whether NA may be one more name beside these. Beside numbers, yes and no, or sexes it is a gap."""
    return not all(_CLOSED_SET.fullmatch(text) for text in texts if text.lower() not in MISSING_TOKENS)


def notify_gaps(column: object, texts: Collection[str]) -> None:
    """Names the words that are read as gaps in a column where they might have been meant as names."""
    if words := [text for text in texts if text.lower() in DOUBTFUL_WORDS | {"n/a"}]:
        notify(f"Reading {quote(words[0])} in {quote(column)} as missing. If it is a name, spell it out.")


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
            return series  # Vectors, or the lists and records of a dropped column.
        spellings = {spelling_of(value).lower() for value in missing}
        flagged = np.array([*(spelling_of(value).lower() in spellings for value in values), False])[codes]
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
