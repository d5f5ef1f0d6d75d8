"""Every figure of one scorer, and the same figures for random orders."""

from dataclasses import dataclass

import numpy as np

from tf_fair.budgets import LIMITS, Budget, Gaps, Limit, Sample
from tf_fair.budgets._logs import selected_label
from tf_fair.budgets.limits._figure import Figure
from tf_fair.budgets.samples._bootstrap import Estimate, rate, spread_around
from tf_fair.budgets.samples._decisions import NO_TRUTHS
from tf_fair.budgets.samples._gaps import group_pairs
from tf_fair.metrics._arrays import divide
from tf_fair.metrics._exposure import NO_SHARED_LIST, chance_of_top, exposure_by_list, ndkl_by_list
from tf_fair.metrics._ranking import Ranking
from tf_fair.metrics._relevance import NO_LABEL_DIFFERS, gains, ndcg_by_list, random_ndcg

_ROWS_OF_RANDOM_ORDERS = 300_000


@dataclass(frozen=True)
class Measurement:
    """What `measure` finds. `figures` are those of the metrics that compare groups."""

    metrics: dict[str, Estimate]
    figures: dict[str, Figure]

    @property
    def values(self) -> dict[str, float | None]:
        return {key: estimate.value for key, estimate in self.metrics.items()}

    @property
    def intervals(self) -> dict[str, tuple[float, float] | None]:
        return {key: estimate.interval for key, estimate in self.metrics.items()}


class _WholeListExposure(Limit):
    """The exposure ratio without a cut-off, which is reported but cannot be limited."""

    metric = "exposure_ratio"
    undefined = NO_SHARED_LIST
    is_ratio = True

    def gaps(self, sample: Sample) -> list[Gaps]:
        groups, logs = group_pairs(sample.group_count), np.log(mean_exposures(sample))
        support = sample.group_units[groups].min(axis=0)
        return [
            Gaps(
                replicates=logs[:, groups[0]] - logs[:, groups[1]],
                groups=groups,
                support=support,
                is_ratio=True,
            )
        ]


def measure(sample: Sample, budget: Budget | None = None) -> Measurement:
    """Measures one scorer: its relevance, every metric that a limit reports, and those of the budget."""
    limited = (budget or Budget()).rules
    limits = [_WholeListExposure(), *(one for one in LIMITS if one in limited or one.is_reported(sample))]
    figures = {limit.key(sample.k): limit.measure(sample) for limit in limits}
    found = {key: figure.estimate for key, figure in figures.items()}
    ndkl = sample.replicate(
        lambda ranking, groups: [ndkl_by_list(ranking, groups, sample.group_count)], sample.groups
    )
    is_hollow = sample.probabilities is not None or (sample.is_constant and not np.isnan(ndkl[0][0]))
    metrics = {
        **_relevance(sample),
        **{key: found.pop(key) for key in ("rnd", "gpa", "exposure_ratio")},
        "ndkl": Estimate(reason=figures["exposure_ratio"].reason)
        if is_hollow
        else spread_around(ndkl[0], NO_SHARED_LIST, most=np.inf),
        "accuracy": _accuracy(sample, figures["statistical_parity"].reason),
        **found,
    }
    return Measurement(metrics, figures)


def _relevance(sample: Sample) -> dict[str, Estimate]:
    keys = (f"ndcg@{sample.k}", "auc")
    if sample.pairs is None or sample.population.label is None:
        return dict.fromkeys(keys, Estimate(reason=sample.missing_order))
    labelled = sample.by_lot().labelled()
    row_gains, seen = gains(labelled.labels, sample.population.label.gain), labelled.propensities

    def by_list(ranking: Ranking, rows: np.ndarray) -> list[np.ndarray]:
        return [ndcg_by_list(ranking, row_gains[rows], sample.k, None if seen is None else seen[rows])]

    (ndcg,) = labelled.replicate(by_list, np.arange(len(row_gains)))
    least_error = 0.5 / max(sample.pairs.overall_support, 1)
    auc = spread_around(sample.pairs.overall, NO_LABEL_DIFFERS, least_error=least_error)
    return dict(zip(keys, (spread_around(ndcg, NO_LABEL_DIFFERS), auc), strict=True))


def _accuracy(sample: Sample, without_decisions: str | None) -> Estimate:
    if not (sample.counts and sample.counts[0].actual[0].any()):
        return Estimate(reason=NO_TRUTHS if sample.counts else without_decisions)
    return rate(sample.counts[0].hits.sum(axis=(1, 2)), sample.counts[0].actual.sum(axis=(1, 2)))


def measure_selected(sample: Sample) -> Estimate:
    """The mean label of those who get the first cut's positive decision."""
    if sample.missing_order or not sample.cuts or len(sample.cuts[0].classes) > 2:
        return Estimate(reason=sample.missing_order or "Nobody is selected.")
    lowest = np.nanmin(sample.labels)
    above = spread_around(selected_label(sample) - lowest, "None of those selected has a label.", most=np.inf)
    if above.value is None or above.replicates is None:
        return above
    interval = above.interval and (above.interval[0] + lowest, above.interval[1] + lowest)
    return Estimate(above.value + lowest, interval, None, above.replicates + lowest)


def mean_exposures(sample: Sample) -> np.ndarray:
    """Replicates of each group's mean exposure over whole lists."""

    def by_list(ranking: Ranking, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return exposure_by_list(ranking, groups, sample.group_count)

    return divide(*sample.replicate(by_list, sample.groups))


def top_shares(sample: Sample, top: int) -> list[Estimate]:
    """Each group's share of the first `top` places that rows of known group hold."""

    def by_list(ranking: Ranking, groups: np.ndarray) -> list[np.ndarray]:
        return [ranking.total_by_group(groups, sample.group_count, chance_of_top(ranking, top))[:, :-1]]

    (places,) = sample.replicate(by_list, sample.groups)
    return [rate(column, places.sum(axis=1)) for column in places.T]


def random_order_count(rows: int) -> int:
    """Long tables need few random orders, because each one is already close to their mean."""
    return int(np.clip(_ROWS_OF_RANDOM_ORDERS // rows, 2, 50))


def measure_random_order(
    sample: Sample, budget: Budget | None, measured: Measurement, random: np.random.Generator
) -> dict[str, float | None]:
    """What each metric averages when places, and the decisions that go with them, are dealt by lot.

    A figure that leaves groups out leaves out the same ones here.
    """
    draws = []
    for _ in range(random_order_count(len(sample.rows))):
        drawn = measure(sample.in_random_order(random), budget)
        alike = {key: figure.counting_as(measured.figures[key]) for key, figure in drawn.figures.items()}
        draws.append(drawn.values | {key: value for key, value in alike.items() if not np.isnan(value)})
    means: dict[str, float | None] = {}
    for key in draws[0]:
        values = [value for draw in draws if (value := draw[key]) is not None]
        means[key] = float(np.mean(values)) if values else None
    if means["auc"] is not None and sample.population.label is not None:
        labelled, gain = sample.labelled(), sample.population.label.gain
        means["auc"] = 0.5
        means[f"ndcg@{sample.k}"] = random_ndcg(
            labelled.labels,
            queries=labelled.ranking.lists,
            k=sample.k,
            gain=gain,
            weights=labelled.weights,
            propensities=labelled.propensities,
        )
    return means
