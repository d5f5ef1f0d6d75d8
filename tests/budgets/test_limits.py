"""Each limit's figure, bounds and rule for small groups, on plain arrays."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from tf_fair import metrics
from tf_fair.audit import audit_scores
from tf_fair.budgets import LIMITS, Budget, RateGaps, Sample
from tf_fair.budgets._logs import measure_limits
from tf_fair.budgets._rule import Rule
from tf_fair.budgets._selection import Selection
from tf_fair.budgets.limits._impact_ratio import ImpactRatio
from tf_fair.budgets.samples._population import Partition, Population
from tf_fair.errors import InputError


def decided(**groups):
    """A table of yes-or-no scores from each group's `(selected, rows)`."""
    return pd.DataFrame(
        [(name, int(row < hits)) for name, (hits, rows) in groups.items() for row in range(rows)],
        columns=["group", "score"],
    )


def audit(frame, **options):
    return audit_scores(
        frame, **{"score": "score", "sensitive": "group", "resamples": 50} | options
    ).to_dict()


@given(seed=st.integers(0, 999), count=st.integers(2, 4), lists=st.booleans(), weighted=st.booleans())
def test_every_limit_measures_what_its_metric_function_does(seed, count, lists, weighted):
    random = np.random.default_rng(seed)
    scores, labels = random.normal(size=300), random.integers(2, size=300)
    groups, queries = random.integers(-1, count, 300), np.arange(300) // 60 if lists else None
    weights = random.uniform(0.5, 2, 300) if weighted else None
    population = Population.of(Partition.of(groups, "abcd"[:count]), labels, queries, weights)
    found = measure_limits(
        population,
        scores,
        k=10,
        metrics=[limit.metric for limit in LIMITS],
        selection=Selection((0.5,)),
        thresholds=[0.0],
    )
    options, chosen = {"queries": queries, "weights": weights}, scores >= 0
    expected = {
        "rnd": metrics.rnd(scores, groups, **options),
        "gpa": metrics.gpa(scores, labels, groups, **options),
        "exposure_ratio@10": metrics.exposure_ratio(scores, groups, k=10, **options),
        "impact_ratio": metrics.impact_ratio(chosen, groups, weights=weights),
        "statistical_parity": metrics.statistical_parity(chosen, groups, weights=weights),
        "equalized_odds": metrics.equalized_odds(chosen, labels > 0, groups, weights=weights),
        "selected_label": np.average(labels[chosen], weights=weights[chosen] if weighted else None),
    }
    assert {key: found[key] for key in expected} == pytest.approx(expected)


@pytest.mark.parametrize(
    ("sizes", "rate"),
    [((60, 60), 0.5), ((40, 400), 0.3), ((400, 40), 0.6), ((300, 300), 0.1), ((25, 25), 0.99)],
)
@pytest.mark.parametrize("is_ratio", [True, False])
def test_a_bound_on_two_rates_errs_at_most_as_often_as_it_says(sizes, rate, is_ratio):
    """Summed exactly over every outcome of the two binomial draws."""
    truths = (0.8 * rate, rate)
    counts = [np.arange(size + 1) for size in sizes]
    first, second = (grid.ravel() for grid in np.meshgrid(*counts, indexing="ij"))
    gaps = RateGaps(
        replicates=np.zeros((1, len(first))),
        groups=np.array([first, len(counts[0]) + second]),
        support=np.ones(len(first)),
        is_ratio=is_ratio,
        rates=np.concatenate([count / size for count, size in zip(counts, sizes, strict=True)]),
        trials=np.repeat(sizes, [len(count) for count in counts]),
        is_binomial=True,
    )
    chances = stats.binom.pmf(first, sizes[0], truths[0]) * stats.binom.pmf(second, sizes[1], truths[1])
    truth = np.log(0.8) if is_ratio else truths[0] - truths[1]
    low, high = gaps.signed_bounds(0.05)
    assert 0.01 < chances[low > truth].sum() <= 0.05
    assert 0.01 < chances[high < truth].sum() <= 0.05


@pytest.mark.parametrize(
    ("groups", "ratio", "left_out"),
    [
        ({"a": (20, 25), "b": (50, 100), "c": (50, 100)}, 0.625, []),
        ({"a": (2, 25), "b": (60, 70)}, (2 / 25) / (60 / 70), []),
        ({"a": (1, 4), "b": (450, 1000), "c": (500, 1000)}, 0.9, ["a"]),
        ({"a": (3, 3), "b": (450, 1000), "c": (500, 1000)}, 0.9, ["a"]),
        ({"a": (0, 12), "b": (450, 1000), "c": (500, 1000)}, 0.0, []),
        ({"a": (1, 4), "b": (500, 1000)}, 0.5, []),
    ],
)
def test_a_small_group_counts_as_far_as_its_rows_show_anything(groups, ratio, left_out):
    data = audit(decided(**groups))
    assert data["metrics"]["impact_ratio"] == pytest.approx(ratio)
    assert [one["name"] for one in data["left_out"].get("impact_ratio", [])] == left_out


