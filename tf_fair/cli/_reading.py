"""DATA on the command line: a file or a known data set."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from tf_fair.cli._options import Spelling, given
from tf_fair.data import DATASET_NAMES, Task, listing, load_dataset, read_chunks, read_table
from tf_fair.errors import InputError


def known_dataset(data: str) -> tuple[pd.DataFrame, Task] | None:
    """A file of the same name wins."""
    path = Path(data).expanduser()
    if path.is_file():
        return None
    if data.lower() in DATASET_NAMES:
        return load_dataset(data.lower())
    if not path.exists() and not path.suffix:
        raise InputError(
            f"There is no file {path}, and the known data sets are {listing(DATASET_NAMES, 20)}."
        )
    return None


def whole_table(
    data: str, spelling: Spelling, as_text: Sequence[str] = ()
) -> tuple[pd.DataFrame, Task | None]:
    return known_dataset(data) or (read_table(data, as_text=as_text, **given(spelling)), None)


def table_pieces(data: str, spelling: Spelling, as_text: Sequence[str]) -> Iterator[pd.DataFrame]:
    known = known_dataset(data)
    return iter([known[0]]) if known else read_chunks(data, as_text=as_text, **given(spelling))
