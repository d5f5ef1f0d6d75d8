"""Gives the text columns of a file their types, and stops where a spelling could mean two things."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tf_fair.data._messages import notify, quote
from tf_fair.data._names import IDENTIFIER_NAME, as_names, name_key
from tf_fair.data.cells._dates import iso_dates, parse_dates, times_of_day
from tf_fair.data.cells._distinct import MISSING_TOKENS
from tf_fair.data.cells._missing import DOUBTFUL_WORDS, blank, could_name, notify_gaps
from tf_fair.data.cells._numbers import has_leading_zeros, parse_numbers, readings
from tf_fair.errors import InputError

_LIST_NAME = re.compile(r"(?i)qid|query|list")


@dataclass(frozen=True)
class Spelling:
    """What the user has said about how cells are written. `read_table` describes the options."""

    as_text: Collection[str]
    identifiers: Collection[str]
    decimal: str | None
    date_format: str | None
    missing: Collection[str]

    @classmethod
    def of(
        cls,
        as_text: str | Sequence[str] = (),
        identifiers: str | Sequence[str] = (),
        decimal: str | None = None,
        date_format: str | None = None,
        missing: str | Sequence[str] = (),
    ) -> "Spelling":
        if decimal not in (None, ".", ","):
            raise InputError(f'--decimal must be "." or ",", but is {quote(decimal)}.')
        if date_format is not None:
            try:
                pd.to_datetime([""], format=date_format, errors="coerce")
                is_valid = "%y" in date_format.lower()
            except ValueError:
                is_valid = False
            if not is_valid:
                raise InputError(f'--date-format must look like "%d/%m/%Y", but is {quote(date_format)}.')
        return cls(as_names(as_text), as_names(identifiers), decimal, date_format, as_names(missing))

    def identifies(self, name: str) -> bool:
        return name_key(name) in map(name_key, self.identifiers)

    def keeps_text(self, name: str) -> bool:
        return name_key(name) in map(name_key, self.as_text)

    def is_missing(self, cells: pa.ChunkedArray, tokens: Collection[str] = ()) -> pa.ChunkedArray:
        """Flags the cells that are one of `tokens`, or that the user has declared missing."""
        known = pa.array([*tokens, *(token.strip().lower() for token in self.missing)], pa.large_string())
        return pc.is_in(pc.utf8_lower(pc.utf8_trim_whitespace(cells)), known)


class _TextColumn:
    """A column's distinct, trimmed texts, and the numbers that they all are under each decimal mark."""

    def __init__(self, name: str, cells: pa.ChunkedArray, spelling: Spelling) -> None:
        self.name, self.cells, self.spelling = name, cells, spelling
        trimmed = pc.if_else(spelling.is_missing(cells, MISSING_TOKENS), None, pc.utf8_trim_whitespace(cells))
        encoded = trimmed.combine_chunks().dictionary_encode()
        self.texts, self.codes = encoded.dictionary, encoded.indices
        self.numbers = {
            mark: values
            for mark, values in ({} if self._is_code() else readings(self.texts)).items()
            if not np.isnan(values).any() and spelling.decimal in (None, mark)
        }

    def _is_code(self) -> bool:
        """Whether numbers would lose leading zeros or a long identifier's end, or merge 1.1 and 1.10."""
        is_long = pc.all(pc.match_substring_regex(self.texts, r"^-?\d+$")).as_py() and (
            pc.max(pc.utf8_length(self.texts)).as_py() > 15
        )
        is_named_so = IDENTIFIER_NAME.search(self.name) or _LIST_NAME.fullmatch(self.name)
        if is_named_so or pc.all(pc.match_substring_regex(self.texts, r"^\d+\.[1-9]\d*$")).as_py():
            numbers = parse_numbers(self.texts, ".")
            if len(pd.unique(numbers)) < len(numbers) and not np.isnan(numbers).any():
                return True
        return is_long or has_leading_zeros(self.texts)

    def gap_words(self) -> list[str]:
        """How the missing cells are written, apart from those that the user has declared."""
        gaps = self.cells.filter(self.codes.is_null()).unique()
        return pc.utf8_trim_whitespace(
            gaps.filter(pc.invert(self.spelling.is_missing(gaps, [""])))
        ).to_pylist()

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
        return self._per_row(values.astype(np.int64) if is_whole else values)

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

    def _as_values(self, evidence: Collection[str], usual_decimal: str | None) -> pd.Series | None:
        if (self.spelling.date_format or not self.numbers) and (dates := self._as_dates()) is not None:
            return dates
        if self.numbers:
            return self._as_numbers(evidence, usual_decimal)
        lowered = pc.utf8_lower(self.texts[:20]).to_pylist()
        if len(self.texts) < 20 and set(lowered) <= {"true", "false"}:
            flags = self._per_row([text == "true" for text in lowered])
            return flags.astype("boolean") if self.codes.null_count else flags
        return None

    def _as_names(self) -> pd.Series:
        """Text in which a word such as NA stays, for the schema to tell a group or query from a gap."""
        is_missing = self.spelling.is_missing(self.cells, MISSING_TOKENS - DOUBTFUL_WORDS)
        return pc.if_else(is_missing, None, pc.utf8_trim_whitespace(self.cells)).to_pandas()

    def _has_doubtful_names(self, file_gaps: Collection[str] = ()) -> bool:
        words = DOUBTFUL_WORDS.intersection(map(str.lower, self.gap_words()))
        if not words or not could_name(texts := self.texts.to_pylist()):
            return False
        return all(map(str.isupper, texts)) or bool(words.difference(file_gaps))

    def convert(
        self, evidence: Collection[str], usual_decimal: str | None, file_gaps: Collection[str]
    ) -> pd.Series:
        if (values := self._as_values(evidence, usual_decimal)) is not None:
            return blank(values, self.spelling.missing) if self.numbers else values
        # A caller who lists the identifiers has said which columns hold names.
        if not self.spelling.identifiers and self._has_doubtful_names(file_gaps):
            return self._as_names()
        return self._per_row(self.texts)

    def convert_identifiers(self, evidence: Collection[str], usual_decimal: str | None) -> pd.Series:
        """Typed only where that is beyond doubt, and keeps different texts apart."""
        try:
            values = self._as_values(evidence, usual_decimal)
        except InputError:
            values = None
        if values is None and self._has_doubtful_names():
            return self._as_names()
        notify_gaps(self.name, self.gap_words())
        is_faithful = values is not None and values.nunique() == len(self.texts)
        return blank(values if is_faithful else self._per_row(self.texts), self.spelling.missing)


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
    measured = [column for name, column in typed.items() if column.numbers and not spelling.identifies(name)]
    evidence = {next(iter(column.numbers)) for column in measured if len(column.numbers) == 1}
    file_gaps = {word.lower() for column in measured for word in column.gap_words()}

    def convert(name: str, cells: pa.ChunkedArray) -> pd.Series:
        if name not in typed:
            return pc.if_else(spelling.is_missing(cells, [""]), None, cells).to_pandas()
        if spelling.identifies(name):
            return typed[name].convert_identifiers(evidence, usual_decimal)
        return typed[name].convert(evidence, usual_decimal, file_gaps)

    return {name: convert(name, cells) for name, cells in columns.items()}
