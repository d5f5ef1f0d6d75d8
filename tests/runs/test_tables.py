import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

from tf_fair.data import Task, _limits
from tf_fair.errors import InputError
from tf_fair.runs._tables import load

TASK = Task("hired", "sex")
SKILL, SEX, HIRED = [0.5, 1.5, 2.5, 3.5, 4.5], ["f", "m", "f", "m", "é"], [1, 0, 0, 1, 1]
VECTORS = np.arange(15, dtype=np.float32).reshape(5, 3)
COLUMNS = {"skill": SKILL, "text": VECTORS, "sex": SEX}
slices = tf.data.Dataset.from_tensor_slices


@pytest.mark.parametrize(
    "batched",
    [lambda rows: rows, lambda rows: rows.batch(2), lambda rows: rows.batch(5, drop_remainder=True)],
    ids=["rows", "batches", "one batch"],
)
@pytest.mark.parametrize(
    "tensors",
    [
        COLUMNS | {"hired": HIRED},
        (COLUMNS, HIRED),
        (COLUMNS, {"hired": HIRED}),
        ({"skill": SKILL, "text": VECTORS}, HIRED, SEX),
        ({"skill": np.c_[SKILL], "text": VECTORS, "sex": np.c_[SEX]}, np.c_[HIRED]),
    ],
    ids=["columns", "pairs", "named label", "group third", "shaped for keras"],
)
def test_a_dataset_gives_the_table_it_was_made_from(tensors, batched):
    frame = load(batched(slices(tensors)), TASK, "data")
    np.testing.assert_array_equal(np.stack(frame.pop("text")), VECTORS)
    assert frame.to_dict("list") == {"skill": SKILL, "sex": SEX, "hired": HIRED}
    assert frame.index.equals(pd.RangeIndex(5))


def test_a_sample_weight_is_kept_under_the_tasks_name_for_it():
    frame = load(slices((COLUMNS, HIRED, SKILL)), Task("hired", "sex", weight="w"), "data")
    assert frame["w"].tolist() == SKILL


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: slices(COLUMNS).repeat(), "repeats for ever"),
        (lambda: slices(COLUMNS).repeat().filter(lambda _: True), "has not ended after 5,000 rows"),
        (lambda: slices(COLUMNS).take(0), "empty"),
        (lambda: slices((VECTORS, HIRED)), "dict of columns"),
        (lambda: slices((COLUMNS, HIRED, SKILL)), r"Task\(weight=\)"),
        (lambda: slices((COLUMNS, HIRED)).batch(5).batch(1), "flatten_lists"),
        (lambda: slices({"words": tf.ragged.constant([[1], [2, 3]])}), "dense"),
        (lambda: tf.data.Dataset.range(1, 4).map(lambda n: {"n": n, "v": tf.range(n)}), "one length"),
    ],
)
def test_a_dataset_that_is_no_table_is_refused(make, message, monkeypatch):
    monkeypatch.setattr(_limits, "MAX_UNCOUNTED_ROWS", 5000)
    with pytest.raises(InputError, match=message):
        load(make(), TASK, "data")
