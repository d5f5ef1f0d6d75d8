"""The weights, from 0 to 1, under which a sum of curves keeps its limits and the most relevance."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from tf_fair.budgets.limits._limit import Limit
from tf_fair.budgets.samples._gaps import Gaps, RateGaps
from tf_fair.budgets.samples._sample import Sample
from tf_fair.budgets.solver._gauge import Gauge, sizes
from tf_fair.budgets.solver._problem import Problem
from tf_fair.budgets.solver._rate_aims import OTHER_DEPTHS
from tf_fair.budgets.solver._search import State, Unknown, search
from tf_fair.budgets.solver._shifts import fit_link, scales

# Weighing inputs down costs far more relevance than a shift does, so the usual price would stop short.
_PRICE_OF_EXCESS = 60.0
_ROUNDS, _STOPS_BEFORE_THE_LIMIT = 15, 4
# An input that is all but left out still breaks the ties that a few categories would leave.
_LEAST_WEIGHT, _LARGEST_TIE = 1e-3, 0.005
_WEIGHT_OF_HARM = 0.1
_WORTH_A_LEAP = 1.0


def solve_weights(
    problem: Problem, curves: np.ndarray, rooms: Sequence[float], spare: float = 0.0
) -> np.ndarray:
    """`[stops, inputs]`: all ones, some stops on the way to the limits, and then one for each of `rooms`.

    Each search starts where the last one ended. A stop that moves no weight is left out.

    Args:
        problem: Its `logits` are the sum of the curves.
        curves: `[rows, inputs]`.
        rooms: The parts of what each limit allows that may be left, falling from 1 to 0.
        spare: As in `Problem.solve`.
    """
    expected = scales(problem.logits, fit_link(problem.logits[:, 0], problem.targets))[2]
    gauge = Gauge(problem, expected)
    plain, spreads = gauge.sample(problem.logits), curves.std(axis=0)
    ones, used = np.ones(len(spreads)), spreads > 0
    if used.sum() < 2 or not gauge.checks:
        return ones[None]
    # Each input's weight costs much relevance, so none is spent on closing a gap further than its noise.
    checks = [(check, check.allowed, np.minimum(check.noise(plain), check.allowed)) for check in gauge.checks]
    widest = max(np.max(sizes(check.read(plain)) / np.maximum(allowed, 1e-3)) for check, allowed, _ in checks)
    approach = np.linspace(widest, 1, _STOPS_BEFORE_THE_LIMIT + 2)[1:-1] if widest > 1.5 else np.zeros(0)
    if problem.selection is not None:
        guards: dict[Limit, float] = {_OtherDepths(plain, problem): _WEIGHT_OF_HARM}
        gauge.checks += Gauge(replace(problem, limits=guards), expected).checks

    stops, kept = [ones[used]], curves[:, used]
    for room in (*approach, *rooms):
        for check, allowed, noise in checks:
            check.allowed = np.maximum(room * allowed, noise)
        weights, found = _descend(gauge, kept, stops[-1], spare)
        if found.excess.any() and room in (1, rooms[-1]):
            # Where inputs stand in for each other, or the wrong one went first, small steps lead nowhere.
            # A leap loses much relevance, so the stops that only make room for a proof take none.
            leap = max(_leaps(weights), key=lambda one: _merit(gauge, found, kept @ one[:, None]))
            other, reached = _descend(gauge, kept, leap, spare)
            if reached.merit > found.merit + _WORTH_A_LEAP:
                weights, found = other, reached
        if not np.allclose(weights, stops[-1]):
            stops.append(weights)
    solved = np.zeros((len(stops), len(ones)))
    solved[:, used] = stops
    return np.array([_leaving_out(weights, curves) for weights in solved])


def _descend(gauge: Gauge, curves: np.ndarray, weights: np.ndarray, spare: float) -> tuple[np.ndarray, State]:
    """The best weights near these, with a largest of 1."""
    spreads, unknowns = curves.std(axis=0), [Unknown(0, 0, curve, 0.0) for curve in curves.T]
    # No weight may turn negative, and not all may vanish: a constant score would look perfectly even.
    floors = np.vstack(
        [np.diag(1 / np.maximum(weights - _LEAST_WEIGHT, 1e-6)), 2 * spreads / (weights @ spreads)]
    )
    base, start = curves @ weights[:, None], np.zeros(len(weights))
    found = search(
        gauge, base, unknowns, 0.9 * floors, spare=spare, start=start, rounds=_ROUNDS, price=_PRICE_OF_EXCESS
    )
    return _normalised(weights + found.values), found


def _leaps(weights: np.ndarray) -> Iterator[np.ndarray]:
    """Each input alone, and the weights without it."""
    for alone in np.eye(len(weights)):
        yield _normalised(alone)
        yield _normalised(weights * (1 - alone))


def _normalised(weights: np.ndarray) -> np.ndarray:
    return np.maximum(weights / weights.max(), _LEAST_WEIGHT)


def _merit(gauge: Gauge, like: State, scores: np.ndarray) -> float:
    relevance, gaps = gauge.read(gauge.sample(scores))
    excess = sum(max((sizes(one) - room).max(), 0) for one, room in zip(gaps, like.room, strict=True))
    return relevance - _PRICE_OF_EXCESS * excess


def _leaving_out(weights: np.ndarray, curves: np.ndarray) -> np.ndarray:
    """Negligible weights become 0, unless many rows would then tie."""
    fewer = np.where(weights < 2 * _LEAST_WEIGHT, 0, weights)
    largest_tie = np.unique(curves @ fewer, return_counts=True)[1].max()
    return fewer if largest_tie <= max(_LARGEST_TIE * len(curves), 1) else weights


class _OtherDepths(Limit):
    """Holds each ratio of rates, at the depths that no limit names, between the plain scorer's and even.

    A gap is `_WEIGHT_OF_HARM` at either end of that range, and less within it.
    """

    metric = "other_depths"

    def __init__(self, plain: Sample, problem: Problem) -> None:
        assert problem.selection is not None
        lists = plain.ranking
        depths = [depth for depth in OTHER_DEPTHS if depth not in problem.selection.shares]
        self.tops = [lists.positions <= np.ceil(depth * lists.spread(lists.sizes)) for depth in depths]
        self.plain = {held.title: list(self._ratios(plain.by(held))) for held in plain.population.held}

    def gaps(self, sample: Sample) -> Iterator[Gaps]:
        for found, plain in zip(self._ratios(sample), self.plain[sample.partition.title], strict=True):
            centre = plain.steady / 2
            beyond = np.abs(found.steady - centre) - np.maximum(np.abs(centre), plain.binomial_errors)
            gaps = _WEIGHT_OF_HARM * np.maximum(1 + beyond, 0)
            yield Gaps(replicates=gaps[None], groups=found.groups, support=found.support)

    def _ratios(self, sample: Sample) -> Iterator[RateGaps]:
        everyone = sample.tally()
        return (RateGaps.of(sample, sample.tally(top), everyone, is_ratio=True) for top in self.tops)
