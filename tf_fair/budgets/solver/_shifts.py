"""The shifts that trade relevance for a budget, without seeing the group.

The best group-blind scorer under a limit on groups' shares depends on a person only through their expected
gain and their propensities, which are their chances of being in each group. So the score is

    level + sum over groups of propensity * shift(level),

where the level rises with the expected gain and each shift is a broken line, or one number.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from tf_fair.budgets._selection import Selection
from tf_fair.budgets.limits import Limit
from tf_fair.budgets.samples import Population
from tf_fair.budgets.solver._gauge import Gauge, sizes
from tf_fair.budgets.solver._search import Unknown, search

_KNOT_QUANTILES = (0.01, 0.1, 0.25, 0.42, 0.58, 0.72, 0.84, 0.93, 0.98)
KNOT_COUNT = len(_KNOT_QUANTILES)
# Expected gains crowd near 0 and 1. Some of their logit keeps people apart there, for shifts to pass.
LOGIT_SHARE = 0.1
_LEAST_KNOT_SPACING = 1e-3
# A line with more bends than a group's rows can pin down would fit their noise.
_ROWS_PER_BEND = 150


class Shifts(NamedTuple):
    """What is added to a ranker's one output, or to a classifier's logits.

    Attributes:
        link: The slope and offset from a ranker's output to the logit of its expected gain.
        knots: The levels at which the lines bend. A classifier's level is the class's probability.
        lines: Each shift at each knot, `[groups, outputs, knots]`.
    """

    link: np.ndarray
    knots: np.ndarray
    lines: np.ndarray

    def scaled(self, strength: float) -> "Shifts":
        return self._replace(lines=strength * self.lines)

    def apply(self, logits: np.ndarray, propensities: np.ndarray) -> np.ndarray:
        base, level, _ = _scales(logits, self.link)
        return base + np.einsum("rg,gok,rok->ro", propensities, self.lines, _hats(level, self.knots))


class Solution(NamedTuple):
    """`kept` is the share of a ranker's lead over a random order that the shifts leave."""

    shifts: Shifts
    kept: float
    is_within_limits: bool


