"""Simulated click logs, whose chances of being seen and whose relevance are known."""

import json
from functools import partial

import numpy as np
import pandas as pd
import pytest

from tf_fair import metrics
from tf_fair.errors import InputError, UndefinedMetricError


def click_log(lists=3000, length=12, noise=1.0, seen=lambda position: 1 / position):
    """The old ranker mostly follows `fame`, which relevance follows in part."""
    rng = np.random.default_rng(0)
    rows = lists * length
    log = pd.DataFrame({"list": np.arange(rows) // length, "fame": rng.normal(size=rows)})
    log["fit"], log["group"] = rng.normal(size=rows), (log.fame + rng.normal(size=rows) > 0).astype(int)
    worth = log.fame + log.fit + rng.normal(size=rows) + rng.normal(size=lists)[log.list]
    log["grade"] = np.digitize(worth, [1, 2.5])
    old_score = log.fame + noise * rng.normal(size=rows)
    log["position"] = old_score.groupby(log.list).rank(ascending=False).astype(int)
    log["chance"] = seen(log.position)
    log["click"] = log.grade * (rng.random(rows) < log.chance)
    return log


def learn(log):
    return metrics.position_bias(log.click, log.position, log[["fame", "fit"]], queries=log.list)


@pytest.mark.parametrize("seen", [lambda p: 1 / p, lambda p: np.where(p > 5, 0.3, 1.0), lambda p: p**0.0])
def test_the_curve_is_recovered_where_click_rates_mislead(seen):
    bias = learn(click_log(seen=seen))
    truth = seen(bias.positions)
    np.testing.assert_allclose(bias.chances, truth, rtol=0.25)
    assert bias.click_rates[-1] / bias.click_rates[0] < truth[-1] / 2
    assert bias.caution is None


def test_numbering_and_row_order_change_nothing_and_the_curve_can_be_stored():
    log = click_log(300)
    log = log[log.position != 4]
    bias = learn(log)
    other = learn(log.assign(position=log.position - 1).sample(frac=1, random_state=0))
    np.testing.assert_allclose(other.chances, bias.chances)
    assert bias.at([3])[0] > bias.at([4])[0] > bias.at([5])[0]
    stored = metrics.PositionBias.from_dict(json.loads(json.dumps(bias.to_dict())))
    assert stored.at([2, 99]).tolist() == bias.chances[[1, -1]].tolist()


def test_a_log_that_cannot_separate_position_from_relevance_says_so():
    assert "features alone" in learn(click_log(500, noise=0)).caution
    with pytest.raises(UndefinedMetricError, match="20 clicks"):
        learn(click_log(5))
    with pytest.raises(InputError, match="whole numbers"):
        learn(click_log(50).assign(position=0.5))


def test_corrected_figures_are_those_of_a_log_in_which_every_row_was_seen():
    log = click_log(10_000)
    scores, how = -log.position, {"queries": log.list, "propensities": log.chance}

    def total_dcg(order):
        place = order.groupby(log.list).rank(method="first", ascending=False)
        return ((2.0**log.grade - 1) * (place <= 5) / np.log2(1 + place)).sum()

    for metric, truth in [
        (partial(metrics.ndcg, k=5), total_dcg(scores) / total_dcg(log.grade)),
        (metrics.auc, metrics.auc(scores, log.grade, queries=log.list)),
        (partial(metrics.gpa, groups=log.group), metrics.gpa(scores, log.grade, log.group, queries=log.list)),
    ]:
        assert metric(scores, log.click, queries=log.list) != pytest.approx(truth, abs=0.05)
        assert metric(scores, log.click, **how) == pytest.approx(truth, abs=0.025)


def test_with_every_row_seen_the_corrected_pairs_are_the_plain_ones():
    log = click_log(50)
    arrays, how = (log.fit.round(), log.grade, log.group), {"queries": log.list, "weights": log.chance}
    corrected = metrics.gpa_matrix(*arrays, propensities=np.ones(len(log)), **how)
    np.testing.assert_allclose(corrected, metrics.gpa_matrix(*arrays, **how))
    with pytest.raises(InputError, match="above 0"):
        metrics.auc(log.fit, log.grade, propensities=np.zeros(len(log)))
