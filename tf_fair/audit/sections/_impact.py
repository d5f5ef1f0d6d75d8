"""Impact tables: how often each group gets the favourable outcome, and how often wrongly."""

from typing import Any

import numpy as np

from tf_fair.audit.sections._rates import compare_rates, favoured_by
from tf_fair.budgets import Sample
from tf_fair.budgets.limits._equalized_odds import EqualizedOdds
from tf_fair.budgets.limits._parity import Parity
from tf_fair.budgets.samples._bootstrap import rate
from tf_fair.report._older import complement

_RATES = ("selection", "true_positive_rate", "false_positive_rate", "false_negative_rate", "class_rates")


def impact_table(sample: Sample) -> dict[str, Any]:
    """One entry of the report's `impact` list, at the first cut."""
    partition, median = sample.partition, np.median(sample.scores)
    is_favoured = sample.scores < median if sample.population.high_is_bad else sample.scores > median
    rows: list[dict[str, Any]] = [
        {"name": name, "rows": size, "scoring": scoring} | dict.fromkeys(_RATES)
        for name, size, scoring in zip(
            partition.names, sample.group_sizes, compare_rates(sample, is_favoured * 1.0), strict=True
        )
    ]
    if sample.cuts:
        _add_decisions(sample, rows)
    for row in rows:
        row["too_small"] = (row["selection"] or row["scoring"])["too_small"]
    return {
        "title": partition.title,
        "unknown_rows": partition.sizes[-1],
        "statistical_parity": Parity().measure(sample, [partition]).estimate.to_dict(),
        "equalized_odds": EqualizedOdds().measure(sample, [partition]).estimate.to_dict(),
        "groups": rows,
    }


def _add_decisions(sample: Sample, rows: list[dict[str, Any]]) -> None:
    cut, counts = sample.cuts[0], sample.counts[0]
    selection = compare_rates(sample, favoured_by(sample, cut)) if len(cut.classes) == 2 else None
    for group, row in enumerate(rows):
        everyone, chosen, actual, hits = (table[..., group] for table in counts)
        if selection is None:
            row["class_rates"] = {
                name: rate(everyone[:, index], everyone.sum(axis=1)).to_dict()
                for index, name in enumerate(cut.classes)
            }
            continue
        row["selection"] = selection[group]
        if counts.actual[0].any():
            row["true_positive_rate"] = rate(hits[:, 1], actual[:, 1]).to_dict()
            row["false_negative_rate"] = complement(row["true_positive_rate"])
            row["false_positive_rate"] = rate(chosen[:, 1] - hits[:, 1], actual[:, 0]).to_dict()
