"""Workbooks, JSON Lines and LETOR files."""

import io
import json
import re
from collections.abc import Iterator
from contextlib import closing
from typing import IO, Any

import pyarrow as pa

from tf_fair.data._limits import check_width
from tf_fair.data._messages import listing, notify, quote
from tf_fair.data._names import name_key
from tf_fair.data.files._grid import Row, TextColumns, find_table
from tf_fair.errors import InputError

_QUERY = re.compile(rb"\sqid:(\S+)")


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


def _in_order(line: bytes) -> bytes:
    label, *features = line.split()
    return b" ".join([label, *sorted(features, key=lambda feature: int(feature.partition(b":")[0]))])


def read_letor(file: IO[bytes]) -> pa.Table:
    """The columns `label`, `qid` as text, and `f1`, `f2`, ... after the file's own feature numbers."""
    from sklearn.datasets import load_svmlight_file

    lines, queries = [], []
    for number, line in enumerate(file.read().removeprefix(b"\xef\xbb\xbf").splitlines(), 1):
        if line := line.partition(b"#")[0].strip():
            if not (query := _QUERY.search(line)):
                raise InputError(f"Line {number} has no qid. Give every line one.")
            lines.append(line[: query.start()] + line[query.end() :])
            queries.append(query[1].decode())
    try:
        features, labels = load_svmlight_file(io.BytesIO(b"\n".join(lines)), zero_based=True)
    except ValueError:
        # scikit-learn needs each line's features in order, and sorting them all is slower than reading.
        features, labels = load_svmlight_file(io.BytesIO(b"\n".join(map(_in_order, lines))), zero_based=True)
    check_width(features.shape[1], "It")
    first = 0 if (features.indices == 0).any() else 1
    columns = {f"f{n}": values for n, values in enumerate(features[:, first:].toarray().T, first)}
    return pa.table({"label": labels, "qid": pa.array(queries, pa.large_string()), **columns})
