"""Turns what callers pass into checked one-dimensional arrays."""

import warnings
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tf_fair.errors import InputError, UndefinedMetricError


def check_same_rows(**columns: object) -> None:
    """Refuses pandas objects that list the same rows in different orders, and warns if they list other rows.

    Rows are paired by position. Pairing them by index would be a guess too: `pd.Series(predictions)` has a
    fresh index, which says nothing about the rows of a shuffled table.
    """
    indexes = {
        name: values.index for name, values in columns.items() if isinstance(values, pd.Series | pd.DataFrame)
    }
    for (first, index), (second, other) in pairwise(indexes.items()):
        if len(index) != len(other) or index.equals(other):
            continue
        by_position = f"pass `{second}.to_numpy()` to pair them by position"
        if index.nlevels == other.nlevels and index.isin(other).all():
            raise InputError(
                f"`{first}` and `{second}` have the same index in different orders. Pass "
                f"`{second}.reindex({first}.index)` to pair them by index, or {by_position}."
            )
        warnings.warn(
            f"`{first}` and `{second}` have different indexes, and are paired by position. Check that "
            f"they hold the same rows, and {by_position} without this warning.",
            stacklevel=3,
        )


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


def as_weights(weights: ArrayLike | None, rows: int) -> np.ndarray | None:
    """Returns weights whose positive ones average 1, or None if all rows count the same."""
    if weights is None:
        return None
    values = as_numbers(weights, "weights", rows)
    if (wrong := ~np.isfinite(values) | (values < 0)).any():
        raise InputError(f"`weights` must be finite and at least 0, but one is {values[wrong][0]:g}.")
    if not values.any():
        raise UndefinedMetricError("Every weight is 0, so there are no rows.")
    values = values / values.max()
    return None if values.min() == 1 else values * (np.count_nonzero(values) / values.sum())


def as_codes(values: ArrayLike, name: str, rows: int | None = None) -> tuple[np.ndarray, list[Any]]:
    """Numbers the distinct values in sorted order. Returns the codes and the values they stand for."""
    codes, distinct = pd.factorize(as_vector(values, name, rows), sort=True)
    _refuse_missing(int((codes < 0).sum()), name)
    return codes, distinct.tolist()


def as_groups(
    groups: ArrayLike, rows: int, weights: np.ndarray | None = None
) -> tuple[np.ndarray, list[Any]]:
    """Returns group codes and names. Rows of unknown group, or of one without weight, get `len(names)`."""
    codes, distinct = pd.factorize(as_vector(groups, "groups", rows), sort=True)
    known = np.array([value != -1 for value in distinct.tolist()] + [False])
    if weights is not None:
        known[:-1] &= np.bincount(codes + 1, weights, len(known))[1:] > 0
    names = distinct[known[:-1]].tolist()
    if len(names) < 2:
        found = f"only {names[0]!r}" if names else "no known group"
        raise UndefinedMetricError(f"Two groups are needed, but the rows hold {found}.")
    return np.where(known, np.cumsum(known) - 1, len(names))[codes], names


def divide(numerator: ArrayLike, denominator: ArrayLike) -> np.ndarray:
    """Divides, with NaN wherever the denominator is not positive."""
    below = np.asarray(denominator)
    return np.asarray(numerator) / np.where(below > 0, below, np.nan)


def mean_where_defined(values: np.ndarray, cause: str, weights: np.ndarray) -> float:
    """Averages the values that are not NaN, or raises with `cause` if there are none."""
    defined = ~np.isnan(values)
    if not weights[defined].any():
        raise UndefinedMetricError(cause)
    return float(np.average(values[defined], weights=weights[defined]))


def largest_gap(gaps: np.ndarray, cause: str) -> float:
    """Returns the largest absolute value that is not NaN, or raises with `cause` if there is none."""
    if np.isnan(gaps).all():
        raise UndefinedMetricError(cause)
    return float(np.nanmax(np.abs(gaps)))


def _refuse_missing(count: int, name: str) -> None:
    if count:
        raise UndefinedMetricError(f"`{name}` has {count:,} missing values (NaN). Leave those rows out.")
