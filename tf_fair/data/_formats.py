"""One reader for each file format. Text formats give columns of text, which `_conversion` then types."""

import bz2
import csv
import gzip
import io
import json
import lzma
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa

from tf_fair.data._grid import SAMPLE_ROWS, Row, find_table, usual_width
from tf_fair.data._limits import MAX_CELL_CHARACTERS, check_width
from tf_fair.data._messages import listing, notify, quote
from tf_fair.data._names import name_key
from tf_fair.errors import InputError

TextColumns = list[tuple[str, pa.ChunkedArray]]

COMPRESSIONS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
PARQUET_SUFFIXES = (".parquet", ".pq")
JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")
_SEPARATORS = "\t;,|"  # On a tie the earlier wins, since commas also occur inside cells.
_LETOR_LINE = re.compile(rb"(\xef\xbb\xbf)?(\s*#.*\n)*\s*[-+.\deE]+[ \t]+qid:")


@contextmanager
def open_file(path: Path) -> Iterator[tuple[IO[bytes], str]]:
    """The file's unpacked bytes, and the suffix that tells their format."""
    suffix = path.suffix.lower()
    if suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            names = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
            if any(member.flag_bits & 1 for member in archive.infolist()):
                raise InputError("The archive needs a password. Unpack it first.")
            if len(names) != 1:
                raise InputError(f"The archive holds {len(names)} files. Unpack the one with the table.")
            with archive.open(names[0]) as file:
                yield file, Path(names[0]).suffix.lower()
    else:
        with COMPRESSIONS.get(suffix, open)(path, "rb") as file:
            yield file, Path(path.stem).suffix.lower() if suffix in COMPRESSIONS else suffix


def _csv_rows(lines: Iterator[str], separator: str) -> Iterator[Row]:
    reader, finished = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True), 0
    try:
        for row in reader:
            finished = reader.line_num
            yield row
    except csv.Error as error:
        raise InputError(
            f"The row that starts on line {finished + 1} cannot be read ({error}). "
            'Close its quotes, and write a quote inside a quoted cell as "".'
        ) from None


def read_delimited(text: IO[str], separator: str | None, header_row: int | None) -> tuple[TextColumns, str]:
    """The columns, and the separator that was used."""
    # The csv module reads this, and not DuckDB, whose sniffer silently skips rows above an uneven one.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    sample = list(islice(text, SAMPLE_ROWS + (header_row or 0)))
    if any("\0" in line for line in sample):
        raise InputError(
            "It is not plain text. Save it as CSV in UTF-8, or name its --encoding, such as utf-16."
        )
    if sample and (stated := re.fullmatch(r'"?sep=(.)"?\s*', sample[0])):
        separator, sample[0] = separator or stated[1], "\n"
    if separator is None:
        table = sample[max((header_row or 1) - 1, 0) :]
        separator = max(
            _SEPARATORS, key=lambda mark: usual_width(map(len, csv.reader(table, delimiter=mark)))
        )
    return find_table(_csv_rows(chain(sample, text), separator), header_row), separator


def _worksheet_rows(worksheet: Any) -> Iterator[Row]:
    worksheet.reset_dimensions()  # Some programs record a wrong size, which would cut the table.
    width = 0
    for values in worksheet.iter_rows(values_only=True):
        width = max(width, len(values))
        yield ["" if value is None else str(value) for value in values] + [""] * (width - len(values))


def read_workbook(file: IO[bytes], sheet: str | None, header_row: int | None) -> TextColumns:
    import openpyxl

    with closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as workbook:
        if sheet is None:
            visible = [page for page in workbook.worksheets if page.sheet_state == "visible"]
            pages = [page for page in visible if any(map(any, _worksheet_rows(page)))] or visible
        else:
            pages = [page for page in workbook.worksheets if name_key(page.title) == name_key(sheet)]
        if not pages:
            raise InputError(
                f"It has no sheet {quote(sheet)}. Give --sheet one of {listing(workbook.sheetnames)}."
            )
        if len(pages) > 1:
            notify(f"Reading the first sheet of {listing(page.title for page in pages)}. --sheet picks one.")
        return find_table(_worksheet_rows(pages[0]), header_row)


def _json_cell(value: object) -> str:
    return "" if value is None else json.dumps(value) if isinstance(value, list) else str(value)


def _flatten(record: dict, prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key.strip(), _json_cell(value)


def read_json_lines(text: IO[str]) -> TextColumns:
    # Numbers stay text for now, so that long identifiers keep their digits.
    decoder = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)
    records, names = [], {}
    for number, line in enumerate(text, 1):
        if not line.strip():
            continue
        try:
            record = decoder.decode(line)
        except json.JSONDecodeError as error:
            raise InputError(
                f"Line {number} is not JSON ({error.msg}). Write one object on each line."
            ) from None
        if not isinstance(record, dict):
            raise InputError(f"Line {number} is not a JSON object. Write one object on each line.")
        records.append(dict(_flatten(record)))
        names.update(records[-1])
        check_width(len(names), "It")
    if not names:
        raise InputError("It is empty. Write one JSON object on each line.")
    return [
        (name, pa.chunked_array([[row.get(name, "") for row in records]], pa.large_string()))
        for name in names
    ]


def is_letor(file: IO[bytes]) -> bool:
    """Whether the first line has the form `2 qid:1 ...`. These files have no suffix of their own."""
    return bool(_LETOR_LINE.match(file.peek(4096)))  # type: ignore[attr-defined]


def read_letor(file: IO[bytes]) -> pd.DataFrame:
    """The columns `label`, `qid`, and `f1`, `f2`, ... after the file's own feature numbers."""
    from sklearn.datasets import load_svmlight_file

    content = io.BytesIO(b"\n".join(file.read().removeprefix(b"\xef\xbb\xbf").splitlines()))
    features, labels, queries = load_svmlight_file(content, query_id=True, zero_based=True)
    check_width(features.shape[1], "It")
    if len(queries) != len(labels):
        raise InputError(
            f"Only {len(queries):,} of its {len(labels):,} lines have a qid. Give every line one."
        )
    first = 0 if (features.indices == 0).any() else 1
    frame = pd.DataFrame(
        features[:, first:].toarray(), columns=[f"f{n}" for n in range(first, features.shape[1])]
    )
    return pd.concat([pd.DataFrame({"label": labels, "qid": queries}), frame], axis=1)
