"""The figures that depend on pairs of rows: AUC and GPA."""

from typing import NamedTuple

import numpy as np

from tf_fair.audit._bootstrap import Bootstrap, Estimate, one_row_error, spread_around, widest_gap
from tf_fair.audit._sample import Sample
from tf_fair.metrics import (
    NO_LABEL_DIFFERS,
    NO_PAIRS_BOTH_WAYS,
    Ranking,
    count_pairs,
    divide,
    mirror_gaps,
    with_ties,
)


class PairFigures(NamedTuple):
    """AUC and GPA, with replicates of the accuracies `[higher label's group, lower label's group]`."""

    auc: Estimate
    gpa: Estimate
    accuracies: np.ndarray
    least_errors: np.ndarray
    pairs: np.ndarray


def measure_pairs(sample: Sample, bootstrap: Bootstrap) -> PairFigures:
    """Measures a sample whose rows all have labels."""
    count = sample.group_count
    width = max(count, int(sample.groups.max()) + 1)  # Rows of unknown group take part in AUC.

    def by_unit(ranking: Ranking, labels: np.ndarray, step: int) -> np.ndarray:
        groups = sample.groups[::step]
        bins = sample.units[::step] * width + groups
        counts = count_pairs(ranking, labels[::step], groups, width, bins, sample.unit_count * width)
        return np.stack(counts, axis=-1).reshape(sample.unit_count, width, width, 2)

    as_higher = as_lower = by_unit(sample.ranking, sample.labels, 1)
    totals = bootstrap.total(as_higher)
    if sample.has_queries or len(totals) == 1:
        accuracies, overall = _accuracy(totals), _accuracy(totals.sum(axis=(1, 2)))
    else:
        upside_down = with_ties(sample.ranking.sizes, sample.scores[::-1])
        as_lower = by_unit(upside_down, -sample.labels, -1).swapaxes(1, 2)
        either_side = totals + bootstrap.total(as_lower)
        accuracies, overall = _first_order(either_side), _first_order(either_side.sum(axis=(1, 2)))

    # A large group can still rest on one positive row, so count the units that have pairs.
    sides = [side[..., 1] > 0 for side in (as_higher, as_lower)]
    least_errors = one_row_error(*(side.sum(axis=0)[:count, :count] for side in sides))
    overall_error = float(one_row_error(*(np.array(side.any(axis=(1, 2)).sum()) for side in sides)))
    gap_errors = np.hypot(least_errors, least_errors.T)[np.triu_indices(count, 1)]
    accuracies = accuracies[:, :count, :count]
    return PairFigures(
        spread_around(overall, NO_LABEL_DIFFERS, least_error=overall_error),
        widest_gap([(mirror_gaps(accuracies), gap_errors)], NO_PAIRS_BOTH_WAYS),
        accuracies,
        least_errors,
        totals[0, :count, :count, 1],
    )


def _accuracy(counts: np.ndarray) -> np.ndarray:
    return divide(counts[..., 0], counts[..., 1])


def _first_order(either_side: np.ndarray) -> np.ndarray:
    """Replicates of an accuracy when rows are resampled, without counting the pairs again.

    To first order, each row moves the accuracy by what its own pairs gain or lose against the average.
    `either_side` holds the weighted counts of those pairs, so each pair is in it twice.
    """
    accuracy = _accuracy(either_side[0])
    surplus = either_side[..., 0] - accuracy * either_side[..., 1]
    surplus[0] = 0
    return accuracy + divide(surplus, either_side[0, ..., 1] / 2)
