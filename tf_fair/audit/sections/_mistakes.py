"""Who bears the mistakes of a yes-or-no decision, beside who bore those of the baseline."""

from typing import Any

import numpy as np

from tf_fair.budgets import RateGaps, Sample
from tf_fair.budgets.samples._bootstrap import TAIL, rate
from tf_fair.report._older import complement

_FEWEST_TO_READ = 30
_NOTABLE_GAP = 0.05


def _mistakes(sample: Sample) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """For each kind, replicates of how many were wronged and how many could have been."""
    _, chosen, actual, hits = (table[..., :-1] for table in sample.counts[0])
    return {
        "false_negative_rate": (np.maximum(actual[:, 1] - hits[:, 1], 0), actual[:, 1]),
        "false_positive_rate": (np.maximum(chosen[:, 1] - hits[:, 1], 0), actual[:, 0]),
    }


def error_rates(sample: Sample) -> list[dict[str, Any]]:
    """Each group's rates at the first cut, with the `count` of mistakes and the people that it is `of`."""
    rows: list[dict[str, Any]] = [{} for _ in range(sample.group_count)]
    for kind, (wrong, exposed) in _mistakes(sample).items():
        for group, row in enumerate(rows):
            row[kind] = rate(wrong[:, group], exposed[:, group]).to_dict() | {
                "count": wrong[0, group],
                "of": exposed[0, group],
                "too_small": 0 < exposed[0, group] < _FEWEST_TO_READ,
            }
    return [row | {"true_positive_rate": complement(row["false_negative_rate"])} for row in rows]


def surest_harm(sample: Sample, baseline: Sample | None) -> dict[str, Any] | None:
    """The two groups between which the mistake that harms the person falls most unevenly, beyond luck.

    Pairs are weighed in people, by the least that their gap can be, and one that the baseline treated more
    evenly comes first. `baseline` has the same rows and resamples.
    """
    kind = "false_positive_rate" if sample.population.high_is_bad else "false_negative_rate"
    gaps = RateGaps.of(sample, *_mistakes(sample)[kind])
    with np.errstate(invalid="ignore", divide="ignore"):
        least = np.nan_to_num(gaps.bounds(TAIL / len(gaps.sizes))[0]) * (gaps.sizes >= _NOTABLE_GAP)
        people = least / (1 / gaps.trials[gaps.groups]).sum(axis=0)
    if not (people > 0).any():
        return None
    has_widened = np.zeros(len(people), bool)
    if baseline is not None:
        before = RateGaps.of(baseline, *_mistakes(baseline)[kind]).replicates
        growth = np.nan_to_num(np.abs(gaps.replicates) - np.abs(before))
        has_widened = (people > 0) & (np.quantile(growth[1:], TAIL, axis=0) > 0)
    pair = np.lexsort((people, has_widened))[-1]
    better, worse = sorted(gaps.groups[:, pair], key=gaps.rates.__getitem__)
    return {
        "rate": kind,
        "worse": sample.partition.names[worse],
        "better": sample.partition.names[better],
        "gap": gaps.sizes[pair],
        "people": people[pair],
        "has_widened": has_widened[pair] if baseline is not None else None,
    }
