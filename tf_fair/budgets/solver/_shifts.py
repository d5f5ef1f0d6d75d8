"""The shifts that trade relevance for a budget, without seeing the group.

The best group-blind scorer under a limit on groups' shares depends on a person only through their expected
gain and their probabilities of being in each group. So the score is

    level + sum over groups of probability * shift(level),

where the level rises with the expected gain and each shift is a broken line, or one number.
"""

from typing import NamedTuple

import numpy as np
from scipy import optimize, special

_KNOT_QUANTILES = (0.01, 0.1, 0.25, 0.42, 0.58, 0.72, 0.84, 0.93, 0.98)
KNOT_COUNT = len(_KNOT_QUANTILES)
# Expected gains crowd near 0 and 1. Some of their logit keeps people apart there, for shifts to pass.
LOGIT_SHARE = 0.1
_LEAST_KNOT_SPACING = 1e-3
# The path of a proof. At 1 the solver's rows keep the limits with room. Others may need less, or more.
STRENGTHS = np.linspace(0, 1.5, 76)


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

    def apply(self, logits: np.ndarray, group_probabilities: np.ndarray) -> np.ndarray:
        base, level, _ = scales(logits, self.link)
        return base + np.einsum("rg,gok,rok->ro", group_probabilities, self.lines, hats_of(level, self.knots))


def place_knots(level: np.ndarray) -> np.ndarray:
    if level.shape[1] > 1:
        return np.array([0.0, 1.0])
    spacing = _LEAST_KNOT_SPACING * np.arange(KNOT_COUNT)
    return np.maximum.accumulate(np.quantile(level, _KNOT_QUANTILES) - spacing) + spacing


def scales(logits: np.ndarray, link: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """What the shift is added to, the level that it depends on, and the expected gain or class."""
    if logits.shape[1] > 1:
        probabilities = special.softmax(logits, axis=1)
        return logits, probabilities, probabilities
    logits = logits * link[0] + link[1]
    gain = special.expit(logits)
    level = gain + LOGIT_SHARE * logits
    return level, level, gain


def hats_of(level: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """`[rows, outputs, knots]`: each knot's weight in a linear interpolation."""
    return np.stack([np.interp(level, knots, hat) for hat in np.eye(len(knots))], axis=-1)


def fit_link(scores: np.ndarray, gains: np.ndarray) -> np.ndarray:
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
