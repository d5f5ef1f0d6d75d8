"""What training and audits know of each row, and a model never does."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, Self
from unicodedata import normalize

import numpy as np
import pandas as pd

from tf_fair.data._limits import MAX_COUNTED_PEOPLE, MAX_POSITION, MAX_STRATA
from tf_fair.data._messages import first_cell, notify, quote
from tf_fair.data._names import find_columns, get_column, name_key
from tf_fair.data.cells._distinct import MISSING_TOKENS, Distinct, spelling_of
from tf_fair.data.cells._missing import DOUBTFUL_WORDS, blank_table, could_name
from tf_fair.data.cells._values import to_numbers
from tf_fair.data.schema._grouping import Grouping
from tf_fair.data.schema._label import Label
from tf_fair.data.schema._task import Task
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
        groups: int64 index into `Schema.groups`; -1 if missing or unseen. Where groups are estimated, a
            fixed draw from `probabilities`.
        queries: int64 codes, -1 if missing. Like all that follow, None without such a column.
        weights: float64, 0 or more: the weight times the count.
        positions: int64, 0 for the top of a list; -1 if missing. Gaps are kept.
        propensities: float64, above 0 and at most 1; NaN if missing.
        strata: The text in the `within` column.
        persons: int64, equal for the rows of one person; -1 if missing.
        probabilities: `[rows, groups]`, where groups are estimated. Zeros for a row of unknown group.
        columns: `[rows, attributes]`, where there are several sensitive ones: the row's group in each.
        estimates: Then, `probabilities` for the estimated attribute by itself.
    """

    weights: np.ndarray | None = None
    positions: np.ndarray | None = None
    propensities: np.ndarray | None = None
    strata: np.ndarray | None = None
    persons: np.ndarray | None = None
    probabilities: np.ndarray | None = None
    columns: np.ndarray | None = None
    estimates: np.ndarray | None = None

    def __new__(
        cls,
        labels: np.ndarray,
        groups: np.ndarray,
        queries: np.ndarray | None,
        weights: np.ndarray | None = None,
        positions: np.ndarray | None = None,
        propensities: np.ndarray | None = None,
        **people: np.ndarray | None,
    ) -> Self:
        targets = super().__new__(cls, labels, groups, queries)
        vars(targets).update(weights=weights, positions=positions, propensities=propensities, **people)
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


def encode_counts(series: pd.Series) -> np.ndarray:
    """How many people each row is, as int64."""
    counts = to_numbers(series)
    _refuse(
        series,
        ~(counts >= 0) | (counts % 1 > 0),
        "a count is a whole number of people, 0 or more. For a survey's weights, use --weight.",
    )
    if counts.sum() > MAX_COUNTED_PEOPLE:
        raise InputError(
            f"{quote(series.name)} counts {counts.sum():,.0f} people, and the limit is "
            f"{MAX_COUNTED_PEOPLE:,}. Divide all counts by one number and round them: the rates stay, "
            "and the intervals widen."
        )
    return counts.astype(np.int64)


def encode_persons(series: pd.Series) -> np.ndarray:
    """A number for each identifier, which is the same in every piece of a table. -1 where it is missing."""
    cells = query_names(series)
    hashes = pd.util.hash_array(np.array(cells.texts, dtype=object)) >> np.uint64(1)
    return np.append(hashes.astype(np.int64), -1)[cells.codes]


def encode_strata(series: pd.Series) -> np.ndarray:
    """Each row's stratum by name. The rows that lack one are a stratum too, so that nobody drops out."""
    cells = query_names(series).ignoring_case()
    if len(cells.texts) > MAX_STRATA:
        raise InputError(
            f"{quote(series.name)} has {len(cells.texts):,} values, and the limit for --within is "
            f"{MAX_STRATA:,}. Name a coarser column."
        )
    return cells.per_row(cells.texts, "(empty)")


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


def read_targets(
    frame: pd.DataFrame, task: Task, label: Label | None, groupings: Sequence[Grouping], first: int = 1
) -> Targets:
    """Encodes the task's columns. Only the label, the groups and the query must be there.

    Args:
        frame: The table.
        task: Names its columns.
        label: How to encode the label. None reads no label.
        groupings: The crossing, and then each sensitive attribute by itself if there are several.
        first: The position of the top of a list.
    """
    present = set(map(name_key, frame.columns))
    find_columns(frame, [*task.group_columns, *filter(None, [task.label if label else None, task.query])])
    headers = find_columns(frame, [name for name in task.target_columns if name_key(name) in present])
    frame = blank_table(frame[list(dict.fromkeys(headers))], task.missing)

    def optional(name: str | None, encode: Callable[[pd.Series], np.ndarray]) -> np.ndarray | None:
        if name is not None and name_key(name) not in present:
            notify(f"The table has no column {quote(name)}, so all its rows count alike.")
            return None
        return None if name is None else encode(get_column(frame, name))

    labels = np.full(len(frame), np.nan)
    if label is not None and task.label is not None:
        labels = label.encode(get_column(frame, task.label))
    positions = optional(task.position, partial(encode_positions, first=first))
    propensities = optional(task.propensity, encode_propensities)
    # A click, or the lack of one, says nothing unless it is known how likely the row was to be seen.
    if propensities is not None:
        labels = np.where(np.isnan(propensities), np.nan, labels)
    if positions is not None:
        labels = np.where(positions < 0, np.nan, labels)
    weights = optional(task.weight, partial(encode_weights, is_whole_table=False))
    if (counts := optional(task.count, encode_counts)) is not None and (counts != 1).any():
        weights = counts * (1.0 if weights is None else weights)
    crossing, *columns = (grouping.read(frame) for grouping in groupings)
    people = {
        "strata": optional(task.within, encode_strata),
        "persons": optional(task.person, encode_persons),
        "probabilities": crossing.probabilities,
        "columns": np.column_stack([column.codes for column in columns]) if columns else None,
        "estimates": columns[-1].probabilities if columns else None,
    }
    queries = optional(task.query, encode_queries)
    return Targets(labels, crossing.codes, queries, weights, positions, propensities, **people)
