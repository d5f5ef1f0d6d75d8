import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tf_fair.data import Task, folds, split, usable_rows
from tf_fair.errors import DataWarning, InputError

TASK, QUERY_TASK = Task("y", "g"), Task("y", "g", query="q")


def table(rows, seed=0):
    """Rows with a repeated, shuffled index, a rare group, and queries of uneven size."""
    generator = np.random.default_rng(seed)
    columns = {
        "row": range(rows),
        "y": [0, 1, 1, *(generator.random(rows - 3) < 0.3)],
        "g": ["a", "b", "a", *generator.choice(["a", "b"], rows - 3, p=[0.9, 0.1])],
        "q": [0, 1, 2, *generator.integers(0, rows // 2 + 1, rows - 3)],
    }
    return pd.DataFrame(columns, index=generator.integers(0, rows, rows))


@given(st.integers(3, 80), st.integers(0, 99), st.sampled_from([TASK, QUERY_TASK]))
def test_parts_are_never_empty_and_hold_every_row_once(rows, seed, task):
    frame = table(rows, seed)
    parts = split(frame, task, seed=seed)
    assert all(len(part) for part in parts)
    pd.testing.assert_frame_equal(pd.concat(parts).sort_values("row"), frame)
    if task.query:
        assert sum(part["q"].nunique() for part in parts) == frame["q"].nunique()


@given(st.integers(0, 99))
def test_every_part_gets_its_share_of_each_group_and_label(seed):
    frame = table(500, seed)
    for part, share in zip(split(frame, TASK, seed=seed), (0.6, 0.2, 0.2), strict=True):
        assert len(part) == 500 * share
        gaps = part.value_counts(["g", "y"]).sub(share * frame.value_counts(["g", "y"]), fill_value=0)
        assert gaps.abs().max() < 1.5


def test_real_labels_are_spread_evenly():
    frame = table(200).assign(y=np.arange(200.0) ** 2)
    assert [(part["row"] >= 180).sum() for part in split(frame, TASK)] == [12, 4, 4]


def test_queries_with_pairs_reach_every_part():
    frame = pd.DataFrame({"q": np.arange(60) // 2, "g": ["a", "b"] * 30, "y": [0, 1] * 3 + [0] * 54})
    assert [test["y"].sum() for _, test in folds(frame, QUERY_TASK)] == [1, 1, 1]


def test_the_seed_decides():
    first, again, other = (split(table(30), TASK, seed=seed)[0]["row"].tolist() for seed in (1, 1, 2))
    assert first == again != other


def test_folds_test_each_row_once():
    pairs = folds(table(30), TASK, count=4)
    assert sorted(row for _, test in pairs for row in test["row"]) == list(range(30))
    assert all(sorted([*train["row"], *test["row"]]) == list(range(30)) for train, test in pairs)


@pytest.mark.parametrize(
    ("divide", "message"),
    [
        (lambda: split(table(30).assign(q=[1, 2] * 15), QUERY_TASK), "there are 2.*--query"),
        (lambda: split(table(30), TASK, fractions=(0.5, 0.2)), "add up to 1"),
        (lambda: split(table(30), TASK, seed=-1), "--seed"),
        (lambda: folds(table(30), TASK, count=1), "at least 2"),
        (lambda: usable_rows(table(30).assign(g="a"), TASK), "only the group"),
        (lambda: usable_rows(table(30).assign(y=1), TASK), "only the value"),
        (lambda: usable_rows(table(30).assign(y=None), TASK), '"y" is empty'),
        (lambda: usable_rows(table(30)[:0], TASK), "no rows"),
    ],
)
def test_refusals(divide, message):
    with pytest.raises(InputError, match=message):
        divide()


def test_rows_without_a_label_or_query_go_and_rows_without_a_group_stay():
    columns = {"y": ["no", "?", "yes", "no", "yes"], "q": [1, 1, None, 2, 2], "g": ["a", "a", "a", None, "b"]}
    with pytest.warns(DataWarning) as notices:
        kept = usable_rows(pd.DataFrame(columns, index=[5, 5, 3, 3, 1]), QUERY_TASK)
    assert kept.index.tolist() == [5, 3, 1]
    for notice, text in zip(notices, ['no "y"', 'no "q"', "1 of 3 rows have no group"], strict=True):
        assert text in str(notice.message)


@pytest.mark.parametrize(
    "spell", [lambda n: 2000 + n, lambda n: f"{n + 13}/02/2024", lambda n: f"2024-02-01 {n + 5}:30"]
)
def test_a_split_by_date_trains_on_the_past(spell):
    steps = np.random.default_rng(0).permutation(50) // 5
    frame = table(50).assign(step=steps, day=[spell(step) for step in steps])
    assert [set(part["step"]) for part in split(frame, TASK, by="day")] == [set(range(6)), {6, 7}, {8, 9}]
    parts = split(frame, QUERY_TASK, by="day")
    assert sum(part["q"].nunique() for part in parts) == frame["q"].nunique()
    assert parts[0]["step"].max() < parts[1]["step"].max() < parts[2]["step"].max()


def test_a_split_by_date_needs_dates_enough():
    assert [len(part) for part in split(table(30).assign(day=[1] * 28 + [2, 3]), TASK, by="day")] == [
        28,
        1,
        1,
    ]
    for days, message in (([1, 2] * 15, "gives 2"), ([1, 2, None] * 10, "every row's date")):
        with pytest.raises(InputError, match=message):
            split(table(30).assign(day=days), TASK, by="day")
