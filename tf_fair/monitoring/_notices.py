"""Warns of inputs so unlike those of training that something is probably wrong with the table."""

import numpy as np
import pandas as pd

from tf_fair.data import NumericColumn, Schema, VectorColumn
from tf_fair.data._messages import notify, quote
from tf_fair.monitoring._drift import compare_input
from tf_fair.monitoring._inputs import Usual, read_inputs

_GROSS = 0.5
_CHANCE = 0.01
_FEWEST_ROWS = 5
_NOTABLE_SHARE = 0.02
_ADVICE = "The scores may be wrong. `tf-fair monitor` shows more."


def notify_drift(schema: Schema, frame: pd.DataFrame) -> None:
    """A `DataWarning` for each feature that is mostly empty, or seems to be in another unit.

    No message holds a figure of `frame`, so that the pieces of one table give the same ones.
    """
    for column, source in zip(schema.features, read_inputs(schema, frame), strict=True):
        usual, present = Usual.in_schema(column), np.count_nonzero(~source.is_missing)
        missing = _GROSS if usual.missing_share is None else usual.missing_share
        is_empty = not present and missing ** len(frame) < _CHANCE**2
        if len(frame) > 1 and (
            is_empty or (len(frame) >= _FEWEST_ROWS and 1 - present / len(frame) > missing + _GROSS)
        ):
            notify(f"Column {quote(column.name)} is empty far more often than in training. {_ADVICE}")
        if not (usual.quantiles and present):
            continue
        *_, values = compare_input(source, usual, sum(schema.group_sizes))
        has_moved = values.distance(slice(None)) > _GROSS + values.luck(int(present), _CHANCE)
        if isinstance(column, VectorColumn) and has_moved:
            notify(
                f"The vectors in {quote(column.name)} are unlike those of training. Check that the same "
                f"encoder made them. {_ADVICE}"
            )
        if isinstance(column, NumericColumn):
            span = column.maximum - column.minimum
            reach = 1.5 * span + 1e-6 * abs(column.maximum)
            is_far = np.abs(source.values - (column.minimum + span / 2)) > reach
            if has_moved or np.count_nonzero(is_far) > _NOTABLE_SHARE * present:
                usual_range = schema.summary().loc[column.name, "values"]
                notify(
                    f"Column {quote(column.name)} is far from its values in training, which ran from "
                    f"{usual_range}. Check its {'dates' if column.is_date else 'unit'}. {_ADVICE}"
                )
