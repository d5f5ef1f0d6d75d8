"""Thresholds, whatever the scores' scale, and the depths that no limit names."""

import numpy as np
import pytest
from scipy import special

from tf_fair.budgets import Budget
from tf_fair.budgets._rule import Rule
from tf_fair.budgets._selection import Selection
from tf_fair.budgets.samples._population import Partition, Population
from tf_fair.budgets.solver._other_depths import guard_other_depths
from tf_fair.budgets.solver._problem import Problem

Z = np.random.default_rng(0).normal(size=5000)


@pytest.mark.parametrize(
    "scores",
    [Z + 20240000, special.expit(15 + 8 * Z), special.expit(0.4 * Z - 9).astype(np.float32), 1e-30 * Z],
    ids=["large", "saturated", "small in 32 bits", "tiny"],
)
def test_a_rising_function_of_the_scores_selects_the_same_rows(scores):
    (threshold,) = Rule.fit(Selection((0.1,)), scores).thresholds
    assert ((scores >= threshold) == (np.sort(Z)[-500] <= Z)).all()


def problem_of(bias, rows=20_000):
    """Gains level off at the top, and a proxy nearly gives the group away."""
    random = np.random.default_rng(0)
    groups = (random.random(rows) < 0.35).astype(int)
    logits = 2.5 * (random.normal(size=rows) - bias * groups)
    chances = special.expit(3 * random.normal(3 * groups) - 4.5 + special.logit(0.35))
    return Problem(
        logits=logits[:, None],
        group_probabilities=np.stack([1 - chances, chances], 1),
        population=Population.of(Partition.of(groups, "ab")),
        targets=special.expit(logits),
        limits=Budget(min_impact_ratio=0.8).rules,
        selection=Selection((0.3,)),
    )


def test_holding_one_cut_hands_no_other_to_the_other_group():
    problem = problem_of(0.8)
    shifts, groups = problem.solve(spare=3).shifts, problem.population.groups.codes

    def tops(shifts):
        scores = shifts.apply(problem.logits, problem.group_probabilities)[:, 0]
        return np.array(
            [scores >= np.quantile(scores, 1 - share) for share in (0.3, 0.01, 0.02, 0.05, 0.1, 0.5)]
        )

    def ratios(shifts):
        return tops(shifts)[1:, groups == 1].mean(axis=1) / tops(shifts)[1:, groups == 0].mean(axis=1)

    guarded = guard_other_depths(problem, shifts)
    assert (tops(guarded)[0] == tops(shifts)[0]).all()
    assert ratios(shifts).max() > 1.4
    assert (ratios(shifts.scaled(0)) <= ratios(guarded)).all() and ratios(guarded).max() < 1.1


def test_scores_within_the_limit_are_not_called_too_blind():
    problem = problem_of(0.05)
    blind = Problem(**vars(problem) | {"group_probabilities": np.full_like(problem.group_probabilities, 0.5)})
    assert not blind.solve(spare=20).is_too_blind
    assert (
        Problem(**vars(problem_of(0.8)) | {"group_probabilities": blind.group_probabilities})
        .solve()
        .is_too_blind
    )
