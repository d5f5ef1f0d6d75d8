"""Every metric estimates the same thing from weighted rows, and from rows of which many lack a group."""

import numpy as np
import pandas as pd
import pytest

from tf_fair import metrics
from tf_fair.errors import InputError, UndefinedMetricError

FIGURES = {
    "rnd": lambda t, **how: metrics.rnd(t.score, t.group, queries=t.list, **how),
    "ndkl": lambda t, **how: metrics.ndkl(t.score, t.group, queries=t.list, **how),
    "exposure": lambda t, **how: metrics.exposure_ratio(t.score, t.group, queries=t.list, **how),
    "first page": lambda t, **how: metrics.exposure_ratio(t.score, t.group, queries=t.list, k=200, **how),
    "top share": lambda t, **how: metrics.top_k_share(t.score, t.group, queries=t.list, k=200, **how)[1],
    "gpa": lambda t, **how: metrics.gpa(t.score, t.label, t.group, queries=t.list, **how),
    "auc": lambda t, **how: metrics.auc(t.score, t.label, queries=t.list, **how),
    "ndcg": lambda t, **how: metrics.ndcg(t.score, t.label, queries=t.list, k=200, **how),
    "parity": lambda t, **how: metrics.statistical_parity(t.score > 0, t.group, **how),
    "impact": lambda t, **how: metrics.impact_ratio(t.score > 0, t.group, **how),
    "odds": lambda t, **how: metrics.equalized_odds(t.score > 0, t.label, t.group, **how),
}
every_figure = pytest.mark.parametrize("figure", FIGURES.values(), ids=FIGURES)


def people(rows, lists=1, decimals=9, seed=0):
    rng = np.random.default_rng(seed)
    group, merit = rng.integers(3, size=rows), rng.normal(size=rows)
    return pd.DataFrame(
        {
            "score": (merit - 0.8 * (group == 1)).round(decimals),
            "label": (merit + rng.normal(size=rows) > 0).astype(int),
            "group": group,
            "list": rng.integers(lists, size=rows),
            "lot": rng.random(rows),
        }
    )


@every_figure
def test_groups_unknown_at_random_leave_a_figure_where_it_was(figure):
    table = people(60_000, lists=30)
    masked = table.assign(group=table.group.where(table.lot < 0.2, -1))
    assert figure(masked) == pytest.approx(figure(table), abs=0.03)


def test_a_segregated_list_stays_segregated_with_four_groups_in_five_unknown():
    groups = np.where(np.arange(1000) % 5, -1, np.repeat([0, 1], 500))
    assert metrics.rnd(-np.arange(1000), groups) == pytest.approx(1)


@pytest.mark.parametrize("lead", [4, -4])
def test_short_lists_with_few_known_rows_keep_their_rnd(lead):
    table = people(20_000, lists=500)
    groups, scores = (table.group == 0).astype(int), table.score + lead * (table.group == 0)
    masked = metrics.rnd(scores, groups.where(table.lot < 0.2, -1), queries=table.list)
    assert masked == pytest.approx(metrics.rnd(scores, groups, queries=table.list), abs=0.05)


@every_figure
def test_weights_undo_uneven_sampling(figure):
    table = people(60_000, lists=30)
    chance = np.where((table.group == 1) & (table.score < 0), 0.25, 1.0)
    sample = table[table.lot < chance]
    same_size = table.sample(len(sample), random_state=0)
    weighted = figure(sample, weights=1 / chance[table.lot < chance])
    assert weighted == pytest.approx(figure(same_size), abs=0.02)


@every_figure
@pytest.mark.parametrize("decimals", [9, 1])
def test_equal_weights_change_nothing_and_zero_leaves_a_row_out(figure, decimals):
    table = people(1500, lists=3, decimals=decimals)
    kept = (table.lot < 0.7) & (table.list > 0)
    assert figure(table, weights=np.full(1500, 7)) == figure(table)
    assert figure(table, weights=3.0 * kept) == pytest.approx(figure(table[kept]))
    assert figure(table, weights=1 + 1e-9 * table.lot) == pytest.approx(figure(table), abs=3e-3)


@every_figure
def test_a_list_with_twice_the_weight_counts_twice(figure):
    table = people(900, lists=3)
    doubled = pd.concat([table, table[table.list == 0].assign(list=3)])
    assert figure(table, weights=1 + (table.list == 0)) == pytest.approx(figure(doubled))


@every_figure
def test_the_order_of_weighted_rows_does_not_matter(figure):
    table = people(900, lists=3, decimals=1)
    shuffled = table.sample(frac=1, random_state=0)
    assert figure(shuffled, weights=shuffled.lot) == pytest.approx(figure(table, weights=table.lot))


def test_a_row_covers_its_weight_in_places():
    scores, weights, second = [3, 2, 1], [1.5, 1, 0.5], 1 / np.log2(3)
    shares = metrics.top_k_share(scores, list("abb"), k=2, weights=weights)
    assert shares.tolist() == pytest.approx([1.5 / 2, 0.5 / 2])
    assert metrics.ndcg(scores, [0, 1, 0], k=2, weights=weights) == pytest.approx(second / 2)
    ratio = metrics.exposure_ratio(scores, list("abb"), k=2, weights=weights)
    assert ratio == pytest.approx((second / 2) / (1 + second / 2))
    assert metrics.auc(scores, [0, 1, 0], weights=weights) == pytest.approx(0.5 / 2)


@pytest.mark.parametrize("weights", [[1, -1], [1, np.inf], [1], ["a", "b"]])
def test_impossible_weights_are_refused(weights):
    with pytest.raises(InputError, match="`weights`"):
        metrics.auc([1, 2], [0, 1], weights=weights)


def test_a_group_without_weight_is_no_group():
    with pytest.raises(UndefinedMetricError, match="Two groups"):
        metrics.statistical_parity([1, 0, 1], list("aab"), weights=[1, 1, 0])


def test_exposure_on_the_first_page_pools_all_rows():
    table = people(2000, lists=300)
    place = table.groupby("list").score.rank(ascending=False)
    means = ((place <= 3) / np.log2(1 + place)).groupby(table.group).mean()
    ratio = metrics.exposure_ratio(table.score, table.group, queries=table.list, k=3)
    assert ratio == pytest.approx(means.min() / means.max())


@every_figure
def test_series_in_different_orders_are_refused(figure):
    table = people(100)
    with pytest.raises(InputError, match="same index in different orders"):
        figure(table, weights=table.lot.sort_values())
    with pytest.warns(UserWarning, match="paired by position"):
        figure(table, weights=table.lot.set_axis(range(50, 150)))


@pytest.mark.parametrize("labels", [["yes", "no"] * 2, [2, 1] * 2, [1, -1] * 2, ["1", "0"] * 2])
def test_decisions_and_labels_in_different_words_are_refused(labels):
    with pytest.raises(InputError, match="name the classes alike"):
        metrics.equalized_odds([1, 0, 0, 1], labels, list("aabb"))


def test_impact_ratio():
    groups = list("aaaabbbb")
    assert metrics.impact_ratio([1, 1, 1, 0, 1, 0, 0, 0], groups) == pytest.approx(1 / 3)
    assert metrics.impact_ratio(list("yyynyynn"), groups, favourable="n") == pytest.approx(1 / 2)
    with pytest.raises(InputError, match="`favourable`"):
        metrics.impact_ratio(list("yyynyynn"), groups)
    with pytest.raises(UndefinedMetricError, match="No one"):
        metrics.impact_ratio([0] * 8, groups)
