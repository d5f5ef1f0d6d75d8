"""Learns from a click log how likely each position is to be seen."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from tf_fair.errors import InputError, UndefinedMetricError
from tf_fair.metrics._arrays import as_codes, as_numbers, as_weights, check_same_rows
from tf_fair.metrics._information import as_matrix
from tf_fair.metrics._pairs import auc

_FEWEST_CLICKS = 20
_MOST_FITTED_ROWS = 60_000
_MOST_STRATA = 64
_CLICKS_PER_STRATUM = 25
_FREE_POSITIONS = 24  # Deeper ones share knots.
_STIFFNESSES = 10.0 ** np.arange(3, -4, -1)
_DETERMINED = 0.93
_WIDEST_USEFUL_FACTOR = 2.0
_NORMAL_QUANTILE = 1.96


@dataclass(frozen=True, eq=False)
class PositionBias:
    """The chance that a row is seen at each position, relative to the most seen position.

    Attributes:
        positions: The positions in the log, rising, numbered as the log numbers them.
        chances: The chance at each.
        intervals: `[positions, 2]`: 95% intervals, which take the model's assumptions for granted.
        click_rates: The share of rows clicked at each, which mixes position with relevance.
        determined: How often the features alone tell which of two rows was shown first. 0.5 is a guess.
        caution: Why the log cannot separate position from relevance, or None if it can.
    """

    positions: np.ndarray
    chances: np.ndarray
    intervals: np.ndarray
    click_rates: np.ndarray
    determined: float
    caution: str | None

    def at(self, positions: ArrayLike) -> np.ndarray:
        """Each row's propensity. Past the ends of the log's positions it is that of the nearest."""
        return np.interp(as_numbers(positions, "positions"), self.positions, self.chances)

    def to_dict(self) -> dict[str, Any]:
        return {key: np.asarray(value).tolist() for key, value in vars(self).items()}

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "PositionBias":
        """The inverse of `to_dict`."""
        fields: dict[str, Any] = {key: np.array(v) if isinstance(v, list) else v for key, v in data.items()}
        return cls(**fields)


def position_bias(
    clicks: ArrayLike,
    positions: ArrayLike,
    features: ArrayLike,
    *,
    queries: ArrayLike | None = None,
    weights: ArrayLike | None = None,
) -> PositionBias:
    """Fits the position-based model: a row is clicked if it is seen and relevant.

    Being seen depends on the position alone, and relevance not on the position. Rows are compared only with
    rows that the features would have placed alike, so the features must hold all that the old ranker knew
    of relevance. What it knew beyond them is taken for position bias, and no test on the log can show that.

    Args:
        clicks: One number per row; above 0 is a click.
        positions: Where each row was shown: whole numbers, from 0 or from 1.
        features: Numbers `[rows, columns]`, or one estimate of relevance per row, such as the old score.
        queries: Each row's list. It sharpens the check that the log can separate position from relevance.
        weights: How much each row counts, relative to the others.
    """
    check_same_rows(clicks=clicks, positions=positions, features=features, queries=queries, weights=weights)
    points = as_matrix(features, "features")
    clicked = as_numbers(clicks, "clicks", len(points)) > 0
    shown = as_numbers(positions, "positions", len(points))
    lists = None if queries is None else as_codes(queries, "queries", len(points))[0]
    counted = as_weights(weights, len(points))
    counted = np.ones(len(points)) if counted is None else counted
    if (wrong := ~np.isfinite(shown) | (shown < 0) | (shown != np.floor(shown))).any():
        raise InputError(f"`positions` must be whole numbers from 0 or 1, but one is {shown[wrong][0]:g}.")
    distinct, place = np.unique(shown, return_inverse=True)
    if len(distinct) < 2 or clicked.sum() < _FEWEST_CLICKS:
        raise UndefinedMetricError(
            f"Learning position bias needs two positions and {_FEWEST_CLICKS} clicks, but the log has "
            f"{len(distinct):,} and {clicked.sum():,}."
        )

    depths = np.log(distinct + (distinct[0] == 0))
    expected_depth = _predict_unseen(points, depths[place], "squared_error")
    expected_clicks = _predict_unseen(points, clicked, "poisson")
    count = int(np.clip(clicked.sum() // _CLICKS_PER_STRATUM, 4, _MOST_STRATA))
    # Strata of equal clicks, not rows: they are narrow at the top, where the chance of being seen is steep.
    strata = np.searchsorted(
        np.quantile(expected_depth[clicked], np.arange(1, count) / count), expected_depth
    )
    found, due = (
        np.bincount(strata * len(distinct) + place, values * counted, count * len(distinct)).reshape(
            count, -1
        )
        for values in (clicked, expected_clicks)
    )
    logs, errors = _fit_curve(found, due, depths)
    margins = _NORMAL_QUANTILE * errors
    determined = _agreement(expected_depth, shown, lists)
    return PositionBias(
        distinct.astype(np.int64),
        np.exp(logs),
        np.exp(np.clip(np.column_stack([logs - margins, logs + margins]), -50, 0)),
        found.sum(axis=0) / np.maximum(np.bincount(place, counted), 1e-12),
        determined,
        _caution(determined, float(np.median(margins[place]))),
    )


def _predict_unseen(points: np.ndarray, target: np.ndarray, loss: str) -> np.ndarray:
    """Predicts each half of the rows by boosted trees that learned from the other half."""
    from sklearn.ensemble import HistGradientBoostingRegressor  # Slow to import.
    from threadpoolctl import threadpool_limits

    # Sorted first, so that the order of the rows has no part in the halves.
    rng = np.random.default_rng(0)
    order = np.lexsort((target, (points * rng.normal(size=points.shape[1])).sum(axis=1)))
    halves = np.array_split(order[rng.permutation(len(order))], 2)
    predicted = np.ones(len(points))
    with threadpool_limits(1):  # The trees' threads spin while they wait, which stalls a busy machine.
        for own, other in (halves, halves[::-1]):
            rows = other[:_MOST_FITTED_ROWS]
            if np.ptp(target[rows] * 1.0) > 0:
                leaves = int(np.clip(np.count_nonzero(target[rows]) // 300, 3, 24))
                trees = HistGradientBoostingRegressor(
                    loss=loss, max_iter=24, learning_rate=0.35, max_leaf_nodes=leaves, min_samples_leaf=40,
                    l2_regularization=10, early_stopping=False, random_state=0,
                )  # fmt: skip
                predicted[own] = trees.fit(points[rows], target[rows]).predict(points[own])
    return predicted


def _fit_curve(found: np.ndarray, due: np.ndarray, depths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The log of each position's chance and its standard error, from clicks `[strata, positions]`.

    Within a stratum, clicks fall on the positions in proportion to `due` times the chance. The curve is a
    penalised spline in the log of the position, so it follows a power law where clicks are too few to bend
    it. The penalty is the one with the best marginal likelihood.
    """
    knots = depths[:_FREE_POSITIONS]
    if len(depths) > _FREE_POSITIONS:
        knots = np.union1d(knots, np.linspace(knots[-1], depths[-1], min(9, len(depths) - len(knots) + 1)))
    basis = np.column_stack([np.interp(depths, knots, unit) for unit in np.eye(len(knots))[1:]])
    slopes = np.diff(np.eye(len(knots))[:, 1:], axis=0) / np.diff(knots)[:, None]
    bends = np.diff(slopes, axis=0) / np.sqrt((knots[2:] - knots[:-2]) / 2)[:, None]
    found, due = found[found.any(axis=1)], due[found.any(axis=1)]
    totals, log_due = found.sum(axis=1), np.log(np.maximum(due, 1e-300))

    def loss(values: np.ndarray, penalty: np.ndarray) -> float:
        log_shares = special.log_softmax(log_due + basis @ values, axis=1)
        return float(values @ penalty @ values / 2 - (found * log_shares).sum())

    values, fits = np.zeros(basis.shape[1]), []
    for stiffness in _STIFFNESSES:
        # The slight pull toward a flat curve keeps it finite when the clicks say nothing of it.
        penalty = stiffness * bends.T @ bends + slopes.T @ slopes * (0.25 / len(slopes))
        for _ in range(50):  # Newton's method.
            shares = special.softmax(log_due + basis @ values, axis=1)
            fitted, means = totals @ shares, shares @ basis
            curvature = (basis.T * fitted) @ basis - (means.T * totals) @ means + penalty
            step = np.linalg.solve(curvature, basis.T @ (found.sum(axis=0) - fitted) - penalty @ values)
            values = values + step / max(1, np.abs(step).max())
            if np.abs(step).max() < 1e-6:
                break
        complexity = np.linalg.slogdet(curvature)[1] - np.linalg.slogdet(penalty)[1]
        fits.append((loss(values, penalty) + complexity / 2, values, curvature))
    _, values, curvature = min(fits, key=lambda fit: fit[0])
    basis = basis - basis[np.argmax(basis @ values)]
    return basis @ values, np.sqrt((basis * np.linalg.solve(curvature, basis.T).T).sum(axis=1))


def _agreement(expected: np.ndarray, shown: np.ndarray, lists: np.ndarray | None) -> float:
    try:
        return auc(expected, shown, queries=lists)
    except UndefinedMetricError:  # Each list has one position.
        return auc(expected, shown)


def _caution(determined: float, margin: float) -> str | None:
    if determined >= _DETERMINED:
        cause = f"the features alone tell which of two rows was shown first {determined:.0%} of the time"
    elif margin > np.log(_WIDEST_USEFUL_FACTOR):
        cause = f"its clicks leave the chance of being seen uncertain by a factor of {np.exp(margin):.1f}"
    else:
        return None
    return (
        f"The log cannot separate position from relevance: {cause}. Shuffle or swap rows in a small share "
        "of the lists, or give chances that you have measured with --propensity."
    )
