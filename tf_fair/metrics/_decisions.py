"""Fairness of yes-or-no and multi-class decisions."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tf_fair.errors import InputError, UndefinedMetricError
from tf_fair.metrics._arrays import as_codes, as_groups, as_vector, as_weights, check_same_rows, divide
from tf_fair.metrics._exposure import lowest_over_highest

MOST_CLASSES = 1000
NO_SHARED_LABELS = "Equalised odds needs two label values that each occur in two groups, and there are none."
NO_ONE_SELECTED = "No one of a known group is selected, so there are no rates to compare."


def impact_ratio(
    decisions: ArrayLike, groups: ArrayLike, *, favourable: Any = True, weights: ArrayLike | None = None
) -> float:
    """The lowest group's selection rate over the highest group's. The four-fifths rule asks for 0.8.

    Args:
        decisions: Whether each row is selected.
        groups: Each row's group.
        favourable: The decision that helps the person. The default matches True and 1.
        weights: How much each row counts, relative to the others.

    >>> impact_ratio([1, 1, 1, 0], ["a", "a", "b", "b"])
    0.5
    """
    counts, classes = _count_decisions(decisions, groups, weights)
    if favourable not in classes and (len(classes) > 1 or classes[0] not in (0, 1)):
        raise InputError(f"No decision is {favourable!r}. Set `favourable` to one of {classes[:8]}.")
    if favourable not in classes or not counts[classes.index(favourable)].any():
        raise UndefinedMetricError(NO_ONE_SELECTED)
    return float(lowest_over_highest(counts[classes.index(favourable)] / counts.sum(axis=0)))


def statistical_parity(decisions: ArrayLike, groups: ArrayLike, *, weights: ArrayLike | None = None) -> float:
    """The largest gap between two groups' rates of a decision: 0 is equal.

    Args:
        decisions: Each row's decided class. With more than two classes, the worst one counts.
        groups: Each row's group.
        weights: How much each row counts, relative to the others.

    >>> statistical_parity([1, 1, 1, 0], ["a", "a", "b", "b"])
    0.5
    """
    counts, _ = _count_decisions(decisions, groups, weights)
    return widest_spread(divide(counts, counts.sum(axis=0)))


def equalized_odds(
    decisions: ArrayLike, labels: ArrayLike, groups: ArrayLike, *, weights: ArrayLike | None = None
) -> float:
    """The largest gap between two groups' true positive rates or false positive rates: 0 is equal.

    A group is left out of a rate for which it has no rows.

    Args:
        decisions: Each row's decided class. With more than two classes, each is set against the rest
            and the worst one counts.
        labels: Each row's true class, in the same values as `decisions`.
        groups: Each row's group.
        weights: How much each row counts, relative to the others.

    >>> equalized_odds([1, 0, 0, 0], [1, 0, 1, 0], ["a", "a", "b", "b"])
    1.0
    """
    check_same_rows(decisions=decisions, labels=labels, groups=groups, weights=weights)
    decided = as_vector(decisions, "decisions")
    true = as_vector(labels, "labels", len(decided))
    common = None if decided.dtype.kind in "biuf" and true.dtype.kind in "biuf" else object
    both, classes = _as_classes(np.concatenate((decided, true), dtype=common), "decisions and labels")
    decided, true = np.split(both, 2)
    _check_one_vocabulary(decided, true, classes)
    row_weights = as_weights(weights, len(decided))
    codes, names = as_groups(groups, len(decided), row_weights)
    right = decided == true if row_weights is None else (decided == true) * row_weights
    hits, chosen, actual = (
        cross_count(values, len(classes), codes, len(names), counted)
        for values, counted in ((true, right), (decided, row_weights), (true, row_weights))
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


def _count_decisions(
    decisions: ArrayLike, groups: ArrayLike, weights: ArrayLike | None
) -> tuple[np.ndarray, list[Any]]:
    check_same_rows(decisions=decisions, groups=groups, weights=weights)
    decided, classes = _as_classes(as_vector(decisions, "decisions"), "decisions")
    row_weights = as_weights(weights, len(decided))
    codes, names = as_groups(groups, len(decided), row_weights)
    return cross_count(decided, len(classes), codes, len(names), row_weights), classes


def _check_one_vocabulary(decided: np.ndarray, true: np.ndarray, classes: list[Any]) -> None:
    """A class that is only decided, beside one that is only true, is most likely one class by two names."""
    is_decided, is_true = (np.bincount(codes, minlength=len(classes)) > 0 for codes in (decided, true))
    if not is_decided.all() and not is_true.all():
        values = np.array(classes, dtype=object)
        raise InputError(
            f"`decisions` and `labels` must name the classes alike, but the decisions hold "
            f"{values[is_decided].tolist()[:8]} and the labels {values[is_true].tolist()[:8]}."
        )


def _as_classes(values: np.ndarray, name: str) -> tuple[np.ndarray, list[Any]]:
    codes, classes = as_codes(values, name)
    fraction = next((value for value in classes if isinstance(value, float) and value % 1), None)
    if fraction is not None or len(classes) > MOST_CLASSES:
        found = f"the value {fraction:g}" if fraction is not None else f"{len(classes):,} different values"
        raise InputError(f"The {name} must be classes, but hold {found}. Apply a threshold to scores first.")
    return codes, classes
