"""What nDCG and the counts of pairs would be if every row had been seen.

A label over its propensity is, on average, the label that the row would have got if seen. So is any sum of
such terms, or of their products across rows. A list's own best order is no such sum, so it is not used.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from tf_fair.errors import InputError
from tf_fair.metrics._arrays import as_numbers
from tf_fair.metrics._ranking import Ranking, running_total

_MOST_GRADES = 32


def as_propensities(propensities: ArrayLike | None, order: np.ndarray) -> np.ndarray | None:
    """Returns checked chances of being seen, in the given order of the rows."""
    if propensities is None:
        return None
    values = as_numbers(propensities, "propensities", len(order))
    if (wrong := (values <= 0) | (values > 1)).any():
        raise InputError(f"`propensities` must be above 0 and at most 1, but one is {values[wrong][0]:g}.")
    return values[order]


def expected_best_dcg(ranking: Ranking, row_gains: np.ndarray, propensities: np.ndarray, k: int) -> float:
    """The mean DCG of the best order, if each list's relevant rows are beta-binomial in number."""
    sizes, index = np.unique(ranking.places, return_inverse=True)
    lists = np.bincount(index, ranking.list_weights) / ranking.list_weights.sum()
    best_of = running_total(1 / np.log2(np.arange(min(k, sizes[-1])) + 2))
    grades, total = _grades(row_gains), 0.0
    for grade, step in zip(grades, np.diff(grades, prepend=0), strict=True):
        relevant = (row_gains >= grade) / propensities * ranking.lengths
        per_list = np.average(ranking.total(relevant), weights=ranking.list_weights)
        rate = np.clip(per_list / (sizes @ lists), 1e-9, 1 - 1e-9)
        both = _pair_total(ranking, relevant) / max(_pair_total(ranking, ranking.lengths), 1e-9)
        likeness = np.clip((both - rate**2) / (rate - rate**2), 1e-6, 0.9) if len(index) > 1 else 1e-6
        hits, misses = np.array([rate, 1 - rate]) * (1 / likeness - 1)
        for size, share in zip(sizes, lists, strict=True):
            count = np.arange(min(size, k))
            log_choices = -np.log(size + 1) - special.betaln(size - count + 1, count + 1)
            log_odds = special.betaln(count + hits, size - count + misses) - special.betaln(hits, misses)
            chances = np.exp(log_choices + log_odds)
            total += step * share * (chances @ best_of[count] + (1 - chances.sum()) * best_of[len(count)])
    return total


def count_seen_pairs(
    ranking: Ranking,
    labels: np.ndarray,
    propensities: np.ndarray,
    groups: np.ndarray,
    count: int,
    bins: np.ndarray,
    bin_count: int,
) -> tuple[np.ndarray, np.ndarray]:
    """`count_pairs` for labels that only the rows which were seen could earn."""
    right, pairs = np.zeros((2, bin_count, count))
    tie_edges = running_total(ranking.tie_sizes)
    for grade in _grades(labels):
        rows = np.flatnonzero(labels == grade)
        lists, ties = ranking.lists[rows], ranking.ties[rows]
        higher = ranking.lengths[rows] * ranking.list_weights[lists] / propensities[rows]
        lower = (1 - (labels >= grade) / propensities) * ranking.lengths
        for group in range(count):
            members = lower * (groups == group)
            before = running_total(members)
            at_end, itself = before[(ranking.starts + ranking.sizes)[lists]], members[rows]
            beaten = at_end - (before[tie_edges[ties]] + before[tie_edges[ties + 1]] + itself) / 2
            met = at_end - before[ranking.starts[lists]] - itself
            right[:, group] += np.bincount(bins[rows], higher * beaten, bin_count)
            pairs[:, group] += np.bincount(bins[rows], higher * met, bin_count)
    return right, pairs


def _pair_total(ranking: Ranking, values: np.ndarray) -> float:
    """The sum of the products of two different rows of one list."""
    return float((ranking.total(values) ** 2 - ranking.total(values**2)) @ ranking.list_weights)


def _grades(labels: np.ndarray) -> np.ndarray:
    grades = np.unique(labels[labels != 0])
    if len(grades) > _MOST_GRADES or (grades < 0).any():
        raise InputError(
            f"To be corrected for position, labels must be 0 for no click and at most {_MOST_GRADES} grades "
            f"above it, but they run from {labels.min():g} to {labels.max():g} in {len(grades):,} grades."
        )
    return grades
