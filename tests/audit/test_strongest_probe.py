import numpy as np
import pandas as pd
import pytest
from scipy import stats

from tf_fair.audit.leakage._strongest import Revealed, strongest_probe
from tf_fair.budgets import Budget
from tf_fair.data import Schema, Task

ROWS = 3000
IS_SEEN = np.arange(ROWS) < 2000


@pytest.fixture
def random():
    return np.random.default_rng(0)


def probed(points, columns, *, count=None, is_quick=True, **options):
    frame = pd.DataFrame(columns).assign(x=np.arange(ROWS) % 7, label=np.arange(ROWS) // 7 % 2)
    task = Task("label", list(columns), count=None if count is None else "n")
    frame = frame if count is None else frame.assign(n=count)
    schema, points = Schema.infer(frame, task), np.reshape(points, (ROWS, -1))
    sides = (Revealed(points[side], schema.targets(frame[side])) for side in (IS_SEEN, ~IS_SEEN))
    return strongest_probe(schema, *sides, Budget(max_leakage=0.6, **options), seed=0, is_quick=is_quick)


def test_the_figure_is_the_known_auc_of_two_normals(random):
    group = random.integers(0, 2, ROWS)
    found = probed(random.normal(size=ROWS) + group, {"g": group}, is_quick=False)
    low, high = found.estimate.interval
    assert low < stats.norm.cdf(1 / np.sqrt(2)) < high < low + 0.07


def test_the_last_digits_of_a_coordinate_are_read(random):
    group = random.integers(0, 2, ROWS)
    points = np.column_stack([1 + 1e-6 * group, random.normal(size=ROWS)]).astype(np.float32)
    assert probed(points, {"g": group}).estimate.value > 0.99


def test_values_that_repeat_are_looked_up_where_trees_cannot_part_them(random):
    value = random.integers(0, 700, ROWS)
    found = probed(value, {"g": value % 2})
    assert found.probe == "lookup of exact values"
    assert found.estimate.value > 0.95


def test_a_group_that_is_hidden_only_on_the_training_rows_is_found(random):
    group = random.integers(0, 2, ROWS)
    found = probed(np.where(IS_SEEN, random.integers(0, 2, ROWS), group), {"g": group})
    assert found.estimate.value == 1


def test_one_readable_group_is_not_averaged_away_unless_it_is_exempt(random):
    group = random.choice(list("abc"), ROWS, p=[0.48, 0.48, 0.04])
    found = probed(group == "c", {"g": group})
    assert (found.group, found.estimate.value) == ("c", 1)
    assert probed(group == "c", {"g": group}, min_group_share=0.1).estimate.value < 0.56


def test_each_column_is_probed_and_the_crossing_unless_they_are_held_separately(random):
    columns = {"sex": random.integers(0, 2, ROWS), "age": random.integers(0, 2, ROWS)}
    assert probed(columns["sex"], columns).estimate.value == 1
    # Either value is that of two crossed groups, each of which then beats two of the other three.
    differs = columns["sex"] ^ columns["age"]
    assert probed(differs, columns).estimate.value == pytest.approx(5 / 6, abs=0.03)
    assert probed(differs, columns, separately=True).estimate.value < 0.56


def test_a_row_counts_as_often_as_its_count(random):
    group, value = random.integers(0, 2, (2, ROWS))
    found = probed(value, {"g": group}, count=np.where(group == value, 9, 1))
    assert found.estimate.value == pytest.approx(0.9, abs=0.02)


def test_a_group_too_small_to_probe_leaves_no_figure(random):
    group = np.where(np.arange(ROWS) % 500 == 0, "rare", random.choice(["a", "b"], ROWS))
    found = probed(np.zeros(ROWS), {"g": group}).estimate
    assert found.value is None
    assert '"rare"' in found.reason
