"""Decisions within each stratum, such as a job, and the comparison that pools like with like."""

from typing import Any

import numpy as np

from tf_fair.audit.sections._rates import compare_rates, favoured_by
from tf_fair.audit.sections._significance import why_untested
from tf_fair.budgets import Budget, Sample
from tf_fair.budgets._proof import ROUNDING
from tf_fair.budgets.limits._impact_ratio import ImpactRatio
from tf_fair.budgets.samples._population import Partition
from tf_fair.report._words import FOUR_FIFTHS

_MOST_TABLES = 200
_NO_TESTS = dict.fromkeys(("odds_ratio", "chi_square", "p", "breslow_day", "breslow_day_p"))


def strata_section(sample: Sample, budget: Budget | None) -> dict[str, Any] | None:
    """The report's `strata`, at the cut with the lowest pooled ratio. None without strata or decisions."""
    strata, budget, limit = sample.population.strata, budget or Budget(), ImpactRatio()
    figures = [(limit.measure(sample.deciding(cut)), cut) for cut in sample.cuts if strata is not None]
    if strata is None or not (figures := [one for one in figures if one[0].blocks]):
        return None
    figure, cut = min(figures, key=lambda one: one[0].at_worst(budget.proof_confidence))
    sample, least = sample.deciding(cut), budget.min_impact_ratio or FOUR_FIFTHS
    gaps = figure.in_strata(budget.proof_confidence)
    gaps.sort(key=lambda gap: (gap.at_best >= least - ROUNDING, gap.value))
    compared = {gap.stratum for gap in gaps}
    unpooled = limit.measure(sample.of_people(strata=None))
    return {
        "column": strata.title,
        "rule": cut.rule,
        "limit": least,
        "impact_ratio": figure.estimate.to_dict(),
        "unstratified_ratio": unpooled.estimate.to_dict(),
        "pooled": [row for partition in sample.population.held for row in _pooled(sample.by(partition))],
        "strata": [
            {
                "name": strata.names[gap.stratum],
                "rows": strata.sizes[gap.stratum],
                "impact_ratio": gap.value,
                "behind": gap.behind,
                "ahead": gap.ahead,
                "is_surely_under": gap.at_best < least - ROUNDING,
                "tables": _tables(sample.among(np.flatnonzero(strata.codes == gap.stratum))),
            }
            for gap in gaps[:_MOST_TABLES]
        ],
        "more": max(len(gaps) - _MOST_TABLES, 0),
        "not_compared": [name for index, name in enumerate(strata.names) if index not in compared][
            :_MOST_TABLES
        ],
    }


def _tables(sample: Sample) -> list[dict[str, Any]]:
    def table(partition: Partition) -> dict[str, Any]:
        entries = compare_rates(sample.by(partition), favoured_by(sample, sample.cuts[0]), is_chosen=True)
        rows = zip(partition.names, partition.sizes, entries, strict=False)
        groups = [{"name": name, "rows": size, **entry} for name, size, entry in rows if size]
        return {"title": partition.title, "is_held": True, "groups": groups}

    return list(map(table, sample.population.held))


def _pooled(sample: Sample) -> list[dict[str, Any]]:
    """Each group against the one that does best within the strata."""
    figure, names = ImpactRatio().measure(sample, [sample.partition]), sample.partition.names
    if not figure.blocks:
        return []
    gaps = max((block for block, _ in figure.blocks), key=lambda block: np.nanmax(block.sizes, initial=0))
    widest = np.argmax(np.where(gaps.counted, gaps.sizes, -1))
    reference = int(gaps.groups[int(gaps.replicates[0, widest] < 0), widest])
    rows = []
    for pair in np.flatnonzero((gaps.groups == reference).any(axis=0) & ~np.isnan(gaps.sizes)):
        first, second = gaps.groups[:, pair]
        group, sign = (second, -1) if first == reference else (first, 1)
        rows.append(
            {"title": sample.partition.title, "name": names[group], "reference": names[reference]}
            | {"impact_ratio": np.exp(sign * gaps.replicates[0, pair])}
            | (_NO_TESTS if why_untested(sample.population) else _tests(sample, group, reference))
        )
    return rows


def _tests(sample: Sample, group: int, reference: int) -> dict[str, Any]:
    """Mantel and Haenszel's test of a gap, and Breslow and Day's of whether it differs between strata."""
    from statsmodels.stats.contingency_tables import StratifiedTable

    strata, favoured = sample.population.strata, favoured_by(sample, sample.cuts[0])
    assert strata is not None
    tables = np.array(
        [
            [
                np.bincount(strata.codes[sample.rows], share * (sample.groups == one), len(strata.names))
                for share in (favoured, 1 - favoured)
            ]
            for one in (group, reference)
        ]
    )
    # A stratum with one group, or one decision for all, says nothing.
    tables = tables[..., (tables.sum(axis=0) > 0).all(axis=0) & (tables.sum(axis=1) > 0).all(axis=0)]
    if not tables.size:
        return _NO_TESTS
    with np.errstate(all="ignore"):
        pooled = StratifiedTable(tables)
        gap, differences = pooled.test_null_odds(correction=True), pooled.test_equal_odds()
        found = [pooled.oddsratio_pooled, gap.statistic, gap.pvalue]
        found += [differences.statistic, differences.pvalue] if tables.shape[2] > 1 else [None, None]
    return dict(zip(_NO_TESTS, found, strict=True))
