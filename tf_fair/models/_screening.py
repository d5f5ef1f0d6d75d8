"""Which inputs predict the outcome beyond luck, given the others. The group has no part in it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special, stats

from tf_fair.data import Targets

# The chance of keeping an input that predicts nothing: for each input, and for all of them together.
_RISK_FOR_EACH, _RISK_FOR_ALL = 0.003, 0.05
# Many rows would show even the slight echo that one input's rough curve leaves in another.
_LEAST_SHARE_OF_SIGNAL = 5e-4
_LEAST_Z_ALONE = 2.0
_NEWTON_STEPS, _SETTLED = 12, 1e-3


class Trial(NamedTuple):
    """Columns `[rows, count]` that stand for an input, and how many numbers were free in making them."""

    columns: np.ndarray
    freedom: int


def screen_curves(
    curves: np.ndarray, trials: Sequence[Sequence[Trial]], gains: np.ndarray, targets: Targets
) -> np.ndarray:
    """A factor for each of the `[rows, inputs]` curves: 0 to drop it, else its weight in a fit of the rest.

    From the flattest curve up, an input stays if one of its `trials` adds more to the other curves than
    chance would (a score test in a logistic regression). A learned curve pays for every number that it could
    have learned (Scheffé), so one that fits these rows alone fails. A curve must also predict by itself: one
    that only offsets another would point the wrong way once that one is weighed down.
    """
    count, rows = curves.shape[1], _Rows(gains, targets)
    curves = rows.centred(curves)
    alone = curves * (rows.weights * rows.centred(rows.outcomes[:, None])[:, 0])[:, None]
    is_kept = alone.sum(axis=0) > _LEAST_Z_ALONE * np.linalg.norm(alone, axis=0)
    risk = min(_RISK_FOR_EACH, _RISK_FOR_ALL / count)
    floor = _LEAST_SHARE_OF_SIGNAL * rows.fit(curves[:, :0]).gain_from(curves[:, is_kept])
    for index in sorted(np.flatnonzero(is_kept).tolist(), key=curves.std(axis=0).__getitem__):
        is_kept[index] = False
        others = rows.fit(curves[:, is_kept])
        is_kept[index] = any(
            others.gain_from(rows.centred(columns))
            > max(stats.chi2.isf(risk / len(trials[index]), freedom), floor)
            for columns, freedom in trials[index]
        )
    factors = np.zeros(count)
    factors[is_kept] = np.maximum(rows.fit(curves[:, is_kept]).slopes, 0)
    # The curves were learned for half the log-odds, as a DirectRanker's scores are.
    return factors / 2


class _Fit(NamedTuple):
    """A logistic regression on `table`, with each row's weighted residual and its variance."""

    table: np.ndarray
    slopes: np.ndarray
    residuals: np.ndarray
    variances: np.ndarray

    def gain_from(self, columns: np.ndarray) -> float:
        """Rao's statistic for adding the columns. If they predict nothing more, it is chi-squared."""
        roots = np.sqrt(self.variances)[:, None]
        known, new = self.table * roots, columns * roots
        new = new - known @ np.linalg.lstsq(known.T @ known, known.T @ new, rcond=None)[0]
        scores = new.T @ (self.residuals / roots[:, 0])
        dispersion = max(np.sum(self.residuals**2) / self.variances.sum(), 1e-12)
        return float(scores @ np.linalg.solve(new.T @ new + 1e-6 * np.eye(len(scores)), scores)) / dispersion


class _Rows:
    """The outcomes, as chances from 0 to 1. A click counts as far as its row was likely to be seen."""

    def __init__(self, gains: np.ndarray, targets: Targets) -> None:
        seen = np.ones(len(gains)) if targets.propensities is None else targets.propensities
        self.outcomes = gains / seen
        self.weights = seen if targets.weights is None else seen * targets.weights / targets.weights.mean()
        queries = np.zeros(len(gains)) if targets.queries is None else targets.queries
        self.lists = np.unique(queries, return_inverse=True)[1]

    def centred(self, table: np.ndarray) -> np.ndarray:
        """Less each list's means, since only differences within a list order it."""
        sums = np.column_stack([np.bincount(self.lists, self.weights * column) for column in table.T])
        return table - (sums / np.bincount(self.lists, self.weights)[:, None])[self.lists]

    def fit(self, curves: np.ndarray) -> _Fit:
        """By Newton's method. A slight prior keeps it finite where the curves part the outcomes cleanly."""
        table = np.column_stack([np.ones(len(curves)), curves])
        values, prior = np.zeros(table.shape[1]), 0.01 * np.eye(table.shape[1])
        for _ in range(_NEWTON_STEPS):
            chances = np.clip(special.expit(table @ values), 1e-4, 1 - 1e-4)
            residuals, variances = (
                self.weights * (self.outcomes - chances),
                self.weights * chances * (1 - chances),
            )
            step = np.linalg.solve(
                table.T @ (table * variances[:, None]) + prior, table.T @ residuals - prior @ values
            )
            if np.abs(step).max() < _SETTLED:
                break
            values += step
        return _Fit(table, values[1:], residuals, variances)
