"""Which inputs predict the outcome beyond luck, given the others. The group has no part in it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import optimize, special, stats

from tf_fair.budgets.solver._shifts import fit_link
from tf_fair.data import Targets

# The chance of keeping an input that predicts nothing: for each input, and for all of them together.
_RISK_FOR_EACH, _RISK_FOR_ALL = 0.003, 0.05
# Many rows would show even the slight echo that one input's rough curve leaves in another.
_LEAST_SHARE_OF_SIGNAL = 5e-4
_LEAST_Z_ALONE = 2.0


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
    seen = np.ones(len(gains)) if targets.propensities is None else targets.propensities
    weights, outcomes = (
        seen * (1 if targets.weights is None else targets.weights / targets.weights.mean()),
        gains / seen,
    )
    columns = np.hstack([curves, *(trial.columns for own in trials for trial in own)])
    columns = _centred(columns, targets.queries, np.ones(len(gains)))
    scores = columns[:, : curves.shape[1]].sum(axis=1)
    slope, offset = fit_link(scores, outcomes)
    chances = np.clip(special.expit(slope * scores + offset), 1e-4, 1 - 1e-4)
    precision = weights * chances * (1 - chances)
    working = slope * scores + weights * (outcomes - chances) / precision
    table = _centred(np.column_stack([columns, working]), targets.queries, precision)
    products = table.T @ (table * precision[:, None])
    dispersion = max(np.sum((weights * (outcomes - chances)) ** 2) / precision.sum(), 1e-12)

    def explained(chosen: list[int]) -> float:
        if not chosen:
            return 0.0
        fitted = np.linalg.lstsq(products[np.ix_(chosen, chosen)], products[chosen, -1], rcond=1e-10)[0]
        return float(fitted @ products[chosen, -1]) / dispersion

    count = curves.shape[1]
    residuals = weights * _centred(outcomes[:, None], targets.queries, weights)[:, 0]
    alone = columns[:, :count] * residuals[:, None]
    kept = np.flatnonzero(alone.sum(axis=0) > _LEAST_Z_ALONE * np.linalg.norm(alone, axis=0)).tolist()
    widths = [[trial.columns.shape[1] for trial in own] for own in trials]
    starts = np.cumsum([count, *map(sum, widths)])
    risk, floor = min(_RISK_FOR_EACH, _RISK_FOR_ALL / count), _LEAST_SHARE_OF_SIGNAL * explained(kept)
    for index in sorted(kept, key=curves.std(axis=0).__getitem__):
        others = [one for one in kept if one != index]
        without, ends = explained(others), starts[index] + np.cumsum([0, *widths[index]])
        if not any(
            explained([*others, *range(start, end)]) - without
            > max(stats.chi2.isf(risk / len(trials[index]), trial.freedom), floor)
            for trial, start, end in zip(trials[index], ends, ends[1:], strict=False)
        ):
            kept = others
    factors = np.zeros(count)
    if kept:
        weighted = table[:, [*kept, -1]] * np.sqrt(precision)[:, None]
        factors[kept] = optimize.nnls(weighted[:, :-1], weighted[:, -1])[0] / slope
    return factors


def _centred(table: np.ndarray, queries: np.ndarray | None, weights: np.ndarray) -> np.ndarray:
    """Less each list's means, since only differences within a list order it."""
    lists = np.zeros(len(table), int) if queries is None else np.unique(queries, return_inverse=True)[1]
    sums = np.column_stack([np.bincount(lists, weights * column) for column in table.T])
    return table - (sums / np.bincount(lists, weights)[:, None])[lists]
