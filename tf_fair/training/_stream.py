"""Training from a `tf.data.Dataset`, a window of rows at a time, so that memory stays bounded."""

import math
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import tensorflow as tf

from tf_fair.data import Schema
from tf_fair.data._names import find_columns, get_column
from tf_fair.data.files._parquet import files_of
from tf_fair.errors import InputError
from tf_fair.layers import TableInput
from tf_fair.metrics import PositionBias
from tf_fair.training._datasets import join_rows, pieces, read_pieces
from tf_fair.training._inputs import Data, as_rows, first_batches, refuse_beside_dataset
from tf_fair.training._rows import Columns, NoLabelledRowsError, Rows
from tf_fair.training._tables import optional_names, target_names

_WINDOW_ROWS = 2**17


def stream_parquet(
    path: str | os.PathLike[str],
    schema: Schema,
    *,
    keep: Callable[[pd.DataFrame], np.ndarray] | None = None,
    seed: int = 0,
) -> tf.data.Dataset:
    """A dataset for `fit` that reads a Parquet file or folder of any size in pieces.

    Each pass visits the file's row groups in a new order. A batch only mixes rows that are read close
    together, so shuffle a file that is sorted by label or group before you train on it.

    Args:
        path: The file or folder.
        schema: Describes its columns. Infer it from a sample of the training rows.
        keep: Says which rows of a piece to train on. The piece's index is its rows' numbers in the file.
        seed: Seeds the order of the row groups.
    """
    import pyarrow.parquet

    random = np.random.default_rng(seed)
    try:
        files = files_of(Path(path))
        headers = [*pyarrow.parquet.read_schema(files[0][0]).names, *files[0][1]]
        row_groups = [
            (file, keys, number, metadata.row_group(number).num_rows)
            for file, keys in files
            for metadata in [pyarrow.parquet.read_metadata(file)]
            for number in range(metadata.num_row_groups)
        ]
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path} as a Parquet file: {error}") from error
    targets = target_names(schema) + optional_names(schema, headers)
    needed = find_columns(
        pd.DataFrame(columns=headers),
        list(dict.fromkeys([*(column.name for column in schema.features), *targets])),
    )
    starts = np.cumsum([0, *(rows for *_, rows in row_groups)]).tolist()

    def frames() -> Iterator[pd.DataFrame]:
        for index in random.permutation(len(row_groups)).tolist():
            (name, keys, number, _), start = row_groups[index], starts[index]
            # `keep` may look at any column.
            columns = [column for column in needed if column not in keys] if keep is None else None
            with pyarrow.parquet.ParquetFile(name, buffer_size=2**20, pre_buffer=False) as file:
                for piece in file.iter_batches(_WINDOW_ROWS // 4, row_groups=[number], columns=columns):
                    frame = piece.to_pandas(ignore_metadata=True).assign(**keys)
                    frame.index, start = pd.RangeIndex(start, start + len(piece)), start + len(piece)
                    yield frame if keep is None else frame[keep(frame)]

    def read() -> Iterator[dict[str, np.ndarray]]:
        for frame in filter(len, frames()):
            texts = {name: get_column(frame, name).astype("string") for name in targets}
            yield schema.inputs(frame) | {
                name: values.to_numpy(object, na_value="") for name, values in texts.items()
            }

    example = schema.inputs(schema.reference_row())
    signature = {name: tf.TensorSpec([None, *one.shape[1:]], one.dtype) for name, one in example.items()}
    signature |= dict.fromkeys(targets, tf.TensorSpec([None], tf.string))
    return tf.data.Dataset.from_generator(read, output_signature=signature).prefetch(1)


class Windows:
    """A dataset's batches, joined into windows from which training draws its own lists and pairs."""

    def __init__(self, table_input: TableInput, dataset: tf.data.Dataset) -> None:
        self._table_input = table_input
        self._curve: PositionBias | None = None
        self._is_endless = bool(dataset.cardinality() == tf.data.INFINITE_CARDINALITY)
        self._pieces = pieces(table_input.schema, dataset, with_targets=True)
        self._pending = self._read("The dataset is empty, or none of its rows has a label.")
        self.first = self._current = next(self._pending)
        self.is_whole = self._exhausted
        self._steps_taken = 0

    def seen_by(self, curve: PositionBias | None) -> "Windows":
        """As for `Rows`, in every window."""
        self._curve = curve
        self.first = self._current = self.first.seen_by(curve)
        return self

    def epoch(self, steps: int | None, batch_size: int) -> Iterator[tuple[Rows, int]]:
        """Windows and their steps: one pass, or `steps` steps from where the last epoch ended."""
        if steps is None and self._is_endless:
            raise InputError("The dataset repeats for ever, so `fit` needs `steps_per_epoch`.")
        wanted, has_trained = steps or sys.maxsize, False
        while wanted:
            if taken := min(wanted, math.ceil(len(self._current) / batch_size) - self._steps_taken):
                wanted, has_trained = wanted - taken, True
                self._steps_taken += taken
                yield self._current, taken
            elif (following := next(self._pending, None)) is not None:
                self._current, self._steps_taken = following, 0
            elif steps is None and has_trained:
                return
            else:
                self._pending = self._read(
                    "The dataset gave no rows on its second pass. Build it so that it can be read again."
                )

    def _read(self, complaint_if_empty: str) -> Iterator[Rows]:
        is_empty = True
        for parts in self._gather():
            try:
                rows = join_rows(self._table_input, parts)
            except NoLabelledRowsError:
                if self._is_endless and is_empty:
                    raise
                continue
            is_empty = False
            yield rows.seen_by(self._curve)
        if is_empty:
            raise InputError(complaint_if_empty)

    def _gather(self) -> Iterator[list[Columns]]:
        self._exhausted = False
        parts, count = [], 0
        for columns in read_pieces(self._pieces):
            parts.append(columns)
            count += len(next(iter(columns.values())))
            if count >= _WINDOW_ROWS:
                yield parts
                parts, count = [], 0
        self._exhausted = True
        if count:
            yield parts


def training_source(
    table_input: TableInput, x: Data | Rows, y: object, sample_weight: object
) -> Rows | Windows:
    """Rows held in memory, unless `x` is a dataset too long for one window."""
    if not isinstance(x, tf.data.Dataset):
        return as_rows(table_input, x, y, sample_weight)
    refuse_beside_dataset(y=y, sample_weight=sample_weight)
    windows = Windows(table_input, x)
    return windows.first if windows.is_whole else windows


def with_validation(
    table_input: TableInput, source: Rows | Windows, given: object, split: float, steps: int | None
) -> tuple[Rows | Windows, Rows | None]:
    """What trains and what validates, by the `validation_` arguments of `fit`."""
    if given is not None:
        x, *beside = given if isinstance(given, tuple | list) else [given]
        return source, as_rows(table_input, first_batches(x, steps), *beside)
    if not split:
        return source, None
    if not isinstance(source, Rows):
        raise InputError("`validation_split` needs all rows in memory. Pass `validation_data`.")
    return source.split(split)
