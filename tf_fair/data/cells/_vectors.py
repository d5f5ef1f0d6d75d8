"""Cells that hold a vector: a list or an array of numbers or, in a text file, a JSON array of them."""

import hashlib
import itertools
import json

import numpy as np
import pandas as pd

from tf_fair.data._limits import MAX_VECTOR_LENGTH
from tf_fair.data._messages import first_cell, quote
from tf_fair.data.cells._distinct import cell_text
from tf_fair.errors import InputError

_SEQUENCES = (list, tuple, np.ndarray)
_CELLS_TO_JUDGE = 100


def _as_vector(cell: object) -> np.ndarray | None:
    """float32, and empty if the cell is missing. None if it holds anything but a flat list of numbers."""
    try:
        if isinstance(cell, str) and cell.lstrip().startswith("["):
            cell = json.loads(cell)
        if not isinstance(cell, _SEQUENCES):
            return None if pd.notna(cell) and cell_text(cell) else np.zeros(0, np.float32)
        with np.errstate(over="ignore"):
            vector = np.asarray(cell, np.float32)
    except (TypeError, ValueError, OverflowError, RecursionError):
        return None
    return vector if vector.ndim == 1 else None


def _lengths(series: pd.Series) -> list[int]:
    """Of the first cells that are not missing. One that is no vector counts as 0."""
    vectors = map(_as_vector, series.dropna() if series.dtype.kind == "O" else ())
    lengths = (0 if vector is None else len(vector) for vector in vectors if vector is None or len(vector))
    return list(itertools.islice(lengths, _CELLS_TO_JUDGE))


def holds_vectors(series: pd.Series) -> bool:
    """Whether nearly all of the first cells are vectors of one length, above 1."""
    if not any(lengths := _lengths(series)):
        return False
    # As text, two numbers in brackets are more often a band, such as [18, 25].
    shortest = 3 if isinstance(series.dropna().iloc[0], str) else 2
    return bool(np.bincount(lengths)[shortest:].max(initial=0) >= 0.9 * len(lengths))


def to_vectors(series: pd.Series, length: int | None = None) -> np.ndarray:
    """The column as float32 `[rows, length]`, NaN where missing. By default the usual length is taken."""
    length = length or int(np.bincount(_lengths(series))[1:].argmax()) + 1
    if length > MAX_VECTOR_LENGTH:
        raise InputError(
            f"Column {quote(series.name)} holds vectors of {length:,} numbers, and the limit is "
            f"{MAX_VECTOR_LENGTH:,}. Shorten them. Or use --drop."
        )
    vectors = np.full((len(series), length), np.nan, np.float32)
    for row, vector in enumerate(map(_as_vector, series.to_numpy(object))):
        if vector is None or len(vector) not in (0, length):
            found = "no list of numbers" if vector is None else f"a list of {len(vector):,}"
            raise InputError(
                f"{first_cell(series, np.arange(len(series)) == row)}, which is {found}. The column takes "
                f"vectors of {length:,} numbers. Correct the cell, or leave it empty."
            )
        if len(vector):
            vectors[row] = vector
    if (too_large := np.isinf(vectors).any(axis=1)).any():
        raise InputError(
            f"{first_cell(series, too_large)}, which holds a number that is infinite or too large for 32-bit "
            "arithmetic. Replace it with a finite number, or leave the cell empty."
        )
    return vectors


def as_cells(vectors: np.ndarray) -> np.ndarray:
    """An array whose cells are the vectors along the last axis, so that it fits a table's column."""
    return np.fromiter(vectors.reshape(-1, vectors.shape[-1]), object).reshape(vectors.shape[:-1])


def _digest(cell: object) -> object:
    if not isinstance(cell, _SEQUENCES):
        return cell
    vector = _as_vector(cell)
    # Adding zero turns -0.0 into 0.0.
    return str(list(cell)) if vector is None else hashlib.sha256((vector + 0).tobytes()).hexdigest()


def hashable(frame: pd.DataFrame) -> pd.DataFrame:
    """`frame` with a digest in place of each vector, so that pandas can compare its rows."""
    digested = frame.copy(deep=False)
    for position, (_, series) in enumerate(frame.items()):
        if series.dtype.kind == "O" and any(isinstance(cell, _SEQUENCES) for cell in series.dropna()[:1]):
            digested.isetitem(position, np.fromiter(map(_digest, series.to_numpy(object)), object))
    return digested
