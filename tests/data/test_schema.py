import dataclasses
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tf_fair.data import CategoricalColumn, Schema, Task, TextColumn, fingerprint, read_table
from tf_fair.errors import DataWarning, InputError

pytestmark = pytest.mark.filterwarnings("error::tf_fair.errors.DataWarning")

TASK = Task("hired", "gender")


def people(rows=30, **columns):
    """A table in which every list of values repeats down the rows."""
    columns = {"years": [1, 2, 3, 4, 10], "gender": ["m", "m", "f"], "hired": [0, 1], **columns}
    return pd.DataFrame(
        {name: [cells[row % len(cells)] for row in range(rows)] for name, cells in columns.items()}
    )


def feature(cells, rows=30, **task):
    return Schema.infer(people(rows, x=cells), dataclasses.replace(TASK, **task)).features[1]


def test_numbers_are_described():
    column = feature([1, 2, 3, 10, None])
    assert (column.mean, column.minimum, column.median, column.maximum) == (4, 1, 2.5, 10)
    assert column.std == pytest.approx(np.sqrt((9 + 4 + 1 + 36) / 4))
    assert (len(column.quantiles), column.quantiles[::64]) == (129, (1, 2.5, 10))
    assert (column.whole, column.has_missing, column.is_date) == (True, True, False)


def test_durations_are_days():
    column = feature([pd.Timedelta(hours=12 * n) for n in range(30)])
    assert (column.minimum, column.maximum) == (0, 14.5)


def test_categories_merge_case_and_padding_and_come_by_frequency():
    assert feature(["Oslo", "Rome", " rome ", "Rome", "?"]) == CategoricalColumn("x", ("Rome", "Oslo"), True)


def test_shares_are_recorded_for_monitoring():
    column = feature(["Oslo", "Rome", "rome", "Rome", "?"])
    assert (column.shares, column.missing_share) == ((0.75, 0.25), 0.2)
    assert feature([1, 2, 3, None, None]).missing_share == 0.4


def test_none_is_an_answer_and_not_a_gap():
    assert feature(["None", "None", "None", "Hindu", "N/A"]).categories == ("None", "Hindu")


def test_only_the_most_frequent_categories_are_kept():
    with pytest.warns(DataWarning, match="401 categories"):
        column = feature([f"c{n}" for n in range(400)] + ["usual"] * 400, rows=800)
    assert (len(column.categories), column.categories[0]) == (300, "usual")


def test_codes_with_leading_zeros_are_categories():
    with pytest.warns(DataWarning, match="codes.*--numeric"):
        assert feature(["02134", "02134", "02134", "90210", "90210"]).categories == ("02134", "90210")
    assert feature(["01", "02", "03", "04", "05"], numeric="x").mean == 3


def test_declared_text_has_a_vocabulary():
    column = feature(["Größe, größe_2!", "b", "b", "b", ""], text="x")
    assert column == TextColumn("x", ("b", "größe", "2"))


def test_free_text_is_detected():
    with pytest.warns(DataWarning, match="free text"):
        assert isinstance(feature([f"worked {n} years in sales" for n in range(30)]), TextColumn)


@pytest.mark.parametrize("convert", [str, pd.Timestamp, lambda text: pd.Timestamp(text, tz="Asia/Tokyo")])
def test_dates_are_days_since_1970(convert):
    frame = people(x=[*map(convert, ["1970-01-02", "1970-01-11 01:30", "1969-12-31"]), None])
    schema = Schema.infer(frame.assign(gender=["m"] * 15 + ["f"] * 15), TASK)
    column = schema.features[1]
    assert (column.is_date, column.minimum, column.maximum) == (True, -1, 10)
    assert schema.inputs(frame)["x"][:4].tolist() == ["1970-01-02", "1970-01-11", "1969-12-31", ""]


@pytest.mark.parametrize(
    ("cells", "rows", "reason"),
    [
        ([f"user{n}@example.org" for n in range(30)], 30, "identifiers"),
        (range(5000, 5200), 200, "identifiers"),
        ([7], 30, "do not vary"),
        (["Oslo", "OSLO"], 30, "do not vary"),
        ([None], 30, "do not vary"),
    ],
)
def test_useless_columns_are_left_out_with_a_notice(cells, rows, reason):
    with pytest.warns(DataWarning, match=f'Leaving out "x".*{reason}'):
        assert len(Schema.infer(people(rows, x=cells), TASK).features) == 1


