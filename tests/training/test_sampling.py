import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from tf_fair.training._sampling import draw_lists, make_sampler


def draw(labels, groups, queries, lists, items):
    sampler = make_sampler(np.array(labels, float), np.array(groups), queries and np.array(queries))
    return (values.numpy() for values in draw_lists(sampler, lists, items, tf.constant([1, 2], tf.int64)))


@pytest.mark.parametrize("queries", [None, [5, 2] * 50], ids=["one-list", "queries"])
@pytest.mark.parametrize("labels", [[1] * 10 + [0] * 90, np.arange(100) / 7], ids=["binary", "real"])
def test_small_groups_are_drawn_more_and_the_weights_undo_it(labels, queries):
    groups = np.zeros(100, int)
    groups[[0, 31, 62, 93]], groups[50] = 1, -1
    index, weights = draw(labels, groups, queries, 20_000, 16)
    assert np.mean(groups[index] == 1) > 2 * 0.04
    shares = np.bincount(index.ravel(), weights.ravel()) / index.size
    np.testing.assert_allclose(shares, 1 / 100, rtol=0.1)


@settings(max_examples=15)
@given(st.lists(st.tuples(st.integers(0, 2), st.integers(-1, 2), st.integers(0, 5)), min_size=1, max_size=40))
def test_a_list_holds_one_query_and_all_of_it_if_it_fits(rows):
    labels, groups, queries = map(np.array, zip(*rows, strict=True))
    index, weights = draw(labels, groups, list(queries * 3), 150, 4)
    assert set(queries[index[:, 0]]) == set(queries)
    for drawn, drawn_weights in zip(index, weights, strict=True):
        members = np.flatnonzero(queries == queries[drawn[0]])
        assert set(drawn) <= set(members)
        if len(members) <= 4:
            assert sorted(drawn[drawn_weights > 0]) == list(members)
            assert drawn_weights.sum() == len(members)
