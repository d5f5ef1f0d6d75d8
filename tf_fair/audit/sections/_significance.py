"""The tests that auditors set beside an impact ratio: the Z score, Fisher's exact p and the shortfall."""

import math
from typing import Any

from tf_fair.budgets.samples._population import Population

NO_TESTS = dict.fromkeys(("z_score", "fisher_p", "shortfall", "shortfall_to_reference"))


def why_untested(population: Population) -> str | None:
    """Why the tests do not apply to these people, or None if they do."""
    if population.weights is not None:
        return "They count people, and a weighted row is no count of people. If it is one, use --count."
    if population.persons is not None:
        return "They take each row for another person, and here people have several."
    if any(partition.probabilities is not None for partition in population.partitions):
        return "They count each group's people, and here the groups are only estimated."
    return None


def significance(count: float, rows: int, reference_count: float, reference_rows: int) -> dict[str, Any]:
    """Sets a group's `count` of favourable decisions among its `rows` against the reference group's."""
    from scipy import stats

    rate, reference_rate = count / rows, reference_count / reference_rows
    pooled = (count + reference_count) / (rows + reference_rows)
    error = math.sqrt(max(pooled * (1 - pooled), 0) * (1 / rows + 1 / reference_rows))
    # Ties that share a place make a count fractional, and the exact test needs whole people.
    table = [
        [round(yes), size - round(yes)] for yes, size in ((count, rows), (reference_count, reference_rows))
    ]
    return {
        "z_score": (rate - reference_rate) / error if error else None,
        "fisher_p": stats.fisher_exact(table).pvalue,
        "shortfall": max(pooled - rate, 0) * rows,
        "shortfall_to_reference": max(reference_rate - rate, 0) * rows,
    }
