"""Outside scores reach a model as ranks, so that any rising function of them is the same scorer."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit

from tf_fair.data import Schema, Task
from tf_fair.data.schema._scores import describe_scores
from tf_fair.layers import TableInput
from tf_fair.layers._score_ranks import rank_log_odds

SEEN, NEW = np.random.default_rng(0).normal(size=(2, 20_000))
RISING = {
    "clicks": (lambda z: expit(0.4 * z - 5.5), "float32"),
    "rare clicks": (lambda z: expit(0.4 * z - 9.2), "float32"),
    "skewed": (lambda z: np.exp(5 * z), "float32"),
    "near 1": (lambda z: expit(15 + 3 * z), "float64"),
    "offset": (lambda z: z + 20_240_000, "float64"),
    "past 32 bits": (lambda z: np.exp(40 * z), "float64"),
    "under 32 bits": (lambda z: z * 1e-60, "float64"),
}


def features(seen, new, **task):
    frame = pd.DataFrame({"sex": np.resize(["f", "m"], len(seen)), "vendor": seen})
    schema = Schema.infer(frame, Task(None, "sex", **task), score="vendor")
    return schema.features[0], TableInput(schema).call(schema.inputs(pd.DataFrame({"vendor": new}))).numpy()


@pytest.mark.parametrize(("rising", "dtype"), RISING.values(), ids=RISING)
def test_a_rising_function_changes_no_feature(rising, dtype):
    inside = NEW[np.abs(NEW) < 3]
    column, found = features(rising(SEEN), rising(inside))
    assert column.dtype == dtype
    np.testing.assert_allclose(found, features(SEEN, inside)[1], atol=0.02)
    ranks = expit(rank_log_odds(column, column.read(pd.Series(rising(inside)))))
    np.testing.assert_allclose(ranks, np.sort(SEEN).searchsorted(inside) / len(SEEN), atol=1e-3)


def test_a_row_without_a_score_is_a_row_with_the_median():
    column, found = features([*range(1, 12), np.nan, -999], [np.nan, -999, 6, 7], missing=-999)
    assert column.filled(pd.Series([np.nan, 7])).tolist() == [6, 7]
    assert (found[:2] == found[2]).all() and (found[3] > found[2]).all()


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(st.integers(-20, 20), min_size=2, max_size=60).filter(lambda scores: len(set(scores)) > 1),
    st.sampled_from([1e-70, 0.1, 1, 1e40]),
    st.sampled_from([0, 1e9]),
)
def test_ties_get_their_middle_rank_and_any_new_scores_keep_their_order(steps, unit, offset):
    seen, new = (unit * (offset + np.array(values, float)) for values in (steps, np.arange(-60, 60, 0.5)))
    column = describe_scores("vendor", seen)
    own, others = (rank_log_odds(column, column.read(pd.Series(values))).numpy() for values in (seen, new))
    np.testing.assert_allclose(expit(own), (stats.rankdata(steps) - 0.5) / len(steps), atol=1e-6)
    if column.dtype == "float64" or not offset:
        assert (np.diff(others) > 0).all()
