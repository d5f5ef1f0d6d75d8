"""Warns of a feature that gives the label away."""

import numpy as np
import pandas as pd

from tf_fair.data._messages import notify, quote

_FEWEST_ROWS_TO_JUDGE = 10
_FEWEST_PER_SIDE, _ROWS_PER_SIDE = 20, 2_000
# No honest single column predicts a person's outcome this well. That a cell is empty should say even less.
_TELLING_AUC, _TELLING_GAPS_AUC = 0.99, 0.9
_TELLING_SHARE = 0.2


def duplicates(values: np.ndarray, target: np.ndarray) -> bool:
    """Whether a feature is the target under other names, or on another scale. NaN marks a missing target."""
    known = ~np.isnan(target) & (~np.isnan(values) if values.dtype.kind == "f" else values != "")
    values, target = values[known], target[known]
    if len(values) < _FEWEST_ROWS_TO_JUDGE:
        return False
    if values.dtype.kind != "f" and len(set(values[:1000])) != len(set(target[:1000])):
        return False  # Settles most text columns without hashing them whole.
    (value_codes, distinct), (target_codes, distinct_targets) = pd.factorize(values), pd.factorize(target)
    if min(len(distinct), len(distinct_targets)) < 2:
        return False
    if len(distinct_targets) > len(values) / 2:
        return values.dtype.kind == "f" and abs(np.corrcoef(values, target)[0, 1]) > 0.9999
    return np.array_equal(value_codes, target_codes)


def _auc(values: np.ndarray, is_high: np.ndarray) -> float:
    high, low = values[is_high], np.sort(values[~is_high])
    return float(np.mean(low.searchsorted(high, "left") + low.searchsorted(high, "right")) / (2 * len(low)))


def _rate_among_peers(values: np.ndarray, is_high: np.ndarray) -> np.ndarray:
    """The share of high labels among the other rows of the same value. So rare values prove nothing."""
    codes = pd.factorize(values, use_na_sentinel=False)[0]
    return (np.bincount(codes, is_high)[codes] - is_high + is_high.mean()) / np.bincount(codes)[codes]


class Leaks:
    """Compares each feature with the label."""

    def __init__(self, label: str, labels: np.ndarray) -> None:
        self._label, self._labels = f"the label {quote(label)}", labels
        # A label of many values is judged on two questions: above the lowest, and above the median.
        known, self._samples = labels[~np.isnan(labels)], []
        for level in np.unique(np.quantile(known, [0, 0.5], method="lower")) if len(known) else ():
            sides = np.flatnonzero(labels > level), np.flatnonzero(labels <= level)
            if min(map(len, sides)) >= _FEWEST_PER_SIDE:
                rows = np.concatenate([side[:: len(side) // _ROWS_PER_SIDE + 1] for side in sides])
                self._samples.append((rows, labels[rows] > level))

    def check(self, name: str, values: np.ndarray, *, is_ordered: bool) -> None:
        """`values` are as the feature's `read` gives them."""
        if duplicates(values, self._labels):
            notify(
                f"Column {quote(name)} duplicates {self._label}, so the model sees it. --drop leaves it out."
            )
            return
        for rows, is_high in self._samples:
            if sign := _telling_sign(values[rows], is_high, is_ordered):
                notify(
                    f"Column {quote(name)} gives {self._label} away: {sign}. If it is known only after the "
                    "outcome, a model that reads it will fail in use. --drop leaves it out."
                )
                return


def _telling_sign(values: np.ndarray, is_high: np.ndarray, is_ordered: bool) -> str | None:
    is_gap = np.isnan(values) if values.dtype.kind == "f" else values == ""
    if abs(_auc(is_gap, is_high) - 0.5) >= _TELLING_GAPS_AUC - 0.5:
        return "whether it is empty all but decides the outcome"
    fewer, more = sorted(np.mean(~is_gap[side]) for side in (is_high, ~is_high))
    if fewer == 0 and more >= _TELLING_SHARE and min(is_high.sum(), (~is_high).sum()) * more >= 30:
        return "it is filled in for one outcome only"
    auc = _auc(_rate_among_peers(values, is_high), is_high)
    if is_ordered and min(is_high[~is_gap].sum(), (~is_high[~is_gap]).sum()) >= _FEWEST_PER_SIDE:
        auc = max(auc, 0.5 + abs(_auc(values[~is_gap], is_high[~is_gap]) - 0.5))
    return f"alone it has an AUC of {auc:.3f}" if auc >= _TELLING_AUC else None
