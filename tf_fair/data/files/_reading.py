"""Reads a table from a file, as people really save them."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tf_fair.data import _limits
from tf_fair.data._messages import quote
from tf_fair.data.cells._missing import blank
from tf_fair.data.files._conversion import Spelling, convert_columns
from tf_fair.data.files._delimited import check_separator, read_delimited
from tf_fair.data.files._formats import read_json_lines, read_letor, read_workbook
from tf_fair.data.files._grid import TextColumns
from tf_fair.data.files._opening import STANDARD_INPUT, decode, naming_errors, open_file
from tf_fair.data.files._parquet import count_rows, is_parquet, open_folder, pieces
from tf_fair.errors import InputError


def _by_name(columns: TextColumns) -> dict[str, pa.ChunkedArray]:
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


def from_arrow(table: pa.Table, spelling: Spelling) -> pd.DataFrame:
    """Parquet has types of its own, so its text is parsed only if an option asks for that."""
    _limits.check_width(table.num_columns, "It")
    parses_text = spelling.decimal or spelling.date_format or spelling.missing
    columns: dict[str, pd.Series] = {}
    for name, cells in _by_name(list(zip(table.column_names, table.columns, strict=True))).items():
        if name.startswith("__index_level_"):
            continue
        values = cells.type.value_type if pa.types.is_dictionary(cells.type) else cells.type
        is_text = pa.types.is_string(values) or pa.types.is_large_string(values)
        if (spelling.keeps_text(name) and not pa.types.is_nested(values)) or (is_text and parses_text):
            columns |= convert_columns({name: cells.cast(pa.large_string())}, spelling, ".")
        else:
            series = cells.to_pandas(date_as_object=False)
            if pa.types.is_integer(values) and cells.null_count and (series.abs() >= 2**53).any():
                series = cells.cast(pa.large_string()).to_pandas()  # A float would round such identifiers.
            series = series.astype(float) if pa.types.is_decimal(values) else series
            columns[name] = blank(series, spelling.missing)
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
    identifiers: str | Sequence[str] = (),
) -> pd.DataFrame:
    """Reads a local CSV, TSV, Parquet, xlsx, JSON Lines or LETOR file, also from .gz, .bz2, .xz or .zip.

    Numbers, booleans and dates come back as such. Codes with leading zeros stay text. Every row that is not
    blank is kept, in order.

    Args:
        path: The file, a folder of Parquet files, or "-" for standard input. Never a pattern or a URL.
        as_text: Columns to keep as they are written. Names that the file lacks are ignored.
        separator: The character between cells. By default the tab, semicolon, comma or bar that fits best.
        decimal: "." or ",". By default the mark that the file's numbers show.
        encoding: The encoding of a text file. UTF-8's byte-order mark overrides it.
        date_format: A `strptime` format, such as "%d/%m/%Y". By default the order that the dates show.
        header_row: The row with the column names, counted from 1. By default the first below any title.
        sheet: The worksheet's name. By default the first that holds anything.
        missing: More values that mean "missing", such as "unknown" or "-999".
        identifiers: The columns that name queries or groups. They stay text if a type would merge two of
            their values, such as 1.1 and 1.10, or lose one, such as NA.

    Raises:
        InputError: The file cannot be read, or could be read in two ways. The message names the fix.
    """
    spelling, separator = (
        Spelling.of(as_text, identifiers, decimal, date_format, missing),
        check_separator(separator),
    )
    path = Path(path).expanduser()
    with naming_errors(path):
        if str(path) != STANDARD_INPUT and path.is_dir():
            return from_arrow(open_folder(path).to_table(), spelling)
        with open_file(path) as (file, suffix):
            if suffix == ".parquet":
                return from_arrow(pq.ParquetFile(file).read(), spelling)
            if suffix == ".letor":
                table = read_letor(file)
                queries = convert_columns({"qid": table["qid"]}, replace(spelling, identifiers=["qid"]), ".")
                return from_arrow(table, spelling).assign(**queries)
            usual_decimal: str | None = "."
            if suffix == ".xlsx":
                columns = read_workbook(file, sheet, header_row)
            elif suffix == ".jsonl":
                with decode(file, encoding) as text:
                    columns = read_json_lines(text)
            else:
                with decode(file, encoding) as text:
                    columns, separator = read_delimited(text, separator, header_row)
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
    path = Path(path).expanduser()
    with naming_errors(path):
        can_stream = is_parquet(path)
    if not can_stream:
        frame = read_table(path, **options)
        yield from (frame.iloc[start : start + rows] for start in range(0, max(len(frame), 1), rows))
        return

    text_only = ("separator", "encoding", "header_row", "sheet")
    spelling, start = (
        Spelling.of(**{name: value for name, value in options.items() if name not in text_only}),
        0,
    )
    with naming_errors(path):
        for piece in pieces(path, rows):
            yield from_arrow(piece, spelling).set_axis(pd.RangeIndex(start, start + len(piece)))
            start += len(piece)


def row_count(path: Path) -> int:
    """The rows of a Parquet file or folder, which are known without reading them."""
    with naming_errors(path):
        return count_rows(path)


def is_streamed(path: Path) -> bool:
    """Whether training reads this file or folder in pieces instead of loading it."""
    with naming_errors(path):
        return is_parquet(path) and count_rows(path) > _limits.MAX_LOADED_ROWS
