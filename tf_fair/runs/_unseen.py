"""Notices rows that one of our fitted models has seen. A saved one keeps no rows, so it notices less."""

import numpy as np
import pandas as pd

from tf_fair.data import NumericColumn, Schema, fingerprint
from tf_fair.data._names import get_column
from tf_fair.data.cells._missing import blank
from tf_fair.data.cells._values import to_scores
from tf_fair.errors import InputError
from tf_fair.models import FairModel
from tf_fair.runs._run import Run
from tf_fair.training._hashes import row_hashes
from tf_fair.training._inputs import as_prepared

_ADVICE = "That would flatter it. Give it rows that played no part in training or choosing it."
_STANDARD_ERRORS, _FEW_ROWS = 5, 3
_LEAST_ROWS, _MOST_REPEATED, _LEAST_EXTREMES = 100, 0.001, 2


def check_unseen(fitted: object, frame: pd.DataFrame) -> None:
    model = fitted.model if isinstance(fitted, Run) else fitted
    if isinstance(fitted, Run) and fitted.report.to_dict()["model_card"].get(
        "data_fingerprint"
    ) == fingerprint(frame):
        raise InputError(f"These are the rows that {fitted.path} was made from. {_ADVICE}")
    if not isinstance(model, FairModel):
        return
    if model.fitted_hashes is not None:
        if share := _share_among(model.fitted_hashes, row_hashes(as_prepared(model.table_input, frame))):
            raise InputError(
                f"These rows hold about {share:.0%} of those that the model was fitted on. {_ADVICE}"
            )
    elif _hold_rows_of(model.schema, frame):
        raise InputError(
            "These rows hold some that the model's schema was inferred from, so it was most likely trained "
            f"on them. {_ADVICE}"
        )


def _share_among(fitted: np.ndarray, new: np.ndarray) -> float:
    """The share of the fitted rows that are among the new ones, or 0 if chance explains it.

    Different people can have equal inputs. How often a new row has a twin among the new ones tells how often.
    """
    chance, found = pd.Series(new).duplicated(keep=False).mean(), np.isin(fitted, new).mean()
    noise = np.sqrt(2 * chance * (1 - chance) * (1 / len(fitted) + 1 / len(new)))
    is_beyond_chance = found > chance + _STANDARD_ERRORS * noise + _FEW_ROWS / len(fitted)
    return float((found - chance) / (1 - chance)) if is_beyond_chance else 0.0


def _hold_rows_of(schema: Schema, frame: pd.DataFrame) -> bool:
    """Whether the columns have the schema's very means or, where values hardly ever repeat, its extremes."""
    same_means, extremes = [], 0
    for column in schema.features:
        if not isinstance(column, NumericColumn) or column.is_date:
            continue
        values = to_scores(blank(get_column(frame, column.name), schema.task.missing))
        if len(values := values[~np.isnan(values)]) < _LEAST_ROWS or len(np.unique(values)) <= 2:
            continue
        same_means.append(
            np.allclose([values.mean(), values.std()], [column.mean, column.std], rtol=1e-10, atol=0)
        )
        if not column.whole and len(np.unique(values)) > (1 - _MOST_REPEATED) * len(values):
            extremes += int(np.isin([column.minimum, column.maximum], values).sum())
    return (bool(same_means) and all(same_means)) or extremes >= _LEAST_EXTREMES
