"""rND: how far the top of a list drifts from the make-up of the whole list."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from tf_fair.metrics._arrays import as_groups, divide, mean_where_defined
from tf_fair.metrics._ranking import Ranking, rank

_STEP = 10
# Past this variance a normal curve gives a hypergeometric mean distance to within about 1%.
_LARGEST_EXACT_VARIANCE = 16
_EXACT_REACH = 24
NO_MIXED_LIST = f"rND needs a list of more than {_STEP} rows that holds two groups, and there is none."


def rnd(scores: ArrayLike, groups: ArrayLike, *, queries: ArrayLike | None = None) -> float:
    """Normalised discounted difference (Yang and Stoyanovich, 2017): 0 is proportional, 1 segregated.

    The sum over cut-offs i = 10, 20, ... of `|group's share of the top i - its share of the list| /
    log2(i)`, divided by the larger of the sums with the group placed first and placed last. Each group
    is set against all other rows and the worst one counts. Where a cut-off splits tied rows, the
    difference is its expectation over their orders, so a constant score gets what a random order does.

    Args:
        scores: One number per row; higher ranks earlier.
        groups: Each row's group.
        queries: Each row's list. The result is the mean over lists with two groups and over 10 rows.

    >>> rnd(range(40), ["a"] * 20 + ["b"] * 20)
    1.0
    """
    ranking, order = rank(scores, queries)
    codes, names = as_groups(groups, ranking.rows)
    return mean_where_defined(rnd_by_list(ranking, codes[order], len(names)), NO_MIXED_LIST)


def rnd_by_list(ranking: Ranking, groups: np.ndarray, count: int) -> np.ndarray:
    """Each list's rND, or NaN where it is undefined."""
    cut_counts = (ranking.sizes - 1) // _STEP  # A cut-off at the very end adds nothing.
    measured = np.flatnonzero(cut_counts)
    result = np.full(len(ranking.sizes), np.nan)
    if not len(measured):
        return result
    cuts = Ranking(cut_counts[measured])
    depths = cuts.positions * _STEP
    starts, sizes = cuts.spread(ranking.starts[measured]), cuts.spread(ranking.sizes[measured])
    weights = 1 / (depths * np.log2(depths))
    members = ranking.total_by_group(groups, count)[measured]

    # With two groups and no unknown rows, each group's drift mirrors the other's.
    for group in range(1 if count == 2 and not members[:, count].any() else count):
        before = np.zeros(ranking.rows + 1, dtype=np.int32)
        np.cumsum(groups == group, dtype=np.int32, out=before[1:])
        size = cuts.spread(members[:, group])
        due = depths * (size / sizes)
        drift = _distance_at_cuts(ranking, before, starts + depths, before[starts] + due)
        placed_first = np.minimum(depths, size) - due
        placed_last = due - np.maximum(depths - (sizes - size), 0)
        worst = np.maximum(cuts.total(placed_first * weights), cuts.total(placed_last * weights))
        result[measured] = np.fmax(result[measured], divide(cuts.total(drift * weights), worst))

    result[measured[np.count_nonzero(members[:, :count], axis=1) < 2]] = np.nan
    return result


def _distance_at_cuts(ranking: Ranking, before: np.ndarray, cuts: np.ndarray, due: np.ndarray) -> np.ndarray:
    """The expectation over tie orders of `|before[cuts] - due|`, where `before` counts one group's rows."""
    distance = np.abs(before[cuts] - due)
    if ranking.tie_starts is None:
        return distance
    tie = np.searchsorted(ranking.tie_starts, cuts, side="right") - 1
    start, size = ranking.tie_starts[tie], ranking.tie_sizes[tie]
    members = before[start + size] - before[start]
    split = (cuts > start) & (members > 0) & (members < size)
    if split.any():
        distance[split] = _hypergeometric_distance(
            size[split], members[split], (cuts - start)[split], (due - before[start])[split]
        )
    return distance


def _hypergeometric_distance(
    size: np.ndarray, members: np.ndarray, drawn: np.ndarray, target: np.ndarray
) -> np.ndarray:
    """E|X - target|, where X counts the members among `drawn` of `size` rows."""
    mean = drawn * (members / size)
    variance = mean * (1 - members / size) * (size - drawn) / (size - 1)
    offset, scale = mean - target, np.sqrt(2 * variance)
    distance = scale / np.sqrt(np.pi) * np.exp(-((offset / scale) ** 2)) + offset * special.erf(
        offset / scale
    )

    exact = variance <= _LARGEST_EXACT_VARIANCE
    if exact.any():
        size, members, drawn, mean, target = (a[exact, None] for a in (size, members, drawn, mean, target))
        lowest, highest = np.maximum(drawn - (size - members), 0), np.minimum(drawn, members)
        width = min(2 * _EXACT_REACH, int((highest - lowest).max()))
        values = np.maximum(lowest, mean.astype(np.int64) - _EXACT_REACH) + np.arange(width + 1.0)
        # Each probability follows from the one before; past the highest value the factor is 0.
        last = values[:, :-1]
        factors = (members - last) * (drawn - last) / ((last + 1) * (size - members - drawn + last + 1))
        odds = np.cumprod(np.hstack([np.ones_like(mean), factors]), axis=1)
        distance[exact] = (odds * np.abs(values - target)).sum(axis=1) / odds.sum(axis=1)
    return distance
