import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tf_fair.monitoring._sequential import Look, looks


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.lists(st.integers(1, 3000), min_size=1, max_size=60))
def test_the_tests_of_all_days_keep_their_chance_and_spend_no_more_than_the_budget(days):
    ends = np.cumsum(days)
    ever = {look for day, count in enumerate(ends) for look in looks(ends[:day], count, 0.05)}
    assert len({look.start for look in ever}) == len(ever)
    assert {look.start for look in ever} <= {0, *ends}
    assert sum(look.chance for look in ever) <= 0.05


@pytest.mark.parametrize("age", [100, 1000, 30_000])
def test_some_test_starts_near_a_change_of_any_age(age):
    starts = np.array([look.start for look in looks(np.arange(1, 100_000), 100_000, 0.05)])
    assert np.abs(starts - (100_000 - age)).min() <= age / 6


def test_a_random_walk_that_is_tested_at_every_step_rarely_ever_crosses():
    steps = np.arange(1, 2001)
    walks = np.random.default_rng(0).normal(size=(2000, len(steps))).cumsum(axis=1) / np.sqrt(steps)
    margins = [Look(0, 0.05).margin(step**-0.5, 0.5) for step in steps]
    assert 0.02 < (walks > margins).any(axis=1).mean() < 0.05
    assert (walks > 1.645).any(axis=1).mean() > 0.4
