"""What is known of the people, whichever scorer ranks them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tf_fair.data import Label, Schema, Targets


class Partition(NamedTuple):
    """One way to divide the rows into groups. The code `len(names)` marks an unknown group."""

    title: str
    codes: np.ndarray
    names: tuple[str, ...]

    @classmethod
    def of(cls, codes: np.ndarray, names: Sequence[str], title: str = "group") -> "Partition":
        """From codes in which -1 marks an unknown group."""
        return cls(title, np.where(codes < 0, len(names), codes), tuple(names))

    @property
    def sizes(self) -> np.ndarray:
        """Rows per group, with the unknown ones last."""
        return np.bincount(self.codes, minlength=len(self.names) + 1)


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
        propensities: If the labels are clicks, each row's chance of having been seen.
        high_is_bad: Whether the top of the ranking gets an adverse decision.
    """

    groups: Partition
    labels: np.ndarray
    queries: np.ndarray
    columns: tuple[Partition, ...] = ()
    label: Label | None = None
    weights: np.ndarray | None = None
    propensities: np.ndarray | None = None
    high_is_bad: bool = False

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
    ) -> "Population":
        """From arrays that may be absent. Queries are any numbers, and weights are on any scale."""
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
        )

    @classmethod
    def of_targets(cls, schema: Schema, targets: Targets, *, separately: bool = False) -> "Population":
        groups = Partition.of(targets.groups, schema.groups, " & ".join(schema.task.sensitive))
        columns = [
            Partition.of(np.append(value_of_group, -1)[groups.codes], names, title)
            for title, names, value_of_group in (schema.memberships() if separately else ())
        ]
        return cls.of(
            groups,
            targets.labels,
            targets.queries,
            targets.weights,
            columns=columns,
            label=schema.label,
            propensities=targets.propensities,
            high_is_bad=schema.task.high_is_bad,
        )

    @property
    def held(self) -> tuple[Partition, ...]:
        """The divisions within which each limit must hold."""
        return self.columns or (self.groups,)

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
