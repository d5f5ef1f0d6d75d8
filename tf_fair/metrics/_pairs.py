"""Metrics over pairs of rows with unequal labels, counted without listing the pairs."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tf_fair.metrics._arrays import as_groups, as_numbers, as_weights, check_same_rows, divide, largest_gap
from tf_fair.metrics._clicks import as_propensities, count_seen_pairs
from tf_fair.metrics._ranking import Ranking, changes, rank
from tf_fair.metrics._relevance import NO_LABEL_DIFFERS

NO_PAIRS_BOTH_WAYS = (
    "GPA needs two groups that each have a row labelled higher than a row of the other in the same list, "
    "and there are none."
)


def auc(
    scores: ArrayLike,
    labels: ArrayLike,
    *,
    queries: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    propensities: ArrayLike | None = None,
) -> float:
    """The share of pairs with unequal labels that the scores put in the right order.

    A tied score counts one half. For a binary label this is the area under the ROC curve.

    Args:
        scores: One number per row; higher ranks earlier.
        labels: One number per row; binary, graded or real.
        queries: Each row's list. Pairs come from one list, and every pair counts the same.
        weights: How much each row counts, relative to the others.
        propensities: For clicks, each row's chance of having been seen. The result then estimates the
            figure that clicks would give if every row were seen.

    >>> auc([0.9, 0.5, 0.1], [0, 1, 0])
    0.5
    """
    check_same_rows(scores=scores, labels=labels, queries=queries, weights=weights, propensities=propensities)
    ranking, order = rank(scores, queries, weights)
    ranked_labels = as_numbers(labels, "labels", ranking.rows)[order]
    one_group = np.zeros(ranking.rows, dtype=np.int64)
    right, pairs = count_pairs(
        ranking, ranked_labels, one_group, 1, one_group, 1, as_propensities(propensities, order)
    )
    return largest_gap(np.clip(divide(right, pairs), 0, 1), NO_LABEL_DIFFERS)


def gpa(
    scores: ArrayLike,
    labels: ArrayLike,
    groups: ArrayLike,
    *,
    queries: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    propensities: ArrayLike | None = None,
) -> float:
    """The gap in group-dependent pairwise accuracy (Narasimhan et al., 2020): 0 is even-handed.

    `|A(g > h) - A(h > g)|`, with A as in `gpa_matrix`, for the worst two groups that have pairs both ways.

    Args:
        scores: One number per row; higher ranks earlier.
        labels: One number per row; binary, graded or real.
        groups: Each row's group.
        queries: Each row's list. Pairs come from one list, and every pair counts the same.
        weights: How much each row counts, relative to the others.
        propensities: For clicks, each row's chance of having been seen. The result then estimates the
            figure that clicks would give if every row were seen.

    >>> gpa([4, 3, 2, 1], [1, 0, 1, 0], ["a", "a", "b", "b"])
    1.0
    """
    accuracy, _ = _accuracies(scores, labels, groups, queries, weights, propensities)
    return largest_gap(mirror_gaps(accuracy), NO_PAIRS_BOTH_WAYS)


def gpa_matrix(
    scores: ArrayLike,
    labels: ArrayLike,
    groups: ArrayLike,
    *,
    queries: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    propensities: ArrayLike | None = None,
) -> pd.DataFrame:
    """A(g > h) for all groups: how often a row of g outscores a row of h that has a lower label.

    Takes the arguments of `gpa`. A tied score counts one half.

    Returns:
        A table with g down the side and h along the top. A cell without pairs is NaN.
    """
    accuracy, names = _accuracies(scores, labels, groups, queries, weights, propensities)
    return pd.DataFrame(accuracy, pd.Index(names, name="higher label"), pd.Index(names, name="lower label"))


def mirror_gaps(accuracy: np.ndarray) -> np.ndarray:
    """A(g > h) - A(h > g) for each g < h, from `[..., groups, groups]`."""
    first, second = np.triu_indices(accuracy.shape[-1], 1)
    return accuracy[..., first, second] - accuracy[..., second, first]


def count_pairs(
    ranking: Ranking,
    labels: np.ndarray,
    groups: np.ndarray,
    count: int,
    bins: np.ndarray,
    bin_count: int,
    propensities: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Counts the rightly ordered pairs, and all pairs, with unequal labels.

    With weights, a pair counts by the lengths of its two rows and the weight of its list.

    Returns:
        Two arrays `[bin of the row with the higher label, group of the row with the lower label]`, for
        the first `count` groups.
    """
    if propensities is not None:
        return count_seen_pairs(ranking, labels, propensities, groups, count, bins, bin_count)
    right, pairs = np.zeros((2, bin_count, count))
    for rows, higher, (list_start, list_end), (tie_start, tie_end) in _label_splits(ranking, labels):
        lower_groups = np.where(higher, count, groups[rows])
        higher_bins = bins[rows[higher]]
        weights = None if ranking.weights is None else ranking.weights[rows[higher]]
        before: np.ndarray = np.zeros(len(rows) + 1, dtype=np.int32 if weights is None else np.float64)
        for group in range(count):
            is_lower = lower_groups == group
            lengths = is_lower if weights is None else is_lower * ranking.lengths[rows]
            np.cumsum(lengths, dtype=before.dtype, out=before[1:])
            at_end = before[list_end]
            beaten, met = at_end - (before[tie_start] + before[tie_end]) / 2, at_end - before[list_start]
            for table, found in ((right, beaten), (pairs, met)):
                table[:, group] += np.bincount(
                    higher_bins, found if weights is None else found * weights, bin_count
                )
    return right, pairs


