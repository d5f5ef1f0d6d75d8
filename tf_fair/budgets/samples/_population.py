"""What is known of the people, whichever scorer ranks them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tf_fair.data import Label
from tf_fair.data._limits import MAX_GROUPS
from tf_fair.data.schema._grouping import Grouping
from tf_fair.errors import InputError
from tf_fair.metrics import PositionBias
from tf_fair.metrics._arrays import check_same_rows, divide


class Partition(NamedTuple):
    """One way to divide the rows into groups. The code `len(names)` marks an unknown group.

    Where groups are estimated, `probabilities` is `[rows, groups]` and `codes` a fixed draw from them.
    """

    title: str
    codes: np.ndarray
    names: tuple[str, ...]
    probabilities: np.ndarray | None = None

    @classmethod
    def of(cls, codes: np.ndarray, names: Sequence[str], title: str = "group") -> "Partition":
        """From codes in which -1 marks an unknown group."""
        return cls(title, np.where(codes < 0, len(names), codes), tuple(names))

    @classmethod
    def of_members(
        cls, grouping: Grouping, codes: np.ndarray, probabilities: np.ndarray | None
    ) -> "Partition":
        return cls.of(codes, grouping.names, grouping.title)._replace(probabilities=probabilities)

    @property
    def sizes(self) -> np.ndarray:
        """Rows per group, with the unknown ones last."""
        sizes = np.bincount(self.codes, minlength=len(self.names) + 1)
        return (
            sizes if self.probabilities is None else np.append(self.totals().round().astype(int), sizes[-1])
        )

    def totals(self, values: np.ndarray | None = None) -> np.ndarray:
        """Each known group's sum of the rows' `values`, or its rows."""
        if self.probabilities is None:
            return np.bincount(self.codes, values, len(self.names) + 1)[:-1]
        return self.probabilities.sum(axis=0) if values is None else values @ self.probabilities

    def take(self, rows: np.ndarray) -> "Partition":
        probabilities = None if self.probabilities is None else self.probabilities[rows]
        return self._replace(codes=self.codes[rows], probabilities=probabilities)

    def without(self, names: Sequence[str]) -> "Partition":
        """The rows of these groups become unknown."""
        is_kept = np.array([name not in names for name in self.names])
        if is_kept.all():
            return self
        codes = np.append(np.where(is_kept, is_kept.cumsum() - 1, is_kept.sum()), is_kept.sum())[self.codes]
        probabilities = None if self.probabilities is None else self.probabilities[:, is_kept]
        return Partition(
            self.title, codes, tuple(one for one in self.names if one not in names), probabilities
        )


class Exempt(NamedTuple):
    """A group of the division `title`, whose `share` of the people is too small to be held to a limit."""

    title: str
    name: str
    share: float


def _numbered(persons: np.ndarray) -> np.ndarray | None:
    """Each row that is marked -1 is a person of its own."""
    distinct, codes = np.unique(
        np.where(persons < 0, -1 - np.arange(len(persons)), persons), return_inverse=True
    )
    return codes if len(distinct) < len(codes) else None


@dataclass(frozen=True, kw_only=True)
class Population:
    """One entry per row in every array.

    Attributes:
        groups: The groups; with several sensitive columns, their crossing.
        columns: Each sensitive column's own groups, if the limits are held for each column apart.
        label: What kind of label there is, if any.
        labels: The encoded labels, NaN where missing.
        queries: Query codes from 0, without a gap. All 0 for a single list.
        weights: How many people each row stands for, scaled to a mean of 1. None if all count alike.
        heaviest: On that scale, the greatest weight that was seen elsewhere, as in training.
        propensities: If the labels are clicks, each row's chance of having been seen.
        high_is_bad: Whether the top of the ranking gets an adverse decision.
        strata: Within which people are compared, such as their jobs.
        persons: Codes from 0 that say whose each row is. None if nobody has more than one.
        exempt: The groups that are too small to be held to the limits.
        source_rows: See `rows`. None if nothing was read from a table.
        index: That table's index.
        tables: See `partitions`.
        obstacle: Why these rows can prove nothing, whatever they show, and what would help.
        position_bias: The curve behind the propensities, unless the table gave them.
        notes: What was left out, for a report's warnings.
    """

    groups: Partition
    labels: np.ndarray
    queries: np.ndarray
    columns: tuple[Partition, ...] = ()
    label: Label | None = None
    weights: np.ndarray | None = None
    heaviest: float = 0.0
    propensities: np.ndarray | None = None
    high_is_bad: bool = False
    strata: Partition | None = None
    persons: np.ndarray | None = None
    exempt: tuple[Exempt, ...] = ()
    source_rows: np.ndarray | None = None
    index: pd.Index | None = None
    tables: tuple[Partition, ...] = ()
    obstacle: str | None = None
    position_bias: PositionBias | None = None
    notes: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        groups: Partition,
        labels: np.ndarray | None = None,
        queries: np.ndarray | None = None,
        weights: np.ndarray | None = None,
        *,
        columns: Sequence[Partition] = (),
        label: Label | None = None,
        propensities: np.ndarray | None = None,
        high_is_bad: bool = False,
        strata: Partition | None = None,
        persons: np.ndarray | None = None,
    ) -> "Population":
        """From arrays that may be absent. Queries and persons are any numbers, and weights on any scale."""
        count = len(groups.codes)
        return cls(
            groups=groups,
            labels=np.full(count, np.nan) if labels is None else np.asarray(labels, float),
            queries=np.zeros(count, int) if queries is None else np.unique(queries, return_inverse=True)[1],
            weights=None if weights is None else weights / weights.mean(),
            columns=tuple(columns),
            label=label,
            propensities=propensities,
            high_is_bad=high_is_bad,
            strata=strata,
            persons=None if persons is None else _numbered(persons),
        )

    @property
    def rows(self) -> np.ndarray:
        """Each person's row in the table that was read."""
        return np.arange(len(self.labels)) if self.source_rows is None else self.source_rows

    def align(self, values: ArrayLike, name: str) -> np.ndarray:
        """Each person's entry of an array that follows the table. None may be missing."""
        index = pd.RangeIndex(len(self.labels)) if self.index is None else self.index
        check_same_rows(frame=pd.Series(index=index), **{name: values})
        array = np.asarray(values)
        if array.ndim == 0 or len(array) != len(index):
            raise InputError(
                f"`{name}` must have one entry for each of the {len(index):,} rows, "
                f"but has shape {array.shape}."
            )
        array = array[self.rows]
        if missing := int(pd.isna(array).sum()):
            raise InputError(
                f"`{name}` has {missing:,} missing values. Fill them in or leave those rows out."
            )
        return array

    def take(self, people: np.ndarray) -> "Population":
        """Those at these indices. The groups, and which of them are exempt, stay the same."""
        return replace(
            self,
            groups=self.groups.take(people),
            labels=self.labels[people],
            queries=np.unique(self.queries[people], return_inverse=True)[1],
            columns=tuple(column.take(people) for column in self.columns),
            weights=None if self.weights is None else self.weights[people] / self.weights[people].mean(),
            propensities=None if self.propensities is None else self.propensities[people],
            strata=None if self.strata is None else self.strata.take(people),
            persons=None if self.persons is None else _numbered(self.persons[people]),
            source_rows=self.rows[people],
            index=pd.RangeIndex(len(self.labels)) if self.index is None else self.index,
            tables=tuple(table.take(people) for table in self.tables),
        )

    @property
    def divisions(self) -> tuple[Partition, ...]:
        """Each sensitive column if the limits are held for each apart, and otherwise their crossing."""
        return self.columns or (self.groups,)

    @cached_property
    def held(self) -> tuple[Partition, ...]:
        """The divisions within which each limit must hold, without the exempt groups."""
        return tuple(
            partition.without([one.name for one in self.exempt if one.title == partition.title])
            for partition in self.divisions
        )

    @property
    def has_estimated_groups(self) -> bool:
        return any(partition.probabilities is not None for partition in self.divisions)

    @property
    def partitions(self) -> tuple[Partition, ...]:
        """Every division that gets a table in a report."""
        return self.tables or self.divisions

    @property
    def main(self) -> Partition:
        """The division that a sample starts with. A crossing that is not held may be too large for that."""
        return self.groups if len(self.groups.names) <= MAX_GROUPS else self.divisions[0]

    def rows_per_person(self, partition: Partition) -> np.ndarray:
        """For each group, how many rows the person of an average row has."""
        assert self.persons is not None
        return divide(partition.totals(np.bincount(self.persons)[self.persons] * 1.0), partition.totals())

    @cached_property
    def list_sizes(self) -> np.ndarray:
        return np.bincount(self.queries)

    @property
    def query_count(self) -> int:
        return len(self.list_sizes)

    @cached_property
    def yes_or_no(self) -> np.ndarray:
        """Each row's label as 0 or 1, or -1 if it has none or the label has other values."""
        is_known = np.isin(self.labels, (0, 1))
        is_binary = self.label.kind == "binary" if self.label else (is_known | np.isnan(self.labels)).all()
        return np.where(is_known & is_binary, self.labels, -1).astype(int)
