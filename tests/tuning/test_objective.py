import math

import keras
import pytest

from tf_fair.budgets._selection import Selection
from tf_fair.errors import InputError
from tf_fair.metrics import Budget
from tf_fair.tuning._objective import Objective, Scale


def judge(objective, *, ndcg=0.9, auc=0.8, rnd=0.2, gpa=0.1):
    return objective({"ndcg@500": ndcg, "auc": auc, "rnd": rnd, "gpa": gpa}, Scale(0.2))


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


def selecting(budget, *, solves=True):
    objective = Objective.create(None, budget, 500, for_classifiers=False, selection=Selection((0.1,)))
    objective = objective.within(objective.budget, solves=solves)

    def judge(label, ratio, auc=0.8):
        return objective({"selected_label": label, "impact_ratio": ratio, "auc": auc}, Scale(0.2, 4, 6))

    return objective, judge


def test_with_a_selection_the_quality_of_those_selected_counts_most():
    objective, judge = selecting(Budget(min_impact_ratio=0.8), solves=False)
    assert objective.axes == ("selected_label", "impact_ratio")
    assert judge(5, 0.8) == pytest.approx((2 * 0.75 + 0.8) / 3)
    assert judge(6, 0.79) < 0, "No later shift can mend this method's miss."
    assert selecting(None)[1](5, 0.5) == pytest.approx((2 * 0.75 + 0.8 + 3 * 0.5) / 6)


def test_before_a_proof_noise_around_the_limit_does_not_choose_but_a_gross_miss_does():
    _, judge = selecting(Budget(min_impact_ratio=0.8))
    best_first = [judge(5.1, 0.82), judge(5.1, 0.78), judge(5.0, 0.82), judge(5.4, 0.35), judge(6, math.nan)]
    assert best_first == sorted(set(best_first), reverse=True)


def test_exposure_is_a_lower_limit_at_k():
    objective = Objective.create(None, Budget(min_exposure_ratio=0.9), 10, for_classifiers=False)
    assert objective.axes == ("ndcg@10", "exposure_ratio@10")
    logs = {"ndcg@10": 0.7, "auc": 0.8}
    assert objective(logs | {"exposure_ratio@10": 0.95}, Scale(0.2)) == 0.7
    assert objective(logs | {"exposure_ratio@10": 0.85}, Scale(0.2)) < 0


def test_a_negative_weight_minimises_a_users_metric():
    error = keras.metrics.MeanAbsoluteError(name="error")
    objective = Objective.create({"error": -1}, None, 500, for_classifiers=False, metrics=[error])
    assert (
        objective({"error": 1, "auc": 0.8}, Scale(0.2)) > objective({"error": 9, "auc": 0.8}, Scale(0.2)) > 0
    )


def test_a_miss_that_luck_explains_does_not_outweigh_better_selected_people():
    budget = Budget(min_impact_ratio=0.8)
    objective = Objective.create(None, budget, 500, for_classifiers=False, selection=Selection((0.2,)))
    objective = objective.within(budget, solves=True)
    better = {"selected_label": 0.3, "impact_ratio": 0.68, "auc": 0.68}
    luckier = {"selected_label": 0.285, "impact_ratio": 0.94, "auc": 0.68}
    few_rows, many_rows = Scale(0.2, 0.11, 0.56, luck=0.15), Scale(0.2, 0.11, 0.56, luck=0.01)

    assert objective(better, few_rows) > objective(luckier, few_rows)
    assert objective(better, many_rows) < objective(luckier, many_rows)