_Bounds = tuple[np.ndarray, np.ndarray]


def _label_splits(
    ranking: Ranking, labels: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray, _Bounds, _Bounds]]:
    """Halves the range of labels again and again, so that each unequal pair is parted exactly once.

    This is a radix sort on the labels' ranks, highest bit first. Before each pass, the rows of one list
    that agree on all higher bits lie together, still in score order. Yields the rows, which of them fall in
    the upper half, and for those the bounds of their stretch of list and of their tie.
    """
    levels, distinct = pd.factorize(labels, sort=True)
    rows = np.arange(ranking.rows)
    for bit in reversed(range((len(distinct) - 1).bit_length())):
        level = levels[rows]
        higher = (level >> bit) & 1 == 1
        chosen = np.flatnonzero(higher)
        first = changes(level >> (bit + 1))
        if len(ranking.sizes) > 1:
            first |= changes(ranking.lists[rows])
        if ranking.tie_starts is None:
            ties = (chosen, chosen)
        else:
            ties = _run_bounds(first | changes(ranking.ties[rows]), chosen)
        yield rows, higher, _run_bounds(first, chosen), ties
        rows = np.concatenate((rows[~higher], rows[chosen]))


def _run_bounds(first: np.ndarray, chosen: np.ndarray) -> _Bounds:
    edges = np.append(np.flatnonzero(first), len(first))
    run = np.cumsum(first)[chosen]
    return edges[run - 1], edges[run]


def _accuracies(
    scores: ArrayLike,
    labels: ArrayLike,
    groups: ArrayLike,
    queries: ArrayLike | None,
    weights: ArrayLike | None,
    propensities: ArrayLike | None,
) -> tuple[np.ndarray, list[Any]]:
    check_same_rows(
        scores=scores,
        labels=labels,
        groups=groups,
        queries=queries,
        weights=weights,
        propensities=propensities,
    )
    ranking, order = rank(scores, queries, weights)
    codes, names = as_groups(groups, ranking.rows, as_weights(weights, ranking.rows))
    ranked_labels = as_numbers(labels, "labels", ranking.rows)[order]
    codes = codes[order]
    right, pairs = count_pairs(
        ranking, ranked_labels, codes, len(names), codes, len(names) + 1, as_propensities(propensities, order)
    )
    return np.clip(divide(right, pairs), 0, 1)[: len(names)], names
