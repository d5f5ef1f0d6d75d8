import datetime

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tf_fair.errors import InputError
from tf_fair.layers import TableInput
from tf_fair.layers._word_vectors import read_word_vectors

PAY = [0.0, 10, 20, 30, 140] * 8  # mean 40, median 20, variance 2600


def encode(layer, **columns):
    return layer({name: tf.constant(values) for name, values in columns.items()}).numpy()


@pytest.mark.parametrize(
    ("scaling", "expected"), [("standard", [-20 / 2600**0.5, 100 / 2600**0.5]), ("minmax", [1 / 7, 1])]
)
def test_numbers_are_scaled_by_the_training_rows(schema_of, scaling, expected):
    layer = TableInput(schema_of({"pay": PAY}), scaling=scaling)
    np.testing.assert_allclose(encode(layer, pay=[20, 140])[:, 0], expected, rtol=1e-6)


def test_quantiles_undo_skew_and_stop_at_the_training_range(schema_of):
    layer = TableInput(schema_of({"pay": np.linspace(0, 1, 1001) ** 3}))
    levels = encode(layer, pay=[-5, 0.25**3, 0.5**3, 0.9**3, 7])[:, 1] / 12**0.5 + 0.5
    np.testing.assert_allclose(levels, [0, 0.25, 0.5, 0.9, 1], atol=1e-3)


def test_a_missing_number_is_the_median_with_a_flag(schema_of):
    layer = TableInput(schema_of({"pay": [*PAY, np.nan]}), scaling="minmax")
    np.testing.assert_allclose(encode(layer, pay=[np.nan, 20]), [[1 / 7, 1], [1 / 7, 0]], rtol=1e-6)


def test_wild_numbers_stay_finite(schema_of):
    layer = TableInput(schema_of({"pay": PAY}))
    assert np.isfinite(encode(layer, pay=[3e38, -3e38, np.nan])).all()


def test_categories_ignore_case_and_tell_missing_from_unseen(schema_of):
    layer = TableInput(schema_of({"job": ["Clerk", "Clerk", "Ärztin", None] * 8}))
    codes = encode(layer, job=[" CLERK ", "ärztin", "", "N/A", "pilot"])
    assert codes.tolist() == [[1, 0, 0], [0, 1, 0], [0, 0, 1], [0, 0, 1], [0, 0, 0]]


@pytest.mark.parametrize("kind", [np.int64, np.float32, np.float64])
def test_numeric_codes_match_in_any_type(schema_of, kind):
    layer = TableInput(schema_of({"post": [1234567, 1234567, 7] * 9}, categorical="post"))
    assert encode(layer, post=np.array([7, 1234567, 1234568], kind)).tolist() == [[0, 1], [1, 0], [0, 0]]


def test_many_categorical_columns_match_pandas_dummies(schema_of):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {f"c{index}": random.choice(list("abcd")[: 2 + index % 3], 60) for index in range(40)}
    )
    layer = TableInput(schema_of(frame))
    expected = pd.get_dummies(frame, prefix_sep="=")[layer.layout.readable_names]
    np.testing.assert_array_equal(encode(layer, **layer.schema.inputs(frame)), expected)


@pytest.fixture(scope="module")
def date_layer(schema_of):
    return TableInput(schema_of({"joined": pd.to_datetime(["2020-01-01", "2020-01-11", None] * 9)}))


@given(st.dates(datetime.date(1700, 1, 1), datetime.date(2300, 1, 1)))
def test_dates_count_days_as_the_calendar_does(date_layer, date):
    days = date_layer.prepare({"joined": tf.constant([date.isoformat()])}).numbers
    assert days.numpy().item() == (date - datetime.date(1970, 1, 1)).days


def test_a_date_may_have_a_time_or_be_missing(date_layer):
    flags = encode(date_layer, joined=["2020-02-29 10:30", " 2020/2/9T10:30:00Z", "", " N/A"])[:, 1]
    assert flags.tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize(
    "text", ["soon", "01/03/2024", "2024-13-45", "2024-02-31", "2100-02-29", "2020-01-00", "2020-01-011"]
)
def test_what_is_no_date_is_refused(date_layer, text):
    with pytest.raises(tf.errors.InvalidArgumentError, match="`joined` holds a value that is not a date"):
        encode(date_layer, joined=["2020-01-01", text])


@pytest.mark.parametrize("number", [np.inf, -np.inf, 1e39])
def test_infinity_is_refused_with_its_column(schema_of, number):
    layer = TableInput(schema_of({"age": PAY[::-1], "pay": PAY}))
    with pytest.raises(tf.errors.InvalidArgumentError, match="`pay` holds a number that is infinite"):
        encode(layer, age=[1.0, 2.0], pay=np.array([1, number]))


def test_text_is_the_mean_vector_of_its_known_words(schema_of):
    schema = schema_of({"note": ["très keen", "keen", "late"] * 9}, text="note")
    layer = TableInput(schema, word_dimensions=2)
    vectors = {"keen": [3.0, 0], "late": [0, 6.0], "très": [1.0, 1]}
    layer.word_vectors.assign([[9.0, 9], *(vectors[word] for word in layer.vocabulary)])
    texts = ["Keen, keen... but LATE!", "TRÈS", "", "unknown", "keen " * 100 + "late"]
    np.testing.assert_allclose(encode(layer, note=texts), [[2, 2], [1, 1], [0, 0], [0, 0], [3, 0]])


@pytest.mark.parametrize("header", ["", "4 2\n"], ids=["glove", "word2vec"])
def test_word_vector_files_are_read_in_vocabulary_order(tmp_path, header):
    path = tmp_path / "vectors.txt"
    path.write_text(f"{header}late 0 6\nother 5 5\nKeen 3 0 \nkeen 7 7\n", encoding="utf-8")
    assert read_word_vectors(path, ("keen", "4", "late")).tolist() == [[0, 0], [3, 0], [0, 0], [0, 6]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"keen 1 2\nlate 1\n", "of one length"),
        (b"keen nan 2\n", "must be finite"),
        (b"keen\nlate\n", "for no word"),
        (b"autre 1 2\n", "for no word"),
        (b"2 2\nkeen \xff\xfe\x80", "as UTF-8 lines"),
    ],
)
def test_a_bad_word_vector_file_is_refused(tmp_path, content, message):
    (tmp_path / "vectors").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_word_vectors(tmp_path / "vectors", ("keen", "late"))


def test_a_rewritten_word_vector_file_is_read_again(tmp_path):
    path = tmp_path / "vectors.txt"
    for line, expected in (("keen 1", [1]), ("keen 2 3", [2, 3])):
        path.write_text(line)
        assert read_word_vectors(path, ("keen",))[1].tolist() == expected
