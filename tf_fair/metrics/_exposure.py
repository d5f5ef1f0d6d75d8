"""How the early places of a ranking are shared among groups."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from tf_fair._checks import check_count
from tf_fair.errors import UndefinedMetricError
from tf_fair.metrics._arrays import divide, mean_where_defined
from tf_fair.metrics._ranking import Ranking, known_rows, rank_groups, running_total, stable_order

NO_SHARED_LIST = "No list holds two groups, so the order cannot favour one."
NO_KNOWN_TOP = "No row at the top has a known group."


def exposure_ratio(
    scores: ArrayLike,
    groups: ArrayLike,
    *,
    queries: ArrayLike | None = None,
    k: int | None = None,
    weights: ArrayLike | None = None,
) -> float:
    """The lowest group's mean exposure over the highest group's: 1 is equal.

    A row's exposure is `1 / log2(1 + place)`. Tied rows share the exposure of their places, and rows of
    unknown group keep theirs.

    Args:
        scores: One number per row; higher ranks earlier.
        groups: Each row's group.
        queries: Each row's list.
        k: The length of the first page. Later places get no exposure, and the rows of all lists are pooled.
            Without it, exposure is relative to the mean of its list, so that long and short lists compare,
            and only the lists that hold two groups are pooled.
        weights: How much each row counts, relative to the others.

    >>> round(exposure_ratio([2, 1], ["a", "b"]), 3)
    0.631
    >>> exposure_ratio([2, 1], ["a", "b"], k=1)
    0.0
    """
    if k is not None:
        check_count("k", k)
    ranking, codes, names = rank_groups(scores, groups, queries, weights)
    exposure, members = exposure_by_list(ranking, codes, len(names), k)
    if not members.any():
        raise UndefinedMetricError(NO_SHARED_LIST)
    if not exposure.any():
        raise UndefinedMetricError(NO_KNOWN_TOP)
    return float(lowest_over_highest(divide(exposure.sum(axis=0), members.sum(axis=0))))


def ndkl(
    scores: ArrayLike,
    groups: ArrayLike,
    *,
    queries: ArrayLike | None = None,
    weights: ArrayLike | None = None,
) -> float:
    """Normalised discounted KL divergence (Geyik et al., 2019), in nats: lower is more proportional.

    The mean over all places i, weighted by `1 / log2(1 + i)`, of the divergence of the groups' shares of
    the top i from their shares of the list. Rows of unknown group are left out. Tied rows are put
    in a seeded random order.

    Args:
        scores: One number per row; higher ranks earlier.
        groups: Each row's group.
        queries: Each row's list. The result is the mean over the lists that hold two groups.
        weights: How much each row counts, relative to the others.
    """
    ranking, codes, names = rank_groups(scores, groups, queries, weights)
    return mean_where_defined(ndkl_by_list(ranking, codes, len(names)), NO_SHARED_LIST, ranking.list_weights)


def top_k_share(
    scores: ArrayLike,
    groups: ArrayLike,
    *,
    queries: ArrayLike | None = None,
    k: int = 500,
    weights: ArrayLike | None = None,
) -> pd.Series:
    """Each group's share of the first `k` places. Rows tied across the cut share the places left.

    Args:
        scores: One number per row; higher ranks earlier.
        groups: Each row's group. Shares are of the places whose rows have a known group.
        queries: Each row's list. The first `k` places of all lists are pooled.
        k: How many places count.
        weights: How much each row counts, relative to the others.

    >>> top_k_share([4, 3, 2, 1], ["a", "b", "a", "a"], k=2).to_dict()
    {'a': 0.5, 'b': 0.5}
    """
    check_count("k", k)
    ranking, codes, names = rank_groups(scores, groups, queries, weights)
    places = ranking.total_by_group(codes, len(names), chance_of_top(ranking, k))[:, :-1].sum(axis=0)
    if not places.any():
        raise UndefinedMetricError(NO_KNOWN_TOP)
    return pd.Series(places / places.sum(), pd.Index(names, name="group"), name=f"share of top {k}")


def chance_of_top(ranking: Ranking, k: float | np.ndarray) -> np.ndarray:
    """Each row's chance of one of its list's first `k` places, if ties are broken by lot.

    `k` may be a fraction, and there may be one for each list.
    """
    depth = ranking.spread(k) if isinstance(k, np.ndarray) else k
    if ranking.weights is None:
        return ranking.share_among_ties(np.clip(depth + 1.0 - ranking.positions, 0, 1))
    above, lengths = (np.repeat(values, ranking.tie_sizes) for values in ranking.tie_stretches)
    # Rounded, so that a row which ends at the cut leaves nothing of it to the next.
    return np.clip(np.round(depth - above, 9) / np.maximum(lengths, 1e-12), 0, 1)


def exposure_by_list(
    ranking: Ranking, groups: np.ndarray, count: int, k: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Total exposure and members, each `[lists, count]`. Both are zero for a list that does not count."""
    members = ranking.total_by_group(groups, count)
    attention = ranking.discounts if k is None else ranking.discounts * (ranking.positions <= k)
    exposure = ranking.total_by_group(groups, count, ranking.share_among_ties(attention))
    counted = np.count_nonzero(members[:, :count], axis=1)[:, None] > 1
    if k is None:
        exposure *= np.nan_to_num(divide(members.sum(axis=1), exposure.sum(axis=1)))[:, None]
    else:
        counted = counted.any()
    return exposure[:, :count] * counted, members[:, :count] * counted


