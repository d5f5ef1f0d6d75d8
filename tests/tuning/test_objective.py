import math

import pytest

from tf_fair.errors import InputError
from tf_fair.metrics import Budget
from tf_fair.tuning._objective import Objective


def judge(objective, *, ndcg=0.9, auc=0.8, rnd=0.2, gpa=0.1):
    return objective({"ndcg@500": ndcg, "auc": auc, "rnd": rnd, "gpa": gpa}, chance_ndcg=0.2)


def ranking(weights=None, budget=None):
    return Objective.create(weights, budget, 500, for_classifiers=False)


def test_the_three_parts_count_equally_unless_weighted():
    assert judge(ranking()) == pytest.approx((0.9 + 0.8 + 0.9) / 3)
    assert judge(ranking({"ndcg": 3, "rnd": 1})) == pytest.approx((3 * 0.9 + 0.8) / 4)


def test_an_undefined_part_is_left_out_but_misses_a_limit():
    assert judge(ranking(), gpa=math.nan) == pytest.approx((0.9 + 0.8) / 2)
    assert judge(ranking(budget=Budget(max_gpa=0.5)), gpa=math.nan) < 0


def test_under_a_budget_relevance_decides_among_those_that_meet_it():
    objective = ranking(budget=Budget(max_rnd=0.1))
    best_first = [
        judge(objective, ndcg=0.8, rnd=0.1),
        judge(objective, ndcg=0.5, rnd=0.01),
        judge(objective, ndcg=0.9, rnd=0.11),
        judge(objective, ndcg=1.0, rnd=0.9),
        judge(objective, ndcg=0.21, auc=0.5, rnd=0.0),
    ]
    assert best_first[0] == 0.8
    assert best_first == sorted(set(best_first), reverse=True)


def test_a_scorer_at_chance_loses_even_though_it_is_perfectly_fair():
    assert judge(ranking(), ndcg=0.2, auc=0.5, rnd=0, gpa=0) < judge(ranking(), ndcg=0.33, rnd=0.3, gpa=0.7)


def test_the_front_follows_the_budget():
    assert ranking().axes == ("ndcg@500", "rnd")
    assert ranking(budget=Budget(max_gpa=0.1)).axes == ("ndcg@500", "gpa")
    deciding = Objective.create(None, Budget(max_equalized_odds=0.1), 500, for_classifiers=True)
    assert deciding.axes == ("accuracy", "equalized_odds")


@pytest.mark.parametrize("weights", [{"ndgc": 1}, {"ndcg": -1}, {"ndcg": 0}, {"accuracy": 1}])
def test_bad_weights_are_refused(weights):
    with pytest.raises(InputError, match="weights"):
        ranking(weights)
