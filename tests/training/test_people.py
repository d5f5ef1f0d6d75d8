"""Training on estimated groups, counts, strata and repeated persons."""

import numpy as np
import pytest
import tensorflow as tf

from tf_fair import losses
from tf_fair.data import Schema, Task
from tf_fair.errors import InputError
from tf_fair.losses._adversary import adversary_loss
from tf_fair.models import AdversarialClassifier, DirectRanker
from tf_fair.training import stream_parquet
from tf_fair.training._stream import training_source


@pytest.fixture(scope="module")
def table(people):
    chance = np.where(people["sex"] == "f", 0.75, 0.125)
    return people.drop(columns="sex").assign(p=chance, n=1 + people.index % 3, who=people.index % 200)


@pytest.fixture(scope="module")
def model(table):
    task = Task("grade", group_probability={"f": "p"}, count="n", within="job", person="who")
    return DirectRanker(Schema.infer(table, task), hidden_units=[])


def test_a_batch_holds_the_probabilities(model, table):
    x, _ = model.rows(table).tensors.as_data(tf.ones([1, 600]), 2, None)
    women = model.schema.groups.index("f")
    np.testing.assert_allclose(x.batch.groups[0, :, women], table["p"])
    np.testing.assert_allclose(x.batch.groups[0, :, 1 - women], 1 - table["p"])


def test_a_row_of_two_possible_groups_teaches_an_adversary_what_two_rows_would():
    logits = tf.constant([[[0.3, -1.0], [2.0, 0.5]]])
    soft = adversary_loss(logits, tf.constant([[[0.25, 0.75], [1, 0]]]), tf.ones([1, 2]))
    apart = tf.gather(logits, [0, 0, 1], axis=1), tf.one_hot([[0, 1, 0]], 2), tf.constant([[0.25, 0.75, 1]])
    assert float(soft) == pytest.approx(float(adversary_loss(*apart)))


def test_datasets_and_files_bring_what_their_table_does(model, table, tmp_path):
    table.to_parquet(tmp_path / "rows.parquet")
    columns = {name: values.to_numpy() for name, values in table.items()}
    triples = tf.data.Dataset.from_tensor_slices((columns, columns["grade"], np.ones(600))).batch(100)
    for dataset in (triples, stream_parquet(tmp_path / "rows.parquet", model.schema)):
        targets = training_source(model.table_input, dataset, None, None).targets
        np.testing.assert_array_equal(targets.weights, table["n"])
        np.testing.assert_array_equal(targets.strata, table["job"])
        np.testing.assert_allclose(targets.probabilities[:, model.schema.groups.index("f")], table["p"])
        assert len(set(targets.persons)) == 200


def test_validation_split_keeps_a_persons_rows_together(model, table):
    first, last = (set(part.targets.persons) for part in model.rows(table).split(0.25))
    assert (len(first), len(last), first & last) == (150, 50, set())


def test_thresholds_select_a_share_of_the_counted_people(model, table):
    ranker = DirectRanker(model.schema, hidden_units=[], top_share=0.3)
    scores = ranker.predict(table)
    counted = table.assign(n=np.where(scores > np.median(scores), 9, 1))
    ranker.set_thresholds(counted.drop(columns="grade"))
    assert np.average(scores >= ranker.thresholds[0], weights=counted["n"]) == pytest.approx(0.3)


@pytest.mark.slow
def test_counts_train_as_the_rows_written_out_would(table):
    frame = table.assign(grade=table.index % 2, n=np.where(table.index % 2, 3, 1))
    task = Task("grade", group_probability={"f": "p"}, count="n", person="who")
    classifier = AdversarialClassifier(Schema.infer(frame, task), hidden_units=[], fairness_weight=0.1)
    classifier.fit(frame, steps_per_epoch=200, verbose=0)
    assert classifier.predict(frame).mean() == pytest.approx(3 / 4, abs=0.04)
    classifier.compile(metrics=[losses.RND()])
    with pytest.raises(InputError, match="only estimates"):
        classifier.evaluate(frame)
