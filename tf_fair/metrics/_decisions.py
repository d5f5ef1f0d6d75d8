"""Fairness of yes-or-no and multi-class decisions."""

import numpy as np
from numpy.typing import ArrayLike

from tf_fair.errors import InputError, UndefinedMetricError
from tf_fair.metrics._arrays import as_codes, as_groups, as_vector, divide

MOST_CLASSES = 1000
NO_SHARED_LABELS = "Equalised odds needs two label values that each occur in two groups, and there are none."


def statistical_parity(decisions: ArrayLike, groups: ArrayLike) -> float:
    """The largest gap between two groups' rates of a decision: 0 is equal.

    Args:
        decisions: Each row's decided class. With more than two classes, the worst one counts.
        groups: Each row's group.

    >>> statistical_parity([1, 1, 1, 0], ["a", "a", "b", "b"])
    0.5
    """
    decided, class_count = _as_classes(as_vector(decisions, "decisions"), "decisions")
    codes, names = as_groups(groups, len(decided))
    counts = cross_count(decided, class_count, codes, len(names))
    return widest_spread(divide(counts, counts.sum(axis=0)))


def equalized_odds(decisions: ArrayLike, labels: ArrayLike, groups: ArrayLike) -> float:
    """The largest gap between two groups' true positive rates or false positive rates: 0 is equal.

    A group is left out of a rate for which it has no rows.

    Args:
        decisions: Each row's decided class. With more than two classes, each is set against the rest
            and the worst one counts.
        labels: Each row's true class, in the same values as `decisions`.
        groups: Each row's group.

    >>> equalized_odds([1, 0, 0, 0], [1, 0, 1, 0], ["a", "a", "b", "b"])
    1.0
    """
    decided = as_vector(decisions, "decisions")
    true = as_vector(labels, "labels", len(decided))
    common = None if decided.dtype.kind in "biuf" and true.dtype.kind in "biuf" else object
    classes, class_count = _as_classes(np.concatenate((decided, true), dtype=common), "decisions and labels")
    decided, true = np.split(classes, 2)
    codes, names = as_groups(groups, len(decided))
    hits, chosen, actual = (
        cross_count(values, class_count, codes, len(names), weights)
        for values, weights in ((true, decided == true), (decided, None), (true, None))
    )
    if not labels_are_shared(actual):
        raise UndefinedMetricError(NO_SHARED_LABELS)
    return widest_spread(divide(*error_rate_counts(hits, chosen, actual)))


def cross_count(
    classes: np.ndarray, class_count: int, groups: np.ndarray, count: int, weights: np.ndarray | None = None
) -> np.ndarray:
    """Counts rows into `[classes, groups]`, without the unknown group."""
    cells = np.bincount(classes * (count + 1) + groups, weights, class_count * (count + 1))
    return cells.reshape(class_count, -1)[:, :count]


def error_rate_counts(
    hits: np.ndarray, chosen: np.ndarray, actual: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Numerators and denominators of each class's true, then false, positive rate.

    The arguments count right decisions, decisions and labels, each `[..., classes, groups]`.
    """
    others = actual.sum(axis=-2, keepdims=True) - actual
    return np.concatenate((hits, chosen - hits), axis=-2), np.concatenate((actual, others), axis=-2)


def labels_are_shared(actual: np.ndarray) -> bool:
    """Whether label counts `[classes, groups]` allow both kinds of error to be compared."""
    return bool((np.count_nonzero(actual, axis=1) > 1).sum() > 1)


def widest_spread(rates: np.ndarray) -> float:
    """The largest difference within any row of `[rates, groups]`, passing over NaN."""
    return float(np.nanmax(np.fmax.reduce(rates, axis=1) - np.fmin.reduce(rates, axis=1)))


def _as_classes(values: np.ndarray, name: str) -> tuple[np.ndarray, int]:
    codes, classes = as_codes(values, name)
    fraction = next((value for value in classes if isinstance(value, float) and value % 1), None)
    if fraction is not None or len(classes) > MOST_CLASSES:
        found = f"the value {fraction:g}" if fraction is not None else f"{len(classes):,} different values"
        raise InputError(f"The {name} must be classes, but hold {found}. Apply a threshold to scores first.")
    return codes, len(classes)