def test_distinct_measurements_are_no_identifiers_unless_named_so():
    salaries = np.random.default_rng(0).choice(90_000, 200, replace=False)
    assert feature(salaries, rows=200).name == "x"
    with pytest.warns(DataWarning, match="applicantId"):
        Schema.infer(people(200, applicantId=salaries), TASK)
    assert feature(range(200), rows=200, numeric="x").maximum == 199


@pytest.mark.parametrize(("cells", "twin"), [(["out", "in"], 'label "hired"'), ([5, 5, 2], "group")])
def test_a_copy_of_the_label_or_group_gets_a_warning(cells, twin):
    with pytest.warns(DataWarning, match=f'"x" duplicates the {twin}'):
        feature(cells)


@pytest.mark.parametrize(
    "leak",
    [
        lambda hired, noise: np.where(hired, 50 + noise, np.nan),
        lambda hired, noise: np.where(hired & (noise < 1.5), 50 + noise, np.nan),
        lambda hired, noise: np.where(hired & (noise < 0), 50 + noise, np.nan),
        lambda hired, noise: np.where(hired, 50 + noise, 0),
        lambda hired, noise: np.where(hired, None, np.where(noise > 0, "skills", "fit")),
        lambda hired, noise: np.char.add(np.where(hired, "offer ", "out "), np.where(noise > 0, "a", "b")),
    ],
)
@pytest.mark.parametrize("grades", [1, 4])
def test_a_feature_that_gives_the_label_away_is_named(leak, grades):
    random = np.random.default_rng(0)
    hired, noise = random.random(400) < 0.3, random.normal(size=400)
    frame = people(400, hired=hired * random.integers(1, grades + 1, 400), strong=noise + 2 * hired)
    frame["city"] = random.integers(0, 250, 400).astype(str)
    with pytest.warns(DataWarning, match='"x" gives the label "hired" away') as notices:
        Schema.infer(frame.assign(x=leak(hired, noise)), dataclasses.replace(TASK, categorical="city"))
    assert len(notices) == 1


def test_a_rescaled_real_label_gets_a_warning():
    grades = np.linspace(0, 1, 30) ** 2
    with pytest.warns(DataWarning, match="duplicates the label"):
        Schema.infer(people(hired=grades, percent=100 * grades), TASK)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([1, 2, "twelve", 4, 5], r'"x" has "twelve" in data row 3 .*not a number \(6 such cells'),
        ([1, np.inf, 3], r'"inf" in data row 2 .*infinite'),
        (["1", "-Infinity", "3"], "infinite"),
        ([1, 1e300], "too large"),
        (["2024-01-01", "2024-01-02", "soon"], '"soon".*not a date'),
        (["01/02/2024", "03/04/2024"], "--date-format"),
        ([[1], [2]], "lists.*--drop"),
    ],
)
def test_bad_cells_are_refused(cells, message):
    with pytest.raises(InputError, match=message):
        feature(cells)


def test_a_doubtful_comma_in_a_frame_gets_a_notice():
    with pytest.warns(DataWarning, match="thousands"):
        assert feature(["1,200", "950", "950", "950", "950"]).maximum == 1200


@pytest.mark.parametrize(
    ("task", "message"),
    [
        (Task("hierd", "gender"), 'no column "hierd". Did you mean "hired"'),
        (Task("hired", "gender", drop="yeers"), 'Did you mean "years"'),
        (Task("hired", "HIRED"), "both --label and --sensitive"),
        (Task("hired", "gender", numeric="years", text="years"), "both --numeric and --text"),
        (Task("hired", "gender", drop="years"), "No feature is left"),
    ],
)
def test_a_task_that_does_not_fit_is_refused(task, message):
    with pytest.raises(InputError, match=message):
        Schema.infer(people(), task)


@pytest.fixture
def schema():
    frame = people(city=["Oslo", "Oslo", "Rome", None], day=["2024-01-01", "2024-01-03"] * 2 + ["2024-01-02"])
    return Schema.infer(frame.assign(note="fine work"), Task("hired", "gender", protected="f", text="note"))


