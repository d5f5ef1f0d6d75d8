import hashlib
import json

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from tf_fair.data import Schema, Task
from tf_fair.errors import ExportError, InputError
from tf_fair.export import PublishedModel, ops_without_gpu_kernel, publish
from tf_fair.export._gate import CleanProcess
from tf_fair.export._input_names import choose_input_names
from tf_fair.export._lists import rank
from tf_fair.export._probes import Probe
from tf_fair.models import AdversarialClassifier, CorrectionRanker
from tf_fair.serving._manifest import Manifest
from tf_fair.serving.runtime._session import SignatureSession

needs_gpu_build = pytest.mark.skipif(not tf.test.is_built_with_gpu_support(), reason="no GPU kernels")


@pytest.fixture(scope="module")
def session(version):
    return SignatureSession(version)


@pytest.fixture(scope="module")
def manifest(version):
    return Manifest.from_json((version / "assets.extra/schema.json").read_text())


@pytest.fixture(scope="module")
def inputs(manifest, people):
    return manifest.inputs(people)


@pytest.fixture(scope="module")
def scores(ranker, people):
    return ranker.predict(people)


def rank_lists(session, inputs, rows, lengths):
    lists = {name: values[np.array(rows)] for name, values in inputs.items()}
    return session.run("rank", {**lists, "list_length_2": np.array(lengths, np.int32)})


def test_served_scores_are_the_models_with_missing_and_unseen_values(version, ranker, people):
    frame = people.drop(columns=["sex", "hired"])
    frame.loc[0, ["âge", "joined", "note", "class"]] = None
    frame.loc[1, ["class", "note"]] = "astronaut"
    published = PublishedModel(version.parent)
    np.testing.assert_allclose(published.score(frame), ranker.predict(frame), atol=1e-5)
    assert published.represent(frame).shape == (len(frame), ranker.representation_width)
    with pytest.raises(InputError, match="no probabilities"):
        published.probabilities(frame)


def test_default_signature_takes_the_features_and_returns_the_score_alone(session, manifest):
    assert manifest.input_names == {
        "âge": "age",
        "capital gain": "capital_gain",
        "Hours-Per-Week": "Hours-Per-Week",
        "class": "class_2",
        "list_length": "list_length",
        "joined": "joined",
        "note": "note",
    }
    signature = session.signatures["serving_default"]
    assert set(signature.inputs) == set(manifest.input_names.values())
    assert list(signature.outputs) == ["score"]


def test_python_users_can_load_it(version, session, inputs, scores):
    # TensorFlow's Python loader cannot read a path with brackets either.
    link = version.parents[1] / "link"
    link.symlink_to(version)
    loaded = tf.saved_model.load(str(link))
    outputs = loaded.signatures["serving_default"](**{name: tf.constant(x) for name, x in inputs.items()})
    np.testing.assert_allclose(outputs["score"], scores, atol=1e-5)
    for name, function in loaded.signatures.items():
        assert {spec.name for spec in function.structured_input_signature[1].values()} == set(
            session.signatures[name].inputs
        )


def test_neither_adversary_nor_optimiser_is_saved(version, ranker):
    link = version.parents[1] / "variables"
    link.symlink_to(version / "variables")
    saved = [shape for name, shape in tf.train.list_variables(str(link / "variables")) if "VALUE" in name]
    parts = (ranker.table_input, ranker.noise_layer, ranker.encoder, ranker.head)
    assert 0 < len(saved) <= sum(len(part.weights) for part in parts) < len(ranker.weights)


@given(data=st.data())
def test_a_lists_ranks_depend_on_neither_neighbours_nor_padding(session, inputs, scores, data):
    lists = data.draw(
        st.lists(st.lists(st.integers(0, 119), max_size=6, unique=True), min_size=1, max_size=4)
    )
    width = max(map(len, lists)) + data.draw(st.integers(1, 3))
    padded = [rows + [int(scores.argmax())] * (width - len(rows)) for rows in lists]
    result = rank_lists(session, inputs, padded, list(map(len, lists)))
    for rows, ranks, served in zip(lists, result["rank"], result["score"], strict=True):
        padding = [0] * (width - len(rows))
        assert ranks.tolist() == [1 + sum(scores[rows] > scores[row]) for row in rows] + padding
        np.testing.assert_allclose(served, [*scores[rows], *padding], atol=1e-5)


