"""Reads the audited people from a table."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tf_fair.data import (
    Distinct,
    Label,
    Schema,
    Value,
    encode_groups,
    encode_label,
    find_column,
    find_columns,
    get_column,
    quote,
    to_numbers,
)
from tf_fair.errors import InputError


class Partition(NamedTuple):
    """One way to divide the rows into groups. The code `len(names)` marks an unknown group."""

    title: str
    codes: np.ndarray
    names: tuple[str, ...]

    @property
    def sizes(self) -> np.ndarray:
        """Rows per group, with the unknown ones last."""
        return np.bincount(self.codes, minlength=len(self.names) + 1)


@dataclass(frozen=True)
class Population:
    """The rows that can be ranked, which are those with a score and, if there are queries, a query.

    Attributes:
        usable: Marks those rows in the user's table. All other arrays hold only them.
        scores: Their scores.
        groups: The groups that the headline figures compare.
        partitions: Every division that gets an impact table.
        label: What kind of label there is, if any.
        labels: The encoded labels, NaN where missing, and throughout if there is no label.
        queries: Query codes from 0, in the order of the queries' names. All 0 without queries.
        notes: What was left out, for the report's warnings.
    """

    usable: np.ndarray
    scores: np.ndarray
    groups: Partition
    partitions: list[Partition]
    label: Label | None
    labels: np.ndarray
    queries: np.ndarray
    notes: list[str]

    @property
    def query_count(self) -> int:
        return int(self.queries.max()) + 1

    def align(self, values: ArrayLike, name: str) -> np.ndarray:
        """The usable rows of an array that follows the user's table. None may be missing."""
        array = np.asarray(values)
        if array.ndim == 0 or len(array) != len(self.usable):
            raise InputError(
                f"`{name}` must have one entry for each of the {len(self.usable):,} rows, "
                f"but has shape {array.shape}."
            )
        array = array[self.usable]
        if missing := int(pd.isna(array).sum()):
            raise InputError(
                f"`{name}` has {missing:,} missing values. Fill them in or leave those rows out."
            )
        return array


def read_population(
    frame: pd.DataFrame,
    *,
    score: str,
    sensitive: Sequence[str],
    label: str | None,
    query: str | None,
    protected: Value | None,
    positive: Value | None,
    schema: Schema | None,
) -> Population:
    """Finds, checks and encodes the columns that an audit reads."""
    headers = find_columns(frame, [score, *sensitive, *(name for name in (label, query) if name is not None)])
    if repeated := [header for header in headers if headers.count(header) > 1]:
        raise InputError(
            f"Column {quote(repeated[0])} is named twice among --score, --sensitive, --label and --query. "
            "Give each its own column."
        )
    if positive is not None and label is None:
        raise InputError("--positive names a value of the label, so it needs --label too.")

    scores = to_numbers(get_column(frame, score))
    queries = np.zeros(len(frame), dtype=np.int64) if query is None else _by_name(get_column(frame, query))
    notes: list[str] = []
    for name, missing in ((score, np.isnan(scores)), (query, queries < 0)):
        if missing.any():
            notes.append(f"Rows left out because {quote(name)} is empty: {missing.sum():,}.")
    usable = ~np.isnan(scores) & (queries >= 0)
    if not usable.any():
        needs = quote(score) if query is None else f"both {quote(score)} and {quote(query)}"
        raise InputError(f"No row has a value in {needs}, so there is nothing to audit.")
    frame = frame[headers][usable]

    groups = _partition(frame, sensitive, protected)
    labels, kind = np.full(len(frame), np.nan), None
    if label is not None and schema is not None:
        labels, kind = schema.label.encode(get_column(frame, label)), schema.label
    elif label is not None:
        labels, kind = encode_label(get_column(frame, label), positive)
    return Population(
        usable,
        scores[usable],
        groups,
        _all_partitions(frame, sensitive, groups, protected, notes),
        kind,
        labels,
        pd.factorize(queries[usable], sort=True)[0],
        notes,
    )


def _by_name(series: pd.Series) -> np.ndarray:
    """Numbers queries by name, since their order of appearance would let the file's order steer a seed."""
    cells = Distinct.of(series)
    return cells.per_row(pd.factorize(np.array(cells.texts, dtype=object), sort=True)[0], -1)


def _partition(frame: pd.DataFrame, columns: Sequence[str], protected: Value | None = None) -> Partition:
    codes, names = encode_groups(frame, columns, protected)
    title = " & ".join(str(find_column(frame, name)).strip() for name in columns)
    return Partition(title, np.where(codes < 0, len(names), codes), names)


def _all_partitions(
    frame: pd.DataFrame,
    sensitive: Sequence[str],
    groups: Partition,
    protected: Value | None,
    notes: list[str],
) -> list[Partition]:
    partitions = []
    for name in sensitive if len(sensitive) > 1 else ():
        try:
            partitions.append(_partition(frame, [name]))
        except InputError as error:
            notes.append(f"There is no separate table for {quote(name)}. {error}")
    if protected is None:
        return [*partitions, groups]
    # Too many values to list is the very case that `protected` is for.
    with contextlib.suppress(InputError):
        unpooled = _partition(frame, sensitive)
        if len(unpooled.names) == 2:
            return [*partitions, groups]
        partitions.append(unpooled)
    return [*partitions, groups._replace(title=f"{groups.title}: {groups.names[1]} and the rest")]
