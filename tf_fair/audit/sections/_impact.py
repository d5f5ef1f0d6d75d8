"""Impact tables: how often each group gets the favourable outcome, and how often wrongly."""

from typing import Any

import numpy as np

from tf_fair.audit.sections._mistakes import error_rates, surest_harm
from tf_fair.audit.sections._rates import compare_rates
from tf_fair.budgets import Sample
from tf_fair.budgets.limits._equalized_odds import EqualizedOdds
from tf_fair.budgets.limits._parity import Parity
from tf_fair.budgets.samples._bootstrap import rate

_RATES = ("selection", "true_positive_rate", "false_positive_rate", "false_negative_rate", "class_rates")


def impact_table(sample: Sample, baseline: Sample | None, at_cut: dict[str, Any] | None) -> dict[str, Any]:
    """One entry of the report's `impact` list. `at_cut` is this division's table at the user's first cut."""
    partition, median = sample.partition, np.median(sample.scores)
    is_favoured = sample.scores < median if sample.population.high_is_bad else sample.scores > median
    scoring = compare_rates(sample, is_favoured * 1.0, is_chosen=False)
    rows: list[dict[str, Any]] = [
        {"name": name, "rows": size, "scoring": entry, "baseline": None} | dict.fromkeys(_RATES)
        for name, size, entry in zip(partition.names, sample.group_sizes, scoring, strict=True)
    ]
    harm = None
    if at_cut is not None:
        for row, entry in zip(rows, at_cut["groups"], strict=True):
            row["selection"] = {key: value for key, value in entry.items() if key not in ("name", "rows")}
        if sample.counts[0].actual[0].any() and sample.probabilities is None:
            before = sample.deciding(baseline.cuts[0]) if baseline and baseline.cuts else None
            harm, earlier = surest_harm(sample, before), error_rates(before) if before else None
            for group, (row, rates) in enumerate(zip(rows, error_rates(sample), strict=True)):
                row |= rates | {"baseline": earlier and earlier[group]}
    elif sample.cuts:
        for group, row in enumerate(rows):
            everyone = sample.counts[0].everyone[..., group]
            row["class_rates"] = {
                name: rate(everyone[:, index], everyone.sum(axis=1)).to_dict()
                for index, name in enumerate(sample.cuts[0].classes)
            }
    for row in rows:
        row["too_small"] = (row["selection"] or row["scoring"])["too_small"]
    gaps = {limit.metric: limit.measure(sample, [partition]) for limit in (Parity(), EqualizedOdds())}
    return {
        "title": partition.title,
        "unknown_rows": partition.sizes[-1],
        **{key: gap.estimate.to_dict() | {"left_out": gap.left_out} for key, gap in gaps.items()},
        "harm": harm,
        "groups": rows,
    }
