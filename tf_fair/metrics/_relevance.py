"""nDCG, and what a random order gets."""

import numpy as np
from numpy.typing import ArrayLike

from tf_fair._checks import check_count
from tf_fair.errors import InputError, UndefinedMetricError
from tf_fair.metrics._arrays import as_numbers, check_same_rows, divide, mean_where_defined
from tf_fair.metrics._clicks import as_propensities, expected_best_dcg
from tf_fair.metrics._ranking import Ranking, rank

_LARGEST_AUTOMATIC_EXPONENT = 30
_LARGEST_EXPONENT = 900  # Leaves float64 room to add the gains up.
NO_LABEL_DIFFERS = "No list holds two different labels, so no order is better than another."


def ndcg(
    scores: ArrayLike,
    labels: ArrayLike,
    *,
    queries: ArrayLike | None = None,
    k: int = 500,
    gain: str = "auto",
    weights: ArrayLike | None = None,
    propensities: ArrayLike | None = None,
) -> float:
    """Normalised discounted cumulative gain of the top `k`: 1 for the best possible order.

    The sum of `gain / log2(1 + place)` over the first `k` places, divided by that of the best order.
    Tied rows share the discounts of their places, which is the expectation over their orders.

    Args:
        scores: One number per row; higher ranks earlier.
        labels: One number per row; higher is more relevant.
        queries: Each row's list. The result is the mean over the lists that hold any gain.
        k: How many places count.
        gain: "exponential" is `2^label - 1`, and "linear" is the label minus the lowest label.
            "auto" is exponential if all labels lie between 0 and 30.
        weights: How much each row counts, relative to the others.
        propensities: For clicks, each row's chance of having been seen. The result then estimates the
            figure that clicks would give if every row were seen: the lists' total DCG over the total
            of their best.

    >>> round(ndcg([0.9, 0.5, 0.1], [0, 1, 0]), 3)
    0.631
    """
    check_count("k", k)
    check_same_rows(scores=scores, labels=labels, queries=queries, weights=weights, propensities=propensities)
    ranking, order = rank(scores, queries, weights)
    row_gains = gains(as_numbers(labels, "labels", ranking.rows), gain)[order]
    by_list = ndcg_by_list(ranking, row_gains, k, as_propensities(propensities, order))
    return mean_where_defined(by_list, NO_LABEL_DIFFERS, ranking.list_weights)


def random_ndcg(
    labels: ArrayLike,
    *,
    queries: ArrayLike | None = None,
    k: int = 500,
    gain: str = "auto",
    weights: ArrayLike | None = None,
    propensities: ArrayLike | None = None,
) -> float:
    """The exact expectation of `ndcg` over random orders."""
    values = as_numbers(labels, "labels")
    return ndcg(
        np.zeros(len(values)),
        values,
        queries=queries,
        k=k,
        gain=gain,
        weights=weights,
        propensities=propensities,
    )


def gains(labels: ArrayLike, gain: str = "auto") -> np.ndarray:
    """What each row is worth to `ndcg`: `2^label - 1`, or the label minus the lowest label."""
    if gain not in ("auto", "exponential", "linear"):
        raise InputError(f'`gain` must be "auto", "exponential" or "linear", but is {gain!r}.')
    values = as_numbers(labels, "labels")
    lowest, highest = values.min(), values.max()
    if not np.isfinite([lowest, highest]).all():
        raise UndefinedMetricError("Some labels are infinite. Leave those rows out.")
    if gain == "linear" or (gain == "auto" and (lowest < 0 or highest > _LARGEST_AUTOMATIC_EXPONENT)):
        return values - lowest
    if lowest < 0 or highest > _LARGEST_EXPONENT:
        raise InputError(
            f'`gain="exponential"` needs labels between 0 and {_LARGEST_EXPONENT}, but they run from '
            f'{lowest:g} to {highest:g}. Use `gain="linear"`.'
        )
    return np.exp2(values) - 1


def ndcg_by_list(
    ranking: Ranking, row_gains: np.ndarray, k: int, propensities: np.ndarray | None = None
) -> np.ndarray:
    """Each list's nDCG: NaN if it holds no gain, and NaN throughout if no list has unequal gains.

    With propensities, every list is divided by the same expected best, and only the mean is an nDCG.
    """
    counted = row_gains if ranking.weights is None else np.where(ranking.weights > 0, row_gains, np.nan)
    if not (np.fmax.reduceat(counted, ranking.starts) > np.fmin.reduceat(counted, ranking.starts)).any():
        return np.full(len(ranking.sizes), np.nan)
    discounts = ranking.discounts * (ranking.positions <= k)
    if propensities is not None:
        best_dcg = expected_best_dcg(ranking, row_gains, propensities, k)
        return _dcg(ranking, row_gains / propensities, discounts) / best_dcg
    achieved = _dcg(ranking, row_gains, discounts)
    if len(ranking.sizes) == 1 and ranking.weights is None:
        top = min(k, ranking.rows)
        best = np.sort(np.partition(row_gains, -top)[-top:])[::-1]
        return divide(achieved, (best * discounts[:top]).sum())
    _, order = rank(row_gains, ranking.lists)
    ideal = Ranking(ranking.sizes, None, None if ranking.weights is None else ranking.weights[order])
    return divide(achieved, _dcg(ideal, row_gains[order], discounts))


def _dcg(ranking: Ranking, row_gains: np.ndarray, discounts: np.ndarray) -> np.ndarray:
    earned = row_gains * ranking.share_among_ties(discounts)
    return ranking.total(earned if ranking.weights is None else earned * ranking.lengths)
