"""What a remedy did, measured on scores alone: its name is no evidence of that."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import special, stats
from sklearn.preprocessing import SplineTransformer

from tf_fair._threads import side_by_side
from tf_fair.audit.inputs._features import encode_columns
from tf_fair.audit.leakage._probes import group_probes, probing
from tf_fair.data import Schema
from tf_fair.data._names import find_columns
from tf_fair.data.cells._missing import blank_table

Scorer = Callable[[pd.DataFrame], np.ndarray]

_LEAST_ROWS, _MOST_ROWS, _MOST_GROUPS = 100, 8000, 6
_PROBES = ("logistic regression", "boosted trees")
_SWAPS, _LEAST_SWAPS_PER_INPUT, _MOST_SWAPS_PER_INPUT = 24_000, 200, 2000
# In standard deviations of the scores. A smaller change is rounding, and a smaller influence no prediction.
_LEAST_CHANGE, _LEAST_INFLUENCE = 0.01, 0.05
_OPPOSED = -0.3  # A correlation.


def measure_remedy(
    schema: Schema,
    frame: pd.DataFrame,
    scores: tuple[np.ndarray, np.ndarray],
    scorers: tuple[Scorer, Scorer] | None,
    top_share: float | None,
) -> dict[str, Any]:
    """The report's `remedy`. Scores count by their rank alone, since two scorers' scales need not agree.

    Args:
        frame: Rows that neither scorer has learned from.
        scores: The baseline's, then the model's.
        scorers: Likewise, if the baseline can score other rows.
        top_share: The deepest cut, around which the inputs are measured.
    """
    random = np.random.default_rng(0)
    rows, groups = (
        random.permutation(len(frame))[:_MOST_ROWS],
        schema.groupings()[0].read(blank_table(frame, schema.task.missing)).codes,
    )
    before, after = (_normal_scores(one, one) for one in scores)
    estimates = _estimate_group(schema, frame.iloc[rows], groups[rows])
    share = None if estimates is None else share_following(before[rows], after[rows], estimates)
    if scorers is None:
        return {"follows_group": share, "inputs": []}
    contenders = np.maximum(before, after) >= special.ndtri(1 - min(2 * (top_share or 1), 1))
    return {
        "follows_group": share,
        "inputs": _influences(schema, frame[contenders], frame.iloc[rows], scorers, random),
    }


def share_following(before: np.ndarray, after: np.ndarray, estimates: np.ndarray) -> float | None:
    """Of the variance of `after` that `before` leaves, the share that the group's `estimates` explain.

    Their effect may differ along the list. The share is adjusted for chance, and None if nothing changed.
    """
    levels = SplineTransformer(n_knots=7, degree=1).fit_transform(before[:, None])
    by_group = (levels[:, :, None] * estimates[:, None, :]).reshape(len(before), -1)

    def variance_left(*columns: np.ndarray) -> float:
        table = np.hstack(columns)
        fitted, _, rank, _ = np.linalg.lstsq(table, after, rcond=1e-8)
        return float(np.sum((after - table @ fitted) ** 2) / max(len(after) - rank, 1))

    change = variance_left(levels)
    return None if change < _LEAST_CHANGE**2 else max(1 - variance_left(levels, by_group) / change, 0.0)


def _normal_scores(scores: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Each score's rank among others, as the quantile of a normal distribution."""
    values, first = np.unique(among, return_index=True)
    return np.interp(scores, values, special.ndtri((stats.rankdata(among)[first] - 0.5) / len(among)))


def _estimate_group(schema: Schema, frame: pd.DataFrame, groups: np.ndarray) -> np.ndarray | None:
    """Each row's chances of the largest groups by two probes that learned from the other half."""
    features, halves = np.hstack([*encode_columns(frame, schema, ()).values()]), np.arange(len(frame)) % 2
    sizes = np.minimum(
        *(
            np.bincount(groups[(groups >= 0) & (halves == half)], minlength=len(schema.groups))
            for half in (0, 1)
        )
    )
    largest = [group for group in np.argsort(-sizes)[:_MOST_GROUPS] if sizes[group] >= 2]
    if len(frame) < _LEAST_ROWS or len(largest) < 2:
        return None

    def estimate(half: int) -> np.ndarray:
        teaches = (halves != half) & np.isin(groups, largest)
        probes = group_probes(int(teaches.sum()), len(largest), seed=0)
        fitted = (probes[name].fit(features[teaches], groups[teaches]) for name in _PROBES)
        return np.hstack([one.predict_proba(features[halves == half])[:, 1:] for one in fitted])

    chances = np.empty((len(frame), len(_PROBES) * (len(largest) - 1)))
    with probing(), side_by_side(2) as threads:
        chances[halves == 0], chances[halves == 1] = threads.map(estimate, (0, 1))
    return chances


def _influences(
    schema: Schema,
    contenders: pd.DataFrame,
    population: pd.DataFrame,
    scorers: tuple[Scorer, Scorer],
    random: np.random.Generator,
) -> list[dict[str, Any]]:
    """How far a contender's score moves when one input takes another person's value, the greatest first.

    The model's figure is negative if the input is reversed: it moves people the other way than it does in the
    baseline or, if the baseline hardly reads it, down for the values of those whom the baseline ranks high.
    """
    names = [column.name for column in schema.features]
    headers = find_columns(population, names)
    count = int(np.clip(_SWAPS // len(names), _LEAST_SWAPS_PER_INPUT, _MOST_SWAPS_PER_INPUT))
    people = contenders[headers].iloc[random.integers(len(contenders), size=count)].reset_index(drop=True)
    donors = random.integers(len(population), size=count)
    swapped = [people.copy() for _ in headers]
    for table, header in zip(swapped, headers, strict=True):
        table[header] = population[header].iloc[donors].reset_index(drop=True)
    everyone, usual = pd.concat([people, *swapped], ignore_index=True), [one(population) for one in scorers]
    found = [
        _normal_scores(scorer(everyone), among).reshape(-1, count)
        for scorer, among in zip(scorers, usual, strict=True)
    ]
    merits, inputs = _normal_scores(usual[0][donors], usual[0]), []
    for name, before, after in zip(names, *(one[1:] - one[0] for one in found), strict=True):
        was, now = (float(np.sqrt(np.mean(moves**2) / 2)) for moves in (before, after))
        predicted, opposed = (before, _OPPOSED) if was >= _LEAST_INFLUENCE else (merits, -4 / count**0.5)
        is_reversed = bool(
            now >= _LEAST_INFLUENCE
            and predicted @ after < opposed * np.linalg.norm(predicted) * np.linalg.norm(after)
        )
        inputs.append(
            {"name": name, "baseline": was, "model": -now if is_reversed else now, "is_reversed": is_reversed}
        )
    return sorted(inputs, key=lambda one: -max(one["baseline"], abs(one["model"])))
