"""Cuts for scores of few values, such as ratings, where the group may be read.

Tied rows are selected together, so a shift changes nothing until it passes a whole value, and the share that
is nearest to the one asked for is seldom the even one. Here each group is cut between two of its own values.
"""

from typing import NamedTuple

import numpy as np

from tf_fair.budgets._rule import Rule
from tf_fair.budgets.solver._problem import Problem
from tf_fair.budgets.solver._shifts import Shifts, scales

_RATES_PER_SHARE = np.geomspace(1 / 3, 3, 61)
# A tie of this share of those selected moves a ratio by too much for shifts to find their way.
_COARSE_TIE = 0.2


class WholeCut(NamedTuple):
    shifts: Shifts
    threshold: float


def has_coarse_scores(problem: Problem) -> bool:
    """Whether a large tie lies at or above the cut."""
    assert problem.selection is not None
    scores = problem.logits[:, 0]
    share = problem.selection.as_shares(len(scores))[0]
    _, ties = np.unique(scores[scores >= np.quantile(scores, 1 - share, method="lower")], return_counts=True)
    return bool(ties.max() > max(_COARSE_TIE * share * len(scores), 10))


def whole_cuts(problem: Problem, like: Shifts) -> list[WholeCut]:
    """Cuts that give all groups about one rate, those nearest to the share asked for first.

    Before them all stands the cut without any shift.
    """
    assert problem.selection is not None
    level, population = scales(problem.logits, like.link)[1][:, 0], problem.population
    weights = np.ones(len(level)) if population.weights is None else population.weights
    share = problem.selection.as_shares(len(level))[0]
    rates = np.minimum(share * _RATES_PER_SHARE, 1)
    edges = np.full((len(rates), problem.group_probabilities.shape[1]), np.nan)
    for group, members in enumerate((problem.group_probabilities == 1).T):
        values, value_of_row = np.unique(level[members], return_inverse=True)
        if len(values) > 1:
            above = 1 - np.cumsum(np.bincount(value_of_row, weights[members]))[:-1] / weights[members].sum()
            nearest = np.abs(np.log(np.maximum(above, 1e-12) / rates[:, None])).argmin(axis=1)
            edges[:, group] = (values[nearest] + values[nearest + 1]) / 2
    if np.isnan(edges).all():
        return []
    found = []
    for cut in np.unique(np.where(np.isnan(edges), np.nanmean(edges, axis=1, keepdims=True), edges), axis=0):
        lines = np.broadcast_to((cut.max() - cut)[:, None, None], like.lines.shape)
        selected = level + problem.group_probabilities @ lines[:, 0, 0] >= cut.max()
        distance = abs(np.average(selected, weights=weights) - share)
        found.append((distance, WholeCut(like._replace(lines=lines), float(cut.max()))))
    plain = WholeCut(like.scaled(0), Rule.fit(problem.selection, level, population.weights).thresholds[0])
    return [plain, *(cut for _, cut in sorted(found, key=lambda pair: pair[0]))]
