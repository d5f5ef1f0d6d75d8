"""rND: how far the top of a list drifts from the make-up of the whole list."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from tf_fair.metrics._arrays import divide, mean_where_defined
from tf_fair.metrics._ranking import Ranking, known_rows, rank_groups, running_total

_STEP = 10
_MOST_STRETCHED_PLACES = 200
# Past this variance a normal curve gives a hypergeometric mean distance to within about 1%.
_LARGEST_EXACT_VARIANCE = 16
_EXACT_REACH = 24
NO_MIXED_LIST = f"rND needs a list of more than {_STEP} rows that holds two groups, and there is none."


def rnd(
    scores: ArrayLike,
    groups: ArrayLike,
    *,
    queries: ArrayLike | None = None,
    weights: ArrayLike | None = None,
) -> float:
    """Normalised discounted difference (Yang and Stoyanovich, 2017): 0 is proportional, 1 segregated.

    The sum over cut-offs i = 10, 20, ... of `|group's share of the top i - its share of the list| /
    log2(i)`, divided by the larger of the sums with the group placed first and placed last. Each group
    is set against all other rows and the worst one counts. Where a cut-off splits tied rows, the
    difference is its expectation over their orders, so a constant score gets what a random order does.

    Args:
        scores: One number per row; higher ranks earlier.
        groups: Each row's group. Rows of unknown group are left out.
        queries: Each row's list. The result is the mean over lists with two groups and over 10 rows.
        weights: How much each row counts, relative to the others.

    >>> rnd(range(40), ["a"] * 20 + ["b"] * 20)
    1.0
    """
    ranking, codes, names = rank_groups(scores, groups, queries, weights)
    return mean_where_defined(rnd_by_list(ranking, codes, len(names)), NO_MIXED_LIST, ranking.list_weights)


def rnd_by_list(ranking: Ranking, groups: np.ndarray, count: int) -> np.ndarray:
    """Each list's rND among its rows of known group, or NaN where it is undefined."""
    known, lists, kept = known_rows(ranking, groups, count)
    result = np.full(len(ranking.sizes), np.nan)
    if len(lists):
        # Cut after every tenth known row, a short list would have its first cut-off near its end, where
        # even a segregated order looks fair. So its known rows are stretched over its true places.
        places = np.maximum(known.sizes, np.minimum(ranking.places[lists], _MOST_STRETCHED_PLACES))
        result[lists] = _rnd(known, kept, count, places)
    return result


def _rnd(ranking: Ranking, groups: np.ndarray, count: int, places: np.ndarray) -> np.ndarray:
    cut_counts = (places - 1) // _STEP  # A cut-off at the very end adds nothing.
    measured = np.flatnonzero(cut_counts)
    result = np.full(len(ranking.sizes), np.nan)
    if not len(measured):
        return result
    cuts = Ranking(cut_counts[measured])
    depths = cuts.positions * _STEP
    starts, sizes = cuts.spread(ranking.starts[measured]), cuts.spread(ranking.sizes[measured])
    discounts = 1 / (depths * np.log2(depths))
    members = ranking.total_by_group(groups, count)[measured] / ranking.list_weights[measured, None]
    distance = _distance_at_cuts
    if ranking.weights is not None or (places > ranking.sizes).any():
        distance, depths = _interpolated_distance, depths * sizes / cuts.spread(places[measured])

    for group in range(1 if count == 2 else count):  # With two groups, each one's drift mirrors the other's.
        size = cuts.spread(members[:, group])
        due = depths * (size / sizes)
        drift = distance(ranking, groups == group, starts, starts + depths, due)
        placed_first = np.minimum(depths, size) - due
        placed_last = due - np.maximum(depths - (sizes - size), 0)
        worst = np.maximum(cuts.total(placed_first * discounts), cuts.total(placed_last * discounts))
        result[measured] = np.fmax(result[measured], divide(cuts.total(drift * discounts), worst))

    result[measured[np.count_nonzero(members[:, :count], axis=1) < 2]] = np.nan
    return result


def _distance_at_cuts(
    ranking: Ranking, is_member: np.ndarray, starts: np.ndarray, cuts: np.ndarray, due: np.ndarray
) -> np.ndarray:
    """The expectation over tie orders of how far the members from `starts` to `cuts` are from `due`."""
    before = np.zeros(ranking.rows + 1, dtype=np.int32)
    np.cumsum(is_member, dtype=np.int32, out=before[1:])
    due = before[starts] + due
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


def _interpolated_distance(
    ranking: Ranking, is_member: np.ndarray, starts: np.ndarray, cuts: np.ndarray, due: np.ndarray
) -> np.ndarray:
    """The same where a cut may pass through a row. Within a tie, the members' stretch is taken as normal."""
    bounds = running_total(ranking.tie_sizes)
    edges = running_total(ranking.lengths)[bounds]
    held = running_total(ranking.lengths * is_member)[bounds]
    offset = np.interp(cuts, edges, held) - np.interp(starts, edges, held) - due
    if ranking.tie_starts is None:
        return np.abs(offset)
    shares = np.nan_to_num(divide(np.diff(held), np.diff(edges)))
    squares = np.add.reduceat((ranking.lengths * (is_member - shares[ranking.ties])) ** 2, bounds[:-1])
    tie = np.searchsorted(edges, cuts, side="right") - 1
    drawn, size = (cuts - edges[tie]) / np.diff(edges)[tie], ranking.tie_sizes[tie]
    return _normal_distance(offset, drawn * (1 - drawn) * squares[tie] * size / np.maximum(size - 1, 1))


def _normal_distance(mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """E|X| for a normal X."""
    scale = np.sqrt(2 * np.maximum(variance, 1e-30))
    return scale / np.sqrt(np.pi) * np.exp(-((mean / scale) ** 2)) + mean * special.erf(mean / scale)


def _hypergeometric_distance(
    size: np.ndarray, members: np.ndarray, drawn: np.ndarray, target: np.ndarray
) -> np.ndarray:
    """E|X - target|, where X counts the members among `drawn` of `size` rows."""
    mean = drawn * (members / size)
    variance = mean * (1 - members / size) * (size - drawn) / (size - 1)
    distance = _normal_distance(mean - target, variance)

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
