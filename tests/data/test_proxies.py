"""Inputs that give the group away, that look like other protected attributes, or that are read in part."""

import warnings

import numpy as np
import pandas as pd
import pytest

from tf_fair.data import CategoricalColumn, Schema, Task, TextColumn, load_dataset
from tf_fair.data.schema._protected_attributes import protected_attributes
from tf_fair.errors import DataWarning

ROWS = 2_000


def notices(frame, task, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        Schema.infer(frame, task, **options)
    return [str(warning.message) for warning in caught]


def beside_sex(make, rows=ROWS):
    random = np.random.default_rng(0)
    is_man = random.random(rows) < 0.5
    frame = pd.DataFrame({"hired": random.integers(0, 2, rows), "sex": np.where(is_man, "m", "f")})
    return frame.assign(x=make(is_man, random))


@pytest.mark.parametrize("rows", [150, ROWS])
@pytest.mark.parametrize("sensitive", ["age_band", ("sex", "age_band")])
@pytest.mark.parametrize("as_input", [lambda age: age, lambda age: pd.to_datetime(-365 * age, unit="D")])
def test_a_number_or_date_that_was_cut_into_the_groups_is_named(rows, sensitive, as_input):
    frame = beside_sex(lambda is_man, random: random.integers(18, 80, len(is_man)), rows)
    frame = frame.assign(age_band=pd.cut(frame["x"], [0, 25, 40, 62, 99]).astype(str), x=as_input(frame["x"]))
    assert any('"x" all but determines' in notice for notice in notices(frame, Task("hired", sensitive)))


@pytest.mark.parametrize(
    "make",
    [
        lambda is_man, random: np.where(is_man ^ (random.random(ROWS) < 0.07), "male", "female"),
        lambda is_man, random: np.where(is_man, np.nan, random.normal(size=ROWS)),
        lambda is_man, random: random.normal(size=ROWS) * np.where(is_man, 0.01, 1),
        lambda is_man, random: list(random.normal(size=(ROWS, 32)) + 0.8 * is_man[:, None]),
        lambda is_man, random: [
            f"{'he' if man else 'she'} sold {random.integers(900)} cars" for man in is_man
        ],
    ],
    ids=["nearly a copy", "empty for men", "by its spread", "vector", "text"],
)
def test_an_input_that_all_but_determines_the_group_is_named(make):
    found = notices(beside_sex(make), Task("hired", "sex"))
    assert sum('"x" all but determines the group' in notice for notice in found) == 1


@pytest.mark.parametrize(
    "make",
    [
        lambda is_man, random: random.normal(size=ROWS) + 1.5 * is_man,
        lambda is_man, random: np.where(is_man ^ (random.random(ROWS) < 0.25), "a", "b"),
        lambda is_man, random: [f"town {number}" for number in random.integers(0, 1_200, ROWS)],
        lambda is_man, random: list(random.normal(size=(ROWS, 1_200))),
    ],
    ids=["correlated number", "correlated category", "rare values", "wide noise"],
)
def test_an_ordinary_input_is_not(make):
    assert not any("the group" in notice for notice in notices(beside_sex(make), Task("hired", "sex")))


def test_adults_relationship_gives_sex_away_for_husbands_and_wives():
    frame, task = load_dataset("adult")
    (notice,) = notices(frame, task)
    assert frame["relationship"].isin(["Husband", "Wife"]).mean() == pytest.approx(0.45, abs=0.01)
    assert '"relationship" gives the group away for 45% of the rows, such as those with "Husband"' in notice


def test_nobody_is_advised_to_drop_the_scores():
    frame = beside_sex(lambda is_man, random: random.normal(size=ROWS) + 6 * is_man)
    (notice,) = notices(frame, Task("hired", "sex"), score="x")
    assert "all but determines" in notice and "--drop" not in notice


@pytest.mark.parametrize(
    ("name", "values", "attribute"),
    [
        ("applicantAge", (), "age"),
        ("DATE_OF_BIRTH", (), "age"),
        ("derived_ethnicity", (), "race or ethnicity"),
        ("marital-status", (), "marital or family status"),
        ("native country", (), "national origin"),
        ("q7", ("Male", "Female"), "sex or gender"),
        ("q8", ("Never-married", "Divorced"), "marital or family status"),
        *[(name, (), None) for name in ("account_age", "wage", "page_views", "trace", "essex", "country")],
        ("paint", ("black", "white"), None),
        ("room", ("single", "double"), None),
    ],
)
def test_protected_attributes_are_known_by_name_or_by_values(name, values, attribute):
    assert protected_attributes([CategoricalColumn(name, values, False)]).get(name) == attribute


def test_a_text_that_is_cut_gets_a_warning_in_training_and_in_scoring():
    frame = beside_sex(
        lambda is_man, random: [" ".join(map(str, random.integers(99, size=101))) for _ in is_man], 30
    )
    assert any("first 100 words" in notice for notice in notices(frame, Task("hired", "sex", text="x")))
    column = TextColumn("x", ("a",))
    with pytest.warns(DataWarning, match='"x" has texts of more than 100 words'):
        column.read(pd.Series(["a", "A," * 101]))
    with warnings.catch_warnings(action="error"):
        column.read(pd.Series(["a, " * 100 + "unknown " * 50]))


def test_an_input_that_tells_an_estimated_group_is_named():
    frame = beside_sex(lambda is_man, random: np.where(is_man, "north", "south"))
    frame["chance"] = np.where(frame.pop("sex") == "m", 0.97, 0.02)
    (notice,) = notices(frame, Task("hired", group_probability={"m": "chance"}))
    assert '"x" all but determines the group' in notice
