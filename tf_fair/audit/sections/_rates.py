"""How often each group gets something, and its ratio to the group that gets it most."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tf_fair.budgets import RateGaps, Sample
from tf_fair.budgets.samples._bootstrap import CONFIDENCE, Estimate, rate
from tf_fair.budgets.samples._decisions import Decisions
from tf_fair.budgets.samples._population import Partition
from tf_fair.report._words import FOUR_FIFTHS


def is_under_four_fifths(ratio: float | None) -> bool:
    """Rounding never flags a ratio of exactly four fifths."""
    return ratio is not None and ratio < FOUR_FIFTHS - 1e-12


def favoured_by(sample: Sample, cut: Decisions) -> np.ndarray:
    """Each ranked row's chance of the decision that helps the person."""
    selected = (cut.decided * cut.chances)[sample.places]
    return 1 - selected if sample.population.high_is_bad else selected


def compare_rates(sample: Sample, favoured: np.ndarray) -> list[dict[str, Any]]:
    """An entry for each group, from how much of the good each ranked row gets.

    The reference is the higher side of the widest gap that the rows can show, so a tiny group's luck does not
    set the mark for all others.
    """
    successes, trials = sample.tally(favoured), sample.tally()
    gaps = RateGaps.of(sample, successes, trials, is_ratio=True)
    ratios, is_judged, reference = [Estimate()] * sample.group_count, np.zeros(sample.group_count, bool), None
    if gaps.counted.any() and np.ptp(favoured) > 0:
        first, second = gaps.groups
        higher = np.where(gaps.rates[first] >= gaps.rates[second], first, second)
        reference = int(higher[np.lexsort((gaps.rates[higher], np.where(gaps.counted, gaps.sizes, -1)))[-1]])
        ratios[reference], is_judged[reference] = Estimate(1.0), True
        bounds = np.array(gaps.signed_bounds((1 - CONFIDENCE) / 2))
        for pair in np.flatnonzero((gaps.groups == reference).any(axis=0) & ~np.isnan(gaps.sizes)):
            group, sign = (second[pair], -1) if first[pair] == reference else (first[pair], 1)
            low, high = np.sort(np.exp(np.clip(sign * bounds[:, pair], -np.inf, 20)))
            ratios[group] = Estimate.within(gaps.rates[group] / gaps.rates[reference], low, high, np.inf)
            is_judged[group] = gaps.counted[pair]
    is_smaller = sample.group_sizes <= sample.group_sizes[reference or 0]
    return [
        {
            "count": successes[0, group],
            "rate": rate(successes[:, group], trials[:, group]).to_dict(),
            "impact_ratio": ratio.to_dict(),
            "is_reference": group == reference,
            "is_judged": is_judged[group],
            "too_small": ratio.value is not None and not is_judged[group] and is_smaller[group],
            "under_four_fifths": is_under_four_fifths(ratio.value),
        }
        for group, ratio in enumerate(ratios)
    ]


def compare_everywhere(
    sample: Sample, partitions: Sequence[Partition], favoured: np.ndarray
) -> dict[str, Any]:
    """A table of rates for each division, and the lowest ratio in those that the limits are held for."""
    tables, judged = [], []
    left_out: list[dict[str, Any]] = []
    for partition in partitions:
        entries = compare_rates(sample.by(partition), favoured)
        groups = [
            {"name": name, "rows": size, **entry}
            for name, size, entry in zip(partition.names, partition.sizes, entries, strict=False)
        ]
        is_held = any(np.array_equal(partition.codes, one.codes) for one in sample.population.held)
        tables.append({"title": partition.title, "is_held": is_held, "groups": groups})
        if is_held:
            judged += [row["impact_ratio"] for row in groups if row["is_judged"] and not row["is_reference"]]
            left_out += _left_out(groups)
    lowest = min(judged, key=lambda found: found["value"], default=Estimate().to_dict())
    return {
        "impact_ratio": lowest,
        "under_four_fifths": is_under_four_fifths(lowest["value"]),
        "left_out": sorted(left_out, key=lambda one: one["value"]),
        "tables": tables,
    }


def _left_out(groups: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """The comparisons that the rows cannot judge, each under the name of its smaller group."""
    for reference in (row for row in groups if row["is_reference"]):
        for row in groups:
            if not row["is_judged"] and (ratio := row["impact_ratio"]["value"]) is not None:
                thin, against = (row, None) if row["too_small"] else (reference, row["name"])
                value = 1 / ratio if ratio > 1 else ratio
                yield {"name": thin["name"], "rows": thin["rows"], "value": value, "against": against}
