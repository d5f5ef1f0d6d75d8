"""A model learns from a column of vectors, in every form that `fit` and `predict` take."""

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from sklearn.metrics import roc_auc_score

from tf_fair.data import Schema, Task
from tf_fair.errors import InputError
from tf_fair.models import AdditiveRanker, DirectRanker
from tf_fair.runs._overlap import check_apart, check_no_copy
from tf_fair.training import flatten_lists, stream_parquet


def people(rows, seed):
    random = np.random.default_rng(seed)
    vectors = random.normal(size=(rows, 24)).astype(np.float32)
    return pd.DataFrame(
        {
            "bio": list(5 + vectors / 100),
            "years": random.normal(size=rows),
            "sex": random.choice(["f", "m"], rows),
            "hired": (vectors[:, 3] - vectors[:, 20] > 0).astype(int),
        }
    )


NEW = people(240, 1)
COLUMNS = {"bio": np.stack(NEW["bio"]), "years": NEW["years"].to_numpy(np.float32)}
LISTS = {name: values.reshape(20, 12, *values.shape[1:]) for name, values in COLUMNS.items()}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    rows, path = people(3_000, 0), tmp_path_factory.mktemp("vectors") / "people.parquet"
    rows.to_parquet(path, row_group_size=1_000)
    model = DirectRanker(Schema.infer(rows, Task("hired", "sex")))
    model.fit(stream_parquet(path, model.schema), epochs=20, verbose=0)
    return model


@pytest.mark.slow
def test_it_learns_from_a_streamed_file_what_only_the_vector_tells(model):
    assert roc_auc_score(NEW["hired"], model.predict(NEW)) > 0.95


@pytest.mark.slow
@pytest.mark.parametrize(
    "score",
    [
        lambda model: model.predict(COLUMNS),
        lambda model: model.predict({name: values.tolist() for name, values in COLUMNS.items()}),
        lambda model: model.predict(tf.data.Dataset.from_tensor_slices(COLUMNS)),
        lambda model: model.predict(tf.data.Dataset.from_tensor_slices(COLUMNS).batch(50)),
        lambda model: model.predict(LISTS),
        lambda model: model.predict(flatten_lists(LISTS)),
        lambda model: model.predict(tf.data.Dataset.from_tensor_slices(LISTS).batch(8)),
        lambda model: model({name: tf.constant(values) for name, values in COLUMNS.items()}),
        lambda model: model({name: tf.constant(values) for name, values in LISTS.items()}),
        lambda model: model({name: tf.RaggedTensor.from_tensor(values) for name, values in LISTS.items()}),
    ],
)
def test_every_form_gives_the_tables_scores(model, score):
    np.testing.assert_allclose(np.ravel(score(model)), model.predict(NEW), atol=1e-5)


@pytest.mark.slow
def test_a_lists_own_vector_goes_to_each_of_its_items(model):
    shared = model.predict(NEW.assign(bio=list(np.repeat(LISTS["bio"][:, 0], 12, axis=0))))
    given = LISTS | {"bio": LISTS["bio"][:, 0]}
    for form in (given, tf.data.Dataset.from_tensors(given)):
        np.testing.assert_allclose(model.predict(form).ravel(), shared, atol=1e-5)


def test_an_additive_model_gives_a_vector_with_gaps_one_curve():
    rows = NEW.assign(bio=[None, *NEW["bio"][1:]])
    model = AdditiveRanker(Schema.infer(rows, Task("hired", "sex")))
    changed = model.represent(rows) != model.represent(rows.assign(bio=None))
    assert changed[1:, 0].all() and not changed[:, 1].any()


@pytest.mark.slow
def test_another_length_is_refused_by_name(model):
    short = COLUMNS | {"bio": COLUMNS["bio"][:, :12]}
    for form in (short, tf.data.Dataset.from_tensors(short)):
        with pytest.raises(InputError, match=r"(?s)bio.*vectors of 24"):
            model.predict(form)


@pytest.mark.slow
def test_people_who_differ_in_their_vectors_alone_are_no_copies(model):
    seen, others = (people(200, seed).assign(years=1, sex="f", hired=1) for seed in (2, 3))
    check_apart(model.schema, seen, others, "training", "test")
    check_no_copy(seen, others, "test")
    with pytest.raises(InputError, match="50 of the 50"):
        check_apart(model.schema, seen, seen[:50], "training", "test")
    with pytest.raises(InputError, match="50 of the 50"):
        check_no_copy(seen, seen[:50], "test")
