"""A user's own `tf.data.Dataset`, and Parquet files as a stream."""

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

from tf_fair.data import Schema, Task, read_table
from tf_fair.errors import InputError
from tf_fair.models import DirectRanker
from tf_fair.training import _datasets, _stream, stream_parquet


def columns(frame):
    return {name: values.to_numpy() for name, values in frame.items()}


def dataset_of(frame):
    return tf.data.Dataset.from_tensor_slices(columns(frame))


@pytest.fixture
def small_windows(monkeypatch):
    monkeypatch.setattr(_datasets, "_ROWS_PER_PIECE", 100)
    monkeypatch.setattr(_stream, "_WINDOW_ROWS", 200)


@pytest.fixture
def path(people, tmp_path):
    people.assign(unused=1).to_parquet(tmp_path / "people.parquet", row_group_size=150)
    return tmp_path / "people.parquet"


SHAPES = {
    "batched": lambda frame: dataset_of(frame).batch(64),
    "unbatched": dataset_of,
    "shapeless": lambda frame: tf.data.Dataset.from_generator(
        lambda: [columns(frame.astype(str))],
        output_signature=dict.fromkeys(frame, tf.TensorSpec(None, tf.string)),
    ),
    "other-case": lambda frame: dataset_of(frame.rename(columns=str.upper)).batch(64),
    "all-text": lambda frame: dataset_of(frame.astype(str)).batch(64),
    "with-label": lambda frame: tf.data.Dataset.from_tensor_slices(
        (columns(frame.drop(columns="grade")), frame[["grade"]].to_numpy())
    ).batch(64),
    "with-label-and-group": lambda frame: tf.data.Dataset.from_tensor_slices(
        (columns(frame.drop(columns=["grade", "sex"])), frame["grade"].to_numpy(), frame["sex"].to_numpy())
    ).batch(64),
}


@pytest.mark.slow
@pytest.mark.parametrize("shape", SHAPES)
def test_a_dataset_gives_what_its_table_gives(restart, people, shape):
    expected, dataset = (
        restart().fit(people, validation_data=people, verbose=0).history,
        SHAPES[shape](people),
    )
    model = restart()
    assert model.fit(dataset, validation_data=dataset, verbose=0).history == expected
    np.testing.assert_array_equal(model.predict(dataset), model.predict(people))


def test_every_kind_of_column_streams_as_it_reads(people, tmp_path):
    rows = np.arange(len(people))
    frame = people.assign(
        skill=people["skill"].mask(rows % 9 == 0),
        job=people["job"].mask(rows % 8 == 0).astype("category"),
        post=np.where(rows % 3, 1234567.0, 12.0),
        joined=pd.Timestamp("2020-01-01") + pd.to_timedelta(rows % 50, "D"),
        note=np.where(rows % 5, "très keen", None),
        grade=(people["grade"] > 0).astype("boolean").mask(rows % 13 == 0),
        sex=(people["sex"] == "m").astype(float).mask(rows % 11 == 0),
        vacancy=rows // 30,
    ).set_axis(rows[::-1] * 2)
    frame.to_parquet(tmp_path / "all.parquet")
    schema = Schema.infer(frame, Task("grade", "sex", query="vacancy", categorical="post", text="note"))
    model = DirectRanker(schema)
    assert model.evaluate(stream_parquet(tmp_path / "all.parquet", schema)) == model.evaluate(frame)


def test_each_pass_holds_the_kept_rows_once_in_a_new_order(people, schema, path):
    dataset = stream_parquet(path, schema, keep=lambda piece: (piece.index >= 200) & (piece["unused"] == 1))
    passes = [np.concatenate([piece["skill"] for piece in dataset]) for _ in range(3)]
    for skills in passes:
        np.testing.assert_array_equal(np.sort(skills), np.sort(people["skill"][200:].astype(np.float32)))
    assert len({skills.tobytes() for skills in passes}) > 1


def test_a_folder_streams_with_the_row_numbers_and_columns_that_reading_it_gives(people, schema, tmp_path):
    people.to_parquet(tmp_path, partition_cols=["job"], row_group_size=200)
    kept = read_table(tmp_path)[700:]
    pieces = list(stream_parquet(tmp_path, schema, keep=lambda piece: piece.index >= 700))
    streamed = {
        (float(skill), job.decode())
        for one in pieces
        for skill, job in zip(one["skill"].numpy(), one["job"].numpy(), strict=True)
    }
    assert streamed == set(zip(kept["skill"].astype(np.float32).tolist(), kept["job"], strict=True))


@pytest.mark.slow
@pytest.mark.parametrize(("steps_per_epoch", "steps"), [(None, 3), (4, 4)])
def test_a_long_stream_trains_window_by_window(
    small_windows, model, people, schema, path, steps_per_epoch, steps
):
    history = model.fit(
        stream_parquet(path, schema),
        validation_data=people,
        epochs=10,
        steps_per_epoch=steps_per_epoch,
        verbose=0,
    ).history
    assert model.optimizer.iterations.numpy() == 10 * steps
    assert history["val_auc"][-1] > 0.85


def test_a_stream_is_not_read_ahead_of_training(small_windows, model, people):
    served = tf.Variable(0)
    counted = (
        dataset_of(people).batch(100).repeat().map(lambda batch: batch | {"count": served.assign_add(100)})
    )
    model.fit(counted, steps_per_epoch=5, verbose=0)
    assert 5 * 200 <= served.numpy() <= 7 * 200


def test_a_window_without_labels_is_skipped(small_windows, model, people):
    model.fit(dataset_of(people.assign(grade=people["grade"].mask(people.index < 200))), epochs=2, verbose=0)
    assert model.optimizer.iterations.numpy() == 2 * 2


def test_a_stream_that_cannot_be_read_twice_is_refused(small_windows, model, people):
    once = iter([columns(people)])
    signature = dataset_of(people).batch(1).element_spec
    with pytest.raises(InputError, match="second pass"):
        model.fit(
            tf.data.Dataset.from_generator(lambda: once, output_signature=signature), epochs=2, verbose=0
        )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model, frame: model.fit(dataset_of(frame).repeat()), "needs `steps_per_epoch`"),
        (lambda model, frame: model.evaluate(dataset_of(frame).repeat()), "repeats for ever"),
        (lambda model, frame: model.fit(dataset_of(frame).take(0)), "is empty"),
        (lambda model, frame: model.predict(dataset_of(frame).take(0)), "is empty"),
        (lambda model, frame: model.fit(dataset_of(frame), frame["grade"]), "leave `y` out"),
        (lambda model, frame: model.fit(dataset_of(frame.drop(columns="job"))), 'no column "job"'),
        (lambda model, frame: model.fit(dataset_of(frame.assign(skill=np.inf))), "infinite"),
        (lambda model, frame: model.fit(tf.data.Dataset.range(3)), "dict of columns"),
    ],
)
def test_a_bad_dataset_gets_a_plain_message(small_windows, model, people, call, message):
    with pytest.raises(InputError, match=message):
        call(model, people)


def test_a_bad_file_gets_a_plain_message(model, people, schema, path):
    people.assign(skill=people["skill"].mask(people.index == 400, np.inf)).to_parquet(
        path, row_group_size=150
    )
    with pytest.raises(InputError, match='"skill" has "inf" in data row 401'):
        model.fit(stream_parquet(path, schema))
    people.drop(columns="job").to_parquet(path)
    with pytest.raises(InputError, match='no column "job"'):
        stream_parquet(path, schema)
    people.to_csv(path)
    with pytest.raises(InputError, match="as a Parquet file"):
        stream_parquet(path, schema)