def test_equal_scores_rank_in_the_order_sent():
    ranks = rank(tf.constant([[1.0, 2.0, 1.0, 2.0, 9.0]]), tf.constant([[True] * 4 + [False]]))
    assert ranks.numpy().tolist() == [[3, 1, 4, 2, 5]]


def test_a_mask_may_have_holes_and_padding_may_hold_anything(session, inputs, scores):
    mask = np.array([[False, True, False, True], [False] * 4])
    lists = {name: values[:8].reshape(2, 4) for name, values in inputs.items()}
    lists |= {"joined": np.where(mask, lists["joined"], "pad"), "age": np.where(mask, lists["age"], np.inf)}
    result = session.run("rank_masked", {**lists, "mask": mask})
    assert set(result) == {"score", "rank"}
    np.testing.assert_allclose(result["score"], scores[:8].reshape(2, 4) * mask, atol=1e-5)
    assert result["rank"].tolist() == [
        [0, 1 + (scores[3] > scores[1]), 0, 1 + (scores[1] > scores[3])],
        [0] * 4,
    ]


@pytest.mark.parametrize(
    ("lengths", "message"), [([3], "between 0 and"), ([-1], "between"), ([1, 1], "one length")]
)
def test_wrong_lengths_are_refused(session, inputs, lengths, message):
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        rank_lists(session, inputs, [[0, 1]], lengths)


@pytest.mark.parametrize("short", [["age"], ["class_2", "joined", "note"]])
def test_a_short_column_is_not_broadcast(session, inputs, short):
    with pytest.raises(
        tf.errors.InvalidArgumentError, match=r"must be of one size|Shapes of all inputs must"
    ):
        session.run("serving_default", inputs | {name: inputs[name][:1] for name in short})


def test_the_graph_refuses_extra_axes_where_nothing_else_checks(version, inputs):
    probe = Probe("serving_default", {name: values[:2, None] for name, values in inputs.items()}, {})
    with pytest.raises(ExportError, match="this many axes"), CleanProcess() as process:
        process.run(version, [probe]).result()


def test_examples_use_the_columns_own_names_and_may_leave_values_out(session, ranker, people):
    example = tf.train.Example()
    example.features.feature["âge"].float_list.value.append(41)
    example.features.feature["class"].bytes_list.value.append(b" NURSE")
    frame = pd.DataFrame([{"âge": 41, "class": "Nurse"}], columns=people.columns)
    served = session.run("score_examples", {"examples": np.array([example.SerializeToString()], object)})
    np.testing.assert_allclose(served["score"], ranker.predict(frame), atol=1e-5)


def test_warm_up_covers_every_signature_with_made_up_rows(version, session, people):
    records = tf.data.TFRecordDataset(str(version / "assets.extra/tf_serving_warmup_requests"))
    requests = [PredictionLog.FromString(record.numpy()).predict_log.request for record in records]
    for request in requests:
        inputs = {name: tf.make_ndarray(tensor) for name, tensor in request.inputs.items()}
        outputs = session.run(request.model_spec.signature_name, inputs)
        assert len({len(values) for values in [*inputs.values(), *outputs.values()]}) == 1, "cannot batch"
    signatures = {request.model_spec.signature_name for request in requests}
    assert signatures == set(session.signatures) - {"__saved_model_init_op"}

    rows = {name: tf.make_ndarray(tensor) for name, tensor in requests[0].inputs.items()}
    assert np.isnan(rows["age"]).any()
    assert b"an unseen category" in rows["class_2"]
    assert not {text.decode() for text in rows["note"]} & set(people["note"])
    assert not np.isin(rows["Hours-Per-Week"], people["Hours-Per-Week"].astype(np.float32)).any()


def test_the_schema_is_sent_only_to_callers_who_lack_it(version, session):
    text = (version / "assets.extra/schema.json").read_bytes()
    digests = np.array(["", hashlib.sha256(text).hexdigest()], object)
    assert session.run("schema", {"known_digest": digests})["schema"].tolist() == [text, b""]


