"""The solver on plain arrays, against optima that are known."""

import numpy as np
import pytest
from scipy import special

from tf_fair import metrics
from tf_fair.budgets import Budget
from tf_fair.budgets._selection import Selection
from tf_fair.budgets.samples._population import Partition, Population
from tf_fair.budgets.solver._problem import Problem

ROWS = 6000
RANDOM = np.random.default_rng(0)
GROUPS, OTHERS = (RANDOM.random((2, ROWS)) < 0.4).astype(int)
MERIT = RANDOM.normal(size=ROWS)
LOGITS = (MERIT - GROUPS - 0.7 * OTHERS)[:, None]
GAINS = special.expit(LOGITS[:, 0])
LABELS = (RANDOM.random(ROWS) < GAINS).astype(float)
TOP = Selection((0.2,))


def solved(budget, group_probabilities=None, population=None, spare=0, **options):
    population = population or Population.of(Partition.of(GROUPS, "ab"), LABELS)
    group_probabilities = np.eye(2)[GROUPS] if group_probabilities is None else group_probabilities
    rows = {
        "logits": LOGITS,
        "group_probabilities": group_probabilities,
        "population": population,
        "targets": GAINS,
    }
    solution = Problem(**rows, limits=budget.rules, **options).solve(spare=spare)
    return solution, solution.shifts.apply(LOGITS, group_probabilities)[:, 0]


def top(scores, share=0.2):
    return scores > np.quantile(scores, 1 - share)


def test_knowing_the_group_it_selects_as_well_as_any_two_thresholds_can():
    solution, scores = solved(Budget(min_impact_ratio=0.8), selection=TOP)
    sizes, falling = np.bincount(GROUPS), [np.sort(GAINS[group == GROUPS])[::-1] for group in (0, 1)]
    best = max(
        falling[0][: 1200 - taken].sum() + falling[1][:taken].sum()
        for taken in range(1, 1200)
        if taken / sizes[1] >= 0.8 * (1200 - taken) / sizes[0]
    )
    assert solution.is_within_limits
    assert 0.8 - 0.002 <= metrics.impact_ratio(top(scores), GROUPS) < 0.83
    assert GAINS[top(scores)].sum() == pytest.approx(best, rel=0.002)


@pytest.mark.parametrize("weights", [None, RANDOM.uniform(0.99, 1.01, ROWS)], ids=["plain", "weighted"])
def test_spare_errors_hold_the_rows_that_much_further_within_the_limit(weights):
    population = Population.of(Partition.of(GROUPS, "ab"), LABELS, weights=weights)
    _, scores = solved(Budget(min_impact_ratio=0.8), population=population, selection=TOP, spare=2)
    error = np.sqrt(4 * (1 / np.bincount(GROUPS)).sum())
    assert metrics.impact_ratio(top(scores), GROUPS) == pytest.approx(0.8 * np.exp(2 * error), abs=0.02)


def test_it_meets_several_limits_at_several_cuts_for_each_column():
    columns = [Partition.of(GROUPS, "ab"), Partition.of(OTHERS, "xy")]
    population = Population.of(Partition.of(2 * GROUPS + OTHERS, "pqrs"), LABELS, columns=columns)
    budget, selection = Budget(min_impact_ratio=0.85, max_rnd=0.08), Selection((0.1, 0.5))
    _, scores = solved(budget, np.eye(4)[2 * GROUPS + OTHERS], population, selection=selection)
    for groups in (GROUPS, OTHERS):
        assert metrics.rnd(scores, groups) <= 0.081
        assert min(metrics.impact_ratio(top(scores, share), groups) for share in selection.shares) >= 0.845
    assert np.corrcoef(scores, MERIT)[0, 1] > 0.9


def test_reading_the_group_it_never_reorders_a_group():
    _, scores = solved(Budget(max_rnd=0.03, max_gpa=0.03), reads_group=True)
    for group in (0, 1):
        assert (np.diff(scores[group == GROUPS][np.argsort(GAINS[group == GROUPS])]) > 0).all()


def test_rows_of_unknown_group_do_not_loosen_a_limit():
    hidden = np.where(np.random.default_rng(1).random(ROWS) < 0.8, -1, GROUPS)
    _, scores = solved(Budget(max_rnd=0.1), population=Population.of(Partition.of(hidden, "ab")))
    assert metrics.rnd(scores, hidden) <= 0.101
    assert metrics.rnd(scores, GROUPS) < 0.13


def test_first_pages_get_their_exposure():
    queries = np.arange(ROWS) // 30
    population = Population.of(Partition.of(GROUPS, "ab"), LABELS, queries)
    _, scores = solved(Budget(min_exposure_ratio=0.9), population=population, k=5)
    assert 0.898 <= metrics.exposure_ratio(scores, GROUPS, queries=queries, k=5) < 0.93


def test_without_a_trace_of_the_group_it_says_so_and_spoils_nothing():
    solution, scores = solved(Budget(min_impact_ratio=0.8), np.tile([0.6, 0.4], (ROWS, 1)), selection=TOP)
    assert not solution.is_within_limits
    np.testing.assert_array_equal(top(scores), top(GAINS))


def test_a_limit_that_holds_already_shifts_nobody():
    solution, _ = solved(Budget(max_rnd=0.9))
    assert not solution.shifts.lines.any()
    assert solution.kept == pytest.approx(1)
