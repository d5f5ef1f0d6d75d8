import numpy as np
import pandas as pd
import pytest

from tf_fair.data import Schema, Task
from tf_fair.data.schema._groups import encode_groups
from tf_fair.data.schema._label import encode_label
from tf_fair.data.schema._polarity import as_scores
from tf_fair.data.schema._targets import encode_queries
from tf_fair.errors import DataWarning, InputError

pytestmark = pytest.mark.filterwarnings("error::tf_fair.errors.DataWarning")


def label_of(cells, positive=None):
    return encode_label(pd.Series(cells, name="y"), positive)


@pytest.mark.parametrize(
    "classes", [("no", "yes"), ("N", "Y"), (1, 2), (-1, 1), (-2.5, -0.5), (False, True), ("FALSE", "TRUE")]
)
def test_obvious_binary_labels_keep_the_users_values(classes):
    labels, label = label_of([classes[1], classes[0]])
    assert (labels.tolist(), label.kind) == ([1, 0], "binary")
    assert repr(label.classes) == repr(classes)


@pytest.mark.parametrize(
    "classes",
    [
        *[("<=50K", ">50K"), ("bad", "good"), ("rejected", "approved"), ("Not selected", "Hired")],
        *[
            ("NotHired", "Hired"),
            ("not_hired", "hired"),
            ("Unqualified", "Qualified"),
            ("ineligible", "eligible"),
        ],
    ],
)
def test_words_that_show_their_order_get_a_notice(classes):
    with pytest.warns(DataWarning, match="--positive"):
        assert label_of([*classes, classes[1]])[1].classes == classes


@pytest.mark.parametrize(
    "words",
    [
        ("invested", "vested"),
        ("a", "b"),
        ("Union", "Other"),
        ("lower", "lowest"),
        ("Not rejected", "Rejected"),
        ("stay", "leave"),
    ],
)
def test_other_words_ask_for_the_positive_one(words):
    with pytest.raises(InputError, match="--positive"):
        label_of(words)


@pytest.mark.parametrize("cells", [["Yes", "no", None], ["Y", "N", ""], [True, False, None], ["1", "0", "?"]])
def test_answers_are_decisions(cells):
    np.testing.assert_array_equal(as_scores(pd.Series(cells)), [1, 0, np.nan])
    assert as_scores(pd.Series(cells[:1])).tolist() == [1]


def test_other_words_are_no_decisions():
    with pytest.raises(InputError, match="Yes and No"):
        as_scores(pd.Series(["yes", "no", "maybe"]))


@pytest.mark.parametrize(
    ("cells", "positive"),
    [([1, 2], "1"), (["1.0", "2.0"], 1), ([False, True], "false"), (["No ", "yes"], "NO")],
)
def test_positive_matches_however_it_is_written(cells, positive):
    assert label_of(cells, positive)[0].tolist() == [1, 0]


def test_positive_among_several_values_pools_the_rest():
    with pytest.warns(DataWarning, match='"rejected", "withdrew" are negative'):
        labels, label = label_of(["hired", "rejected", "withdrew", None], "hired")
    np.testing.assert_array_equal(labels, [1, 0, 0, np.nan])
    assert label.classes == ("not hired", "hired")


@pytest.mark.parametrize(
    ("cells", "kind", "gain", "encoded"),
    [
        ([2, 0, 9], "graded", "exponential", [2, 0, 9]),
        (["2", "10", "?", "1"], "graded", "exponential", [2, 10, np.nan, 1]),
        ([-1, 0, 1], "graded", "linear", [-1, 0, 1]),
        ([0, 1, 5000], "graded", "linear", [0, 1, 5000]),
        ([0.5, 0.1, 0.9], "real", "exponential", [0.5, 0.1, 0.9]),
        (range(100), "real", "linear", range(100)),
        (["red", "Blue", "green", "RED"], "nominal", "exponential", [2, 0, 1, 2]),
        (
            pd.Categorical(["hi", "lo", "mid"], ["lo", "mid", "hi"], ordered=True),
            "graded",
            "exponential",
            [2, 0, 1],
        ),
    ],
)
def test_label_kinds(cells, kind, gain, encoded):
    labels, label = label_of(cells)
    assert (label.kind, label.gain) == (kind, gain)
    np.testing.assert_array_equal(labels, encoded)


@pytest.mark.parametrize(
    ("cells", "positive", "message"),
    [
        (["yes", "YES", None], None, "only the value"),
        ([0, 1], "yes", '--positive "yes" does not occur.*"0", "1"'),
        ([0, 1, 1, "maybe"], None, '"maybe" in data row 4'),
        ([0, 1, np.inf], None, "infinite"),
        ([f"c{n}" for n in range(101)], None, "limit is 100"),
    ],
)
def test_bad_labels_are_refused(cells, positive, message):
    with pytest.raises(InputError, match=message):
        label_of(cells, positive)


def test_labels_that_training_never_saw():
    with pytest.raises(InputError, match=r'"maybe".*"no", "yes"'):
        label_of(["no", "yes"])[1].encode(pd.Series(["maybe"]))
    with pytest.warns(DataWarning, match="count as missing"):
        np.testing.assert_array_equal(label_of(list("abc"))[1].encode(pd.Series(["d", "c"])), [np.nan, 2])


@pytest.mark.parametrize("dtype", ["float64", "Int64", "category", "string", object])
def test_groups_of_any_dtype(dtype):
    frame = pd.DataFrame({"g": pd.Series([10, 2, None, 10], dtype="Int64").astype(dtype)})
    codes, names = encode_groups(frame, "G")
    assert (codes.tolist(), names) == ([1, 0, -1, 1], ("2", "10"))
    codes, names = encode_groups(frame, "g", protected=2.0)
    assert (codes.tolist(), names) == ([0, 1, -1, 0], ("10", "2"))


