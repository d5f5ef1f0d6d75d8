"""Forecasts of how many rows a proof takes."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from tf_fair.budgets._budget import Budget
from tf_fair.budgets.samples._population import Population
from tf_fair.budgets.samples._sample import Sample
from tf_fair.data._messages import quote

# In standard errors: 99 samples in 100 then pass the first test of a sequence.
_SAFETY = 2.3
_LEAST_GROWTH = 1.2


class Need(NamedTuple):
    """So many rows would likely give a proof. It is `group` that asks for that many."""

    rows: float
    group: str


def rows_needed(
    budget: Budget, sample: Sample, *, share_of_limit: float | None = None, errors_worse: float = 0.0
) -> Need | None:
    """For a scorer like the sample's, or for one whose gaps are that share of what each limit allows.

    `errors_worse` takes the true gaps to be so many standard errors wider than the sample's. None if no limit
    is defined on the sample.
    """
    needs = []
    for limit, value in budget.rules.items():
        gap = None if share_of_limit is None else share_of_limit * min(limit.as_gap(value), 1e9)
        if (figure := limit.measure(sample)).blocks:
            growth, group = figure.growth_needed(value, budget.proof_confidence, gap, errors_worse)
            needs.append(Need(_rounded_up(growth * len(sample.rows)), group))
    return max(needs, default=None)


class HowToProve(NamedTuple):
    """The likely number of rows, the range around it, and both in words. None is more than can be told."""

    rows: int | None
    range: tuple[int, int | None] | None
    advice: str


def how_to_prove(budget: Budget, sample: Sample, top_k: int | None = None) -> HowToProve:
    """For rows that keep the budget and do not prove it. `top_k` is the cut, if the user gave it so."""
    fewest, likely, most = (rows_needed(budget, sample, errors_worse=errors) for errors in (-1, 0, 1))
    assert fewest is not None and likely is not None and most is not None
    now, group = len(sample.rows), quote(likely.group)
    if not math.isfinite(likely.rows):
        return HowToProve(
            None,
            None,
            f"For {group} a figure is undefined or at its very limit, so more rows like these would not "
            "prove it. Loosen the limit, or merge small groups.",
        )
    low, rows = (int(max(need.rows, math.ceil(_LEAST_GROWTH * now))) for need in (fewest, likely))
    high = int(max(most.rows, rows)) if math.isfinite(most.rows) else None
    low = min(low, rows)

    def span(scale: float) -> str:
        start, end = (f"{_rounded_up(count * scale):,.0f}" for count in (low, high or low))
        return f"{start} to far more" if high is None else f"{start} to {end}"

    if top_k is not None and not sample.has_queries:
        advice = (
            f"A proof rests on how many are selected, so more rows do not help at the top {top_k:,}. With a "
            f"--top-k of about {_rounded_up(top_k * rows / now):,.0f} (from {span(top_k / now)}), these "
            "rates would likely be proven."
        )
    else:
        advice = (
            f"About {rows:,} rows (from {span(1)}) would likely prove it, against {now:,} now. More "
            f"{'lists' if sample.has_queries else 'rows'} with {group} help most."
        )
    return HowToProve(rows, (low, high), advice)


def even_scores(population: Population) -> np.ndarray:
    """Scores that spread each group, and each label in it, evenly over the list, as no one lottery does."""
    cells = np.unique(np.nan_to_num(population.labels, nan=-np.inf), return_inverse=True)[1]
    cells = np.unique(
        cells * (len(population.groups.names) + 1) + population.groups.codes, return_inverse=True
    )[1]
    random, sizes = np.random.default_rng(0), np.bincount(cells)
    order = np.lexsort((random.random(len(cells)), cells))
    places = np.empty(len(cells))
    places[order] = np.arange(len(cells)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return (places + random.random(len(cells))) / sizes[cells]


def errors_to_spare(confidence: float, training_rows: int, proof_rows: int, gaps: int = 1) -> float:
    """How far within a limit the training rows must be for a proof to be likely, in their standard errors.

    Each of the `gaps` that the shifts hold at that distance can spoil the proof, so they share the risk.
    """
    ratio, safety = math.sqrt(training_rows / proof_rows), -special.ndtri(special.ndtr(-_SAFETY) / gaps)
    return float(special.ndtri(confidence) * ratio + safety * math.hypot(1, ratio))


def _rounded_up(count: float) -> float:
    """To two digits, which is all that such a forecast has."""
    if not 0 < count < math.inf:
        return count
    unit = 10 ** max(math.floor(np.log10(count)) - 1, 0)
    return math.ceil(count / unit) * unit
