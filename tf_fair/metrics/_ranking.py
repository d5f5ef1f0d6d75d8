"""Rows sorted into ranked lists, which every ranking metric starts from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from tf_fair.metrics._arrays import as_codes, as_numbers


@dataclass(frozen=True)
class Ranking:
    """The shape of some ranked lists laid end to end, each with its best row first.

    Functions that take a `Ranking` expect their other arrays in that same order.

    Attributes:
        sizes: The number of rows in each list.
        tie_starts: The first row of each run of equal scores, or None if no scores are equal.
    """

    sizes: np.ndarray
    tie_starts: np.ndarray | None = None

    @cached_property
    def rows(self) -> int:
        return int(self.sizes.sum())

    @cached_property
    def starts(self) -> np.ndarray:
        """The first row of each list."""
        return np.cumsum(self.sizes) - self.sizes

    @cached_property
    def lists(self) -> np.ndarray:
        """Each row's list."""
        return self.spread(np.arange(len(self.sizes)))

    @cached_property
    def positions(self) -> np.ndarray:
        """Each row's place in its list, from 1."""
        return np.arange(1, self.rows + 1) - self.spread(self.starts)

    @cached_property
    def discounts(self) -> np.ndarray:
        """The attention that each row's place gets, 1 / log2(1 + place)."""
        return 1 / np.log2(self.positions + 1)

    @cached_property
    def tie_sizes(self) -> np.ndarray:
        """The length of each run of equal scores."""
        if self.tie_starts is None:
            return np.ones(self.rows, dtype=np.int64)
        return np.diff(self.tie_starts, append=self.rows)

    @cached_property
    def ties(self) -> np.ndarray:
        """Each row's run of equal scores."""
        return np.repeat(np.arange(len(self.tie_sizes)), self.tie_sizes)

    def spread(self, per_list: np.ndarray) -> np.ndarray:
        """Gives every row the value of its list."""
        return np.repeat(per_list, self.sizes)

    def total(self, per_row: np.ndarray) -> np.ndarray:
        """Adds up the rows of each list."""
        return np.add.reduceat(per_row, self.starts)

    def total_by_group(self, groups: np.ndarray, count: int, per_row: np.ndarray | None = None) -> np.ndarray:
        """Adds up (or counts) rows into `[lists, count + 1]`. The last column is the unknown group."""
        cells = groups if len(self.sizes) == 1 else self.lists * (count + 1) + groups
        return np.bincount(cells, per_row, len(self.sizes) * (count + 1)).reshape(-1, count + 1)

    def share_among_ties(self, per_place: np.ndarray) -> np.ndarray:
        """What each row can expect of a reward for places, if tied rows come in random order."""
        if self.tie_starts is None:
            return per_place
        return np.repeat(np.add.reduceat(per_place, self.tie_starts) / self.tie_sizes, self.tie_sizes)

    def shuffle_ties(self, groups: np.ndarray) -> np.ndarray:
        """Returns a seeded random order of tied rows, whose run of groups ignores how they were listed."""
        if self.tie_starts is None:
            return np.arange(self.rows)
        by_group = np.argsort(self.ties * (groups.max() + 1) + groups, kind="stable")
        return by_group[np.argsort(self.ties + np.random.default_rng(0).random(self.rows) / 2)]


def rank(scores: ArrayLike, queries: ArrayLike | None) -> tuple[Ranking, np.ndarray]:
    """Sorts rows by query and falling score. Returns the ranking and the row indices in its order."""
    values = as_numbers(scores, "scores")
    order = np.argsort(-values)
    sizes = np.array([len(values)])
    if queries is not None:
        codes, _ = as_codes(queries, "queries", len(values))
        order = order[stable_order(codes[order])]
        sizes = np.bincount(codes)
    return with_ties(sizes, values[order]), order


def with_ties(sizes: np.ndarray, sorted_scores: np.ndarray) -> Ranking:
    """Returns the ranking of rows that are sorted already."""
    first = changes(sorted_scores)
    first[np.cumsum(sizes)[:-1]] = True
    return Ranking(sizes, None if first.all() else np.flatnonzero(first))


def changes(values: np.ndarray) -> np.ndarray:
    """Marks the first row of each run of equal values."""
    return np.concatenate(([True], values[1:] != values[:-1]))


def stable_order(codes: np.ndarray) -> np.ndarray:
    """A stable argsort of non-negative codes. NumPy sorts 8- and 16-bit integers in linear time."""
    return np.argsort(codes.astype(np.min_scalar_type(int(codes.max())), copy=False), kind="stable")