def lowest_over_highest(means: np.ndarray) -> np.ndarray:
    """The ratio along the last axis, passing over NaN."""
    return divide(np.fmin.reduce(means, axis=-1), np.fmax.reduce(means, axis=-1))


def ndkl_by_list(ranking: Ranking, groups: np.ndarray, count: int) -> np.ndarray:
    """Each list's NDKL among its rows of known group, or NaN for lists without two groups."""
    known, lists, kept = known_rows(ranking, groups, count)
    result = np.full(len(ranking.sizes), np.nan)
    if len(lists):
        result[lists] = _ndkl(known, kept, count)
    return result


def _ndkl(ranking: Ranking, groups: np.ndarray, count: int) -> np.ndarray:
    members = ranking.total_by_group(groups, count)[:, :count]
    order = slice(None) if ranking.tie_starts is None else ranking.shuffle_ties(groups)
    if ranking.weights is None:
        divergence = _divergence(ranking, groups[order], members)
    else:
        divergence = _weighted_divergence(ranking, groups[order], ranking.lengths[order], members)
    values = np.maximum(ranking.total(divergence * ranking.discounts), 0) / ranking.total(ranking.discounts)
    return np.where(np.count_nonzero(members, axis=1) > 1, values, np.nan)


def _divergence(ranking: Ranking, groups: np.ndarray, members: np.ndarray) -> np.ndarray:
    """The KL divergence of each list's top 1, top 2, ... from the list."""
    # With c rows of each group in the top i, i * KL = sum(c log c) - sum(c log share) - i log i.
    # One more row changes one c, so the running sum of those changes gives every prefix in O(n).
    runs = members.T.ravel()
    log_shares = np.log(np.maximum(members, 1) / ranking.sizes[:, None]).T.ravel()
    counts = np.arange(ranking.sizes.max() + 1.0)
    growth = np.diff(counts * np.log(np.maximum(counts, 1)), prepend=0)
    steps = np.empty(ranking.rows)
    steps[stable_order(groups)] = growth[Ranking(runs).positions] - np.repeat(log_shares, runs)
    # Over a whole list the steps add up to zero, so the running sum needs no reset between lists.
    return np.cumsum(steps - growth[ranking.positions]) / ranking.positions


def _weighted_divergence(
    ranking: Ranking, groups: np.ndarray, lengths: np.ndarray, members: np.ndarray
) -> np.ndarray:
    """The same where a place may hold parts of several rows."""
    edges, divergence = running_total(lengths), np.zeros(ranking.rows)
    for group, shares in enumerate((members / members.sum(axis=1, keepdims=True)).T):
        held = np.interp(np.arange(ranking.rows + 1), edges, running_total(lengths * (groups == group)))
        top = np.maximum(held[1:] - ranking.spread(held[ranking.starts]), 0) / ranking.positions
        divergence += special.rel_entr(top, ranking.spread(np.where(shares > 0, shares, 1)))
    return divergence