def solve_shifts(
    logits: np.ndarray,
    propensities: np.ndarray,
    population: Population,
    targets: np.ndarray,
    limits: Mapping[Limit, float],
    *,
    spare: float = 0.0,
    selection: Selection | None = None,
    k: int | None = 500,
    may_bend: bool = True,
    start: Shifts | None = None,
    rounds: int = 20,
) -> Solution:
    """The most relevant shifts under which these rows keep every limit.

    Args:
        logits: A ranker's scores `[rows, 1]`, or a classifier's logits `[rows, classes]`.
        propensities: `[rows, groups]`. They are one-hot for a scorer that may read the group.
        population: The rows' groups, labels, lists and weights.
        targets: A ranker's gains, from 0 to 1 on average and NaN if unknown, or the true classes' indices.
        limits: As in `Budget.rules`.
        spare: How many standard errors within each limit the rows are held, so that new rows keep it too.
        selection: Who is selected. Relevance is then their expected gain.
        k: Otherwise, the depth of the nDCG that is kept. None minds the whole list alike.
        may_bend: False gives each group one shift for the whole list.
        start: Earlier shifts to search from.
        rounds: The most rounds of the search.
    """
    logits, is_ranker = logits.astype(np.float64), logits.shape[1] == 1
    link = _fit_link(logits[:, 0], targets) if is_ranker else np.array([1.0, 0.0])
    base, level, expected = _scales(logits, link)
    knots = np.array([0.0, 1.0])
    if is_ranker:
        spacing = _LEAST_KNOT_SPACING * np.arange(KNOT_COUNT)
        knots = np.maximum.accumulate(np.quantile(level, _KNOT_QUANTILES) - spacing) + spacing
        has_one_cut = selection is None or len(selection.titles) == 1
        may_bend &= not (has_one_cut and all(limit.acts_at_one_depth for limit in limits))

    hats, spread = _hats(level, knots), base.std() if is_ranker else 1.0
    unknowns, patterns = [], []
    for group, members, size in _shifted_groups(population, all_of_them=not is_ranker):
        chances = propensities @ members
        unit = 1 / max(4 * chances.std(), 0.05)
        for output in range(not is_ranker, logits.shape[1]):
            for line in _lines(knots, size // _ROWS_PER_BEND if may_bend else 1, spread, is_ranker):
                effect = unit * chances * np.einsum("rk,k->r", hats[:, output], line)
                unknowns.append(Unknown(group, output, effect, spread / line.max() if spread else 0.0))
                patterns.append(np.zeros((len(members), logits.shape[1], len(knots))))
                patterns[-1][:, output] = unit * np.outer(members, line)
    basis = np.array(patterns).reshape(len(patterns), -1)
    first = (
        np.zeros(len(basis))
        if start is None
        else np.linalg.lstsq(basis.T, start.lines.ravel(), rcond=None)[0]
    )

    gauge = Gauge(population, expected, limits, selection=selection, k=k, classes=targets)
    found = search(gauge, base, unknowns, spare=spare, start=first, rounds=rounds)
    is_within = all(
        (sizes(gaps) <= np.maximum(check.allowed, room)).all()
        for check, gaps, room in zip(gauge.checks, found.gaps, found.room, strict=True)
    )
    lines = (found.values @ basis).reshape(patterns[0].shape)
    return Solution(Shifts(link, knots, lines), found.relevance, is_within)


def _lines(knots: np.ndarray, bends: int, spread: float, is_ranker: bool) -> list[np.ndarray]:
    """The shapes, as values at the knots, of which one group's shift is a sum."""
    if bends < 2:
        return [np.full(len(knots), spread)]
    used = knots[np.unique(np.linspace(0, len(knots) - 1, min(bends, len(knots))).round().astype(int))]
    # Where scores are dense a small shift passes many people, so each bend's unit follows their spacing.
    units = np.gradient(used) * len(used) / len(knots) if is_ranker else np.ones(len(used))
    return [np.interp(knots, used, heights) for heights in np.diag(units)]


def _shifted_groups(population: Population, *, all_of_them: bool) -> Iterator[tuple[int, np.ndarray, int]]:
    """Each held group's number, which of the crossed groups belong to it, and its rows."""
    crossed, number = population.groups, 0
    for partition in population.held:
        held_in = np.full(len(crossed.names) + 1, -1)
        held_in[crossed.codes] = partition.codes
        group_sizes = partition.sizes[:-1]
        for group, size in enumerate(group_sizes):
            if all_of_them or group != np.argmax(
                group_sizes
            ):  # Only differences between groups change an order.
                yield number + group, (held_in[:-1] == group).astype(float), size
        number += len(partition.names)


def _scales(logits: np.ndarray, link: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """What the shift is added to, the level that it depends on, and the expected gain or class."""
    if logits.shape[1] > 1:
        probabilities = special.softmax(logits, axis=1)
        return logits, probabilities, probabilities
    logits = logits * link[0] + link[1]
    gain = special.expit(logits)
    level = gain + LOGIT_SHARE * logits
    return level, level, gain


def _hats(level: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """`[rows, outputs, knots]`: each knot's weight in a linear interpolation."""
    return np.stack([np.interp(level, knots, hat) for hat in np.eye(len(knots))], axis=-1)


def _fit_link(scores: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """The slope and offset of the rising logistic curve from a score to its expected gain."""
    centre, spread, is_known = scores.mean(), scores.std() or 1.0, ~np.isnan(gains)
    standard, gains = ((scores - centre) / spread)[is_known], gains[is_known]

    def loss(line: np.ndarray) -> tuple[float, np.ndarray]:
        logits = line[0] * standard + line[1]
        errors = special.expit(logits) - gains
        value = np.mean(np.logaddexp(0, logits) - gains * logits)
        return value, np.array([np.mean(errors * standard), np.mean(errors)])

    # The bounds keep the order, and keep the fit finite where scores part the labels cleanly.
    bounds = [(0.05, 5), (-10, 10)]
    slope, offset = optimize.minimize(loss, [1, 0], jac=True, bounds=bounds).x if is_known.any() else (0.5, 0)
    return np.array([slope / spread, offset - slope * centre / spread])
