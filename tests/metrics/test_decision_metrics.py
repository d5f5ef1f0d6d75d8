import numpy as np
import pytest
from fairlearn.metrics import demographic_parity_difference, equalized_odds_difference
from hypothesis import given, settings
from hypothesis import strategies as st

from tf_fair.errors import InputError, UndefinedMetricError
from tf_fair.metrics import Budget, equalized_odds, statistical_parity


@settings(max_examples=8)
@given(st.integers(0, 10_000), st.integers(2, 3), st.integers(2, 4))
def test_gaps_are_fairlearns_for_the_worst_class(seed, class_count, group_count):
    rng = np.random.default_rng(seed)
    (decisions, labels), groups = (
        rng.integers(class_count, size=(2, 200)),
        rng.integers(group_count, size=200),
    )
    parity, odds = (
        max(gap(labels == c, decisions == c, sensitive_features=groups) for c in range(class_count))
        for gap in (demographic_parity_difference, equalized_odds_difference)
    )
    assert statistical_parity(decisions, groups) == pytest.approx(parity)
    assert equalized_odds(decisions, labels, groups) == pytest.approx(odds)


def test_rows_of_unknown_group_count_for_no_one():
    assert statistical_parity([1, 0, 1, 0, 1], [0, 0, 1, 1, -1]) == 0


def test_classes_match_across_types():
    assert equalized_odds([True, False, False, False], [1.0, 0.0, 1.0, 0.0], list("aabb")) == 1
    assert equalized_odds(["y", "n", "y", "n"], ["y", "n", "y", "n"], list("aabb")) == 0


def test_a_group_without_positives_is_not_given_a_true_positive_rate_of_zero():
    labels = [1, 0, 1, 0, 0, 0]
    assert equalized_odds(labels, labels, list("aabbcc")) == 0
    with pytest.raises(UndefinedMetricError, match="each occur in two groups"):
        equalized_odds(labels[2:], labels[2:], list("bbcc"))


def test_scores_are_not_taken_for_decisions():
    with pytest.raises(InputError, match="threshold"):
        statistical_parity([0.2, 0.7], ["a", "b"])


def test_a_budget_lists_its_limits_under_the_metrics_keys():
    assert Budget(max_gpa=0, max_parity=np.float32(0.5)).limits == {"gpa": 0, "statistical_parity": 0.5}
    assert Budget(max_gpa=0)
    assert not Budget()


@pytest.mark.parametrize("limit", [-0.1, 5, float("nan"), "0.05", True])
def test_a_budget_refuses_a_limit_that_is_no_share(limit):
    with pytest.raises(InputError, match="`max_rnd` must be a number from 0 to 1"):
        Budget(max_rnd=limit)
