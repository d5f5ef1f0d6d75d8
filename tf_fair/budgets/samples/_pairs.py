"""How often pairs of rows with unequal labels are in the right order, by the groups of the two."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tf_fair.metrics._arrays import divide
from tf_fair.metrics._pairs import count_pairs
from tf_fair.metrics._ranking import Ranking, with_ties

if TYPE_CHECKING:
    from tf_fair.budgets.samples._sample import Sample


class PairFigures(NamedTuple):
    """Tables are `[higher label's group, lower label's group]`.

    Attributes:
        overall: Replicates of the accuracy over all pairs, which is the AUC.
        overall_support: How many units its thinner side rests on.
        accuracies: Replicates of the table of accuracies.
        support: The units behind each of them.
        pairs: The pairs behind each.
    """

    overall: np.ndarray
    overall_support: int
    accuracies: np.ndarray
    support: np.ndarray
    pairs: np.ndarray

    @property
    def least_errors(self) -> np.ndarray:
        return 0.5 / np.maximum(self.support, 1)


def measure_pairs(sample: "Sample") -> PairFigures:
    """Measures a sample whose rows all have labels."""
    count, bootstrap = sample.group_count, sample.bootstrap
    width = max(count, int(sample.groups.max()) + 1)  # Rows of unknown group take part in AUC.

    def by_unit(ranking: Ranking, labels: np.ndarray, step: int) -> np.ndarray:
        groups = sample.groups[::step]
        bins = sample.units[::step] * width + groups
        bin_count = sample.unit_count * width
        counts = count_pairs(ranking, labels[::step], groups, width, bins, bin_count, sample.propensities)
        return np.stack(counts, axis=-1).reshape(sample.unit_count, width, width, 2)

    as_higher = as_lower = by_unit(sample.ranking, sample.labels, 1)
    totals = bootstrap.total(as_higher)
    if sample.has_queries or len(totals) == 1 or sample.propensities is not None:
        accuracies, overall = _accuracy(totals), _accuracy(totals.sum(axis=(1, 2)))
    else:
        weights = None if sample.weights is None else sample.weights[::-1]
        upside_down = with_ties(sample.ranking.sizes, sample.scores[::-1], weights)
        as_lower = by_unit(upside_down, -sample.labels, -1).swapaxes(1, 2)
        either_side = totals + bootstrap.total(as_lower)
        accuracies, overall = _first_order(either_side), _first_order(either_side.sum(axis=(1, 2)))

    # A large group can still rest on one positive row, so count the units that have pairs.
    sides = [side[..., 1] > 0 for side in (as_higher, as_lower)]
    return PairFigures(
        overall,
        min(int(side.any(axis=(1, 2)).sum()) for side in sides),
        accuracies[:, :count, :count],
        np.minimum(*(side.sum(axis=0)[:count, :count] for side in sides)),
        totals[0, :count, :count, 1],
    )


def _accuracy(counts: np.ndarray) -> np.ndarray:
    return np.clip(divide(counts[..., 0], counts[..., 1]), 0, 1)  # Corrected clicks can pass the ends.


def _first_order(either_side: np.ndarray) -> np.ndarray:
    """Replicates of an accuracy when rows are resampled, without counting the pairs again.

    To first order, each row moves the accuracy by what its own pairs gain or lose against the average.
    `either_side` holds the weighted counts of those pairs, so each pair is in it twice.
    """
    accuracy = _accuracy(either_side[0])
    surplus = either_side[..., 0] - accuracy * either_side[..., 1]
    surplus[0] = 0
    return accuracy + divide(surplus, either_side[0, ..., 1] / 2)
