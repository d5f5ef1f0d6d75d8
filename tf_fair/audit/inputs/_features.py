"""Turns raw input columns into numbers that a probe can learn from."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tf_fair.data import NumericColumn, Schema, ScoreColumn, TextColumn, VectorColumn
from tf_fair.data._names import find_columns
from tf_fair.data.cells._distinct import Distinct
from tf_fair.data.cells._values import to_days, to_numbers
from tf_fair.data.schema._columns import Column
from tf_fair.data.schema._inference import describe_column

_MOST_CATEGORIES = 50
_MOST_WORDS = 200


def describe_columns(frame: pd.DataFrame, names: Sequence[str]) -> list[Column]:
    """Infers the kind of each named column, as training would. Empty columns are left out."""
    headers = dict.fromkeys(find_columns(frame, names))
    described = [describe_column(str(header).strip(), frame[header], None) for header in headers]
    return [column for column in described if column is not None]


def encode_columns(frame: pd.DataFrame, schema: Schema | None, names: Sequence[str]) -> dict[str, np.ndarray]:
    """One block `[rows, width]` for each feature of the schema and each further named column."""
    columns = {column.name: column for column in describe_columns(frame, names)}
    if schema is not None:
        columns = {column.name: column for column in schema.features} | columns
    headers = find_columns(frame, columns)
    return {
        name: _encode(column, frame[header])
        for (name, column), header in zip(columns.items(), headers, strict=True)
    }


def _encode(column: Column, series: pd.Series) -> np.ndarray:
    if isinstance(column, VectorColumn):
        return column.standardised(column.read(series)).astype(np.float64)
    if isinstance(column, ScoreColumn):
        return pd.DataFrame(column.filled(series)).rank(pct=True).to_numpy()
    if isinstance(column, NumericColumn):
        values = to_days(series) if column.is_date else to_numbers(series)
        missing = np.isnan(values)
        filled = np.where(missing, column.median, values)
        return np.column_stack([filled, missing] if missing.any() else [filled])
    if isinstance(column, TextColumn):
        cells = Distinct.of(series)  # The probes read every word, so `read`'s warning would be wrong here.
        return column.word_flags(cells.per_row(cells.texts, ""), _MOST_WORDS)
    codes = Distinct.of(series).ignoring_case().codes  # The most frequent value is 0.
    return (codes[:, None] == np.unique(codes)[:_MOST_CATEGORIES]).astype(np.float64)
