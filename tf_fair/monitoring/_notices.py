"""Warns of inputs so unlike those of training that something is probably wrong with the table."""

import numpy as np
import pandas as pd

from tf_fair.data import NumericColumn, Schema, VectorColumn
from tf_fair.data._messages import notify, quote
from tf_fair.monitoring._references import compare_inputs

_GROSS = 0.5
_CHANCE = 0.01
_FEWEST_ROWS = 5
_NOTABLE_SHARE = 0.02
_ADVICE = "The scores may be wrong. `tf-fair monitor` shows more."


def notify_drift(schema: Schema, frame: pd.DataFrame) -> None:
    """A `DataWarning` for each feature that is mostly empty, or seems to be in another unit.

    No message holds a figure of `frame`, so that the pieces of one table give the same ones.
    """
    for column, comparisons in zip(schema.features, compare_inputs(schema, frame), strict=True):
        by_aspect = {comparison.aspect: comparison for comparison in comparisons}
        present = np.count_nonzero(comparisons[-1].bins >= 0)
        usual = by_aspect["missing"].high[1] if "missing" in by_aspect else _GROSS
        is_empty = not present and usual ** len(frame) < _CHANCE**2
        if len(frame) > 1 and (
            is_empty or (len(frame) >= _FEWEST_ROWS and 1 - present / len(frame) > usual + _GROSS)
        ):
            notify(f"Column {quote(column.name)} is empty far more often than in training. {_ADVICE}")
        if isinstance(column, VectorColumn) and present:
            distances = by_aspect["values"]
            if distances.distance(slice(None)) > _GROSS + distances.luck(int(present), _CHANCE):
                notify(
                    f"The vectors in {quote(column.name)} are unlike those of training. Check that the same "
                    f"encoder made them. {_ADVICE}"
                )
        if isinstance(column, NumericColumn) and present:
            values, span = by_aspect["values"], column.maximum - column.minimum
            is_far = np.abs(values.values - (column.minimum + span / 2)) > 1.5 * span + 1e-6 * abs(
                column.maximum
            )
            has_moved = values.distance(slice(None)) > _GROSS + values.luck(int(present), _CHANCE)
            if has_moved or np.count_nonzero(is_far) > _NOTABLE_SHARE * present:
                usual_range = schema.summary().loc[column.name, "values"]
                notify(
                    f"Column {quote(column.name)} is far from its values in training, which ran from "
                    f"{usual_range}. Check its {'dates' if column.is_date else 'unit'}. {_ADVICE}"
                )