def test_card_and_example_are_shipped(version, session):
    assert (version / "assets.extra/model_card.md").read_text("utf-8") == "# Card\n\nnDCG 0.9 ± 0.1\n"
    text = (version / "assets.extra/example_request.json").read_text()
    first, _ = json.loads(text, parse_constant=pytest.fail)["instances"]
    assert set(first) == set(session.signatures["serving_default"].inputs)


@pytest.mark.slow
def test_a_classifier_answers_in_the_users_labels(people, tmp_path):
    model = AdversarialClassifier(Schema.infer(people[["âge", "sex", "grade"]], Task("grade", "sex")))
    version = publish(model, tmp_path)
    served = PublishedModel(version).probabilities(people)
    pd.testing.assert_frame_equal(served, model.predict_probabilities(people), atol=1e-5)
    classes = SignatureSession(version).run("probabilities", {"age": np.float32([30, 40])})["classes"]
    assert classes.tolist() == [[label.encode() for label in served.columns]] * 2
    assert set(served.columns) == {"red", "green", "blue"}
    assert json.loads((version / "assets.extra/model_card.json").read_text())["method"] == "classifier"


@pytest.mark.slow
@pytest.mark.filterwarnings('ignore:In "grade", "red" is positive')
def test_the_card_says_what_selected_means_where_high_is_bad(people, tmp_path):
    schema = Schema.infer(
        people[["âge", "sex", "grade"]], Task("grade", "sex", positive="red", high_is_bad=True)
    )
    version = publish(CorrectionRanker(schema), tmp_path)
    assert "declined" in json.loads((version / "assets.extra/model_card.json").read_text())["high_is_bad"]


@pytest.mark.slow
def test_corrections_are_served_by_column(people, tmp_path):
    frame = people[["âge", "class", "sex", "hired"]]
    model = CorrectionRanker(Schema.infer(frame, Task("hired", "sex")))
    for weight in model.trainable_weights:
        weight.assign(np.random.default_rng(0).normal(0, 0.3, weight.shape).astype(np.float32))
    served = PublishedModel(publish(model, tmp_path)).corrections(frame)
    assert served["âge"].abs().max() > 0.01
    pd.testing.assert_frame_equal(served, model.corrections(frame), atol=1e-4)


@needs_gpu_build
def test_every_numeric_op_has_a_gpu_kernel(version):
    assert ops_without_gpu_kernel(version) == []


@needs_gpu_build
def test_an_op_without_a_gpu_kernel_is_found(tmp_path):
    median = tf.function(lambda x: tf.raw_ops.NthElement(input=tf.tanh(x), n=1))
    tf.saved_model.save(tf.Module(), str(tmp_path), median.get_concrete_function(tf.TensorSpec([3])))
    assert ops_without_gpu_kernel(tmp_path) == ["NthElement"]


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        (["Age", "a.b", "a/b/c", "1st", "Class"], ["Age", "a.b", "a/b/c", "1st", "Class"]),
        (["Age", "age", "a-b", "a_b"], ["Age", "age_2", "a-b", "a_b_2"]),
        (["net pay", "net_pay"], ["net_pay_2", "net_pay"]),
        (
            ["_x", "self", "None", "年齢", "職業", "km/"],
            ["x", "self_2", "None_2", "column", "column_2", "km"],
        ),
    ],
)
def test_names_stay_where_tensorflow_allows_it(columns, expected):
    assert list(choose_input_names(columns, [])[0].values()) == expected


@given(columns=st.lists(st.text("aA1_-./ é>", min_size=1, max_size=3), min_size=1, max_size=12, unique=True))
def test_tensorflow_keeps_every_chosen_name(columns):
    names, (length_input,) = choose_input_names(columns, columns[:1])
    specs = {name: tf.TensorSpec([None], name=name) for name in [*names.values(), length_input]}
    function = tf.function(lambda **inputs: 0, autograph=False).get_concrete_function(**specs)
    assert len(specs) == len(columns) + 1
    assert {tensor.op.name for tensor in function.inputs} == set(specs)
