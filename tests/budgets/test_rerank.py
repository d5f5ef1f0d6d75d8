import itertools
import math
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tf_fair.budgets._rerank import rerank, shares_by_group
from tf_fair.errors import DataWarning, InputError

SHARES = [
    {0: "0.3"},
    {0: "1"},
    {0: "1/2", 1: "1/2"},
    {0: "1/3", 1: "1/3", 2: "1/3"},
    {0: "0.4", 1: "0.4", 2: "0.2"},
]
ROW = st.tuples(st.integers(0, 9), st.sampled_from([0, 1, 2, -1]))


def holds(groups_in_order, shares):
    return all(
        groups_in_order[:k].count(group) >= min(math.floor(Fraction(share) * k), groups_in_order.count(group))
        for group, share in shares.items()
        for k in range(1, len(groups_in_order) + 1)
    )


def as_floats(shares):
    return {group: float(Fraction(share)) for group, share in shares.items()}


@settings(max_examples=100)
@given(st.lists(st.tuples(ROW, st.integers(0, 2)), min_size=1, max_size=60), st.sampled_from(SHARES))
def test_each_prefix_of_each_list_holds_each_share_and_groups_keep_their_order(rows, shares):
    frame = pd.DataFrame([(*row, query) for row, query in rows], columns=["score", "group", "query"])
    frame["rank"] = rerank(frame["score"], frame["group"], as_floats(shares), frame["query"])
    for _, one_list in frame.groupby("query"):
        ranked = one_list.sort_values("rank")
        assert ranked["rank"].tolist() == list(range(1, len(ranked) + 1))
        assert holds(ranked["group"].tolist(), shares)
        for _, members in ranked.groupby("group"):
            assert list(members.index) == sorted(members.index, key=lambda row: (-frame["score"][row], row))


@given(st.lists(ROW, min_size=1, max_size=6), st.sampled_from(SHARES))
def test_no_ranking_that_holds_the_shares_has_a_higher_discounted_score(rows, shares):
    scores, groups = zip(*rows, strict=True)
    best = max(
        sum(score / place for place, (score, _) in enumerate(order, 1))
        for order in itertools.permutations(rows)
        if holds([group for _, group in order], shares)
    )
    assert (scores / rerank(scores, groups, as_floats(shares))).sum() == pytest.approx(best)


def test_a_group_that_runs_out_and_unknown_rows_leave_the_rest_in_order():
    groups = [None, "large", np.nan, "large", "large", "small"]
    assert rerank([6, 5, 4, 3, 2, 1], groups, {"small": 0.5}).tolist() == [1, 3, 4, 5, 6, 2]


def test_shares_are_exact_where_floating_point_is_not():
    ranks = rerank(-np.arange(200), np.arange(200) >= 100, {True: 0.29})
    assert (ranks[100:] <= 100).sum() == 29


def test_a_misspelt_group_does_not_pass_in_silence():
    with pytest.warns(DataWarning, match="No row is in the group"):
        rerank([2, 1], ["large", "small"], {"smal": 0.5})
    with pytest.raises(InputError, match="the groups are"):
        shares_by_group(["large", "small"], {"smal": 0.5})
    assert shares_by_group(["large", "Small"], {" SMALL": "0.25"}) == {1: 0.25}


@pytest.mark.parametrize(
    "shares", [{}, 0.3, {"a": 30}, {"a": -0.1}, {"a": np.nan}, {"a": "30%"}, {"a": 0.6, "b": 0.5}]
)
def test_impossible_shares_are_refused(shares):
    with pytest.raises(InputError, match="share"):
        rerank([2, 1], ["a", "b"], shares)
