"""Whether the rows with a label can stand for those without one."""

from typing import Any

import numpy as np

from tf_fair.budgets import Sample

_LUCK = 0.01


def missing_labels(sample: Sample) -> dict[str, Any] | None:
    """The report's `missing_labels`, or None if all rows have a label or none has."""
    has_label = ~np.isnan(sample.labels)
    if has_label.all() or not has_label.any():
        return None
    from scipy import stats

    higher = stats.mannwhitneyu(sample.scores[has_label], sample.scores[~has_label], method="asymptotic")
    by_group = stats.contingency.crosstab(sample.groups, has_label).count
    chances = {"score": higher.pvalue, "group": stats.chi2_contingency(by_group).pvalue}
    return {
        "rows": int((~has_label).sum()),
        "labelled_share": has_label.mean(),
        "differs_in": [name for name, chance in chances.items() if chance < _LUCK],
    }
