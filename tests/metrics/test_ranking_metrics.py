"""Each ranking metric against its definition, written out the slow way."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import ndcg_score, roc_auc_score

from tf_fair import metrics
from tf_fair.errors import InputError, UndefinedMetricError
from tf_fair.metrics._relevance import gains, random_ndcg

seeds = st.integers(0, 10_000)


def people(seed, *, rows=60, ties=False, queries=1, levels=4):
    rng = np.random.default_rng(seed)
    scores = rng.integers(5, size=rows).astype(float) if ties else rng.normal(size=rows)
    return (
        scores,
        rng.integers(levels, size=rows),
        rng.integers(-1, 3, size=rows),
        rng.integers(queries, size=rows),
    )


def ranked_lists(scores, values, queries):
    return [values[queries == q][np.argsort(-scores[queries == q])] for q in np.unique(queries)]


def slow_rnd(ranked):
    def drift(members):
        return sum(
            abs(members[:i].mean() - members.mean()) / math.log2(i) for i in range(10, len(members) + 1, 10)
        )

    masks = [ranked == group for group in set(ranked)]
    return max(drift(mask) / max(drift(np.sort(mask)), drift(np.sort(mask)[::-1])) for mask in masks)


def slow_accuracy(scores, labels, queries, higher, lower):
    pairs = (labels[:, None] > labels) & (queries[:, None] == queries) & higher[:, None] & lower
    return ((np.sign(scores[:, None] - scores) + 1) / 2)[pairs].mean() if pairs.any() else np.nan


@given(seeds, st.booleans(), st.integers(1, 3), st.integers(1, 70))
def test_ndcg_is_scikit_learns_mean_over_queries(seed, ties, query_count, k):
    scores, labels, _, queries = people(seed, ties=ties, queries=query_count)
    expected = [
        ndcg_score([2.0 ** labels[queries == q] - 1], [scores[queries == q]], k=k) for q in set(queries)
    ]
    assert metrics.ndcg(scores, labels, queries=queries, k=k) == pytest.approx(np.mean(expected))


def test_ndcg_passes_over_queries_without_gain():
    assert metrics.ndcg([2, 1, 2, 1], [0, 1, 0, 0], queries=list("aabb")) == pytest.approx(1 / math.log2(3))


def test_random_ndcg_is_the_mean_over_all_orders():
    labels = [0, 0, 1, 2, 3]
    every = [metrics.ndcg(order, labels, k=3) for order in itertools.permutations(range(5))]
    assert random_ndcg(labels, k=3) == pytest.approx(np.mean(every))


@pytest.mark.parametrize(
    ("labels", "gain", "expected"),
    [
        ([0, 1, 3], "auto", [0, 1, 7]),
        ([-1, 0, 2], "auto", [0, 1, 3]),
        ([10, 31], "auto", [0, 21]),
        ([1, 2], "linear", [0, 1]),
    ],
)
def test_gains(labels, gain, expected):
    assert gains(labels, gain).tolist() == expected


@given(seeds, st.booleans())
def test_auc_is_scikit_learns_for_binary_labels(seed, ties):
    scores, labels, _, _ = people(seed, ties=ties, levels=2)
    assert metrics.auc(scores, labels) == pytest.approx(roc_auc_score(labels, scores))


@given(seeds, st.booleans(), st.integers(1, 4), st.sampled_from([2, 3, 7, 1000]))
def test_pair_metrics_match_a_list_of_all_pairs(seed, ties, query_count, levels):
    scores, labels, groups, queries = people(seed, ties=ties, queries=query_count, levels=levels)
    labels, everyone = labels / 7 - 1, np.ones(len(scores), dtype=bool)
    matrix = np.array(
        [
            [slow_accuracy(scores, labels, queries, groups == g, groups == h) for h in range(3)]
            for g in range(3)
        ]
    )
    np.testing.assert_allclose(metrics.gpa_matrix(scores, labels, groups, queries=queries), matrix)
    assert metrics.gpa(scores, labels, groups, queries=queries) == pytest.approx(
        np.nanmax(abs(matrix - matrix.T))
    )
    expected = slow_accuracy(scores, labels, queries, everyone, everyone)
    assert metrics.auc(scores, labels, queries=queries) == pytest.approx(expected)


@given(seeds, st.integers(1, 5), st.booleans())
def test_rnd_matches_its_formula(seed, query_count, two_groups):
    scores, _, groups, queries = people(seed, rows=75, queries=query_count)
    groups = groups % (2 if two_groups else 3)
    lists = ranked_lists(scores, groups, queries)
    expected = np.mean([slow_rnd(ranked) for ranked in lists if len(ranked) > 10])
    assert metrics.rnd(scores, groups, queries=queries) == pytest.approx(expected)


def test_rnd_with_ties_is_the_mean_over_their_orders():
    head, tied, tail = [1, 1, 0, 1, 1, 1, 0], [0, 0, 0, 1, 1, 1], [0] * 9
    every = [slow_rnd(np.array(head + list(order) + tail)) for order in itertools.permutations(tied)]
    scores = [*range(20, 13, -1), *[10] * 6, *range(9, 0, -1)]
    assert metrics.rnd(scores, head + tied + tail) == pytest.approx(np.mean(every))


@pytest.mark.parametrize(("rows", "members"), [(50, 20), (600, 12), (600, 250)])
def test_rnd_of_a_constant_score_is_the_expectation_for_a_random_order(rows, members):
    cuts, share = np.arange(10, rows, 10), members / rows
    counts = np.arange(members + 1)[:, None]
    mean = (stats.hypergeom.pmf(counts, rows, members, cuts) * abs(counts / cuts - share)).sum(axis=0)
    first = np.minimum(cuts, members) / cuts - share
    last = share - np.maximum(cuts - rows + members, 0) / cuts
    expected = mean @ (1 / np.log2(cuts)) / max(first @ (1 / np.log2(cuts)), last @ (1 / np.log2(cuts)))
    assert metrics.rnd(np.zeros(rows), np.arange(rows) < members) == pytest.approx(expected, rel=0.005)


@given(seeds, st.integers(1, 3))
def test_ndkl_matches_its_formula(seed, query_count):
    scores, _, groups, queries = people(seed, queries=query_count)

    def slow_ndkl(ranked):
        counts = np.eye(3)[ranked].cumsum(axis=0)
        divergences = stats.entropy(counts, counts[-1], axis=1)
        return np.average(divergences, weights=1 / np.log2(np.arange(len(ranked)) + 2))

    expected = np.mean([slow_ndkl(ranked[ranked >= 0]) for ranked in ranked_lists(scores, groups, queries)])
    assert metrics.ndkl(scores, groups, queries=queries) == pytest.approx(expected)


def test_exposure_is_relative_to_each_list_and_skips_lists_of_one_group():
    one, two, three = 1, 1 / math.log2(3), 1 / 2
    short, long = (one + two) / 2, (one + two + three) / 3
    a, b = (one / short + one / long) / 2, (two / short + two / long + three / long) / 3
    found = metrics.exposure_ratio([2, 1, 3, 2, 1, 5], list("ababbb"), queries=[0, 0, 1, 1, 1, 2])
    assert found == pytest.approx(b / a)


def test_rows_tied_across_the_cut_share_the_places_and_unknown_rows_keep_theirs():
    shares = metrics.top_k_share([9, 8, 5, 5, 5, 1], ["a", None, "a", "b", "b", "b"], k=3)
    assert shares.to_dict() == pytest.approx({"a": (1 + 1 / 3) / 2, "b": (2 / 3) / 2})


RANKING_METRICS = {
    "ndcg": lambda s, y, g, q: metrics.ndcg(s, y, queries=q, k=7),
    "auc": lambda s, y, g, q: metrics.auc(s, y, queries=q),
    "gpa": lambda s, y, g, q: metrics.gpa(s, y, g, queries=q),
    "rnd": lambda s, y, g, q: metrics.rnd(s, g, queries=q),
    "ndkl": lambda s, y, g, q: metrics.ndkl(s, g, queries=q),
    "exposure_ratio": lambda s, y, g, q: metrics.exposure_ratio(s, g, queries=q),
}


@pytest.mark.parametrize("name", RANKING_METRICS)
@given(seed=seeds)
def test_neither_row_order_nor_the_scale_of_scores_matters(name, seed):
    scores, *others = people(seed, ties=True, queries=2)
    order = np.random.default_rng(seed).permutation(len(scores))
    moved = RANKING_METRICS[name](np.exp(scores[order]), *(array[order] for array in others))
    assert moved == pytest.approx(RANKING_METRICS[name](scores, *others))


@pytest.mark.parametrize("unknown", [None, float("nan"), -1])
def test_group_names_and_missing_values_mean_the_same_as_codes(unknown):
    scores, _, groups, _ = people(0)
    names = [["x", "y", "z", unknown][group] for group in groups]
    assert metrics.rnd(scores[:, None], names) == metrics.rnd(scores, groups)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: metrics.ndcg([1, 2], [0, 0]), "two different labels"),
        (lambda: metrics.ndcg([1, 2], [3, 3]), "two different labels"),
        (lambda: metrics.ndcg([], []), "no rows"),
        (lambda: metrics.ndcg([1, np.nan], [0, 1]), "`scores` has 1 missing"),
        (lambda: metrics.auc([1, 2], [0, 1], queries=["a", "b"]), "two different labels"),
        (lambda: metrics.rnd(range(20), ["a"] * 20), "only 'a'"),
        (lambda: metrics.rnd(range(10), [0, 1] * 5), "more than 10 rows"),
        (lambda: metrics.rnd(range(40), [0, 1] * 20, queries=[0, 1] * 20), "holds two groups"),
        (lambda: metrics.gpa([1, 2, 3], [1, 0, 0], list("aab")), "labelled higher"),
        (lambda: metrics.ndkl([1, 2], [0, 1], queries=[0, 1]), "No list holds two groups"),
        (lambda: metrics.exposure_ratio([1, 2], [0, 1], queries=[0, 1]), "No list holds two groups"),
    ],
)
def test_undefined_metrics_say_why(call, cause):
    with pytest.raises(UndefinedMetricError, match=cause):
        call()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: metrics.ndcg([1, 2], [0, 1, 1]), "each of the 2 rows"),
        (lambda: metrics.ndcg([1, 2], [0, 1], k=0), "`k`"),
        (lambda: metrics.ndcg([1, 2], [0, 1], gain="square"), "`gain`"),
        (lambda: metrics.ndcg([1, 2], [0, 5000], gain="exponential"), "linear"),
        (lambda: metrics.auc(["high", "low"], [0, 1]), "must be numbers"),
        (lambda: metrics.auc(np.ones((2, 2)), [0, 1]), "one value per row"),
    ],
)
def test_bad_arguments_are_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()
