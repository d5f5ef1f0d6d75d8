"""The figures that depend on places in a list: nDCG, rND, NDKL, exposure and shares of the top."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from tf_fair.audit._bootstrap import (
    Bootstrap,
    Estimate,
    group_pairs,
    one_row_error,
    rate,
    spread_around,
    widest_gap,
)
from tf_fair.audit._sample import Sample
from tf_fair.metrics import (
    NO_LABEL_DIFFERS,
    NO_MIXED_LIST,
    NO_SHARED_LIST,
    Ranking,
    chance_of_top,
    divide,
    exposure_by_list,
    gains,
    ndcg_by_list,
    ndkl_by_list,
    rnd_by_list,
)


class Representation(NamedTuple):
    """How a ranking treats each group, whatever the labels."""

    metrics: dict[str, Estimate]
    exposures: list[Estimate]
    top_shares: list[Estimate]


def measure_ndcg(sample: Sample, bootstrap: Bootstrap, k: int, gain: str) -> Estimate:
    """nDCG of a sample whose rows all have labels."""
    row_gains = gains(sample.labels, gain)
    if sample.has_queries:
        by_list = ndcg_by_list(sample.ranking, row_gains, k)
        replicates = bootstrap.mean_of(sample.units[sample.ranking.starts], by_list)
    else:
        replicates = np.concatenate(
            [ndcg_by_list(ranking, drawn, k) for ranking, drawn in _redrawn(sample, bootstrap, row_gains)]
        )
    return spread_around(replicates, NO_LABEL_DIFFERS)


def measure_representation(sample: Sample, bootstrap: Bootstrap, top: int) -> Representation:
    """rND, NDKL, exposure, and each group's share of the first `top` places."""
    count = sample.group_count

    def by_list(ranking: Ranking, groups: np.ndarray) -> tuple[np.ndarray, ...]:
        return (
            rnd_by_list(ranking, groups, count),
            ndkl_by_list(ranking, groups, count),
            *exposure_by_list(ranking, groups, count),
            ranking.total_by_group(groups, count, chance_of_top(ranking, top)),
        )

    rnd, ndkl, exposure, members, places = _replicate(sample, bootstrap, by_list)
    means = divide(exposure, members)
    log_ratios = np.subtract(*group_pairs(np.log(means)))
    log_ratio = widest_gap(
        [(log_ratios, one_row_error(*group_pairs(sample.group_sizes)))], NO_SHARED_LIST, most=np.inf
    )
    return Representation(
        {
            "rnd": spread_around(rnd, NO_MIXED_LIST),
            "exposure_ratio": _as_ratio(log_ratio),
            "ndkl": spread_around(ndkl, NO_SHARED_LIST, most=np.inf),
        },
        [spread_around(column, NO_SHARED_LIST, most=np.inf) for column in means.T],
        [rate(column, places.sum(axis=1)) for column in places.T[:count]],
    )


def _replicate(
    sample: Sample, bootstrap: Bootstrap, by_list: Callable[[Ranking, np.ndarray], tuple[np.ndarray, ...]]
) -> list[np.ndarray]:
    """Replicates of figures per list: the mean of those with one value, the sum of those with several."""
    if sample.has_queries:
        units = sample.units[sample.ranking.starts]
        return [
            bootstrap.mean_of(units, values) if values.ndim == 1 else bootstrap.total_of(units, values)
            for values in by_list(sample.ranking, sample.groups)
        ]
    results = [by_list(*redrawn) for redrawn in _redrawn(sample, bootstrap, sample.groups)]
    return [np.concatenate(values) for values in zip(*results, strict=True)]


def _redrawn(
    sample: Sample, bootstrap: Bootstrap, values: np.ndarray
) -> Iterator[tuple[Ranking, np.ndarray]]:
    """A single list as it is, then each resample of it. Repeating sorted rows leaves them sorted."""
    yield sample.ranking, values
    for weights in bootstrap.weights[1:]:
        drawn = np.repeat(values, weights[sample.units])
        yield (Ranking(np.array([len(drawn)])), drawn) if len(drawn) else (sample.ranking, values)


def _as_ratio(log_ratio: Estimate) -> Estimate:
    if log_ratio.value is None:
        return log_ratio
    bounds = log_ratio.interval and (
        float(np.exp(-log_ratio.interval[1])),
        float(np.exp(-log_ratio.interval[0])),
    )
    return Estimate(float(np.exp(-log_ratio.value)), bounds)
