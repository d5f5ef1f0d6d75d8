"""Estimates of the mutual information between features and the group."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from tf_fair.errors import InputError, UndefinedMetricError
from tf_fair.metrics._arrays import as_groups, check_same_rows
from tf_fair.metrics._decisions import cross_count

_NEIGHBORS = 5


def mutual_information(features: ArrayLike, groups: ArrayLike, *, method: str = "neighbors") -> float:
    """Estimates how much the features say about the group, in nats: 0 is nothing.

    The most it can be is the entropy of the groups, which is 0.693 for two of equal size. Both methods
    miss information when there are many columns, so a low figure proves nothing there.

    Args:
        features: Numbers, `[rows]` or `[rows, columns]`.
        groups: Each row's group. Rows of unknown group are left out.
        method: "neighbors" counts rows of other groups among each row's nearest of its own (Ross, 2014),
            on standardised columns; its time grows with the square of the rows when there are many
            columns. "histogram" cuts columns into bins of equal count and applies the Miller-Madow
            correction; it suits codes and one or two columns.
    """
    if method not in ("neighbors", "histogram"):
        raise InputError(f'`method` must be "neighbors" or "histogram", but is {method!r}.')
    check_same_rows(features=features, groups=groups)
    points = as_matrix(features, "features")
    codes, names = as_groups(groups, len(points))
    known = codes < len(names)
    estimate = _from_neighbors if method == "neighbors" else _from_histogram
    return max(0.0, estimate(points[known], codes[known]))


def as_matrix(features: ArrayLike, name: str) -> np.ndarray:
    """Returns finite float64 values `[rows, columns]`."""
    try:
        points = np.asarray(features, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"`{name}` must be numbers: {error}.") from error
    if points.ndim == 1:
        points = points[:, None]
    if points.ndim != 2 or not points.shape[1]:
        raise InputError(f"`{name}` must have the shape [rows, columns], but has {points.shape}.")
    if not np.isfinite(points).all():
        raise InputError(f"`{name}` holds missing or infinite values. Fill them in or leave those rows out.")
    return points


def _from_histogram(points: np.ndarray, groups: np.ndarray) -> float:
    rows, columns = points.shape
    bins = max(2, int((rows / 5) ** (1 / (columns + 1))))
    cells = np.zeros(rows, dtype=np.int64)
    for column in points.T:
        if len(np.unique(column)) > bins:
            edges = np.quantile(column, np.arange(1, bins) / bins)
            # Both sides, so that a value which many rows share gets a bin of its own.
            column = np.searchsorted(edges, column, "left") + np.searchsorted(edges, column, "right")
        cells = pd.factorize(cells * (2 * bins) + pd.factorize(column)[0])[0]
    joint = cross_count(cells, int(cells.max()) + 1, groups, int(groups.max()) + 1)

    def entropy(counts: np.ndarray) -> float:
        return special.entr(counts / rows).sum() + (np.count_nonzero(counts) - 1) / (2 * rows)

    return float(entropy(joint.sum(axis=0)) + entropy(joint.sum(axis=1)) - entropy(joint))


def _from_neighbors(points: np.ndarray, groups: np.ndarray) -> float:
    from scipy.spatial import KDTree  # Slow to import, and training never needs it.

    order = np.lexsort((groups, *points.T))  # So that the noise below ignores the order of the rows.
    order = order[np.bincount(groups)[groups[order]] > 1]
    points, groups = points[order], groups[order]
    if len(np.unique(groups)) < 2:
        raise UndefinedMetricError("Mutual information needs two groups with two rows each.")
    spread = points.std(axis=0)
    points = (points - points.mean(axis=0)) / np.where(spread > 0, spread, 1)
    # Faint noise parts equal rows at random, which makes the estimator right for discrete columns too.
    points += np.random.default_rng(0).normal(scale=1e-7, size=points.shape)

    sizes = np.bincount(groups)[groups]
    neighbors = np.minimum(_NEIGHBORS, sizes - 1)
    radii = np.empty(len(points))
    for group in np.unique(groups):
        own = groups == group
        radii[own] = KDTree(points[own]).query(points[own], k=[neighbors[own][0] + 1])[0][:, 0]
    within = KDTree(points).query_ball_point(points, radii * (1 + 1e-12), return_length=True) - 1
    terms = special.digamma(neighbors) - special.digamma(sizes) - special.digamma(within)
    return float(special.digamma(len(points)) + terms.mean())
