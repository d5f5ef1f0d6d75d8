"""Keeps shifts that hold some cuts from doing harm at the list's other depths.

A shift that is right at a cut is too large where expected gains level off, and would fill the very top with
one group. Above the best row that any cut leaves out, and below the worst that any cut takes, the order
changes no decision. There the level is stretched, so that merit weighs more against the shift.
"""

from typing import TYPE_CHECKING

import numpy as np

from tf_fair.budgets._rule import Rule
from tf_fair.budgets._selection import Selection
from tf_fair.budgets.limits import ImpactRatio
from tf_fair.budgets.samples._sample import Sample
from tf_fair.budgets.solver._shifts import Shifts, hats_of, scales

if TYPE_CHECKING:
    from tf_fair.budgets.solver._problem import Problem

_DEPTHS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5)
_STRETCHES = (0.0, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0)
_NEGLIGIBLE_HARM = 0.25  # In standard errors.


def guard_other_depths(problem: "Problem", shifts: Shifts) -> Shifts:
    """Shifts that select the same rows, with other depths between the unshifted gap and even."""
    selection, population = problem.selection, problem.population
    holds_cuts_alone = all(limit.needs == "decisions" for limit in problem.limits)
    if selection is None or population.query_count > 1 or not holds_cuts_alone or not shifts.lines.any():
        return shifts

    def cut(cuts: Selection, scores: np.ndarray) -> Sample:
        sample = Sample.as_it_is(population, scores)
        return Rule.for_sample(cuts, sample).cut(sample)

    def shifted(candidate: Shifts) -> np.ndarray:
        return candidate.apply(problem.logits, problem.group_probabilities)[:, 0]

    def decisions(candidate: Shifts) -> np.ndarray:
        return np.array([one.chances > 0 for one in cut(selection, shifted(candidate)).cuts])

    level, before = scales(problem.logits, shifts.link)[1][:, 0], decisions(shifts)
    if before.all() or not before.any():
        return shifts
    margin = 1e-3 * np.ptp(level)
    low, high = level[before.any(axis=0)].min() - margin, level[~before.all(axis=0)].max() + margin
    if low >= high:
        return shifts
    inner = np.linspace(low, high, len(shifts.knots) - 2)
    knots = np.array([min(level.min(), low) - margin, *inner, max(level.max(), high) + margin])
    lines = shifts.lines @ hats_of(np.clip(knots, low, high), shifts.knots).T
    guarded = Shifts(shifts.link, knots, lines)

    shares = selection.as_shares(len(level))
    ends = (
        ([depth for depth in _DEPTHS if depth < min(shares)], np.maximum(knots - high, 0)),
        ([depth for depth in _DEPTHS if depth > max(shares)], np.minimum(knots - low, 0)),
    )
    has_stretched = False
    for depths, slope in ends:
        if depths:
            cuts, scores, plain = Selection(tuple(depths)), shifted(guarded), np.interp(level, knots, slope)
            unshifted = _gaps(cut(cuts, level))
            harms = np.array([_harm(unshifted, _gaps(cut(cuts, scores + one * plain))) for one in _STRETCHES])
            stretch = _STRETCHES[np.argmax(harms <= harms.min() + _NEGLIGIBLE_HARM)]
            guarded, has_stretched = (
                guarded._replace(lines=guarded.lines + stretch * slope),
                has_stretched or stretch > 0,
            )
    return guarded if has_stretched and (decisions(guarded) == before).all() else shifts


def _gaps(sample: Sample) -> np.ndarray:
    """`[2, gaps]`: the logarithm of each ratio of rates at each depth, and its standard error."""
    blocks = ImpactRatio().measure(sample).blocks
    return np.hstack([np.zeros((2, 0)), *([gaps.steady, gaps.errors] for gaps, _ in blocks)])


def _harm(unshifted: np.ndarray, found: np.ndarray) -> float:
    """How far gaps are wider than they were, or turned to the other group."""
    if found.shape != unshifted.shape:
        return np.inf
    along = found[0] * np.sign(unshifted[0])
    return float(np.nansum(np.maximum(np.maximum(along - np.abs(unshifted[0]), -along), 0) / unshifted[1]))
