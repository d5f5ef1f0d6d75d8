"""What is divided and resampled as one: a row, a person, a list, or lists that share persons."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from tf_fair.data._messages import notify, quote
from tf_fair.data._names import find_columns, get_column
from tf_fair.data.cells._missing import blank
from tf_fair.data.schema._targets import encode_counts, encode_persons, encode_queries
from tf_fair.data.schema._task import Task
from tf_fair.errors import InputError

_LARGEST_SHARE = 0.1
_MOST_LEFT_OUT = 0.7


def clusters_of(queries: np.ndarray, persons: np.ndarray) -> np.ndarray | None:
    """Codes that join the lists which share a person, as lists that repeat a query do. Both are codes from 0.

    None if persons run across the lists, and join so many that there is nothing to divide or resample.
    """
    lists = int(queries.max()) + 1
    size = lists + int(persons.max()) + 1
    links = sparse.coo_array((np.ones(len(queries)), (queries, lists + persons)), (size, size))
    clusters = connected_components(links.tocsr(), directed=False)[1][:lists]
    is_divisible = np.bincount(clusters).max() <= max(_LARGEST_SHARE * lists, 1)
    return clusters[queries] if is_divisible else None


def written_out(frame: pd.DataFrame, task: Task) -> pd.DataFrame:
    """The table with each row as often as the task's count says, and a count of 1."""
    if task.count is None:
        return frame
    [header] = find_columns(frame, [task.count])
    counts = encode_counts(frame[header])
    if (counts == 1).all():
        return frame
    people = frame.iloc[np.repeat(np.arange(len(frame)), counts)].reset_index(drop=True)
    people[header] = 1
    return people


def _persons(frame: pd.DataFrame, task: Task) -> np.ndarray | None:
    if task.person is None:
        return None
    persons = encode_persons(blank(get_column(frame, task.person), task.missing))
    return pd.factorize(np.where(persons < 0, -1 - np.arange(len(frame)), persons))[0]


def units_of(frame: pd.DataFrame, task: Task) -> np.ndarray:
    """A code for each row. Rows of one query or person share theirs, and must stay together."""
    persons = _persons(frame, task)
    if task.query is None:
        return np.arange(len(frame)) if persons is None else persons
    queries = pd.factorize(encode_queries(blank(get_column(frame, task.query), task.missing)))[0]
    clusters = None if persons is None else clusters_of(queries, persons)
    return queries if clusters is None else clusters


def last_parts(frame: pd.DataFrame, task: Task, parts: np.ndarray) -> np.ndarray:
    """For each row, the last part that holds a row of its person."""
    persons = _persons(frame, task)
    return parts if persons is None else pd.Series(parts).groupby(persons).transform("max").to_numpy()


def report_shared_persons(left_out: int, parts: np.ndarray, count: int, task: Task) -> None:
    cause = f"The persons in {quote(task.person)} run across the queries in {quote(task.query)}"
    if len(np.unique(parts[parts >= 0])) < count or left_out > _MOST_LEFT_OUT * len(parts):
        raise InputError(
            f"{cause}, so that hardly a row is left to train on without meeting the held-out persons. Leave "
            "out --person if new lists will hold the same persons, or give --within in place of --query."
        )
    notify(f"{cause}. Leaving out {left_out:,} rows, so that no held-out person is trained on.")
