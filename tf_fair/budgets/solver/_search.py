"""The search for the most relevant shifts that keep every gap within its room.

The metrics are step functions of the scores, so smoothing them and following gradients oscillates, or ends
in a constant scorer. There are only a few unknowns, however. The search measures the real metrics a step
to either side of each, solves the linear programme that those slopes give, and keeps the move only if the
real metrics confirm it. The step grows after a success and shrinks after a failure (a trust region).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import optimize, sparse

from tf_fair.budgets.solver._gauge import Gauge, sizes

# How much relevance one unit of excess is worth. Finite, so that a hopeless limit does not cost it all.
_PRICE_OF_EXCESS = 10.0
# Closing a gap much further than its noise only fits the sample.
_LEAST_ROOM = 0.25
_LARGEST_STEP, _SMALLEST_STEP = 0.5, 0.005
_STALLED, _NEGLIGIBLE_GAIN, _PATIENCE = 0.95, 5e-4, 2
_STEEPEST_FALL = 0.9
_LEAPS = (-4, -2, -1, -0.5, 0.5, 1, 2, 4)
# With many groups, each round works on the worst of them.
_MOST_UNKNOWNS_PER_ROUND, _MOST_GAPS_PER_CHECK, _MOST_LEAPING_GROUPS = 40, 300, 5


class Unknown(NamedTuple):
    """Adds `value * effect`, one number per row, to one output. It mostly moves the people of `group`.

    When all of a group's unknowns are at `even`, its people move alike, by about the spread of the scores.
    """

    group: int
    output: int
    effect: np.ndarray
    even: float


class State(NamedTuple):
    """Where some values of the unknowns lead."""

    values: np.ndarray
    outputs: np.ndarray
    relevance: float
    gaps: list[np.ndarray]
    room: list[np.ndarray]  # what each gap may reach
    excess: np.ndarray  # by group
    price: float

    @property
    def merit(self) -> float:
        return self.relevance - self.price * float(self.excess.sum()) / 2


def search(
    gauge: Gauge,
    base: np.ndarray,
    unknowns: Sequence[Unknown],
    guarded: np.ndarray,
    *,
    spare: float,
    start: np.ndarray,
    rounds: int,
    price: float = _PRICE_OF_EXCESS,
) -> State:
    """Holds each gap `spare` standard errors within its limit. `base` is the unshifted `[rows, outputs]`.

    `guarded @ values` are slopes of shifts that must not fall so fast that they would reverse an order.
    """
    unshifted = gauge.sample(base)
    noises = [check.noise(unshifted) for check in gauge.checks]

    def judge(values: np.ndarray) -> State:
        outputs = _moved(base, unknowns, values)
        sample = gauge.sample(outputs)
        relevance, gaps = gauge.read(sample)
        rooms, excess = [], np.zeros(gauge.group_count)
        for check, parts, noise in zip(gauge.checks, gaps, noises, strict=True):
            found, worst = sizes(parts), np.zeros(gauge.group_count)
            # A gap that is read in parts is read roughly, so the real metric may hold more.
            unseen = np.nan_to_num(check.worst(sample) - found.max()) if parts.shape[1] > 1 else 0.0
            aim = check.allowed - spare * check.limit.spread_by_noise * noise - unseen
            rooms.append(np.maximum(aim, _LEAST_ROOM * noise))
            np.maximum.at(worst, check.groups.ravel(), np.tile(found - rooms[-1], 2))
            excess += worst
        return State(values, outputs, relevance, gaps, rooms, excess, price)

    state, step = judge(np.zeros(len(unknowns))), _LARGEST_STEP / 2
    if not state.excess.any():
        return state
    if start.any() and (guarded @ start > -1).all() and (resumed := judge(start)).merit > state.merit:
        state, step = resumed, _LARGEST_STEP / 4
    owners = np.array([unknown.group for unknown in unknowns])
    has_leapt, idle_rounds = False, 0
    for _ in range(rounds):
        before = state
        chosen = np.argsort(-state.excess[owners], kind="stable")[:_MOST_UNKNOWNS_PER_ROUND]
        proposal = np.zeros(len(unknowns))
        # Steps grow with the value, so that one which has overshot by far can come back in a few rounds.
        steps = step * (1 + np.abs(state.values[chosen]))
        falls, slack = -guarded[:, chosen] * steps, np.maximum(guarded @ state.values + _STEEPEST_FALL, 0)
        proposal[chosen] = steps * _best_move(
            gauge, state, [unknowns[index] for index in chosen], steps, falls, slack
        )
        # A shorter move along the same line costs one reading, and new slopes cost many.
        for share, growth in ((1, 1.5), (0.5, 0.75), (0.2, 0.5)):
            reached = judge(state.values + share * proposal)
            if reached.merit > state.merit:
                state, step = reached, min(growth * step, _LARGEST_STEP)
                break
        else:
            step /= 2
        # Where the group's estimate follows the score, a small shift reorders nobody and slopes say nothing.
        if not has_leapt and state.excess.sum() > _STALLED * before.excess.sum():
            has_leapt = True
            for direction in _even_shifts(unknowns, chosen):
                leaps = [judge(state.values + size * direction) for size in _LEAPS]
                reached = max(leaps, key=lambda leap: leap.merit)
                if reached.merit > state.merit:
                    state, step = reached, _LARGEST_STEP / 2
        is_idle = not state.excess.any() and state.merit - before.merit < _NEGLIGIBLE_GAIN
        idle_rounds = idle_rounds + 1 if is_idle else 0
        if step < _SMALLEST_STEP or idle_rounds == _PATIENCE:
            break
    return state


def _even_shifts(unknowns: Sequence[Unknown], chosen: np.ndarray) -> list[np.ndarray]:
    """For the first few groups among `chosen`, the values that move all their people alike."""
    targets = list(dict.fromkeys(unknowns[index][:2] for index in chosen))[:_MOST_LEAPING_GROUPS]
    return [np.array([one.even * (one[:2] == target) for one in unknowns]) for target in targets]


def _moved(
    outputs: np.ndarray, unknowns: Sequence[Unknown], values: Sequence[float] | np.ndarray
) -> np.ndarray:
    outputs = outputs.copy()
    for unknown, value in zip(unknowns, values, strict=True):
        outputs[:, unknown.output] += value * unknown.effect
    return outputs


def _best_move(
    gauge: Gauge,
    state: State,
    unknowns: list[Unknown],
    steps: np.ndarray,
    falls: np.ndarray,
    slack: np.ndarray,
) -> np.ndarray:
    """Each unknown's move, from -1 to 1 steps, such that `falls @ moves <= slack`.

    The programme's variables are the moves up, the moves down, each absolute part, and each gap's excess.
    """
    readings = [
        gauge.read(gauge.sample(_moved(state.outputs, [unknown], [sign * step])))
        for sign in (1, -1)
        for unknown, step in zip(unknowns, steps, strict=True)
    ]
    up, down = np.split(np.array([reading.relevance - state.relevance for reading in readings]), 2)
    bend = np.maximum(up + down, 0) / 2 + 1e-7  # A move up and down at once must not look like a gain.
    gaps, slopes, sums, rooms = [], [], [], []
    for index, room in enumerate(state.room):
        now, probed = np.nan_to_num(state.gaps[index]), np.nan_to_num([one.gaps[index] for one in readings])
        parts = now.shape[1]
        worst = np.argsort(room - sizes(now), kind="stable")[: max(_MOST_GAPS_PER_CHECK // parts, 2)]
        raised, lowered = np.split(probed[:, worst].reshape(len(readings), -1), 2)
        gaps.append(now[worst].ravel())
        slopes.append((raised - lowered).T / 2)
        sums.append(np.repeat(np.eye(len(worst)), parts, axis=1))
        rooms.append(room[worst])
    gap, slope, limits = np.concatenate(gaps), np.vstack(slopes), np.concatenate(rooms)
    change, absolute = sparse.coo_array(np.hstack([slope, -slope])), -sparse.eye(len(gap))
    rules = sparse.bmat(
        [
            [change, absolute, None],
            [-change, absolute, None],
            [None, sparse.block_diag([sparse.coo_array(one) for one in sums]), -sparse.eye(len(limits))],
            [sparse.coo_array(np.hstack([falls, -falls])), None, None],
        ]
    )
    costs = np.concatenate([bend - up, bend - down, np.zeros(len(gap)), np.full(len(limits), state.price)])
    bounds = [(0, 1)] * len(readings) + [(0, None)] * (len(gap) + len(limits))
    found = optimize.linprog(costs, rules, np.concatenate([-gap, gap, limits, slack]), bounds=bounds)
    return np.subtract(*np.split(found.x[: len(readings)], 2)) if found.success else np.zeros(len(unknowns))
