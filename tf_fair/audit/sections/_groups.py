"""The report's figures for each group, and the data behind its plots."""

from typing import Any

import numpy as np

from tf_fair.audit._measure import mean_exposures, top_shares
from tf_fair.budgets import Sample
from tf_fair.budgets.samples._bootstrap import spread_around
from tf_fair.metrics._arrays import divide

_MOST_BANDS = 20
_ROWS_PER_BAND = 25
_HISTOGRAM_BINS = 40
_QUANTILES = (0, 0.25, 0.5, 0.75, 1)


def top_depth(sample: Sample, k: int, top_k: int | None) -> int:
    """How many places "the top" has. A top that took in a whole typical list would show nothing."""
    typical = int(np.median(sample.ranking.sizes))
    return top_k or (k if k < typical else max(1, typical // 10))


def group_rows(sample: Sample, top: int) -> list[dict[str, Any]]:
    """The report's `groups` list."""
    shares, exposures, sizes = top_shares(sample, top), mean_exposures(sample), sample.tally()[0]
    return [
        {
            "name": name,
            "rows": sample.group_sizes[group],
            "share": sizes[group] / sizes.sum(),
            "top_share": shares[group].to_dict(),
            "exposure": spread_around(exposures[:, group], most=np.inf).to_dict(),
            "score_quartiles": np.quantile(sample.scores[sample.groups == group], _QUANTILES),
        }
        for group, name in enumerate(sample.population.groups.names)
    ]


def pair_matrix(sample: Sample) -> dict[str, Any] | None:
    """The report's `gpa_matrix`, in the order of `groups`."""
    if sample.pairs is None:
        return None
    accuracies, errors = sample.pairs.accuracies, sample.pairs.least_errors
    groups = range(len(errors))
    return {
        "accuracy": accuracies[0],
        "intervals": [
            [spread_around(accuracies[:, g, h], least_error=errors[g, h]).interval for h in groups]
            for g in groups
        ],
        "pairs": sample.pairs.pairs.astype(np.int64),
    }


def shares_by_position(sample: Sample) -> np.ndarray:
    """Each group's share, `[bands, groups]`, of the known rows in equal bands from the top down."""
    ranking, width = sample.ranking, sample.group_count + 1
    band_count = int(min(_MOST_BANDS, np.median(ranking.sizes), max(ranking.rows // _ROWS_PER_BAND, 2)))
    bands = (
        ((ranking.depths + 1e-9) * band_count // ranking.spread(ranking.sizes))
        .astype(np.int64)
        .clip(0, band_count - 1)
    )
    counts = np.bincount(bands * width + sample.groups, sample.weights, band_count * width).reshape(
        -1, width
    )[:, :-1]
    return divide(counts, counts.sum(axis=1, keepdims=True))


def score_histogram(sample: Sample) -> dict[str, Any]:
    """Counts `[groups, bins]`. The outer bins take in the extremes, lest an outlier hide the rest."""
    low, high = np.quantile(sample.scores, [0.002, 0.998], method="nearest")
    if high - low <= 1e-9 * abs(high):
        low, high = low - max(0.5, abs(low) / 2), high + max(0.5, abs(high) / 2)
    bins = int(np.clip(np.sqrt(len(sample.rows)), 5, _HISTOGRAM_BINS))
    if high - low < _HISTOGRAM_BINS and not (sample.scores % 1).any() and not low % 1:
        low, high, bins = low - 0.5, high + 0.5, int(high - low) + 1  # One bin for each whole number.
    edges = np.linspace(low, high, bins + 1)
    cells = sample.groups * bins + np.searchsorted(edges[1:-1], sample.scores, side="right")
    counts = np.bincount(cells, minlength=(sample.group_count + 1) * bins).reshape(-1, bins)
    return {"edges": edges, "counts": counts[:-1], "median": np.median(sample.scores)}
