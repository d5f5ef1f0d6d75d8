"""How often each group gets something, and its ratio to the group that gets it most."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from tf_fair.audit.sections._non_answers import without_non_answers
from tf_fair.audit.sections._significance import NO_TESTS, significance, why_untested
from tf_fair.budgets import Limit, RateGaps, Sample
from tf_fair.budgets.limits._figure import Figure
from tf_fair.budgets.samples._bootstrap import TAIL, Estimate, rate
from tf_fair.budgets.samples._decisions import Decisions
from tf_fair.budgets.samples._population import Partition
from tf_fair.report._words import FOUR_FIFTHS

# The report looks at four depths and the median unasked, and each look is a chance to be fooled.
_LOOKS = 5


def is_under_four_fifths(ratio: float | None) -> bool:
    """Rounding never flags a ratio of exactly four fifths."""
    return ratio is not None and ratio < FOUR_FIFTHS - 1e-12


def favoured_by(sample: Sample, cut: Decisions) -> np.ndarray:
    """Each ranked row's chance of the decision that helps the person."""
    selected = (cut.decided * cut.chances)[sample.places]
    return 1 - selected if sample.population.high_is_bad else selected


def compare_rates(
    sample: Sample, favoured: np.ndarray, *, is_chosen: bool, is_decision: bool = True
) -> list[dict[str, Any]]:
    """An entry for each group, from how much of the good each ranked row gets.

    The reference is the higher side of the widest gap that the rows can show, so a tiny group's luck does not
    set the mark for all others. At a cut that the user has not chosen, only a gap beyond luck is flagged.
    """
    successes, trials, sizes = sample.tally(favoured), sample.tally(), sample.group_sizes
    gaps = RateGaps.of(sample, successes, trials, is_ratio=True)
    ratios, reference = [Estimate()] * sample.group_count, None
    is_judged, is_beyond_luck = np.zeros((2, sample.group_count), bool)
    exempt = [one.name for one in sample.population.exempt if one.title == sample.partition.title]
    is_exempt = np.array([name in exempt for name in sample.partition.names])
    counted = gaps.counted & ~is_exempt[gaps.groups].any(axis=0)
    if counted.any() and np.ptp(favoured) > 0:
        first, second = gaps.groups
        higher = np.where(gaps.rates[first] >= gaps.rates[second], first, second)
        reference = int(higher[np.lexsort((gaps.rates[higher], np.where(counted, gaps.sizes, -1)))[-1]])
        ratios[reference], is_judged[reference] = Estimate(1.0), True
        bounds, least = np.array(gaps.signed_bounds(TAIL)), gaps.bounds(TAIL / _LOOKS / len(first))[0]
        for pair in np.flatnonzero((gaps.groups == reference).any(axis=0) & ~np.isnan(gaps.sizes)):
            group, sign = (second[pair], -1) if first[pair] == reference else (first[pair], 1)
            low, high = np.sort(np.exp(np.clip(sign * bounds[:, pair], -np.inf, 20)))
            ratios[group] = Estimate.within(gaps.rates[group] / gaps.rates[reference], low, high, np.inf)
            is_judged[group], is_beyond_luck[group] = counted[pair], least[pair] > 0

    def tests(group: int) -> dict[str, Any]:
        if (
            reference in (None, group)
            or not (is_decision and sizes[group])
            or why_untested(sample.population)
        ):
            return NO_TESTS
        return significance(successes[0, group], sizes[group], successes[0, reference], sizes[reference])

    return [
        {
            "count": successes[0, group],
            "rate": rate(successes[:, group], trials[:, group]).to_dict(),
            "impact_ratio": ratio.to_dict(),
            "is_reference": group == reference,
            "is_judged": is_judged[group],
            "is_exempt": is_exempt[group],
            "too_small": ratio.value is not None
            and not is_judged[group]
            and sizes[group] <= sizes[reference or 0],
            "under_four_fifths": is_under_four_fifths(ratio.value)
            and (is_beyond_luck[group] or (is_chosen and is_judged[group])),
            **tests(group),
        }
        for group, ratio in enumerate(ratios)
    ]


def compare_everywhere(
    sample: Sample, partitions: Sequence[Partition], favoured: np.ndarray, limit: Limit, *, is_chosen: bool
) -> dict[str, Any]:
    """A table of rates for each division, and the `limit`'s ratio over those that the limits are held for."""
    tables: list[dict[str, Any]] = []
    held = [one.title for one in sample.population.held]
    for partition in partitions:
        entries = compare_rates(
            sample.by(partition), favoured, is_chosen=is_chosen, is_decision=limit.needs == "decisions"
        )
        groups = [
            {"name": name, "rows": size, **entry}
            for name, size, entry in zip(partition.names, partition.sizes, entries, strict=False)
        ]
        tables.append({"title": partition.title, "is_held": partition.title in held, "groups": groups})
    figure = limit.measure(sample)
    is_flagged = any(row["under_four_fifths"] for one in tables if one["is_held"] for row in one["groups"])
    between = None
    if figure.blocks and (sample.population.strata is not None or figure.by_estimator):
        between = _widest_pair(figure)
        is_flagged = figure.at_best(1 - TAIL / _LOOKS) < 1
    found = {
        "impact_ratio": figure.estimate.to_dict(),
        "between": between,
        "under_four_fifths": is_under_four_fifths(figure.estimate.value) and (is_chosen or is_flagged),
        "left_out": figure.left_out,
        "without_non_answers": without_non_answers(sample, limit),
        "tables": tables,
    }
    share_interval(figure.estimate, ratios_in(found))
    return found


def _widest_pair(figure: Figure) -> dict[str, str]:
    """Whom the figure is about, which the tables cannot tell if it is pooled over strata or estimated."""
    gaps, partition = max(figure.blocks, key=lambda block: block[0].sizes[block[0].counted].max(initial=-1))
    pair = np.argmax(np.where(gaps.counted, gaps.sizes, -1))
    behind, ahead = gaps.groups[:: 1 if gaps.replicates[0, pair] < 0 else -1, pair]
    return {"title": partition.title, "behind": partition.names[behind], "ahead": partition.names[ahead]}


def ratios_in(found: dict[str, Any]) -> list[dict[str, Any]]:
    """The entries of `compare_everywhere` that may be the lowest ratio."""
    rows = (row for table in found["tables"] if table["is_held"] for row in table["groups"])
    return [
        found["impact_ratio"],
        *(row["impact_ratio"] for row in rows if row["is_judged"] and not row["is_reference"]),
    ]


def share_interval(headline: Estimate, entries: Iterable[dict[str, Any]]) -> None:
    """Gives the entries that are the headline figure its interval, which allows for any being the worst."""
    for entry in entries:
        if (
            headline.value is not None
            and entry["value"] is not None
            and math.isclose(entry["value"], headline.value)
        ):
            entry["interval"] = headline.interval
