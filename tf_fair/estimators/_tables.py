"""Joins scikit-learn's separate arrays into the one table that a model reads."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, validate_data

from tf_fair.data._names import name_key
from tf_fair.errors import InputError


def feature_table(estimator: BaseEstimator, X: Any, *, reset: bool) -> pd.DataFrame:
    """`X` under the column names seen in `fit`, or `x0`, `x1`, ... A DataFrame keeps its types and index."""
    if not isinstance(X, pd.DataFrame):
        least_rows = 2 if reset else 1
        values = check_array(
            X, accept_sparse="csr", dtype=None, ensure_all_finite=False, ensure_min_samples=least_rows
        )
        table = pd.DataFrame(values.toarray() if scipy.sparse.issparse(values) else values).infer_objects()
    else:
        table = X
    validate_data(estimator, X, reset=reset, skip_check_array=True)
    names = getattr(estimator, "feature_names_in_", [f"x{index}" for index in range(table.shape[1])])
    return table.set_axis(names, axis=1)


def as_columns(values: Any, argument: str, rows: int) -> pd.DataFrame:
    """One column or several, named as pandas or a dict names them, and else after the argument."""
    is_named = isinstance(values, pd.DataFrame | pd.Series | dict)
    # A list goes to pandas as it is, since NumPy would turn a NaN among texts into "nan".
    table = pd.DataFrame(
        values if is_named or isinstance(values, list | pd.Categorical) else np.asarray(values)
    )
    if len(table) != rows:
        raise InputError(f"`{argument}` has {len(table):,} rows, but `X` has {rows:,}.")
    if not all(isinstance(name, str) for name in table.columns):
        table.columns = (
            [argument] if table.shape[1] == 1 else [f"{argument}_{n}" for n in range(table.shape[1])]
        )
    return table


def as_column(values: Any, argument: str, rows: int) -> pd.Series:
    table = as_columns(values, argument, rows)
    if table.shape[1] != 1:
        raise InputError(f"`{argument}` must be one column, but has {table.shape[1]}.")
    return table.iloc[:, 0]


def free_name(name: str, taken: Iterable[str]) -> str:
    keys = set(map(name_key, taken))
    while name_key(name) in keys:
        name += "'"
    return name
