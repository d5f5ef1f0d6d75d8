"""The tables that a job is given: read whole, or sampled if they are too large for that."""

import os
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import tensorflow as tf

from tf_fair.data import Task, read_chunks, read_table
from tf_fair.data._frames import Frame, as_frame, is_table
from tf_fair.data._messages import notify
from tf_fair.data._names import get_column
from tf_fair.data.files._reading import row_count
from tf_fair.data.schema._units import written_out
from tf_fair.errors import InputError
from tf_fair.runs._datasets import read_dataset

Table: TypeAlias = Frame | tf.data.Dataset | str | os.PathLike[str]

_SAMPLED_ROWS = 200_000
_LEAST_QUERIES = 5


def load(table: Table, task: Task, argument: str) -> pd.DataFrame:
    """The whole table. A dataset may shuffle or draw anew on each pass, so load it once.

    A row with a count is written out, so that a job sees one row for each person.
    """
    return written_out(_read(table, task, argument), task)


def _read(table: Table, task: Task, argument: str) -> pd.DataFrame:
    if is_table(table):
        return as_frame(table, argument)
    if isinstance(table, tf.data.Dataset):
        return read_dataset(table, task, argument)
    if not isinstance(table, str | os.PathLike):
        raise InputError(
            f"`{argument}` must be a DataFrame, an Arrow table, a tf.data.Dataset or a file's path, not "
            f"{type(table).__name__}."
        )
    return read_table(table, **_reading(task))


def sample(path: Path, task: Task, seed: int) -> pd.DataFrame:
    """Rows, or whole queries, chosen by a hash so that one pass over the file is usually enough."""
    count, wanted = row_count(path), _SAMPLED_ROWS
    while True:
        pieces = read_chunks(path, **_reading(task))
        rows = pd.concat(piece[_draws(piece, task, seed) % np.uint64(count) < wanted] for piece in pieces)
        if task.query is None or wanted >= count or get_column(rows, task.query).nunique() >= _LEAST_QUERIES:
            break
        wanted *= 2
    notify(
        f"{path.name} has {count:,} rows, so training streams it. A sample of {len(rows):,} gives the "
        "schema, any search and the held-out rows."
    )
    return rows


def _reading(task: Task) -> dict[str, Any]:
    return {
        "as_text": [*task.categorical, *task.text],
        "identifiers": task.identifiers,
        "missing": task.missing,
    }


def _draws(piece: pd.DataFrame, task: Task, seed: int) -> np.ndarray:
    units = piece.index.to_series() if task.query is None else get_column(piece, task.query)
    if units.dtype.kind in "iuf":
        units = units.astype(float)  # A piece with a missing value reads whole numbers as floats.
    return pd.util.hash_array(pd.util.hash_pandas_object(units, index=False).to_numpy() + np.uint64(seed))