@pytest.mark.parametrize("typed", ["Native\u00a0born", "native  born", "Native born.", "\uff2eative born"])
def test_a_look_alike_is_no_new_group_or_label(typed):
    cells = ["Native born", "Native born", typed, "Other"]
    codes, names = encode_groups(pd.DataFrame({"g": cells}), "g")
    assert (codes.tolist(), names) == ([0, 0, 0, 1], ("Native born", "Other"))
    assert label_of(cells, typed)[0].tolist() == [1, 1, 1, 0]


def test_several_columns_cross():
    frame = pd.DataFrame({"sex": ["F", "M", "F", "F", "F"], "race": ["B", "B", "W", None, "b"]})
    codes, names = encode_groups(frame, ["sex", "race"])
    assert (codes.tolist(), names) == ([0, 2, 1, -1, 0], ("F & B", "F & W", "M & B"))
    codes, names = encode_groups(frame, ["sex", "race"], protected="f & b")
    assert (codes.tolist(), names) == ([1, 0, 0, -1, 1], ("not F & B", "F & B"))


@pytest.mark.parametrize(
    ("cells", "protected", "message"),
    [
        (["f", "F", "?"], None, "only the group"),
        (["f", "m"], "woman", '--protected "woman" does not occur'),
        (range(20, 61), None, '41 different numbers.*"under 40"'),
        ([f"g{n}" for n in range(201)], None, "201 groups.*limit is 200"),
    ],
)
def test_bad_groups_are_refused(cells, protected, message):
    with pytest.raises(InputError, match=message):
        encode_groups(pd.DataFrame({"g": cells}), "g", protected)


@pytest.mark.parametrize(("protected", "index", "groups"), [(None, 2, [2, -1, -1]), ("a", 1, [0, 0, -1])])
def test_a_group_that_only_test_rows_have(protected, index, groups):
    train = pd.DataFrame({"x": range(5), "g": list("aabbc"), "y": [True, False, True, False, True]})
    schema = Schema.infer(train, Task("y", "g", protected=protected))
    targets = schema.targets(pd.DataFrame({"g": ["C", "new", None], "y": ["true", 0, None]}, index=[9, 2, 2]))
    assert (schema.protected, targets.groups.tolist(), targets.queries) == (index, groups, None)
    np.testing.assert_array_equal(targets.labels, [1, 0, np.nan])


def test_queries():
    assert encode_queries(pd.Series([7, "7", None, "aB", "Ab", 7.0])).tolist() == [0, 0, -1, 1, 2, 0]
    assert encode_queries(pd.Series([2**60, 2**60 + 1])).tolist() == [0, 1]


def crossed(pairs, **task):
    frame = pd.DataFrame(pairs, columns=["a", "b"]).assign(
        x=range(len(pairs)), y=[1] + [0] * (len(pairs) - 1)
    )
    return frame, Schema.from_dict(Schema.infer(frame, Task("y", ["a", "b"], **task)).to_dict())


@pytest.mark.parametrize("second", ["Z", "Y & Z"])
def test_memberships_lead_from_groups_to_each_columns_values(second):
    frame, schema = crossed([("X & Y" if "&" in second else "W", "Z"), ("X", second), ("X", "A")])
    groups = schema.targets(frame).groups
    assert len(set(schema.groups)) == len(set(groups)) == 3
    for title, names, of_group in schema.memberships():
        assert [names[index] for index in of_group[groups]] == frame[title].tolist()


def test_groups_whose_names_would_collide_stay_apart():
    frame, schema = crossed([("X & Y", "Z"), ("X", "Y & Z"), ("X", "A")], protected="(X & Y) & Z")
    assert schema.targets(frame).groups.tolist() == [1, 0, 0]
    assert encode_groups(frame, ["a", "b"])[1] == ("(X & Y) & Z", "X & (Y & Z)", "X & A")


@pytest.mark.parametrize("protected", [None, "EU"])
@pytest.mark.parametrize("word", ["NA", "Null", "nan"])
def test_a_word_for_a_gap_may_name_a_group(word, protected):
    frame = pd.DataFrame({"g": ["EU", word, "Asia", None, "?"], "x": range(5), "y": [0, 0, 1, 1, 0]})
    with pytest.warns(DataWarning, match=f"--missing {word}"):
        stored = Schema.infer(frame, Task("y", "g", protected=protected)).to_dict()
    assert (Schema.from_dict(stored).targets(frame).groups >= 0).tolist() == [True] * 3 + [False] * 2
    del stored["literal_columns"]  # As format 1 stored it.
    assert Schema.from_dict(stored).targets(frame).groups[1] == -1
    assert Schema.infer(frame, Task("y", "g", missing=word)).groups == ("Asia", "EU")


@pytest.mark.parametrize(
    "cells", [["F", "M", "NA"], [0, 1, "nan"], ["yes", "no", "NULL"], ["EU", "US", "N/A"]]
)
def test_where_it_can_name_nothing_it_is_a_gap(cells):
    with pytest.warns(DataWarning, match=f'"{cells[2]}" in "g" as missing'):
        assert encode_groups(pd.DataFrame({"g": cells}), "g")[0][2] == -1


def test_query_identifiers_are_text():
    assert encode_queries(pd.Series(["1.1", "1.10", "1", "1.0", "01", "NA"])).tolist() == [0, 1, 2, 3, 4, -1]
    assert encode_queries(pd.Series(["void", "null", "None", "?"])).tolist() == [0, 1, 2, -1]
