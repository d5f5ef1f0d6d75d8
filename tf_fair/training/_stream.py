"""Training from a `tf.data.Dataset`, a window of rows at a time, so that memory stays bounded."""

import itertools
import math
import os
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
import tensorflow as tf

from tf_fair.data import Schema
from tf_fair.data._names import find_column
from tf_fair.errors import InputError
from tf_fair.layers import TableInput
from tf_fair.training._rows import Rows, prepare

_WINDOW_ROWS = 2**17


def stream_parquet(
    path: str | os.PathLike[str],
    schema: Schema,
    *,
    keep: Callable[[pd.DataFrame], np.ndarray] | None = None,
    seed: int = 0,
) -> tf.data.Dataset:
    """A dataset for `fit` that reads a Parquet file of any size in pieces.

    Each pass visits the file's row groups in a new order. A batch only mixes rows that are read close
    together, so shuffle a file that is sorted by label or group before you train on it.

    Args:
        path: The file.
        schema: Describes its columns. Infer it from a sample of the training rows.
        keep: Says which rows of a piece to train on. The piece's index is its rows' numbers in the file.
        seed: Seeds the order of the row groups.
    """
    import pyarrow.parquet

    random = np.random.default_rng(seed)
    targets = _target_names(schema)

    def pieces() -> Iterator[dict[str, np.ndarray]]:
        with pyarrow.parquet.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
            sizes = [file.metadata.row_group(number).num_rows for number in range(file.num_row_groups)]
            for number in random.permutation(len(sizes)).tolist():
                start = sum(sizes[:number])
                for piece in file.iter_batches(_WINDOW_ROWS // 4, row_groups=[number]):
                    frame = piece.to_pandas().set_axis(pd.RangeIndex(start, start + len(piece)))
                    start += len(piece)
                    frame = frame if keep is None else frame[keep(frame)]
                    texts = {name: frame[find_column(frame, name)].astype("string") for name in targets}
                    yield schema.inputs(frame) | {
                        name: values.to_numpy(object, na_value="") for name, values in texts.items()
                    }

    example = schema.inputs(schema.reference_row())
    kinds = {name: tf.string if values.dtype == object else tf.float32 for name, values in example.items()}
    kinds |= dict.fromkeys(targets, tf.string)
    signature = {name: tf.TensorSpec([None], kind) for name, kind in kinds.items()}
    return tf.data.Dataset.from_generator(pieces, output_signature=signature).prefetch(1)


class Windows:
    """A dataset's batches, joined into windows from which training draws its own lists and pairs."""

    def __init__(self, table_input: TableInput, dataset: tf.data.Dataset) -> None:
        self._table_input, self._dataset = table_input, dataset
        self._pending = self._read()
        first = next(self._pending, None)
        if first is None:
            raise InputError("The dataset is empty.")
        self.first = first
        self.is_whole = len(first) < _WINDOW_ROWS and self._exhausted
        self._pending = itertools.chain([first], self._pending)
        self._current, self._steps_left = first, 0

    def epoch(self, steps: int | None, batch_size: int) -> Iterator[tuple[Rows, int]]:
        """Windows and their steps: one pass or, if `steps` is given, that many from where the last epoch ended."""
        if steps is None:
            if self._dataset.cardinality() == tf.data.INFINITE_CARDINALITY:
                raise InputError("The dataset repeats for ever, so `fit` needs `steps_per_epoch`.")
            yield from ((rows, math.ceil(len(rows) / batch_size)) for rows in self._pending)
            self._pending = self._read()
            return
        while steps:
            if not self._steps_left:
                following = next(self._pending, None)
                if following is None:
                    self._pending = self._read()
                    following = next(self._pending)
                self._current, self._steps_left = following, math.ceil(len(following) / batch_size)
            taken = min(steps, self._steps_left)
            steps, self._steps_left = steps - taken, self._steps_left - taken
            yield self._current, taken

    def _read(self) -> Iterator[Rows]:
        self._exhausted = False
        batches, count = [], 0
        for columns in column_batches(self._table_input.schema, self._dataset, with_targets=True):
            batches.append(columns)
            count += len(next(iter(columns.values())))
            if count >= _WINDOW_ROWS:
                yield join_rows(self._table_input, batches)
                batches, count = [], 0
        self._exhausted = True
        if count:
            yield join_rows(self._table_input, batches)


def column_batches(
    schema: Schema, dataset: tf.data.Dataset, *, with_targets: bool
) -> Iterator[dict[str, Any]]:
    """The needed columns of each element, which is `columns`, `(columns, label)` or `(columns, label, group)`."""
    needed = [column.name for column in schema.features] + (_target_names(schema) if with_targets else [])
    for element in dataset:
        columns, *targets = element if isinstance(element, tuple) else (element,)
        if not isinstance(columns, Mapping):
            raise InputError("A dataset must yield a dict of columns by name, alone or first in a tuple.")
        columns = {**columns, **dict(zip(_target_names(schema), targets, strict=False))}
        if absent := [name for name in needed if name not in columns]:
            raise InputError(f"The dataset lacks the columns {absent}. It has {list(columns)}.")
        yield {name: tf.reshape(columns[name], [-1]) for name in needed}


def join_rows(table_input: TableInput, batches: list[dict[str, tf.Tensor]]) -> Rows:
    schema = table_input.schema
    columns = {name: tf.concat([batch[name] for batch in batches], 0) for name in batches[0]}
    targets = pd.DataFrame({name: _to_pandas(columns.pop(name)) for name in _target_names(schema)})
    return Rows(schema, prepare(table_input, columns), schema.targets(targets))


def _to_pandas(values: tf.Tensor) -> Any:
    if values.dtype != tf.string:
        return values.numpy()
    distinct, position = tf.unique(values)
    return np.array([value.decode() for value in distinct.numpy()], object)[position.numpy()]


def _target_names(schema: Schema) -> list[str]:
    task = schema.task
    return [task.label, *task.sensitive, *([task.query] if task.query else [])]
