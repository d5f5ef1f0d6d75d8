"""Reads a table from a file, as people really save them."""

import codecs
import csv
import io
import lzma
import os
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tf_fair.data import _formats
from tf_fair.data._conversion import Spelling, convert_columns
from tf_fair.data._limits import MAX_LOADED_ROWS, check_width
from tf_fair.data._messages import quote
from tf_fair.data._task import as_names
from tf_fair.errors import InputError

_DAMAGE = (
    *(EOFError, KeyError, SyntaxError, ValueError),
    *(csv.Error, lzma.LZMAError, zipfile.BadZipFile, zlib.error),
)
_UNREADABLE_SUFFIXES = (
    ".xls",
    ".xlsb",
    ".ods",
    ".numbers",
    ".json",
    ".pkl",
    ".feather",
    ".sav",
    ".dta",
    ".zst",
)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[IO[bytes], str]]:
    """Opens the file, and turns whatever goes wrong while it is read into one message that names it."""
    try:
        with _formats.open_file(path) as opened:
            yield opened
    except InputError as error:
        raise InputError(f"Cannot read {path}. {error}") from None
    except UnicodeError as error:
        raise InputError(
            f"Cannot read {path}. It is not {getattr(error, 'encoding', 'valid')} text. Name its "
            '--encoding: cp1252 for a CSV from Excel on Windows, utf-16 for its "Unicode text".'
        ) from None
    except (OSError, pa.ArrowException, *_DAMAGE) as error:
        cause = getattr(error, "strerror", None) or f"It is damaged, or not what its suffix says ({error})"
        raise InputError(f"Cannot read {path}. {cause}.") from error


def _spelling(
    as_text: str | Sequence[str] = (),
    decimal: str | None = None,
    date_format: str | None = None,
    missing: str | Sequence[str] = (),
) -> Spelling:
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
    return Spelling(as_names(as_text), decimal, date_format, as_names(missing))


def _text(file: IO[bytes], encoding: str) -> IO[str]:
    try:
        codec = codecs.lookup(encoding).name
        return io.TextIOWrapper(file, "utf-8-sig" if codec == "utf-8" else codec, newline="")
    except LookupError:
        raise InputError(f"--encoding {quote(encoding)} is unknown. Try utf-8, cp1252 or utf-16.") from None


def _separator(separator: str | None) -> str | None:
    separator = "\t" if separator in ("tab", r"\t") else separator
    if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
        raise InputError(
            f'--separator must be one character, such as ";", or "tab", but is {quote(separator)}.'
        )
    return separator


def _by_name(columns: _formats.TextColumns) -> dict[str, pa.ChunkedArray]:
    """Gives every column a name of its own, dropping only exact copies and empty, unnamed columns."""
    named: dict[str, pa.ChunkedArray] = {}
    for position, (header, cells) in enumerate(columns):
        name = header.strip() or f"Unnamed: {position}"
        if not header.strip() and not pc.any(pc.not_equal(pc.utf8_trim_whitespace(cells), "")).as_py():
            continue
        if name in named and not cells.equals(named[name]):
            raise InputError(
                f"Two columns are called {quote(name)}, and their cells differ. Rename one of them."
            )
        named[name] = cells
    return named


def _from_arrow(table: pa.Table, spelling: Spelling) -> pd.DataFrame:
    """Parquet has types of its own, so its text is parsed only if an option asks for that."""
    check_width(table.num_columns, "It")
    parses_text = spelling.decimal or spelling.date_format or spelling.missing
    columns: dict[str, pd.Series] = {}
    for name, cells in _by_name(list(zip(table.column_names, table.columns, strict=True))).items():
        if name.startswith("__index_level_"):
            continue
        values = cells.type.value_type if pa.types.is_dictionary(cells.type) else cells.type
        is_text = pa.types.is_string(values) or pa.types.is_large_string(values)
        if spelling.keeps_text(name) or (is_text and parses_text):
            columns |= convert_columns({name: cells.cast(pa.large_string())}, spelling, ".")
        else:
            series = cells.to_pandas(date_as_object=False)
            if pa.types.is_integer(values) and cells.null_count and (series.abs() >= 2**53).any():
                series = cells.cast(pa.large_string()).to_pandas()  # A float would round such identifiers.
            series = series.astype(float) if pa.types.is_decimal(values) else series
            columns[name] = spelling.blank_numbers(series) if spelling.missing else series
    return pd.DataFrame(columns)


