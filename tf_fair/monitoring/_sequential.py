"""Tests that may be repeated on a growing log without adding to their chance of a false alarm.

Each is Robbins' normal mixture of likelihood ratios, whose boundary holds at all sizes at once (Howard,
Ramdas, McAuliffe and Sekhon, 2021). One starts at launch. A long good past would hide a new fault from it, so
more start as the log grows, at places that are fixed beforehand, and all share one chance of error.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

SHORTEST = 32

_AT_LAUNCH = 0.5
# A little of the chance goes to a second mixture, which finds a gross fault in few rows.
_EFFECTS, _EFFECT_SHARES = np.array([1, 6]), np.array([0.9, 0.1])
# Later tests start at the multiples of these numbers of rows, and the latest few of each are run.
_STEPS = 16 * 2 ** np.arange(16)
_LATEST = 6
# A confidence any nearer to 1 would be lost to rounding.
_LEAST_TAIL = 1e-15


class Look(NamedTuple):
    """The rows from `start` to the log's end, and the chance with which their test may ever err."""

    start: int
    chance: float

    @property
    def rows(self) -> slice:
        return slice(self.start, None)

    def margin(self, error: float, effect: float) -> float:
        """How many standard errors past its limit a figure must be.

        Args:
            error: The figure's standard error in these rows.
            effect: How far past its limit a faulty figure typically is. It affects the delay alone.
        """
        information = np.maximum((_EFFECTS * effect / error) ** 2, 1e-9)
        odds = np.sqrt(1 + information) / (2 * self.chance * _EFFECT_SHARES)
        return float(np.sqrt(2 * (1 + 1 / information) * np.log1p(odds)).min())

    def tail(self, error: float, effect: float) -> float:
        """The one-sided p-value that `margin` amounts to, or 0 if no bound can be computed so far out."""
        tail = float(special.ndtr(-self.margin(error, effect)))
        return tail if tail >= _LEAST_TAIL else 0.0


def looks(breaks: np.ndarray, count: int, chance: float) -> list[Look]:
    """The tests to run on `count` rows. Those of all the log's sizes err with `chance` together.

    Args:
        breaks: The rows at which the time changes. A test starts only there, since the rows of one day may be
            sorted by anything. None are given for rows in no order of time.
        count: The log's size.
        chance: Of any false alarm, ever.
    """
    if count < SHORTEST:
        return []
    multiples = (count - SHORTEST) // _STEPS[:, None] - np.arange(_LATEST)
    chosen = np.unique(np.searchsorted(breaks, (multiples * _STEPS[:, None])[multiples > 0]))
    chosen = chosen[chosen < np.searchsorted(breaks, count - SHORTEST, "right")]
    # A break inherits the chance of every multiple since the break before it.
    unspent = _unspent(np.append(0, breaks)[np.stack([chosen, chosen + 1])])
    shares = (1 - _AT_LAUNCH) * (unspent[0] - unspent[1])
    later = [Look(int(start), chance * share) for start, share in zip(breaks[chosen], shares, strict=True)]
    return [Look(0, chance * _AT_LAUNCH), *later]


def _unspent(rows: np.ndarray) -> np.ndarray:
    """The share of the later tests' chance that is kept for starts beyond these rows."""
    return ((rows[..., None] // _STEPS + 1) ** -0.5).mean(axis=-1)
