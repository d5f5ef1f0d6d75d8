"""Gaps between groups' rates, compared within strata, and estimated where only probabilities are known."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from tf_fair.budgets.samples._gaps import RateGaps, group_pairs, signed_gaps
from tf_fair.budgets.samples._sample import Sample
from tf_fair.metrics._arrays import divide

WEIGHTED, LINEAR, FROM_BASELINE = "weighted", "linear", "from_baseline"
_RIDGE = 1e-9


@dataclass(frozen=True)
class _Table:
    """Each group's rate in each stratum, by one estimator.

    Attributes:
        rates: `[replicates, strata, groups]`.
        variances: `[strata, groups, groups]` or its diagonal: the rates' covariance, if each row's is 1.
        inverse_sizes: Replicates of the same, if a weight were a number of rows.
    """

    rates: np.ndarray
    variances: np.ndarray
    inverse_sizes: np.ndarray

    def pooling_weights(self, first: int, second: int) -> np.ndarray:
        """Mantel and Haenszel's n1 n2 / (n1 + n2), as `[replicates, strata]` that add up to 1."""
        sizes = self.inverse_sizes
        if sizes.ndim == 3:
            weights = 1 / (sizes[..., first] + sizes[..., second])
        else:
            weights = 1 / (
                sizes[..., first, first] + sizes[..., second, second] - 2 * sizes[..., first, second]
            )
        weights = np.nan_to_num(weights)
        return divide(weights, weights.sum(axis=1, keepdims=True))

    def side_variances(self, first: int, second: int) -> np.ndarray:
        """`[2, strata]`. Where one rate errs against the other, both are raised to cover their gap."""
        if self.variances.ndim == 2:
            return self.variances[:, [first, second]].T
        own = self.variances[:, [first, second], [first, second]].T
        return own * np.fmax(1 - divide(2 * self.variances[:, first, second], own.sum(axis=0)), 1)


def rate_gaps(
    sample: Sample,
    hits: np.ndarray,
    counted: np.ndarray | None = None,
    *,
    before: np.ndarray | None = None,
    is_ratio: bool = False,
) -> Iterator[RateGaps]:
    """Compares the groups' mean `hits` over the `counted` rows. Both follow the ranked rows.

    With strata, each two groups' rates are means over the strata under the same weights, so that their ratio
    is Mantel and Haenszel's. Estimated groups give one block for each estimator.

    A remedy lifts those who are likely to be of a group that is itself held back, so that the truth is no
    longer between the weighted and the linear estimate. Given the hits `before` it, a third estimate takes
    the earlier gap in full (linear), and credits the change only as far as the probabilities go (weighted).
    """
    if counted is not None:
        hits = hits * counted
    is_estimated = sample.partition.probabilities is not None
    if sample.population.strata is None and not is_estimated:
        yield RateGaps.of(sample, sample.tally(hits), sample.tally(counted), is_ratio=is_ratio)
        return
    weights = np.ones(len(hits)) if sample.weights is None else sample.weights
    hits, weights = hits * weights, weights if counted is None else weights * counted
    tables = {WEIGHTED if is_estimated else None: _weighted(sample, hits, weights)}
    if is_estimated:
        tables[LINEAR] = _linear(sample, hits, weights)
    if is_estimated and before is not None:
        earlier, change = _linear(sample, before * weights, weights), hits - before * weights
        tables[FROM_BASELINE] = replace(
            earlier, rates=earlier.rates + _weighted(sample, change, weights).rates
        )
    for estimator, table in tables.items():
        gaps = replace(_pooled(sample, table, is_ratio), estimator=estimator)
        if sample.population.strata is not None:
            gaps = replace(gaps, by_stratum=partial(_by_stratum, sample, table, hits, weights, is_ratio))
        yield gaps


def _strata(sample: Sample) -> tuple[np.ndarray, int]:
    strata = sample.population.strata
    return (
        (np.zeros(len(sample.rows), int), 1)
        if strata is None
        else (strata.codes[sample.rows], len(strata.names))
    )


def _totals(sample: Sample, values: np.ndarray) -> np.ndarray:
    """Replicates of the sums of `[rows, columns]` in each stratum."""
    strata, count = _strata(sample)
    if count == 1:
        return sample.bootstrap.total_of(sample.units, values)[:, None]
    return np.stack(
        [sample.bootstrap.tally(sample.units, strata, (count,), one) for one in values.T], axis=-1
    )


