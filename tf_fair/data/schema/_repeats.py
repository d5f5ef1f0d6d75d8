"""Notices that a table's rows are not so many different people, where the task does not say so."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from tf_fair.data._messages import quote
from tf_fair.data._names import IDENTIFIER_NAME, find_columns
from tf_fair.data.cells._vectors import hashable
from tf_fair.data.schema._targets import encode_persons
from tf_fair.data.schema._task import Task

_NAMES_A_PERSON = re.compile(
    r"(?i)name|mail|ssn|person|applicant|candidate|customer|client|borrower|employee|patient|student|user"
)
_NAMES_A_QUERY = re.compile(r"(?i)query|search|keyword")
_FEWEST_VALUES, _FEWEST_REPEATS, _LEAST_SHARE = 20, 20, 0.01
_MOST_ROWS_A_PERSON = 100
# How often rows of one person may differ in their group, as a share of how often any two rows do.
_SLIPS_IF_NAMED, _SLIPS = 0.1, 0.02
_FEWEST_DIFFERENCES_BY_CHANCE = 8


class Repeats(NamedTuple):
    """Rows that seem to be of one person share their code in `persons`. `column` is None for whole copies."""

    column: str | None
    persons: np.ndarray

    @property
    def rows(self) -> int:
        """How many rows repeat an earlier one's person."""
        return len(self.persons) - len(np.unique(self.persons))

    @property
    def finding(self) -> str:
        what = "are copies of another" if self.column is None else f"repeat a value of {quote(self.column)}"
        return f"{self.rows:,} of {len(self.persons):,} rows {what}, so the rows may not be independent."

    @property
    def advice(self) -> str:
        if self.column is None:
            return "Remove the copies or, if they are different people, name their identifier with --person."
        return f"If it says whose each row is, give --person {self.column}. If not, delete that column."


def find_repeats(frame: pd.DataFrame, task: Task) -> Repeats | None:
    """An identifier that recurs, or else copied rows.

    Different people can share a value by chance, but then they do not all share their group too.
    """
    if task.person is not None or task.count is not None or len(frame) < _FEWEST_VALUES + _FEWEST_REPEATS:
        return None
    frame = hashable(frame.loc[:, ~frame.columns.duplicated(keep=False)])
    roles = find_columns(frame, task.single_role_columns)
    groups = _keys(frame[find_columns(frame, task.group_columns)])
    lists = None if task.query is None else _keys(frame[find_columns(frame, [task.query])])
    distinct = frame.nunique()
    for header in distinct.index[(distinct >= _FEWEST_VALUES) & (distinct < len(frame))].difference(
        roles, sort=False
    ):
        if (persons := _identifier(frame[header], int(distinct[header]), groups, lists)) is not None:
            return Repeats(str(header), persons)

    # Copies may have been given new numbers, and copied lists new names.
    serials = [name for name in frame if distinct[name] == len(frame) and IDENTIFIER_NAME.search(str(name))]
    rest = frame.drop(columns=[*serials, *find_columns(frame, filter(None, [task.query]))])
    outcomes = find_columns(frame, [*task.group_columns, *filter(None, [task.label])])
    others = rest.drop(columns=outcomes, errors="ignore")
    rows, keys = _keys(rest), _keys(others)
    is_fine = distinct[others.columns].max() >= max(keys.max() / 2, len(frame) / _MOST_ROWS_A_PERSON)
    if is_fine and _go_together(keys, _keys(frame[outcomes]), _SLIPS):
        return Repeats(None, rows)
    sizes = np.bincount(rows)
    # Counts of hand-made tables are round, but those of many different rows share no divisor by chance.
    if len(sizes) >= _FEWEST_VALUES and (copies := np.gcd.reduce(sizes)) > 1 and np.ptp(sizes):
        turns = pd.Series(rows).groupby(rows).cumcount().to_numpy() // copies
        return Repeats(None, pd.factorize(turns * len(sizes) + rows)[0])
    return None


def _identifier(
    series: pd.Series, count: int, groups: np.ndarray, lists: np.ndarray | None
) -> np.ndarray | None:
    """The column's codes if it tells persons apart, or says which lists repeat one query."""
    name = str(series.name)
    is_named = bool(IDENTIFIER_NAME.search(name))
    is_varied = count >= len(series) / _MOST_ROWS_A_PERSON
    is_text = series.dtype.kind not in "iufbmM"
    is_whole = series.dtype.kind in "iu" or (series.dtype.kind == "f" and not (series % 1 > 0).any())
    is_of_person = (is_named or (is_varied and _NAMES_A_PERSON.search(name))) and (is_text or is_whole)
    is_of_query = lists is not None and (is_named or _NAMES_A_QUERY.search(name))
    if not (is_of_person or is_of_query or (is_text and is_varied)):
        return None
    persons = encode_persons(series)
    codes = pd.factorize(np.where(persons < 0, -1 - np.arange(len(persons)), persons))[0]
    if is_of_query and lists is not None and count <= lists.max() and (codes == _firsts(lists, codes)).all():
        return codes
    may_be_person = is_of_person or (is_text and is_varied)
    return (
        codes
        if may_be_person and _go_together(codes, groups, _SLIPS_IF_NAMED if is_of_person else _SLIPS)
        else None
    )


def _keys(frame: pd.DataFrame) -> np.ndarray:
    """Codes from 0 that are equal for equal rows."""
    if frame.shape[1] == 0:
        return np.zeros(len(frame), int)
    return pd.factorize(pd.util.hash_pandas_object(frame, index=False))[0]


def _firsts(keys: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each row, the value of the first row with its key."""
    return values[np.unique(keys, return_index=True)[1]][keys]


def _go_together(keys: np.ndarray, values: np.ndarray, slips: float) -> bool:
    """Whether keys recur, and rows with one key differ in `values` far more rarely than any two rows do."""
    repeats = len(keys) - keys.max() - 1
    by_chance = repeats * (1 - np.square(np.bincount(values) / len(values)).sum())
    return bool(
        keys.max() + 1 >= _FEWEST_VALUES
        and repeats >= max(_FEWEST_REPEATS, _LEAST_SHARE * len(keys))
        and by_chance >= _FEWEST_DIFFERENCES_BY_CHANCE
        and np.sum(values != _firsts(keys, values)) <= slips * by_chance
    )
