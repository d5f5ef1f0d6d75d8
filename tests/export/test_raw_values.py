"""A cell, however it is spelt, scores the same in `predict`, in `score` and in the export, or nowhere."""

import datetime
import unicodedata

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from tf_fair.data import Schema, Task, read_table
from tf_fair.errors import InputError
from tf_fair.export import publish
from tf_fair.models import DirectRanker
from tf_fair.serving.runtime._session import SignatureSession

pytestmark = pytest.mark.filterwarnings("ignore::tf_fair.errors.DataWarning")

FIRMS = [
    "Acme Inc",
    "St. Mary Ltd.",
    "Café Noël",
    "finance",
    "Nguyễn",
    "한국",
    "ΟΔΟΣ",
    "İstanbul",
    "2020-01-05",
]
CODES = ["7", "007", "12", "1.5", "0", "true", "x1"]
WORDS = ["café", "cafe", "Nguyễn", "한국", "n", "a", "7", "0", "unknown", "keen", "999"]
MISSING = ["", " ", "N/A", "na", "?", "NULL", "Unknown", "-999", "-999.0", "1900-01-01"]
USUAL = {"pay": 3.0, "début": "2020-01-05", "firm": "finance", "code": "12", "note": "keen"}

RESPELLINGS = [
    str,
    str.upper,
    str.title,
    " {}\t".format,
    "\u00a0{}\u3000".format,
    "{}.".format,
    "{}.0".format,
    "0{}".format,
    "{} 00:00:00".format,
    lambda text: text.rstrip("."),
    lambda text: text.replace(".", ","),
    lambda text: text.replace(" ", " \u00a0"),
    lambda text: text.replace("fi", "\ufb01"),
    lambda text: unicodedata.normalize("NFD", text),
    lambda text: "".join(chr(ord(char) + 0xFEE0) if "!" <= char <= "~" else char for char in text),
]


def spellings(texts):
    changes = st.sampled_from(RESPELLINGS)
    return st.builds(lambda text, first, second: second(first(text)), texts, changes, changes)


def known(*values):
    return st.sampled_from([*values, *values, *MISSING])


DATES = st.builds(
    lambda date, form: form.format(f"{date.year:04}", date.month, date.day),
    st.dates(datetime.date(1700, 1, 1), datetime.date(2200, 1, 1)),
    st.sampled_from(["{}-{:02}-{:02}", " {}/{}/{} ", "{}-{:02}-{:02}T23:59:00+02:00", "{}.{}.{} 1:30 PM"]),
)
ROWS = st.fixed_dictionaries(
    {
        "pay": st.floats(width=32, allow_infinity=False) | st.sampled_from([-999.0, 2.5, 4.0]),
        "début": DATES | st.sampled_from(MISSING),
        "firm": spellings(known(*FIRMS) | st.text("aA. é\u0301", max_size=3)),
        "code": spellings(known(*CODES, "1", "False", "-0", "1.2e1", "+12", "1" * 40)),
        "note": spellings(st.lists(known(*WORDS, "\u0301"), min_size=1, max_size=3).map(" ".join)),
    }
)


@pytest.fixture(scope="module")
def model():
    random, rows = np.random.default_rng(0), 200
    frame = pd.DataFrame(
        {
            "pay": random.choice([1.0, 2, 5, 9, -999], rows),
            "début": random.choice(["1800-03-01", "2020-01-05", "2150-12-31", "1900-01-01"], rows),
            "firm": random.choice([*FIRMS, "unknown"], rows),
            "code": random.choice(CODES, rows),
            "note": [" ".join(random.choice(WORDS, 3)) for _ in range(rows)],
            "sex": random.choice(["f", "m"], rows),
            "hired": random.integers(0, 2, rows),
        }
    )
    task = Task("hired", "sex", categorical="code", text="note", missing=["-999", "unknown", "1900-01-01"])
    return DirectRanker(Schema.infer(frame, task))


@pytest.fixture(scope="module")
def served(model, tmp_path_factory):
    session = SignatureSession(publish(model, tmp_path_factory.mktemp("raw")))

    def score(frame):
        inputs = {name.replace("é", "e"): frame[name].to_numpy(object) for name in frame}
        with np.errstate(over="ignore"):
            return session.run("serving_default", inputs | {"pay": frame["pay"].to_numpy(np.float32)})[
                "score"
            ]

    return score


@pytest.mark.slow
@settings(max_examples=40)
@given(rows=st.lists(ROWS, min_size=8, max_size=8))
def test_a_frame_a_file_and_a_request_score_alike(model, served, tmp_path_factory, rows):
    frame, path = pd.DataFrame(rows), tmp_path_factory.getbasetemp() / "raw.csv"
    expected = model.predict(frame)
    np.testing.assert_allclose(served(frame), expected, rtol=0, atol=1e-5)
    frame.to_csv(path, index=False)
    from_file = read_table(path, as_text=["firm", "code", "note"], missing=model.schema.task.missing)
    np.testing.assert_allclose(model.predict(from_file), expected, rtol=0, atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("column", "value", "meant", "other"),
    [("firm", "Acme Inc.", "Acme Inc", "Acme"), ("pay", -999, np.nan, -998), ("firm", "Unknown", "", "Acme")],
)
def test_the_export_reads_what_was_meant(served, column, value, meant, other):
    scores = served(pd.DataFrame([USUAL | {column: one} for one in (value, meant, other)]))
    assert scores[0] == pytest.approx(scores[1], abs=1e-6)
    assert scores[0] != pytest.approx(scores[2], abs=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("column", "value"),
    [
        *(("début", text) for text in ["01/03/2024", "2024-13-45", "soon", "2024-02-31", "2024-01-05 soon"]),
        *(("pay", number) for number in [np.inf, -np.inf, 1e39]),
    ],
)
def test_what_score_refuses_the_graph_refuses_naming_the_column(model, served, column, value):
    frame = pd.DataFrame([USUAL, USUAL | {column: value}])
    with pytest.raises(InputError, match=column):
        model.predict(frame)
    with pytest.raises(tf.errors.InvalidArgumentError, match=f"Column `{column}`"):
        served(frame)
