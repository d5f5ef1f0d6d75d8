"""Whether a budget holds in the population, and how to choose a model for which that can be shown."""

import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from tf_fair.budgets._budget import Budget
from tf_fair.budgets.samples._sample import Sample

ROUNDING = 1e-12
# In standard errors: nine samples in ten then pass the first test of a sequence.
_SAFETY = 1.3
_STRENGTHS = np.linspace(1, 0, 51).tolist()


def is_proven(budget: Budget, sample: Sample) -> bool:
    """Whether every limit's bound is within it. A false yes has a chance of at most 1 - confidence.

    If any limit, group, column or cut fails in the population, a yes needs that one's own bound to err.
    So testing them all at once costs no confidence (an intersection-union test).
    """
    return all(
        limit.excess(limit.measure(sample).at_worst(budget.proof_confidence), value) <= ROUNDING
        for limit, value in budget.rules.items()
    )


def least_proven_strength(passes: Callable[[float], bool]) -> float:
    """Tests the shifts at full strength, then ever weaker, and returns the last to pass, or else 1.

    A bad strength is reached only past the first bad one, so choosing costs no confidence either
    (fixed-sequence testing). The shifts must have been set without a look at the rows that test them.
    """
    return min(itertools.takewhile(passes, _STRENGTHS), default=1.0)


def errors_to_spare(confidence: float, training_rows: int, proof_rows: int, gaps: int = 1) -> float:
    """How far within a limit the training rows must be for a proof to be likely, in their standard errors.

    Each of the `gaps` that the shifts hold at that distance can spoil the proof, so they share the risk.
    """
    ratio, safety = math.sqrt(training_rows / proof_rows), -special.ndtri(special.ndtr(-_SAFETY) / gaps)
    return float(special.ndtri(confidence) * ratio + safety * math.hypot(1, ratio))


class Need(NamedTuple):
    """So many rows would likely give a proof. It is `group` that asks for that many."""

    rows: float
    group: str


def rows_needed(budget: Budget, sample: Sample, *, share_of_limit: float | None = None) -> Need | None:
    """For a scorer like the sample's, or for one whose gaps are that share of what each limit allows.

    None if no limit is defined on the sample.
    """
    needs = []
    for limit, value in budget.rules.items():
        gap = None if share_of_limit is None else share_of_limit * min(limit.as_gap(value), 1e9)
        if (figure := limit.measure(sample)).blocks:
            growth, group = figure.growth_needed(value, budget.proof_confidence, gap)
            needs.append(Need(_rounded_up(growth * len(sample.rows)), group))
    return max(needs, default=None)


def _rounded_up(count: float) -> float:
    """To two digits, which is all that such a forecast has."""
    if not 0 < count < math.inf:
        return count
    unit = 10 ** max(math.floor(np.log10(count)) - 1, 0)
    return math.ceil(count / unit) * unit