def read_table(
    path: str | os.PathLike[str],
    *,
    as_text: str | Sequence[str] = (),
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
    date_format: str | None = None,
    header_row: int | None = None,
    sheet: str | None = None,
    missing: str | Sequence[str] = (),
) -> pd.DataFrame:
    """Reads a local CSV, TSV, Parquet, xlsx, JSON Lines or LETOR file, also from .gz, .bz2, .xz or .zip.

    Numbers, booleans and dates come back as such. Codes with leading zeros stay text. Every row that is not
    blank is kept, in order.

    Args:
        path: The file. It is never treated as a pattern or a URL.
        as_text: Columns to keep as they are written. Names that the file lacks are ignored.
        separator: The character between cells. By default the tab, semicolon, comma or bar that fits best.
        decimal: "." or ",". By default the mark that the file's numbers show.
        encoding: The encoding of a text file. A byte-order mark is skipped.
        date_format: A `strptime` format, such as "%d/%m/%Y". By default the order that the dates show.
        header_row: The row with the column names, counted from 1. By default the first below any title.
        sheet: The worksheet's name. By default the first that holds anything.
        missing: More values that mean "missing", such as "unknown" or "-999".

    Raises:
        InputError: The file cannot be read, or could be read in two ways. The message names the fix.
    """
    spelling, separator = _spelling(as_text, decimal, date_format, missing), _separator(separator)
    with _opened(Path(path).expanduser()) as (file, suffix):
        if suffix in _UNREADABLE_SUFFIXES:
            raise InputError(f"{suffix} files are not supported. Save it as .csv, .xlsx, .parquet or .jsonl.")
        if suffix in _formats.PARQUET_SUFFIXES:
            return _from_arrow(pq.ParquetFile(file).read(), spelling)
        usual_decimal: str | None = "."
        if suffix in (".xlsx", ".xlsm"):
            columns = _formats.read_workbook(file, sheet, header_row)
        elif suffix in _formats.JSON_LINES_SUFFIXES:
            with _text(file, encoding) as text:
                columns = _formats.read_json_lines(text)
        elif _formats.is_letor(file):
            return _from_arrow(pa.table(_formats.read_letor(file)), spelling)
        else:
            with _text(file, encoding) as text:
                columns, separator = _formats.read_delimited(text, separator, header_row)
            # Programs that write decimal commas separate cells with something else.
            usual_decimal = "." if separator == "," else None
        return pd.DataFrame(convert_columns(_by_name(columns), spelling, usual_decimal))


def read_chunks(
    path: str | os.PathLike[str], *, rows: int = 100_000, **options: Any
) -> Iterator[pd.DataFrame]:
    """Yields a table in pieces of at most `rows`, with a running index. A table without rows is one piece.

    Parquet is streamed. Other formats are read whole first, because their last line can decide what their
    first one means. The options are those of `read_table`.
    """
    if rows < 1:
        raise InputError(f"`rows` must be 1 or more, but is {rows}.")
    if Path(path).suffix.lower() not in _formats.PARQUET_SUFFIXES:
        frame = read_table(path, **options)
        yield from (frame.iloc[start : start + rows] for start in range(0, max(len(frame), 1), rows))
        return

    text_only = ("separator", "encoding", "header_row", "sheet")
    spelling = _spelling(**{name: value for name, value in options.items() if name not in text_only})
    with _opened(Path(path).expanduser()) as (file, _):
        parquet, start = pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False), 0
        for batch in parquet.iter_batches(rows):
            yield _from_arrow(pa.table(batch), spelling).set_axis(pd.RangeIndex(start, start + len(batch)))
            start += len(batch)
        if start == 0:
            yield _from_arrow(parquet.schema_arrow.empty_table(), spelling)


def is_streamed(path: Path) -> bool:
    """Whether training reads this file in pieces instead of loading it."""
    if path.suffix.lower() not in _formats.PARQUET_SUFFIXES:
        return False
    with _opened(path) as (file, _):
        return bool(pq.ParquetFile(file).metadata.num_rows > MAX_LOADED_ROWS)
