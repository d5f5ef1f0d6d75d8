"""Rows sorted into ranked lists, which every ranking metric starts from."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tf_fair.metrics._arrays import as_codes, as_groups, as_numbers, as_weights, check_same_rows, divide

_NO_LENGTH = 1e-6
_TABLE_STEP = 2**16


@dataclass(frozen=True)
class Ranking:
    """The shape of some ranked lists laid end to end, each with its best row first.

    Functions that take a `Ranking` expect their other arrays in that same order.

    With weights, a list keeps its number of places and each row covers a stretch of them in proportion to
    its weight. The list as a whole counts by its mean weight.

    Attributes:
        sizes: The number of rows in each list.
        tie_starts: The first row of each run of equal scores, or None if no scores are equal.
        weights: How much each row counts, or None if all count the same.
    """

    sizes: np.ndarray
    tie_starts: np.ndarray | None = None
    weights: np.ndarray | None = None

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
        in_all = np.arange(1, self.rows + 1)
        return in_all if len(self.sizes) == 1 else in_all - self.spread(self.starts)

    @cached_property
    def discounts(self) -> np.ndarray:
        """The attention that each row's place gets, 1 / log2(1 + place)."""
        table = _discounts(int(self.sizes.max()) // _TABLE_STEP + 1)
        return table[: self.rows] if len(self.sizes) == 1 else table[self.positions - 1]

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

    @cached_property
    def places(self) -> np.ndarray:
        """The number of places in each list. A row without weight takes none."""
        return self.sizes if self.weights is None else self.total((self.weights > 0).astype(np.int64))

    @cached_property
    def list_weights(self) -> np.ndarray:
        """How much each list counts in a mean over lists."""
        if self.weights is None:
            return np.ones(len(self.sizes))
        return self.total(self.weights) / np.maximum(self.places, 1)

    @cached_property
    def lengths(self) -> np.ndarray:
        """How many places each row covers."""
        if self.weights is None:
            return np.ones(self.rows)
        return np.nan_to_num(divide(self.weights, self.spread(self.list_weights)))

    @cached_property
    def depths(self) -> np.ndarray:
        """How many places of its list lie above each row."""
        above = running_total(self.lengths)[:-1]
        return above - self.spread(above[self.starts])

    def only(self, keep: np.ndarray) -> tuple["Ranking", np.ndarray]:
        """The ranking of the marked rows, and the lists that hold any."""
        sizes = self.total(keep.astype(np.int64))
        lists = np.flatnonzero(sizes)
        weights = None if self.weights is None else self.weights[keep]
        if not len(lists):
            return Ranking(sizes[lists]), lists
        if self.tie_starts is None:
            return Ranking(sizes[lists], None, _unless_equal(weights)), lists
        return with_ties(sizes[lists], self.ties[keep], weights), lists

    def spread(self, per_list: np.ndarray) -> np.ndarray:
        """Gives every row the value of its list."""
        return np.repeat(per_list, self.sizes)

    def total(self, per_row: np.ndarray) -> np.ndarray:
        """Adds up the rows of each list."""
        return np.add.reduceat(per_row, self.starts)

    def total_by_group(self, groups: np.ndarray, count: int, per_row: np.ndarray | None = None) -> np.ndarray:
        """Adds up (or counts) rows, by weight, into `[lists, count + 1]`. The unknown group comes last."""
        if self.weights is not None:
            per_row = self.weights if per_row is None else per_row * self.weights
        cells = groups if len(self.sizes) == 1 else self.lists * (count + 1) + groups
        return np.bincount(cells, per_row, len(self.sizes) * (count + 1)).reshape(-1, count + 1)

    def share_among_ties(self, per_place: np.ndarray) -> np.ndarray:
        """What each row can expect of a reward for places, if tied rows come in random order.

        With weights, that is the mean reward over the stretch that the row, or its tie, covers.
        """
        if self.weights is not None:
            depths, lengths = self.tie_stretches
            begin = self.spread(self.starts)[self._tie_firsts] + depths
            edges, rewards = np.arange(self.rows + 1), running_total(per_place)
            earned = np.interp(begin + lengths, edges, rewards) - np.interp(begin, edges, rewards)
            at_begin = per_place[np.minimum((begin + _NO_LENGTH).astype(np.int64), self.rows - 1)]
            means = np.where(lengths > _NO_LENGTH, divide(earned, lengths), at_begin)
            return np.repeat(means, self.tie_sizes)
        if self.tie_starts is None:
            return per_place
        return np.repeat(np.add.reduceat(per_place, self.tie_starts) / self.tie_sizes, self.tie_sizes)

    def shuffle_ties(self, groups: np.ndarray) -> np.ndarray:
        """Returns a seeded random order of tied rows, whose run of groups ignores how they were listed."""
        if self.tie_starts is None:
            return np.arange(self.rows)
        cells = self.ties * (groups.max() + 1) + groups
        by_group = (
            np.argsort(cells, kind="stable") if self.weights is None else np.lexsort((self.weights, cells))
        )
        return by_group[np.argsort(self.ties + np.random.default_rng(0).random(self.rows) / 2)]

    @cached_property
    def _tie_firsts(self) -> np.ndarray:
        return np.arange(self.rows) if self.tie_starts is None else self.tie_starts

    @cached_property
    def tie_stretches(self) -> tuple[np.ndarray, np.ndarray]:
        """How many places lie above each run of equal scores, and how many it covers."""
        return self.depths[self._tie_firsts], np.add.reduceat(self.lengths, self._tie_firsts)


def rank(
    scores: ArrayLike, queries: ArrayLike | None, weights: ArrayLike | None = None
) -> tuple[Ranking, np.ndarray]:
    """Sorts rows by query and falling score. Returns the ranking and the row indices in its order."""
    values = as_numbers(scores, "scores")
    order = np.argsort(-values)
    sizes = np.array([len(values)])
    if queries is not None:
        codes, _ = as_codes(queries, "queries", len(values))
        order = order[stable_order(codes[order])]
        sizes = np.bincount(codes)
    row_weights = as_weights(weights, len(values))
    return with_ties(sizes, values[order], None if row_weights is None else row_weights[order]), order


def rank_groups(
    scores: ArrayLike, groups: ArrayLike, queries: ArrayLike | None, weights: ArrayLike | None
) -> tuple[Ranking, np.ndarray, list[Any]]:
    """Checks a caller's arrays. Returns the ranking, the group codes in its order and the groups' names."""
    check_same_rows(scores=scores, groups=groups, queries=queries, weights=weights)
    ranking, order = rank(scores, queries, weights)
    codes, names = as_groups(groups, ranking.rows, as_weights(weights, ranking.rows))
    return ranking, codes[order], names


def known_rows(ranking: Ranking, groups: np.ndarray, count: int) -> tuple[Ranking, np.ndarray, np.ndarray]:
    """The ranking of the rows that have a group and a weight, the lists that hold any, and their groups."""
    known = groups < count
    if ranking.weights is not None:
        known &= ranking.weights > 0
    if known.all():
        return ranking, np.arange(len(ranking.sizes)), groups
    return *ranking.only(known), groups[known]


def with_ties(sizes: np.ndarray, sorted_scores: np.ndarray, weights: np.ndarray | None = None) -> Ranking:
    """Returns the ranking of rows that are sorted already."""
    first = changes(sorted_scores)
    first[np.cumsum(sizes)[:-1]] = True
    return Ranking(sizes, None if first.all() else np.flatnonzero(first), _unless_equal(weights))


def running_total(values: np.ndarray) -> np.ndarray:
    """The sums of the first 0, 1, ... and all values."""
    return np.concatenate(([0], np.cumsum(values)))


def changes(values: np.ndarray) -> np.ndarray:
    """Marks the first row of each run of equal values."""
    return np.concatenate(([True], values[1:] != values[:-1]))


def stable_order(codes: np.ndarray) -> np.ndarray:
    """A stable argsort of non-negative codes. NumPy sorts 8- and 16-bit integers in linear time."""
    return np.argsort(codes.astype(np.min_scalar_type(int(codes.max())), copy=False), kind="stable")


@lru_cache(maxsize=2)
def _discounts(steps: int) -> np.ndarray:
    """Kept, because an audit asks again for each resample, whose lengths differ a little."""
    table = 1 / np.log2(np.arange(steps * _TABLE_STEP) + 2)
    table.flags.writeable = False
    return table


def _unless_equal(weights: np.ndarray | None) -> np.ndarray | None:
    return None if weights is None or weights.min() == weights.max() > 0 else weights
