"""Finds the table in the rows of a CSV file or worksheet, which may also hold a title and blank rows."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

import numpy as np
import pyarrow as pa

from tf_fair.data._limits import check_width
from tf_fair.data._messages import listing, notify, quote
from tf_fair.data.cells._numbers import parse_numbers
from tf_fair.errors import InputError

Row = list[str]
TextColumns = list[tuple[str, pa.ChunkedArray]]
SAMPLE_ROWS = 100
_BATCH_ROWS = 5_000
_TOTALS = {"total", "totals", "grand total", "sum"}


def extent(row: Row) -> int:
    """The position of the last cell that is not blank, counted from 1."""
    return next((position for position in range(len(row), 0, -1) if row[position - 1].strip()), 0)


def usual_width(widths: Iterable[int]) -> tuple[int, int]:
    """How many rows share the commonest width above one, and that width."""
    return max(((count, width) for width, count in Counter(widths).items() if width > 1), default=(0, 1))


def _find_header(sample: Sequence[Row]) -> int:
    """The index of the first row that fills most of the table's width. Titles and group headings do not."""
    _, width = usual_width(map(extent, sample))
    filled = [index for index, row in enumerate(sample) if extent(row)]
    if not filled:
        raise InputError("It is empty. Save it again, with a header and one row per person.")

    def is_header(row: Row) -> bool:
        names, reach = sum(bool(cell.strip()) for cell in row), extent(row)
        is_wide = reach >= width or names == width - 1 > 2
        return is_wide and (names > reach / 2 or (names == 1 and reach == 2 and len(row) == 2))

    index = next((index for index in filled if is_header(sample[index])), filled[0])
    names = [cell.strip() for cell in sample[index] if cell.strip()]
    is_number = ~np.isnan(parse_numbers(pa.array(names), "."))
    if is_number.all():
        raise InputError(
            f"Row {index + 1} holds numbers where the column names should be: {listing(names, 4)}. "
            "Add a header, or point to it with --header-row."
        )
    if index > filled[0]:
        notify(f"Taking row {index + 1} as the header, and skipping those above. --header-row changes that.")
    elif is_number.any():
        example = quote(names[int(is_number.argmax())])
        notify(f"Taking {example} as a column name. If row {index + 1} is data, add a header above it.")
    return index


def _data_rows(rows: Iterable[Row], header_row: int, width: int) -> Iterator[Row]:
    """The rows below the header, at its width, without the blank ones."""
    short, emptied, pending, last = [], 0, 0, [""]
    for number, row in enumerate(rows, header_row + 1):
        if not (row and row[0].strip()) and not extent(row) and not (width == 1 and row == [""]):
            pending += width == 1 or len(row) > 1
            continue
        if pending:
            # In a table of one column, a blank line is how a missing value is saved.
            yield from [[""]] * (pending if width == 1 else 0)
            emptied, pending = emptied + pending * (width > 1), 0
        if len(row) != width:
            if extent(row) > width:
                raise InputError(
                    f"Row {number} has {extent(row)} cells, but the header (row {header_row}) has {width}. "
                    "Put quotes around cells that contain the separator, name every column, "
                    "or set --separator or --header-row."
                )
            if len(row) < width:
                short.append(number)
            row = (row + [""] * width)[:width]
        yield (last := row)

    if short:
        notify(
            f"Row {short[0]} has fewer cells than the header ({len(short):,} such rows in all). "
            "The last columns count as missing there; check that the file was not cut off."
        )
    if emptied:
        notify(f"Skipping {emptied:,} rows between the data whose cells are all empty.")
    first_text = next((cell for cell in last if cell.strip()), "")
    if first_text.strip(" :").lower() in _TOTALS:
        notify(f"The last row, {quote(first_text)}, is read as a person. Delete it if it holds totals.")


def find_table(rows: Iterator[Row], header_row: int | None) -> TextColumns:
    """Each column's name and cells. `header_row` counts from 1, blank rows included."""
    sample = list(islice(rows, max(SAMPLE_ROWS, header_row or 0)))
    if header_row is None:
        header_row = _find_header(sample) + 1
    elif not 1 <= header_row <= len(sample) or not extent(sample[header_row - 1]):
        raise InputError(f"--header-row is {header_row}, but that row is empty or absent. Rows count from 1.")
    header = sample[header_row - 1]
    width = extent(header)
    check_width(width, "It")

    data = _data_rows(chain(sample[header_row:], rows), header_row, width)
    batches: list[list[pa.Array]] = [[] for _ in range(width)]
    while batch := list(islice(data, _BATCH_ROWS)):
        for column, cells in zip(batches, zip(*batch, strict=True), strict=True):
            column.append(pa.array(cells, pa.large_string()))
    return [
        (name, pa.chunked_array(cells, pa.large_string()))
        for name, cells in zip(header, batches, strict=False)
    ]
