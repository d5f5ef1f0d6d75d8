"""The weights of inputs, and the aims of training, on plain arrays."""

import numpy as np
import pytest
from scipy import special

from tf_fair.budgets import Budget, Sample
from tf_fair.budgets._rule import Rule
from tf_fair.budgets._selection import Selection
from tf_fair.budgets.samples._population import Partition, Population
from tf_fair.budgets.solver._input_weights import solve_weights
from tf_fair.budgets.solver._problem import Problem
from tf_fair.budgets.solver._rate_aims import Cut, RateAims

ROWS = 8000
FOUR_FIFTHS = Budget(min_impact_ratio=0.8).rules
RANDOM = np.random.default_rng(0)
IS_MALE = RANDOM.random(ROWS) < 0.5
NOISE = RANDOM.normal(size=(ROWS, 3))
PEOPLE = Population.of(Partition.of(IS_MALE.astype(int), ["f", "m"]))


def ratio(scores, share):
    selected = scores > np.quantile(scores, 1 - share)
    return selected[~IS_MALE].mean() / selected[IS_MALE].mean()


def solve(curves, rooms=(1.0,)):
    problem = Problem(
        logits=curves.sum(axis=1, keepdims=True),
        group_probabilities=np.zeros((ROWS, 0)),
        population=PEOPLE,
        targets=special.expit(curves.sum(axis=1)),
        limits=FOUR_FIFTHS,
        selection=Selection((0.3,)),
    )
    return solve_weights(problem, curves, rooms)


def test_the_input_that_parts_the_groups_is_weighed_down_as_far_as_the_limit_asks():
    curves = NOISE + np.outer(IS_MALE, [0, 0, 1.5])
    stops = solve(curves)
    assert (stops[0] == 1).all() and ((stops >= 0) & (stops <= 1)).all()
    assert ratio(curves @ stops[-1], 0.3) == pytest.approx(0.81, abs=0.015)
    assert 0.05 < stops[-1][2] < 0.3 < 0.6 < stops[-1][:2].min()


def test_a_limit_out_of_reach_ends_on_the_most_even_input_and_not_on_a_constant():
    curves = NOISE[:, :2] + np.outer(IS_MALE, [1.5, 0.6])
    weights = solve(curves)[-1]
    assert weights[1] == 1 and weights[0] < 0.05


def test_the_cut_is_not_held_by_handing_the_very_top_to_the_other_group():
    rare = 3.0 * (~IS_MALE & (NOISE[:, 2] > 0.8))
    curves = np.column_stack([NOISE[:, 0], NOISE[:, 1] + 2.5 * IS_MALE, rare / 4])
    scores = curves @ solve(curves)[-1]
    assert ratio(scores, 0.3) > 0.79
    assert max(ratio(scores, depth) for depth in (0.01, 0.02, 0.05, 0.1)) < 1.25


def sample_of(scores, population=PEOPLE):
    return Rule(Selection((0.3,))).cut(Sample.as_it_is(population, scores))


def test_an_aim_grows_while_it_is_missed_and_lapses_where_the_rates_are_far_enough():
    plain = sample_of(NOISE[:, 0] + IS_MALE)
    aims = RateAims(plain, FOUR_FIFTHS, Selection((0.3,)), np.zeros(ROWS))
    assert aims.cuts[0] == Cut(0.3) and len(aims.cuts) == 6
    (first, in_force), (second, _) = aims.update(plain, 0.0), aims.update(plain, 0.0)
    assert in_force[0].all() and not in_force[1:].any()
    assert 1 < first[0, 0] < second[0, 0]

    aims = RateAims(plain, FOUR_FIFTHS, Selection((0.3,)), np.zeros(ROWS))
    assert not aims.update(sample_of(NOISE[:, 0] + 0.1 * IS_MALE), 1.0)[1][0].any()
    turned = NOISE[:, 0] + 0.1 * IS_MALE + 2.0 * (~IS_MALE & (NOISE[:, 0] > 1.5))
    wanted, in_force = aims.update(sample_of(turned), 1.0)
    assert in_force[aims.cuts.index(Cut(0.02))].all() and wanted[aims.cuts.index(Cut(0.02)), 0] < 1


def test_with_strata_the_aim_is_even_rates_within_them():
    is_open = RANDOM.random(ROWS) < np.where(IS_MALE, 0.3, 0.7)
    people = Population.of(PEOPLE.groups, strata=Partition.of(is_open.astype(int), ["pilot", "clerk"]))
    scores = NOISE[:, 0] + 1.5 * is_open + 0.55 * IS_MALE
    assert ratio(scores, 0.3) > 0.9  # Pooled, the women's jobs hide their lower rate in each.
    plain = sample_of(scores, people)
    wanted, in_force = RateAims(plain, FOUR_FIFTHS, Selection((0.3,)), np.zeros(ROWS)).update(plain, 0.0)
    assert in_force[0].all() and wanted[0, 0] > 1.2
