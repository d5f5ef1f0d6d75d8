"""CSV and its relatives. Python's csv module splits them; this checks that no row is lost on the way."""

import csv
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import IO

from tf_fair.data._limits import MAX_CELL_CHARACTERS
from tf_fair.data._messages import notify, quote
from tf_fair.data.files._grid import SAMPLE_ROWS, Row, TextColumns, extent, find_table, usual_width
from tf_fair.errors import InputError

_SEPARATORS = "\t;,|"  # On a tie the earlier wins, since commas also occur inside cells.
_QUOTING = 'Put quotes around a cell that holds a quote, and write that one as "".'
_TOO_LONG = (
    f"A cell has more than {MAX_CELL_CHARACTERS:,} characters, which is the limit. "
    "Shorten it, or close the quote that opens it."
)


def check_separator(separator: str | None) -> str | None:
    separator = "\t" if separator in ("tab", r"\t") else separator
    if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
        raise InputError(
            f'--separator must be one character, such as ";", or "tab", but is {quote(separator)}.'
        )
    return separator


def _check_quotes(row: Row, first_line: int, separator: str, width: int) -> None:
    """Two stray quotes turn all between them into one cell, whose lines then have the shape of whole rows."""
    spanning = [cell for cell in row if "\n" in cell or "\r" in cell]
    joined = separator.join(cell if cell in spanning else "" for cell in row)
    lines = [line for line in re.split("[\r\n]", joined) if line]
    whole = sum(
        line.rstrip(separator).count(separator) < width <= line.count(separator) + 1 for line in lines
    )
    if width == 1 or whole < max(2, 0.8 * len(lines)):
        return
    problem = (
        f"A quote on line {first_line} makes one cell of {len(lines):,} lines that look like rows. {_QUOTING}"
    )
    is_prose = all(cell.count(separator) == cell.count(f"{separator} ") for cell in spanning)
    if len(lines) > (10 if is_prose else 2) or (separator == "\t" and not is_prose):
        raise InputError(problem)
    if not is_prose:
        notify(problem)


def _rows(lines: Iterator[str], separator: str) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    finished, width = 0, 1
    try:
        for row in reader:
            if reader.line_num > finished + 1:
                _check_quotes(row, finished + 1, separator, width)
            elif len(row) > width:
                width = max(width, extent(row))
            finished = reader.line_num
            yield row
    except csv.Error as error:
        cause = _TOO_LONG if "field limit" in str(error) else f"Its quotes do not close ({error}). {_QUOTING}"
        raise InputError(f"The row that starts on line {finished + 1} cannot be read. {cause}") from None


def read_delimited(text: IO[str], separator: str | None, header_row: int | None) -> tuple[TextColumns, str]:
    """The columns, and the separator that was used."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    sample = list(islice(text, SAMPLE_ROWS + (header_row or 0)))
    if any("\0" in line for line in sample):
        raise InputError(
            "It is not plain text. Save it as CSV in UTF-8, or name its --encoding, such as utf-16."
        )
    if sample and (stated := re.fullmatch(r'"?sep=(.)"?\s*', sample[0])):
        separator, sample[0] = separator or stated[1], "\n"
    if separator is None:
        # csv.Sniffer fails below a title, and takes decimal commas for separators.
        table = [
            line[: MAX_CELL_CHARACTERS // SAMPLE_ROWS]
            for line in sample[max((header_row or 1) - 1, 0) :][:SAMPLE_ROWS]
        ]
        separator = max(
            _SEPARATORS, key=lambda mark: usual_width(map(len, csv.reader(table, delimiter=mark)))
        )
    return find_table(_rows(chain(sample, text), separator), header_row), separator