def test_inputs_take_any_order_case_and_index(schema):
    columns = {"Note": [None, "Hi"], "DAY": ["5 Jan 2024", "?"], "extra": 0, " City ": ["ROME ", "Bern"]}
    inputs = schema.inputs(pd.DataFrame({**columns, "Years": ["2.5", "n/a"]}, index=[4, 4]))
    assert list(inputs) == ["years", "city", "day", "note"]
    np.testing.assert_array_equal(inputs.pop("years"), np.float32([2.5, np.nan]), strict=True)
    assert [cells.tolist() for cells in inputs.values()] == [["Rome", "Bern"], ["2024-01-05", ""], ["", "Hi"]]


def test_group_sizes_count_the_rows_that_have_a_group():
    schema = Schema.infer(people(gender=["x", "f", "m", "m", None, "m"]), Task("hired", "gender"))
    assert dict(zip(schema.groups, schema.group_sizes, strict=True)) == {"f": 5, "m": 15, "x": 5}
    assert Schema.from_dict(schema.to_dict()) == schema


def test_absent_features_are_named_together(schema):
    with pytest.raises(InputError, match='no columns "city", "day", "note"'):
        schema.inputs(people())


@given(st.lists(st.none() | st.booleans() | st.integers(-9, 9) | st.floats(-9, 9) | st.text(max_size=4)))
def test_inputs_are_idempotent(cells):
    features = (CategoricalColumn("a", ("1", "007", "True", "é"), True), TextColumn("b", ()))
    schema = dataclasses.replace(Schema.infer(people(), TASK), features=features)
    once = schema.inputs(pd.DataFrame({"a": cells, "b": cells}, dtype=object))
    np.testing.assert_equal(schema.inputs(pd.DataFrame(once)), once)
    assert len(once["a"]) == len(cells)


@pytest.mark.parametrize("source", ["frame", "csv", "parquet"])
@pytest.mark.parametrize(
    ("trained", "arriving", "expected"),
    [
        (1, 1.0, "1"),
        (1.0, "1", "1"),
        ("1", "1.0", "1"),
        ("007", 7, "007"),
        (True, "true", "True"),
        ("true", True, "true"),
        (0.1, np.float32(0.1), "0.1"),
        ("é", "E\u0301", "é"),
        ("2024-01-31", pd.Timestamp("2024-01-31"), "2024-01-31"),
    ],
)
def test_a_category_matches_however_it_arrives(tmp_path, source, trained, arriving, expected):
    schema = Schema.infer(people(x=[trained] * 4 + [None]), Task("hired", "gender", categorical="x"))
    frame = pd.DataFrame({"years": [1], "x": np.array([arriving])})
    if source != "frame":
        getattr(frame, f"to_{source}")(tmp_path / f"t.{source}")
        frame = read_table(tmp_path / f"t.{source}", as_text="x")
    assert schema.inputs(frame)["x"].tolist() == [expected]


def test_reference_row_and_summary(schema):
    assert schema.reference_row().to_dict("records") == [
        {"years": 3, "city": "Oslo", "day": "2024-01-02", "note": ""}
    ]
    assert schema.summary()["kind"].tolist() == ["numeric", "categorical", "date", "text"]
    assert schema.summary().loc["years", "values"] == "1 to 10"


def test_the_summary_shows_numbers_as_they_were_typed():
    frame = pd.DataFrame({"pay": [39.2, 1234567] * 4, "hired": [0, 0, 1, 1] * 2, "gender": list("ffffmmmm")})
    assert Schema.infer(frame, TASK).summary().loc["pay", "values"] == "39.2 to 1234567"
    frame["pay"] = [0.00005, 0.5] * 4
    assert Schema.infer(frame, TASK).summary().loc["pay", "values"] == "0.00005 to 0.5"


def test_json_round_trip(schema):
    data = json.loads(json.dumps(schema.to_dict(), allow_nan=False))
    assert data == schema.to_dict()
    assert Schema.from_dict(data) == schema
    del data["features"][0]["mean"]
    with pytest.raises(InputError, match="damaged"):
        Schema.from_dict(data)


def test_fingerprint_follows_contents_and_not_storage():
    frame = people()
    stored_otherwise = frame.astype({"years": "float32", "gender": "category"}).set_axis(range(30, 60))
    assert fingerprint(stored_otherwise) == fingerprint(frame)
    changed = [frame[::-1], frame.rename(columns={"years": "age"}), frame.replace({10: 11}), frame[:-1]]
    assert len({fingerprint(other) for other in [frame, *changed]}) == 5