@pytest.mark.slow
@pytest.mark.parametrize("key", ["gpa", "rnd"])
def test_three_rows_decide_no_verdict_but_are_named_and_stop_a_proof(key):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"score": random.normal(size=4000), "group": random.choice(["a", "b"], 4000)})
    frame["label"] = (frame.score + random.normal(size=4000) > 0).astype(int)
    few = pd.DataFrame({"score": [-0.9, 0.8, 1.2], "group": "c", "label": [1, 0, 0]})
    both, limit = pd.concat([frame, few], ignore_index=True), {f"max_{key}": 0.1}
    data = audit(both, label="label", budget=Budget(**limit))
    assert data["metrics"][key] == pytest.approx(audit(frame, label="label")["metrics"][key], abs=0.003)
    assert data["budget"]["status"] == "met"
    assert 'leaves out "c"' in data["budget"]["verdict"]
    for rows, status in ((frame, "proven"), (both, "not proven")):
        assert (
            audit(rows, label="label", budget=Budget(**limit, confidence=0.95))["budget"]["status"] == status
        )


def test_each_cut_and_each_column_counts():
    """`x` is even in the top half and absent from the top tenth. Then two columns are even, but no cell."""
    place = np.arange(1000)
    frame = pd.DataFrame(
        {
            "score": -place,
            "group": np.where(place < 100, "y", np.where(place < 200, "x", np.array(["x", "y"])[place % 2])),
        }
    )
    assert audit(frame, top_share=0.5)["metrics"]["impact_ratio"] == 1
    assert audit(frame, top_share=[0.5, 0.1])["metrics"]["impact_ratio"] == 0

    frame = pd.DataFrame({"group": np.repeat(list("xxyy"), 500), "other": np.repeat(list("pqpq"), 500)})
    frame["score"] = np.repeat([1, 0, 0, 1], 500)
    for separately, status in ((True, "proven"), (False, "missed")):
        budget = Budget(min_impact_ratio=0.8, separately=separately)
        assert audit(frame, sensitive=["group", "other"], budget=budget)["budget"]["status"] == status


def test_under_an_adverse_decision_the_ratio_compares_who_is_spared():
    frame = decided(a=(200, 1000), b=(100, 1000))
    assert audit(frame)["metrics"]["impact_ratio"] == pytest.approx(0.5)
    assert audit(frame, high_is_bad=True)["metrics"]["impact_ratio"] == pytest.approx(0.8 / 0.9)


@given(st.lists(st.integers(0, 20), min_size=2, max_size=60), st.floats(0.01, 0.99))
def test_a_threshold_selects_the_nearest_share_that_ties_allow(scores, share):
    scores = np.array(scores, np.float32)
    selected = np.mean(scores >= Rule.fit(Selection((share,)), scores).thresholds[0])
    possible = [np.mean(scores >= value) for value in np.unique(scores)[1:]] or [1.0]
    assert abs(selected - share) == pytest.approx(min(abs(one - share) for one in possible))


def test_the_population_is_no_fairer_than_its_bound_allows():
    frame = decided(a=(50, 1000), b=(100, 1000))
    population = Population.of(Partition.of((frame.group == "b").to_numpy(int), "ab"))
    sample = Rule.at(1).cut(Sample.of(population, frame.score.to_numpy(float)))
    figure, error = ImpactRatio().measure(sample), np.sqrt(0.95 / 50 + 0.9 / 100)
    assert figure.at_worst(0.95) == pytest.approx(0.5 * np.exp(-1.645 * error), rel=0.04)
    assert figure.at_best(0.95) == pytest.approx(0.5 * np.exp(1.645 * error), rel=0.04)


def test_a_budget_is_still_a_dataclass_of_its_keywords():
    budget = Budget(max_rnd=0, min_impact_ratio=0.8, separately=True)
    assert Budget(**dataclasses.asdict(budget)) == Budget(**budget.to_dict()) == budget
    assert dataclasses.replace(budget, max_rnd=None).limits == {"impact_ratio": 0.8}
    assert budget.excess({"rnd": 0.1, "impact_ratio": 0.9}, 10) == pytest.approx(
        {"rnd": 0.1, "impact_ratio": -0.1}
    )
    assert budget.needs_proof
    assert not Budget(max_rnd=0.1).needs_proof


@pytest.mark.parametrize(
    "make",
    [
        lambda: Budget(min_impact_ratio=80),
        lambda: Budget(max_rnd=0.1, confidence=95),
        lambda: Budget(max_rnd=0.1, confidence=1),
        lambda: Budget(max_rnd=0.1, confidence=0.05),
        lambda: Selection.of(10),
        lambda: Selection.of("0.1"),
        lambda: Selection.of([0.1, float("nan")]),
        lambda: Selection.of(0.1, 5),
        lambda: Selection.of(top_k=5).as_shares(5),
    ],
)
def test_a_value_out_of_range_is_refused(make):
    with pytest.raises(InputError):
        make()
