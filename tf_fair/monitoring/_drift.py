"""Whether a column of the log has moved further from the run's rows than luck and the allowance explain."""

from typing import Any

import numpy as np
import pandas as pd

from tf_fair.monitoring._log import Log
from tf_fair.monitoring._references import Comparison

# Of a comparison's error budget, this goes to the run's own rows, which are a sample too.
_FOR_THE_REFERENCE = 0.5


def judge_drift(comparison: Comparison, log: Log, *, allowed: float, chance: float) -> dict[str, Any]:
    """One entry of the findings' `drift`. `alarm` is false, on all days together, but for `chance`."""
    rows, everything, lists = np.arange(len(log.frame)), slice(None), log.lists
    likeness = 0.0 if lists is None else _likeness(comparison.values, lists)

    def rows_per_draw(part: slice) -> float:
        """Rows of one list are alike, so they say less than as many independent ones (Kish)."""
        if lists is None:
            return 1.0
        sizes = np.bincount(lists[part])
        return 1 + likeness * (sizes @ sizes / sizes.sum() - 1)

    doubt = comparison.luck(
        comparison.reference_rows / rows_per_draw(everything), chance * _FOR_THE_REFERENCE
    )
    proofs: list[dict[str, Any]] = []
    for look in log.looks(len(rows), chance * (1 - _FOR_THE_REFERENCE)):
        part = slice(look.start, look.stop)
        if (distance := comparison.distance(part)) > allowed:
            draws = np.count_nonzero(comparison.bins[part] >= 0) / rows_per_draw(part)
            least = distance - doubt - comparison.luck(draws, look.chance)
            if least > allowed:
                share = {} if comparison.aspect == "values" else {"share": comparison.shares(part)[1]}
                proofs.append(log.span(rows[part]) | share | {"distance": distance, "at_least": least})
    entry = {
        "column": comparison.column,
        "aspect": comparison.aspect,
        "distance": comparison.distance(everything),
        "periods": [comparison.distance(part) for part in log.periods(rows)],
        "alarm": bool(proofs),
        "evidence": max(proofs, key=lambda proof: proof["at_least"], default=None),
    }
    if comparison.aspect == "values":
        return entry
    return entry | {"share": comparison.shares(everything)[1], "training_share": comparison.low[1]}


def _likeness(values: np.ndarray, lists: np.ndarray) -> float:
    """The share of the variance that lies between lists. It errs upward, which is the cautious side."""
    ranks = pd.Series(values).rank(na_option="bottom")
    between, total = ranks.groupby(lists).transform("mean").var(), ranks.var()
    return float(between / total) if total > 0 and np.ptp(lists) else 1.0
