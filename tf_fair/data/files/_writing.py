"""Writes a table so that a failure loses nothing, and a spreadsheet runs nothing."""

import json
import os
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext, suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from tf_fair.data._frames import Frame, as_frame, is_table
from tf_fair.data._limits import MAX_WORKSHEET_CHARACTERS, MAX_WORKSHEET_ROWS
from tf_fair.data._messages import quote
from tf_fair.data.files._opening import COMPRESSIONS
from tf_fair.errors import InputError

_FORMULA_STARTS = ("=", "+", "-", "@")


def _as_list(value: object) -> object:
    """An array's own text would round its numbers, and leave most of them out."""
    if not isinstance(value, np.ndarray):
        return value
    return np.where(pd.isna(value), np.array(None), value).tolist()


def _defuse(value: object) -> object:
    """Puts an apostrophe before text that a spreadsheet would take for a formula."""
    if isinstance(value, np.ndarray):
        return json.dumps(_as_list(value), ensure_ascii=False, default=str)
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS) else value


def _write_delimited(frames: Iterable[pd.DataFrame], file: IO[bytes], separator: str) -> None:
    for index, frame in enumerate(frames):
        safe = frame.rename(columns=_defuse)
        for position, (_, series) in enumerate(frame.items()):
            if series.dtype.kind not in "biufMm":
                safe.isetitem(position, np.frompyfunc(_defuse, 1, 1)(series.to_numpy(dtype=object)))
        # With CRLF, as in RFC 4180, every Python version quotes both kinds of line break inside a cell.
        file.write(safe.to_csv(sep=separator, index=False, header=index == 0, lineterminator="\r\n").encode())


def _write_parquet(frames: Iterator[pd.DataFrame], file: IO[bytes]) -> None:
    tables = (pa.Table.from_pandas(frame.rename(columns=str), preserve_index=False) for frame in frames)
    first = next(tables)
    # A text column that starts with missing values has no type yet.
    schema = pa.schema(
        [field.with_type(pa.string()) if field.type == pa.null() else field for field in first.schema]
    )
    with pq.ParquetWriter(file, schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table.cast(schema))


def _plain_rows(frame: pd.DataFrame) -> list[list]:
    """Rows of Python values, with None for what is missing."""
    return [list(map(_as_list, row)) for row in frame.astype(object).where(frame.notna(), None).to_numpy()]


def _write_json_lines(frames: Iterable[pd.DataFrame], file: IO[bytes]) -> None:
    # DataFrame.to_json would round scores to 15 decimals, which can tie small ones.
    encoder = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=str)
    for frame in frames:
        names = list(map(str, frame.columns))
        for row in _plain_rows(frame):
            row = [str(cell) if isinstance(cell, float) and np.isinf(cell) else cell for cell in row]
            file.write(f"{encoder.encode(dict(zip(names, row, strict=True)))}\n".encode())


def _write_workbook(frames: Iterable[pd.DataFrame], file: IO[bytes]) -> None:
    import openpyxl
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, Cell

    workbook = openpyxl.Workbook(write_only=True)
    worksheet = workbook.create_sheet()

    def cell(value: object) -> object:
        # A worksheet keeps 15 digits of a number, and knows neither infinity nor time zones.
        is_long = isinstance(value, int) and abs(value) >= 10**15
        if not (
            isinstance(value, str | list)
            or is_long
            or value in (np.inf, -np.inf)
            or getattr(value, "tzinfo", False)
        ):
            return value
        if len(str(value)) > MAX_WORKSHEET_CHARACTERS or ILLEGAL_CHARACTERS_RE.search(str(value)):
            raise InputError(
                f"The text {quote(value)} does not fit a worksheet cell. Write .csv or .parquet."
            )
        text = Cell(worksheet, row=1, column=1, value=str(value))
        text.data_type, text.quotePrefix = "s", str(value).startswith(_FORMULA_STARTS)
        return text

    written = 0
    try:
        for index, frame in enumerate(frames):
            if (written := written + len(frame)) > MAX_WORKSHEET_ROWS:
                raise InputError(
                    f"A worksheet holds {MAX_WORKSHEET_ROWS:,} rows. Write .csv or .parquet instead."
                )
            for row in chain([list(map(str, frame.columns))] if index == 0 else [], _plain_rows(frame)):
                worksheet.append([cell(value) for value in row])
    except BaseException:
        worksheet.close()
        raise
    workbook.save(file)


_WRITERS: dict[str, Callable[[Iterator[pd.DataFrame], IO[bytes]], None]] = {
    ".csv": partial(_write_delimited, separator=","),
    ".tsv": partial(_write_delimited, separator="\t"),
    ".xlsx": _write_workbook,
    **dict.fromkeys((".parquet", ".pq"), _write_parquet),
    **dict.fromkeys((".jsonl", ".ndjson"), _write_json_lines),
}


def _pieces(table: Frame | Iterable[Frame]) -> Iterator[pd.DataFrame]:
    columns = None
    pieces = table if isinstance(table, Iterable) and not is_table(table) else [table]
    for frame in map(as_frame, pieces):
        if columns is not None and list(frame.columns) != columns:
            raise InputError("Every piece of a table needs the same columns, in the same order.")
        columns = list(frame.columns)
        yield frame
    if columns is None:
        raise InputError("There is no table to write. Pass at least one DataFrame, which may have no rows.")


def write_table(table: Frame | Iterable[Frame], path: str | os.PathLike[str]) -> None:
    """Writes a table, or its pieces in turn, without the index.

    The file appears only once it is complete, so a failure leaves an earlier one as it was. In CSV and TSV,
    text that starts with `=`, `+`, `-` or `@` gets a leading apostrophe; other formats keep it as it is.

    Args:
        table: A DataFrame, or several with the same columns.
        path: Its suffix picks the format: .csv, .tsv or .jsonl, each also with .gz, .bz2 or .xz, or else
            .parquet or .xlsx. Missing folders are made.
    """
    named = Path(path).expanduser()
    compress = COMPRESSIONS.get(named.suffix.lower())
    write = _WRITERS.get((Path(named.stem) if compress else named).suffix.lower())
    if write is None or (compress and write in (_write_parquet, _write_workbook)):
        raise InputError(
            f"Cannot write {named}. End its name in .csv, .csv.gz, .tsv, .jsonl, .parquet or .xlsx."
        )
    target = named.resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            with compress(file, "wb") if compress else nullcontext(file) as stream:
                write(_pieces(table), stream)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"Cannot write {named}. {getattr(error, 'strerror', None) or error}.") from error
    finally:
        with suppress(OSError):
            draft.unlink()
