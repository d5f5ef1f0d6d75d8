"""Gives the text columns of a file their types, and stops where a spelling could mean two things."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tf_fair.data._cells import MISSING_TOKENS
from tf_fair.data._dates import iso_dates, parse_dates, times_of_day
from tf_fair.data._messages import notify, quote
from tf_fair.data._names import name_key
from tf_fair.data._numbers import has_leading_zeros, readings
from tf_fair.errors import InputError


@dataclass(frozen=True)
class Spelling:
    """What the user has said about how cells are written. `read_table` describes the options."""

    as_text: Collection[str]
    decimal: str | None
    date_format: str | None
    missing: Collection[str]

    def keeps_text(self, name: str) -> bool:
        return name_key(name) in map(name_key, self.as_text)

    def is_missing(self, cells: pa.ChunkedArray, tokens: Collection[str] = ()) -> pa.ChunkedArray:
        """Flags the cells that are one of `tokens`, or that the user has declared missing."""
        known = pa.array([*tokens, *(token.strip().lower() for token in self.missing)], pa.large_string())
        return pc.is_in(pc.utf8_lower(pc.utf8_trim_whitespace(cells)), known)

    def blank_numbers(self, series: pd.Series) -> pd.Series:
        """Blanks the numbers that the user has declared missing, so that -999 also covers -999.0."""
        declared = series.isin(
            pd.to_numeric(pd.Series(list(self.missing), dtype=object), errors="coerce").dropna()
        )
        return series.mask(declared) if declared.any() else series


class _TextColumn:
    """A column's distinct, trimmed texts, and the numbers that they all are under each decimal mark."""

    def __init__(self, name: str, cells: pa.ChunkedArray, spelling: Spelling) -> None:
        self.name, self.spelling = name, spelling
        trimmed = pc.if_else(spelling.is_missing(cells, MISSING_TOKENS), None, pc.utf8_trim_whitespace(cells))
        encoded = trimmed.combine_chunks().dictionary_encode()
        self.texts, self.codes = encoded.dictionary, encoded.indices
        self.numbers = {
            mark: values
            for mark, values in ({} if self._is_code() else readings(self.texts)).items()
            if not np.isnan(values).any() and spelling.decimal in (None, mark)
        }

    def _is_code(self) -> bool:
        """Whether a number would lose leading zeros, or the last digits of a long identifier."""
        is_long = pc.all(pc.match_substring_regex(self.texts, r"^-?\d+$")).as_py() and (
            pc.max(pc.utf8_length(self.texts)).as_py() > 15
        )
        return is_long or has_leading_zeros(self.texts)

    def _per_row(self, per_text: object) -> pd.Series:
        return pa.array(per_text).take(self.codes).to_pandas()

    def _as_numbers(self, evidence: Collection[str], usual_decimal: str | None) -> pd.Series:
        values = next(iter(self.numbers.values()))
        if len(self.numbers) == 2 and (differs := self.numbers["."] != self.numbers[","]).any():
            example = self.texts[int(differs.argmax())].as_py()
            doubt = f"The mark in {quote(example)} in {quote(self.name)} could mean decimals or thousands."
            mark = next(iter(evidence)) if len(evidence) == 1 else usual_decimal
            if mark is None:
                raise InputError(f'{doubt} Name the decimal mark with --decimal "." or --decimal ",".')
            if len(evidence) != 1 and "," in example:
                notify(f'{doubt} Reading it as thousands; --decimal "," changes that.')
            values = self.numbers[mark]
        is_whole = len(values) and np.all(np.abs(values) < 2**53) and not np.any(values % 1)
        return self.spelling.blank_numbers(self._per_row(values.astype(np.int64) if is_whole else values))

    def _as_dates(self) -> pd.Series | None:
        days = parse_dates(self.texts, self.name, self.spelling.date_format)
        is_date = ~np.isnan(days)
        if is_date.sum() <= len(days) / 2:
            return None
        times = times_of_day(self.texts)
        if is_date.all() and not any(time.strip("T0:., ") for time in times):
            return self._per_row(days.astype(np.int64).astype("datetime64[D]").astype("datetime64[s]"))
        # Times of day stay, since they may tell queries apart. So do stray cells, for the schema to report.
        return self._per_row(np.where(is_date, iso_dates(days) + times, self.texts.to_pylist()))

    def convert(self, evidence: Collection[str], usual_decimal: str | None) -> pd.Series:
        if (self.spelling.date_format or not self.numbers) and (dates := self._as_dates()) is not None:
            return dates
        if self.numbers:
            return self._as_numbers(evidence, usual_decimal)
        lowered = pc.utf8_lower(self.texts[:20]).to_pylist()
        if len(self.texts) < 20 and set(lowered) <= {"true", "false"}:
            flags = self._per_row([text == "true" for text in lowered])
            return flags.astype("boolean") if self.codes.null_count else flags
        return self._per_row(self.texts)


def convert_columns(
    columns: Mapping[str, pa.ChunkedArray], spelling: Spelling, usual_decimal: str | None
) -> dict[str, pd.Series]:
    """Types each column.

    A column such as 1.234 takes its decimal mark from the file's other numbers, and failing that from
    `usual_decimal`, the mark that the format implies.
    """
    typed = {
        name: _TextColumn(name, cells, spelling)
        for name, cells in columns.items()
        if not spelling.keeps_text(name)
    }
    evidence = {next(iter(column.numbers)) for column in typed.values() if len(column.numbers) == 1}
    return {
        name: typed[name].convert(evidence, usual_decimal)
        if name in typed
        else pc.if_else(spelling.is_missing(cells, [""]), None, cells).to_pandas()
        for name, cells in columns.items()
    }
