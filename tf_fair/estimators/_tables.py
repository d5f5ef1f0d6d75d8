"""Joins scikit-learn's separate arrays into the one table that a model reads."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, validate_data

from tf_fair.data._frames import Frame, as_frame, is_table
from tf_fair.data._messages import notify, quote
from tf_fair.data._names import name_key
from tf_fair.errors import InputError

Values: TypeAlias = ArrayLike | Frame


def feature_table(estimator: BaseEstimator, X: Values, *, inputs: Sequence[str] | None) -> pd.DataFrame:
    """`X` under the column names seen in `fit`, or `x0`, `x1`, ... A table keeps its types and index.

    `inputs` are the fitted model's, or None in `fit`. A table may lack the columns that are not among them.
    """
    if is_table(X):
        table = X = _with_unread(as_frame(X, "X"), getattr(estimator, "feature_names_in_", ()), inputs)
    else:
        least_rows = 2 if inputs is None else 1
        values = check_array(
            X, accept_sparse="csr", dtype=None, ensure_all_finite=False, ensure_min_samples=least_rows
        )
        table = pd.DataFrame(values.toarray() if scipy.sparse.issparse(values) else values).infer_objects()
    validate_data(estimator, X, reset=inputs is None, skip_check_array=True)
    names = getattr(estimator, "feature_names_in_", [f"x{index}" for index in range(table.shape[1])])
    return table.set_axis(names, axis=1)


def _with_unread(table: pd.DataFrame, fitted: Sequence[str], inputs: Sequence[str] | None) -> pd.DataFrame:
    """Puts back, empty, what `fit` saw and the model does not read, since scikit-learn checks all names."""
    if inputs is None:
        return table
    table = table.copy(deep=False)
    for place, name in enumerate(fitted):
        if name not in table and name.strip() not in inputs:
            table.insert(min(place, table.shape[1]), name, np.nan)
    return table


def as_columns(values: Values, argument: str, rows: int) -> pd.DataFrame:
    """One column or several, under their own names, and else after the argument."""
    if is_table(values):
        table = as_frame(values, argument)
    elif isinstance(values, pd.Series | pd.Categorical | dict | list):
        table = pd.DataFrame(values)  # NumPy would turn a NaN in a list of texts into "nan".
    elif hasattr(values, "__arrow_c_stream__"):
        table = as_frame(pa.table({getattr(values, "name", "") or argument: pa.chunked_array(values)}))
    else:
        table = pd.DataFrame(np.asarray(values))
    if len(table) != rows:
        raise InputError(f"`{argument}` has {len(table):,} rows, but `X` has {rows:,}.")
    if all(isinstance(name, str) for name in table.columns):
        return table
    width = table.shape[1]
    return table.set_axis([argument] if width == 1 else [f"{argument}_{n}" for n in range(width)], axis=1)


def as_column(values: Values, argument: str, rows: int) -> pd.Series:
    table = as_columns(values, argument, rows)
    if table.shape[1] != 1:
        raise InputError(f"`{argument}` must be one column, but has {table.shape[1]}.")
    return table.iloc[:, 0]


def handed_in(
    table: pd.DataFrame, groups: pd.DataFrame, y: pd.Series, queries: pd.Series | None
) -> list[str]:
    """The columns of `X` that are no features, because they are the group, the label or the query.

    A Series keeps the name of the column that it was computed from, so a name alone proves nothing. It is
    enough for the group only: `X["age"] >= 40` must not leave the age an input.
    """
    given = [("sensitive_features", column) for _, column in groups.items()]
    given += [("y", y)] + ([] if queries is None else [("queries", queries)])
    found = []
    for argument, column in given:
        for name, feature in table.items():
            is_named_alike = name_key(name) == name_key(column.name)
            is_copy = _is_copy(feature, column, recoded=is_named_alike)
            if name in found or not (is_copy or (is_named_alike and argument == "sensitive_features")):
                continue
            found.append(name)
            if argument == "y" or not (is_copy and is_named_alike):
                notify(f"Leaving {quote(name)} out of `X`: it is also given as `{argument}`.")
    return found


def _is_copy(feature: pd.Series, column: pd.Series, *, recoded: bool) -> bool:
    """With `recoded`, two values may be spelt in another way, as `X["hired"] == "yes"` spells them."""
    try:
        # The first rows tell nearly all columns apart.
        for rows in (100, len(column)):
            (codes, values), (own_codes, own) = (pd.factorize(one.iloc[:rows]) for one in (column, feature))
            if not np.array_equal(codes, own_codes):
                return False
    except (TypeError, pa.ArrowNotImplementedError):
        return False  # Vectors.
    return (recoded and len(values) == 2) or values.tolist() == own.tolist()


def join(table: pd.DataFrame, column: pd.Series) -> str:
    """Adds the column to the table by position, and returns the name that was free for it."""
    name, taken = str(column.name), set(map(name_key, table.columns))
    while name_key(name) in taken:
        name += "'"
    table[name] = column.array
    return name
