"""Finds the most relevant adjustment that keeps every metric within its limit.

The metrics are step functions of the scores, so smoothing them and following gradients oscillates, or ends
in a constant scorer. There are only a few unknowns, however. This solver measures the real metrics a step
to either side of each, solves the linear programme that those slopes give, and keeps the move only if the
real metrics confirm it. The step grows after a success and shrinks after a failure (a trust region).
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import optimize, sparse

from tf_fair.models._gauges import Gauge, sizes

# How much relevance one unit of excess is worth. Finite, so that a hopeless limit does not cost it all.
_PRICE_OF_EXCESS = 10.0
# A margin of 1 is about one standard error of the change from the training rows to a third as many new
# ones, counted in units of the training rows' noise. rND averages over depths, so it moves less.
_NOISE_ON_NEW_ROWS = {"rnd": 1.5}
# Closing a gap much further than its noise only fits the sample.
_LEAST_ROOM = 0.25
_LARGEST_STEP, _SMALLEST_STEP = 0.5, 0.005
_STALLED = 0.95
_LEAPS = (-4, -2, -1, -0.5, 0.5, 1, 2, 4)
# With many groups, each round works on the worst of them.
_MOST_UNKNOWNS_PER_ROUND, _MOST_GAPS_PER_METRIC, _MOST_LEAPING_GROUPS = 40, 300, 5


class Unknown(NamedTuple):
    """Adds `value * effect`, one number per row, to one output. It mostly moves the people of `group`.

    When all of a group's unknowns are at `even`, its people move alike, by about the spread of the scores.
    """

    group: int
    output: int
    effect: np.ndarray
    even: float


class _State(NamedTuple):
    outputs: np.ndarray
    relevance: float
    gaps: dict[str, np.ndarray]
    room: dict[str, np.ndarray]  # what each comparison may reach
    excess: np.ndarray  # by group

    @property
    def merit(self) -> float:
        return self.relevance - _PRICE_OF_EXCESS * float(self.excess.sum()) / 2


def solve(
    gauge: Gauge,
    base: np.ndarray,
    unknowns: Sequence[Unknown],
    limits: Mapping[str, float],
    *,
    margin: float,
    start: np.ndarray,
    rounds: int,
) -> np.ndarray:
    """The value of each unknown. `base` is the unadjusted `[rows, outputs]`."""
    noise = gauge.noise(base)
    aims = {
        metric: limit - margin * _NOISE_ON_NEW_ROWS.get(metric, 2.5) * noise[metric]
        for metric, limit in limits.items()
    }

    def judge(outputs: np.ndarray) -> _State:
        relevance, gaps = gauge.read(outputs)
        room, excess = {}, np.zeros(gauge.count)
        for metric, aim in aims.items():
            found = sizes(gaps[metric])
            # rND's gaps are read at a few depths and pooled over queries, so the real metric holds more.
            unseen = np.nan_to_num(gauge.exact(metric, outputs) - found.max()) if metric == "rnd" else 0.0
            room[metric] = np.maximum(aim - unseen, _LEAST_ROOM * noise[metric])
            excess += np.maximum(found - room[metric], 0).max(1)
        return _State(outputs, relevance, gaps, room, excess)

    unadjusted = judge(base)
    if not unadjusted.excess.any():
        return np.zeros(len(unknowns))
    values, state = start, judge(moved(base, unknowns, start))
    step = _LARGEST_STEP / 4
    if unadjusted.merit >= state.merit:
        values, state, step = np.zeros(len(unknowns)), unadjusted, _LARGEST_STEP / 2
    owners = np.array([unknown.group for unknown in unknowns])
    has_leapt = False
    for _ in range(rounds):
        before = state
        chosen = np.argsort(-state.excess[owners], kind="stable")[:_MOST_UNKNOWNS_PER_ROUND]
        proposal = np.zeros(len(unknowns))
        # Steps grow with the value, so that one which has overshot by far can come back in a few rounds.
        steps = step * (1 + np.abs(values[chosen]))
        proposal[chosen] = steps * _best_move(gauge, state, [unknowns[index] for index in chosen], steps)
        # A shorter move along the same line costs one reading, and new slopes cost many.
        for share, growth in ((1, 1.5), (0.5, 0.75), (0.2, 0.5)):
            reached = judge(moved(state.outputs, unknowns, share * proposal))
            if reached.merit > state.merit:
                values, state, step = values + share * proposal, reached, min(growth * step, _LARGEST_STEP)
                break
        else:
            step /= 2
        # Where propensity mostly follows the score, a small shift reorders nobody and slopes say nothing.
        if not has_leapt and state.excess.sum() > _STALLED * before.excess.sum():
            has_leapt = True
            for direction in _even_shifts(unknowns, chosen):
                leaps = [(size, judge(moved(state.outputs, unknowns, size * direction))) for size in _LEAPS]
                size, reached = max(leaps, key=lambda leap: leap[1].merit)
                if reached.merit > state.merit:
                    values, state, step = values + size * direction, reached, _LARGEST_STEP / 2
        if step < _SMALLEST_STEP:
            break
    return values


def _even_shifts(unknowns: Sequence[Unknown], chosen: np.ndarray) -> list[np.ndarray]:
    """For the first few groups among `chosen`, the values that move all their people alike."""
    targets = list(dict.fromkeys(unknowns[index][:2] for index in chosen))[:_MOST_LEAPING_GROUPS]
    return [np.array([one.even * (one[:2] == target) for one in unknowns]) for target in targets]


def moved(
    outputs: np.ndarray, unknowns: Sequence[Unknown], values: Sequence[float] | np.ndarray
) -> np.ndarray:
    outputs = outputs.copy()
    for unknown, value in zip(unknowns, values, strict=True):
        outputs[:, unknown.output] += value * unknown.effect
    return outputs


def _best_move(gauge: Gauge, state: _State, unknowns: list[Unknown], steps: np.ndarray) -> np.ndarray:
    """Each unknown's move, from -1 to 1 steps.

    The programme's variables are the moves up, the moves down, each |gap|, and each comparison's excess.
    """
    readings = [
        gauge.read(moved(state.outputs, [unknown], [sign * step]))
        for sign in (1, -1)
        for unknown, step in zip(unknowns, steps, strict=True)
    ]
    up, down = np.split(np.array([reading.relevance - state.relevance for reading in readings]), 2)
    bend = np.maximum(up + down, 0) / 2 + 1e-7  # A move up and down at once must not look like a gain.
    all_gaps = [state.gaps, *(reading.gaps for reading in readings)]
    gaps, slopes, sums, rooms = [], [], [], []
    for metric, room in state.room.items():
        parts = state.gaps[metric].shape[-1]
        now, *probed = (np.nan_to_num(found[metric]).reshape(-1, parts) for found in all_gaps)
        worst = np.argsort(room.ravel() - sizes(now), kind="stable")[: max(_MOST_GAPS_PER_METRIC // parts, 2)]
        raised, lowered = np.split(np.array(probed)[:, worst].reshape(len(readings), -1), 2)
        gaps.append(now[worst].ravel())
        slopes.append((raised - lowered).T / 2)
        sums.append(sparse.kron(sparse.eye(len(worst)), np.ones((1, parts))))
        rooms.append(room.ravel()[worst])
    gap, slope, limits = np.concatenate(gaps), np.vstack(slopes), np.concatenate(rooms)
    change, absolute = sparse.coo_array(np.hstack([slope, -slope])), -sparse.eye(len(gap))
    rules = sparse.bmat(
        [
            [change, absolute, None],
            [-change, absolute, None],
            [None, sparse.block_diag(sums), -sparse.eye(len(limits))],
        ]
    )
    costs = np.concatenate(
        [bend - up, bend - down, np.zeros(len(gap)), np.full(len(limits), _PRICE_OF_EXCESS / 2)]
    )
    bounds = [(0, 1)] * len(readings) + [(0, None)] * (len(gap) + len(limits))
    found = optimize.linprog(costs, rules, np.concatenate([-gap, gap, limits]), bounds=bounds)
    return np.subtract(*np.split(found.x[: len(readings)], 2)) if found.success else np.zeros(len(unknowns))
