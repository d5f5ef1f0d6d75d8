"""How the early places of a ranking are shared among groups."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tf_fair._checks import check_count
from tf_fair.errors import UndefinedMetricError
from tf_fair.metrics._arrays import as_groups, divide, mean_where_defined
from tf_fair.metrics._ranking import Ranking, rank, stable_order

NO_SHARED_LIST = "No list holds two groups, so the order cannot favour one."


def exposure_ratio(scores: ArrayLike, groups: ArrayLike, *, queries: ArrayLike | None = None) -> float:
    """The lowest group's mean exposure over the highest group's: 1 is equal.

    A row's exposure is `1 / log2(1 + place)`, relative to the mean of its list so that long and short
    lists compare. Tied rows share the exposure of their places.

    Args:
        scores: One number per row; higher ranks earlier.
        groups: Each row's group.
        queries: Each row's list. Rows are pooled over the lists that hold two groups.

    >>> round(exposure_ratio([2, 1], ["a", "b"]), 3)
    0.631
    """
    ranking, order = rank(scores, queries)
    codes, names = as_groups(groups, ranking.rows)
    exposure, members = exposure_by_list(ranking, codes[order], len(names))
    if not members.any():
        raise UndefinedMetricError(NO_SHARED_LIST)
    return float(lowest_over_highest(divide(exposure.sum(axis=0), members.sum(axis=0))))


def ndkl(scores: ArrayLike, groups: ArrayLike, *, queries: ArrayLike | None = None) -> float:
    """Normalised discounted KL divergence (Geyik et al., 2019), in nats: lower is more proportional.

    The mean over all places i, weighted by `1 / log2(1 + i)`, of the divergence of the groups' shares of
    the top i from their shares of the list. Rows of unknown group form one more share. Tied rows are put
    in a seeded random order.

    Args:
        scores: One number per row; higher ranks earlier.
        groups: Each row's group.
        queries: Each row's list. The result is the mean over the lists that hold two groups.
    """
    ranking, order = rank(scores, queries)
    codes, names = as_groups(groups, ranking.rows)
    return mean_where_defined(ndkl_by_list(ranking, codes[order], len(names)), NO_SHARED_LIST)


def top_k_share(
    scores: ArrayLike, groups: ArrayLike, *, queries: ArrayLike | None = None, k: int = 500
) -> pd.Series:
    """Each group's share of the first `k` places. Rows tied across the cut share the places left.

    Args:
        scores: One number per row; higher ranks earlier.
        groups: Each row's group. Places held by rows of unknown group count for no one.
        queries: Each row's list. The first `k` places of all lists are pooled.
        k: How many places count.

    >>> top_k_share([4, 3, 2, 1], ["a", "b", "a", "a"], k=2).to_dict()
    {'a': 0.5, 'b': 0.5}
    """
    check_count("k", k)
    ranking, order = rank(scores, queries)
    codes, names = as_groups(groups, ranking.rows)
    places = np.bincount(codes[order], chance_of_top(ranking, k), len(names) + 1)
    return pd.Series(places[:-1] / places.sum(), pd.Index(names, name="group"), name=f"share of top {k}")


def chance_of_top(ranking: Ranking, k: int) -> np.ndarray:
    """Each row's chance of one of its list's first `k` places, if ties are broken by lot."""
    return ranking.share_among_ties((ranking.positions <= k).astype(np.float64))


def exposure_by_list(ranking: Ranking, groups: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Total exposure and members, each `[lists, count]`; zero for lists without two groups."""
    members = ranking.total_by_group(groups, count)[:, :count]
    exposure = ranking.total_by_group(groups, count, ranking.share_among_ties(ranking.discounts))
    exposure *= (ranking.sizes / exposure.sum(axis=1))[:, None]
    shared = np.count_nonzero(members, axis=1)[:, None] > 1
    return exposure[:, :count] * shared, members * shared


def lowest_over_highest(means: np.ndarray) -> np.ndarray:
    """The ratio along the last axis, passing over NaN."""
    return divide(np.fmin.reduce(means, axis=-1), np.fmax.reduce(means, axis=-1))


def ndkl_by_list(ranking: Ranking, groups: np.ndarray, count: int) -> np.ndarray:
    """Each list's NDKL, or NaN for lists without two groups."""
    if ranking.tie_starts is not None:
        groups = groups[ranking.shuffle_ties(groups)]
    members = ranking.total_by_group(groups, count)
    # With c rows of each group in the top i, i * KL = sum(c log c) - sum(c log share) - i log i.
    # One more row changes one c, so the running sum of those changes gives every prefix in O(n).
    runs = members.T.ravel()
    log_shares = np.log(np.maximum(members, 1) / ranking.sizes[:, None]).T.ravel()
    counts = np.arange(ranking.sizes.max() + 1.0)
    growth = np.diff(counts * np.log(np.maximum(counts, 1)), prepend=0)
    steps = np.empty(ranking.rows)
    steps[stable_order(groups)] = growth[Ranking(runs).positions] - np.repeat(log_shares, runs)
    # Over a whole list the steps add up to zero, so the running sum needs no reset between lists.
    divergence = np.cumsum(steps - growth[ranking.positions]) / ranking.positions
    values = np.maximum(ranking.total(divergence * ranking.discounts), 0) / ranking.total(ranking.discounts)
    return np.where(np.count_nonzero(members[:, :count], axis=1) > 1, values, np.nan)