def _weighted(sample: Sample, hits: np.ndarray, weights: np.ndarray) -> _Table:
    """Counts each person toward their group, or toward each group by their probability."""
    if (members := sample.probabilities) is not None:
        successes, sizes, squares = (
            _totals(sample, values)
            for values in (
                members * hits[:, None],
                members * weights[:, None],
                (members * weights[:, None]) ** 2,
            )
        )
    else:
        (strata, count), width = _strata(sample), sample.group_count + 1
        successes, sizes, squares = (
            sample.bootstrap.tally(sample.units, strata * width + sample.groups, (count, width), values)[
                ..., :-1
            ]
            for values in (hits, weights, weights**2)
        )
    sizes = np.maximum(sizes, 0)
    return _Table(
        divide(successes, sizes), divide(squares[0], sizes[0] ** 2), divide(np.ones_like(sizes), sizes)
    )


def _linear(sample: Sample, hits: np.ndarray, weights: np.ndarray) -> _Table:
    """Regresses the hits on the probabilities: each rate is that of someone who is surely of the group."""
    members, count = sample.probabilities, sample.group_count
    assert members is not None
    known = members.sum(axis=1, keepdims=True)
    # Groups that are left out of the limit still take their share of each person.
    if (others := (1 - known) * (known > 0)).max() > 1e-6:
        members = np.hstack([members, others])

    def products(by: np.ndarray) -> np.ndarray:
        return np.stack([_totals(sample, members * (by * one)[:, None]) for one in members.T], axis=-1)

    moments = products(weights)
    inverse = np.linalg.inv(moments + _RIDGE * weights.sum() * np.eye(members.shape[1]))
    rates = np.einsum("rsgh,rsh->rsg", inverse, _totals(sample, members * hits[:, None]))
    variances = inverse[0] if sample.weights is None else inverse[0] @ products(weights**2)[0] @ inverse[0]
    is_present = np.einsum("rsgg->rsg", moments) > 0
    return _Table(np.where(is_present, rates, np.nan)[..., :count], variances, inverse)


def _pooled(sample: Sample, table: _Table, is_ratio: bool) -> RateGaps:
    groups, rates, trials = group_pairs(sample.group_count), [], []
    for first, second in groups.T:
        weights, both = table.pooling_weights(first, second), table.rates[..., [first, second]]
        is_shared = ~np.isnan(both).any(axis=2)
        weights = divide(weights * is_shared, (weights * is_shared).sum(axis=1, keepdims=True))
        rates.append(np.einsum("rs,rsg->rg", weights, np.nan_to_num(both)))
        variances = np.nan_to_num(table.side_variances(first, second)) @ weights[0] ** 2
        trials.append(divide(np.ones(2), variances))
    sides = np.arange(groups.size).reshape(-1, 2).T
    return RateGaps.of_rates(sample, np.hstack(rates), np.hstack(trials), sides, is_ratio=is_ratio)


def _by_stratum(
    sample: Sample, table: _Table, hits: np.ndarray, weights: np.ndarray, is_ratio: bool
) -> RateGaps:
    """Every two groups in every stratum, the strata innermost. Its bounds come from the counts alone."""
    pairs, count = group_pairs(sample.group_count), table.rates.shape[1]
    inflation = _design_effects(sample, hits, weights)
    rates = np.clip(table.rates[0].T[pairs], 0, 1).reshape(2, -1)
    variances = np.stack([table.side_variances(*pair) for pair in pairs.T], axis=1) * inflation.T[pairs]
    trials, sides = 1 / variances.reshape(2, -1), np.arange(rates.size).reshape(2, -1)
    return RateGaps(
        replicates=signed_gaps(rates.reshape(1, -1), sides, is_ratio),
        groups=np.repeat(pairs, count, axis=1),
        support=np.nan_to_num(trials).min(axis=0),
        is_ratio=is_ratio,
        rates=rates.ravel(),
        trials=trials.ravel(),
        sides=sides,
        is_binomial=True,
    )


def _design_effects(sample: Sample, hits: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """`[strata, groups]`: by how much the likeness of one person's or list's rows raises a variance."""
    (strata, count), width, people = _strata(sample), sample.group_count + 1, sample.population
    cells, effects = strata * width + sample.groups, np.ones(count * width)

    def total(values: np.ndarray, at: np.ndarray = cells) -> np.ndarray:
        return np.bincount(at, values, count * width)

    rates = np.nan_to_num(divide(total(hits), total(weights)))
    for clusters in (people.persons, people.queries if sample.has_queries else None):
        if clusters is not None:
            parts, keys = pd.factorize(clusters[sample.rows] * len(effects) + cells)
            residuals, sizes = np.bincount(parts, hits - rates[cells] * weights), np.bincount(parts, weights)
            found = divide(total(residuals**2, keys % len(effects)), rates * (1 - rates) * total(weights**2))
            if clusters is people.persons:  # A rate of 0 or 1 cannot show it, so the worst is assumed.
                worst = divide(total(sizes**2, keys % len(effects)), total(weights**2))
                found = np.where(np.isnan(found), worst, found)
            effects = np.fmax(effects, found)
    return effects.reshape(count, width)[:, :-1]
