"""Turns what callers pass into checked one-dimensional arrays."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tf_fair.errors import InputError, UndefinedMetricError


def as_vector(values: ArrayLike, name: str, rows: int | None = None) -> np.ndarray:
    """Returns one value per row. A single column, as Keras predicts it, is accepted too."""
    array = np.asarray(values)
    if array.dtype.kind == "U" and not isinstance(values, np.ndarray):
        array = np.asarray(values, dtype=object)  # NumPy would turn a NaN among strings into "nan".
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise InputError(f"`{name}` must hold one value per row, but has shape {array.shape}.")
    if rows is not None and len(array) != rows:
        raise InputError(f"`{name}` must hold one value for each of the {rows} rows, but has {len(array)}.")
    if not len(array):
        raise UndefinedMetricError("There are no rows.")
    return array


def as_numbers(values: ArrayLike, name: str, rows: int | None = None) -> np.ndarray:
    """Returns float64 values, none of them missing."""
    array = as_vector(values, name, rows)
    _refuse_missing(int(pd.isna(array).sum()), name)
    try:
        return array.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"`{name}` must be numbers: {error}.") from error


def as_codes(values: ArrayLike, name: str, rows: int | None = None) -> tuple[np.ndarray, list[Any]]:
    """Numbers the distinct values in sorted order. Returns the codes and the values they stand for."""
    codes, distinct = pd.factorize(as_vector(values, name, rows), sort=True)
    _refuse_missing(int((codes < 0).sum()), name)
    return codes, distinct.tolist()


def as_groups(groups: ArrayLike, rows: int) -> tuple[np.ndarray, list[Any]]:
    """Returns group codes and names. Rows of unknown group get the code `len(names)`."""
    codes, distinct = pd.factorize(as_vector(groups, "groups", rows), sort=True)
    known = np.array([value != -1 for value in distinct.tolist()] + [False])
    names = distinct[known[:-1]].tolist()
    if len(names) < 2:
        found = f"only {names[0]!r}" if names else "no known group"
        raise UndefinedMetricError(f"Two groups are needed, but the rows hold {found}.")
    return np.where(known, np.cumsum(known) - 1, len(names))[codes], names


def divide(numerator: ArrayLike, denominator: ArrayLike) -> np.ndarray:
    """Divides, with NaN wherever the denominator is not positive."""
    below = np.asarray(denominator)
    return np.asarray(numerator) / np.where(below > 0, below, np.nan)


def mean_where_defined(values: np.ndarray, cause: str) -> float:
    """Averages the values that are not NaN, or raises with `cause` if there are none."""
    defined = values[~np.isnan(values)]
    if not len(defined):
        raise UndefinedMetricError(cause)
    return float(defined.mean())


def largest_gap(gaps: np.ndarray, cause: str) -> float:
    """Returns the largest absolute value that is not NaN, or raises with `cause` if there is none."""
    if np.isnan(gaps).all():
        raise UndefinedMetricError(cause)
    return float(np.nanmax(np.abs(gaps)))


def _refuse_missing(count: int, name: str) -> None:
    if count:
        raise UndefinedMetricError(f"`{name}` has {count:,} missing values (NaN). Leave those rows out.")
