"""The fairness figures in the logs of `fit` and `evaluate`."""

from collections.abc import Sequence

import numpy as np

from tf_fair.budgets._budget import Budget
from tf_fair.budgets._rule import Rule
from tf_fair.budgets._selection import Selection
from tf_fair.budgets.limits._impact_ratio import ImpactRatio
from tf_fair.budgets.limits._limit import LIMITS
from tf_fair.budgets.samples._decisions import Decisions
from tf_fair.budgets.samples._population import Population
from tf_fair.budgets.samples._sample import Sample
from tf_fair.metrics._arrays import divide


def measure_limits(
    population: Population,
    scores: np.ndarray,
    *,
    k: int,
    metrics: Sequence[str] = (),
    budget: Budget | None = None,
    decisions: Decisions | None = None,
    selection: Selection | None = None,
    thresholds: np.ndarray | None = None,
) -> dict[str, float]:
    """The named `metrics` and those of the budget, over all groups. An undefined one is NaN.

    A selection adds `impact_ratio` and `selected_label`, the mean label of those whom its first cut selects.
    """
    sample = Sample.as_it_is(population, np.asarray(scores, np.float64), k=k)
    wanted = [*metrics, *(budget or Budget()).limits]
    if selection is not None:
        rule = Rule.stored(selection, () if thresholds is None else thresholds)
        sample, wanted = rule.cut(sample), [*wanted, ImpactRatio.metric]
    elif decisions is not None:
        sample = sample.deciding(decisions)
    found = {limit.key(k): limit.measure(sample).value for limit in LIMITS if limit.metric in wanted}
    return found if selection is None else found | {"selected_label": float(selected_label(sample)[0])}


def selected_label(sample: Sample) -> np.ndarray:
    """Replicates of the mean label of those who get the first cut's positive decision."""
    selected = sample.selected[0] * ~np.isnan(sample.labels)
    selected = selected if sample.weights is None else selected * sample.weights
    total = sample.bootstrap.total_of
    labels = np.nan_to_num(sample.labels / (1 if sample.propensities is None else sample.propensities))
    return divide(total(sample.units, selected * labels), total(sample.units, selected))
