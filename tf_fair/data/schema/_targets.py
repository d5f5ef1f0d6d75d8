"""What training and audits know of each row, and a model never does."""

from typing import Any, NamedTuple, Self
from unicodedata import normalize

import numpy as np
import pandas as pd

from tf_fair.data._limits import MAX_POSITION
from tf_fair.data._messages import first_cell, quote
from tf_fair.data.cells._distinct import MISSING_TOKENS, Distinct, spelling_of
from tf_fair.data.cells._missing import DOUBTFUL_WORDS, could_name
from tf_fair.data.cells._values import to_numbers
from tf_fair.errors import InputError


class _Triple(NamedTuple):
    labels: np.ndarray
    groups: np.ndarray
    queries: np.ndarray | None


class Targets(_Triple):
    """One entry per row. It unpacks into the first three.

    Attributes:
        labels: float64. Binary as 0 or 1, numbers as given, other classes by index. NaN if missing, as is
            a click whose position or propensity is missing.
        groups: int64 index into `Schema.groups`; -1 if missing or unseen.
        queries: int64 codes, -1 if missing. Like the next three, None without such a column.
        weights: float64, 0 or more.
        positions: int64, 0 for the top of a list; -1 if missing. Gaps are kept.
        propensities: float64, above 0 and at most 1; NaN if missing.
    """

    weights: np.ndarray | None = None
    positions: np.ndarray | None = None
    propensities: np.ndarray | None = None

    def __new__(
        cls,
        labels: np.ndarray,
        groups: np.ndarray,
        queries: np.ndarray | None,
        weights: np.ndarray | None = None,
        positions: np.ndarray | None = None,
        propensities: np.ndarray | None = None,
    ) -> Self:
        targets = super().__new__(cls, labels, groups, queries)
        vars(targets).update(weights=weights, positions=positions, propensities=propensities)
        return targets

    def _replace(self, **changes: Any) -> Self:
        return type(self)(**(self._asdict() | vars(self) | changes))

    def take(self, rows: np.ndarray | slice) -> Self:
        """The targets of some rows."""
        parts = self._asdict() | vars(self)
        return self._replace(**{name: part[rows] for name, part in parts.items() if part is not None})


def query_names(series: pd.Series) -> Distinct:
    """The lists' identifiers. They stay as written, since some differ only in case or zeros."""
    cells = Distinct.of(
        series, lambda cell: normalize("NFC", cell.strip()) if isinstance(cell, str) else spelling_of(cell)
    )
    return cells.without(MISSING_TOKENS - DOUBTFUL_WORDS if could_name(cells.texts) else MISSING_TOKENS)


def encode_queries(series: pd.Series) -> np.ndarray:
    """Numbers the queries in order of appearance, with -1 where one is missing."""
    return query_names(series).codes


def _refuse(series: pd.Series, flagged: np.ndarray, rule: str) -> None:
    if flagged.any():
        raise InputError(f"{first_cell(series, flagged)}, but {rule}")


def encode_weights(series: pd.Series, *, is_whole_table: bool = True) -> np.ndarray:
    """The weights as float64. Only a piece of a table may weigh nothing at all."""
    weights = to_numbers(series)
    _refuse(
        series, ~(weights >= 0), "every row needs a weight of 0 or more. A row of weight 0 does not count."
    )
    if is_whole_table and not weights.any():
        raise InputError(f"Every weight in {quote(series.name)} is zero, so no row counts. Check --weight.")
    return weights


def encode_propensities(series: pd.Series) -> np.ndarray:
    """The chances of having been seen, NaN where missing."""
    chances = to_numbers(series)
    _refuse(
        series,
        (chances <= 0) | (chances > 1),
        "a propensity is the chance of being seen: above 0 and at most 1. Give the chance itself and not "
        "its inverse, and leave the cell empty for a row that was never shown.",
    )
    return chances


def _as_positions(series: pd.Series, first: int) -> np.ndarray:
    shown = to_numbers(series)
    _refuse(
        series,
        (shown < first) | (shown > MAX_POSITION) | (shown % 1 > 0),
        f"a position is a whole number from {first} to {MAX_POSITION:,}, counted within its list. "
        "Leave the cell empty for a row that was never shown.",
    )
    return shown


def first_position(series: pd.Series, queries: np.ndarray | None) -> int:
    """The number that the log gives to the top of a list: 0 if it occurs, else 1."""
    shown = _as_positions(series, 0)
    if np.isnan(shown).all():
        raise InputError(f"Column {quote(series.name)} is empty. Fill it in, or leave out --position.")
    if queries is not None:
        repeats = pd.DataFrame({"query": queries, "shown": shown}).duplicated().to_numpy() & (queries >= 0)
        if not (repeats & (shown > 0)).any():
            _refuse(
                series,
                repeats & (shown == 0),
                "its list already has a row there, and no other position repeats. "
                "If 0 stands for a row that was never shown, leave those cells empty.",
            )
    return 0 if (shown == 0).any() else 1


def encode_positions(series: pd.Series, first: int) -> np.ndarray:
    """Positions from 0, and -1 where missing. `first` is what `first_position` found in the training rows."""
    return np.nan_to_num(_as_positions(series, first) - first, nan=-1).astype(np.int64)
