"""A table divided into the rows that train, choose and judge a model."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow.parquet
import tensorflow as tf

from tf_fair._checks import check_count
from tf_fair.data import (
    Schema,
    Task,
    fingerprint,
    get_column,
    is_streamed,
    notify,
    read_chunks,
    read_table,
    split,
    usable_rows,
)
from tf_fair.errors import InputError
from tf_fair.training import stream_parquet

Table: TypeAlias = pd.DataFrame | str | os.PathLike[str]

_SAMPLED_ROWS = 200_000
_LEAST_QUERIES = 5


@dataclasses.dataclass(frozen=True)
class Parts:
    """For a streamed file, the three frames divide a sample, and training reads all but the last two."""

    schema: Schema
    training: pd.DataFrame
    validation: pd.DataFrame
    test: pd.DataFrame
    fingerprint: str
    streamed_file: Path | None

    @property
    def training_rows(self) -> int:
        if self.streamed_file is None:
            return len(self.training)
        return _row_count(self.streamed_file) - len(self.validation) - len(self.test)

    def training_data(self, seed: int) -> pd.DataFrame | tf.data.Dataset:
        if self.streamed_file is None:
            return self.training
        held_out = self.validation.index.union(self.test.index)
        return stream_parquet(
            self.streamed_file,
            self.schema,
            keep=lambda piece: held_out.get_indexer(piece.index) < 0,
            seed=seed,
        )


def divide(data: Table, task: Task, fractions: Sequence[float], seed: int) -> Parts:
    """Two fractions leave the validation rows empty."""
    check_count("seed", seed, least=0)
    streamed_file, as_text = None, [*task.categorical, *task.text]
    if isinstance(data, pd.DataFrame):
        frame = data
    elif not isinstance(data, str | os.PathLike):
        raise InputError(f"`data` must be a DataFrame or a file's path, not {type(data).__name__}.")
    elif is_streamed(Path(data).expanduser()):
        streamed_file = Path(data).expanduser()
        frame = _sample(streamed_file, task, as_text, seed)
    else:
        frame = read_table(data, as_text=as_text)
    training, *validation, test = split(usable_rows(frame, task), task, fractions=fractions, seed=seed)
    schema = Schema.infer(training, task)
    return Parts(
        schema, training, validation[0] if validation else test[:0], test, fingerprint(frame), streamed_file
    )


def _row_count(path: Path) -> int:
    return int(pyarrow.parquet.read_metadata(path).num_rows)


def _sample(path: Path, task: Task, as_text: list[str], seed: int) -> pd.DataFrame:
    """Rows, or whole queries, chosen by a hash so that one pass over the file is usually enough."""
    count, wanted = _row_count(path), _SAMPLED_ROWS
    while True:
        pieces = read_chunks(path, as_text=as_text)
        sample = pd.concat(piece[_draws(piece, task, seed) % np.uint64(count) < wanted] for piece in pieces)
        if (
            task.query is None
            or wanted >= count
            or get_column(sample, task.query).nunique() >= _LEAST_QUERIES
        ):
            break
        wanted *= 2
    notify(
        f"{path.name} has {count:,} rows, so training streams it. A sample of {len(sample):,} gives the "
        "schema, any search and the held-out rows."
    )
    return sample


def _draws(piece: pd.DataFrame, task: Task, seed: int) -> np.ndarray:
    units = piece.index.to_series() if task.query is None else get_column(piece, task.query)
    if units.dtype.kind in "iuf":
        units = units.astype(float)  # A piece with a missing value reads whole numbers as floats.
    return pd.util.hash_array(pd.util.hash_pandas_object(units, index=False).to_numpy() + np.uint64(seed))
