"""Impact tables: how often each group gets the favourable outcome."""

from typing import Any

import numpy as np

from tf_fair.budgets import EqualizedOdds, Estimate, Parity, Sample, rate, spread_around
from tf_fair.metrics import divide
from tf_fair.report import FEWEST_ROWS_TO_JUDGE

_FOUR_FIFTHS = 0.8 - 1e-12  # So that rounding never flags a ratio of exactly four fifths.


def impact_table(sample: Sample) -> dict[str, Any]:
    """One entry of the report's `impact` list."""
    partition, high_is_bad, sizes = sample.partition, sample.population.high_is_bad, sample.tally()
    median = np.median(sample.scores)
    scoring = _compare(sample.tally(sample.scores < median if high_is_bad else sample.scores > median), sizes)

    decisions, counts = next(iter(sample.cuts), None), next(iter(sample.counts), None)
    rows: list[dict[str, Any]] = [
        {"name": name, "rows": int(size), "too_small": size < FEWEST_ROWS_TO_JUDGE, "scoring": scores}
        | {"selection": None, "true_positive_rate": None, "false_positive_rate": None, "class_rates": None}
        for name, size, scores in zip(partition.names, sizes[0], scoring, strict=True)
    ]
    if decisions is not None and counts is not None and len(decisions.classes) > 2:
        for group, row in enumerate(rows):
            row["class_rates"] = {
                name: rate(counts.everyone[:, index, group], sizes[:, group]).to_dict()
                for index, name in enumerate(decisions.classes)
            }
    elif counts is not None:
        selection = _compare(counts.everyone[:, 0 if high_is_bad else 1, :-1], sizes)
        for group, row in enumerate(rows):
            row["selection"] = selection[group]
            if counts.actual[0].any():
                hits, chosen, actual = (
                    table[..., group] for table in (counts.hits, counts.chosen, counts.actual)
                )
                row["true_positive_rate"] = rate(hits[:, 1], actual[:, 1]).to_dict()
                row["false_positive_rate"] = rate(chosen[:, 1] - hits[:, 1], actual[:, 0]).to_dict()
    return {
        "title": partition.title,
        "unknown_rows": int(partition.sizes[-1]),
        "statistical_parity": Parity().measure(sample, [partition]).estimate.to_dict(),
        "equalized_odds": EqualizedOdds().measure(sample, [partition]).estimate.to_dict(),
        "groups": rows,
    }


def _compare(favoured: np.ndarray, sizes: np.ndarray) -> list[dict[str, Any]]:
    """Each group's rate, and its ratio to the highest one.

    A tiny group's rate is mostly luck, so it is the yardstick only if too few large groups are left.
    """
    rates = divide(favoured, sizes)
    large = sizes[0] >= FEWEST_ROWS_TO_JUDGE
    highest = int(np.argmax(np.where(large | (large.sum() < 2), rates[0], -1)))
    says_something = rates[0, highest] > 0 and rates[0].min() < 1
    entries = []
    for group in range(sizes.shape[1]):
        own = rate(favoured[:, group], sizes[:, group])
        ratio = _ratio(own, rates[:, group], rates[:, highest]) if says_something else Estimate()
        is_reference = says_something and group == highest
        entries.append(
            {
                "count": favoured[0, group],
                "rate": own.to_dict(),
                "impact_ratio": (Estimate(1.0) if is_reference else ratio).to_dict(),
                "is_reference": is_reference,
                "under_four_fifths": ratio.value is not None and ratio.value < _FOUR_FIFTHS,
            }
        )
    return entries


def _ratio(own: Estimate, rates: np.ndarray, highest: np.ndarray) -> Estimate:
    """The impact ratio, with an interval that is no narrower than the doubt about the group's own rate."""
    resampled = spread_around(divide(rates, highest), most=np.inf)
    bounds = [*(resampled.interval or ()), *(bound / highest[0] for bound in own.interval or ())]
    return Estimate(resampled.value, (min(bounds), max(bounds)) if bounds else None)
