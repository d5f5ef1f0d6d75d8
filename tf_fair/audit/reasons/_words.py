"""Puts a person's largest attributions into words."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from tf_fair.data import NumericColumn, Schema, VectorColumn
from tf_fair.data._messages import quote, spell_number
from tf_fair.data._names import find_columns
from tf_fair.data.cells._missing import blank
from tf_fair.data.cells._values import to_scores
from tf_fair.data.schema._columns import Column


def reasons_in_words(
    attributions: np.ndarray, frame: pd.DataFrame, reference: pd.DataFrame, schema: Schema, count: int
) -> dict[str, list[str]]:
    """For each row, phrases such as `age is 52 (reference 37): +0.41`, the largest first."""
    own, typical = inputs_in_words(frame, schema), _cells(reference, schema)

    def phrase(row: int, column: int) -> str:
        is_vector = isinstance(schema.features[column], VectorColumn)
        usual = "" if is_vector else f" (reference {_show(typical[column][0])})"
        return f"{own(row, column)}{usual}: {attributions[row, column]:+.3g}"

    def describe(sign: int) -> list[str]:
        largest = np.argsort(-sign * attributions, axis=1, kind="stable")[:, :count]
        return [
            "; ".join(phrase(row, column) for column in columns if sign * attributions[row, column] > 0)
            for row, columns in enumerate(largest)
        ]

    return {"raised_by": describe(1), "lowered_by": describe(-1)}


def inputs_in_words(frame: pd.DataFrame, schema: Schema) -> Callable[[int, int], str]:
    """Gives `age is 52` for a row and a feature. A vector's numbers would tell a reader nothing."""
    cells = _cells(frame, schema)

    def describe(row: int, column: int) -> str:
        name, cell = schema.features[column].name, cells[column][row]
        if isinstance(cell, np.ndarray):
            return f"{name} is empty" if np.isnan(cell).all() else name
        return f"{name} is {_show(cell)}"

    return describe


def _cells(table: pd.DataFrame, schema: Schema) -> list[np.ndarray]:
    headers = find_columns(table, [column.name for column in schema.features])
    return [
        _read(column, blank(table[header], schema.task.missing))
        for column, header in zip(schema.features, headers, strict=True)
    ]


def _read(column: Column, series: pd.Series) -> np.ndarray:
    if isinstance(column, NumericColumn) and not column.is_date and series.dtype != np.float32:
        return to_scores(series)  # The model's float32 would show 123456789 as 123456792.
    return column.read(series)


def _show(value: str | np.floating) -> str:
    if isinstance(value, str):
        return quote(value) if value else "empty"
    return "empty" if np.isnan(value) else spell_number(value)
