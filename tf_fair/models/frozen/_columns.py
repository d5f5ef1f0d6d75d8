"""Describes the columns that a fitted model reads. Its inputs decide their kinds, and none is left out."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import tensorflow as tf

from tf_fair.data import CategoricalColumn, Task
from tf_fair.data._limits import MAX_CATEGORIES
from tf_fair.data._messages import quote
from tf_fair.data._names import get_column, name_key
from tf_fair.data.cells._distinct import Distinct
from tf_fair.data.cells._missing import blank
from tf_fair.data.cells._values import to_numbers
from tf_fair.data.cells._vectors import holds_vectors, to_vectors
from tf_fair.data.schema._columns import (
    Column,
    describe_numbers,
    describe_text,
    describe_vectors,
)
from tf_fair.data.schema._inference import is_free_text
from tf_fair.errors import InputError
from tf_fair.models.frozen._feeds import Feed, Nested

_EXACT_IN_FLOAT64 = 2**53


def describe_fed(feeds: Nested, frame: pd.DataFrame, task: Task) -> list[Column]:
    """The columns of a stock model's inputs."""
    readers: dict[str, list[Feed]] = {}
    for feed in tf.nest.flatten(feeds):
        for name in feed.columns:
            readers.setdefault(name, []).append(feed)
    return [
        _described(name, blank(get_column(frame, name), task.missing), by, task)
        for name, by in readers.items()
    ]


def _described(name: str, series: pd.Series, feeds: Sequence[Feed], task: Task) -> Column:
    dtypes = {feed.dtype for feed in feeds}
    if series.isna().all():
        raise InputError(f"Column {quote(name)} is empty, and the model reads it.")
    if tf.string in dtypes:
        if len(dtypes) > 1:
            raise InputError(f"Column {quote(name)} cannot feed both an input of text and one of numbers.")
        cells = Distinct.of(series)
        if name_key(name) in map(name_key, task.text) or is_free_text(cells):
            return replace(describe_text(name, cells), verbatim=True)
        return _verbatim_categories(name, series)
    if holds_vectors(series):
        return describe_vectors(name, to_vectors(series))
    numbers = to_numbers(series, advice=f" The model's input {quote(feeds[0].name)} takes numbers.")
    column = describe_numbers(name, numbers)
    if integers := [feed.name for feed in feeds if feed.dtype and feed.dtype.is_integer]:
        if not column.whole or np.nanmax(np.abs(numbers)) >= _EXACT_IN_FLOAT64:
            raise InputError(
                f"The model's input {quote(integers[0])} takes integers, but {quote(name)} holds a fraction "
                "or a number past 2^53. Send longer identifiers to an input of strings."
            )
        # A value between two identifiers is none.
        quantiles = np.nanquantile(numbers, np.linspace(0, 1, len(column.quantiles)), method="lower").tolist()
        column = replace(column, median=quantiles[len(quantiles) // 2], quantiles=tuple(quantiles))
    return replace(column, dtype="float64" if integers or tf.float64 in dtypes else "float32")


def _verbatim_categories(name: str, series: pd.Series) -> CategoricalColumn:
    texts = CategoricalColumn(name, (), False, verbatim=True).read(series)
    is_missing = texts == ""
    shares = pd.Series(texts[~is_missing]).value_counts(normalize=True).iloc[:MAX_CATEGORIES]
    return CategoricalColumn(
        name,
        tuple(shares.index),
        bool(is_missing.any()),
        tuple(shares.tolist()),
        float(is_missing.mean()),
        True,
    )


def read_columns(columns: Sequence[Column], frame: pd.DataFrame, task: Task) -> dict[str, np.ndarray]:
    return {
        column.name: column.read(blank(get_column(frame, column.name), task.missing)) for column in columns
    }
