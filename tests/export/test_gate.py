"""Exports that are broken on purpose. Each works in the process that made it."""

import subprocess

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from tf_fair.errors import ExportError
from tf_fair.export import _gate, _signatures, publish, unservable_ops
from tf_fair.export._probes import Probe
from tf_fair.models import DirectRanker

needs_library = pytest.mark.skipif(not _gate.find_loader_library(), reason="this wheel has no C++ library")


def through_python(scores):
    return tf.reshape(tf.numpy_function(np.negative, [scores], tf.float32), [-1])


def with_noise(scores):
    return scores + 1e-9 * tf.random.normal(tf.shape(scores))


def with_stateless_noise(scores):
    return scores + tf.random.stateless_uniform(tf.shape(scores), [1, 2])


def through_xla(scores):
    return tf.function(tf.tanh, jit_compile=True, autograph=False)(scores)


def pinned(scores):
    with tf.device("/CPU:0"):
        return tf.tanh(scores)


def centred_on_the_batch(scores):
    return scores - tf.reduce_mean(scores)


def not_a_number(scores):
    return scores * np.nan


def altered(schema, change):
    class Altered(DirectRanker):
        def serve(self, inputs):
            outputs = super().serve(inputs)
            return outputs | {"score": change(outputs["score"])}

    return Altered(schema, hidden_units=(2,))


def served(folder, probe):
    with _gate.CleanProcess() as process:
        return process.run(folder, [probe]).result()[0]


def save_function(folder, function):
    signature = tf.function(lambda x: {"score": function(x)}, autograph=False)
    tf.saved_model.save(
        tf.Module(), str(folder), signature.get_concrete_function(tf.TensorSpec([None], name="x"))
    )
    return folder


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (through_python, "calls Python"),
        (centred_on_the_batch, "depends on the other rows"),
        (not_a_number, "not finite"),
    ],
)
def test_a_broken_model_is_refused_and_leaves_nothing(small_schema, tmp_path, change, message):
    with pytest.raises(ExportError, match=message):
        publish(altered(small_schema, change), tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_an_export_with_other_weights_than_the_models_is_refused(small_schema, tmp_path, monkeypatch):
    save, other = _signatures.save, DirectRanker(small_schema, seed=1)
    monkeypatch.setattr(_signatures, "save", lambda _, *arguments: save(other, *arguments))
    with pytest.raises(ExportError, match="`score` of the signature `serving_default` differs"):
        publish(DirectRanker(small_schema, seed=0), tmp_path)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (with_noise, "random"),
        (with_stateless_noise, "random"),
        (through_xla, "XLA"),
        (pinned, "pinned to /device:CPU:0"),
        (lambda x: tf.cond(x[0] > 0, lambda: with_noise(x), lambda: x), "random"),
    ],
)
def test_unservable_ops_are_named(tmp_path, function, message):
    faults = unservable_ops(save_function(tmp_path, function))
    assert faults
    assert all(message in fault for fault in faults)


@pytest.mark.slow
@needs_library
@pytest.mark.parametrize(("function", "message"), [(through_python, "PyFunc"), (through_xla, "XLA")])
def test_the_loader_finds_what_the_scan_would(tmp_path, function, message):
    probe = Probe("serving_default", {"x": np.float32([1, 2])}, {})
    with pytest.raises(ExportError, match=message):
        served(save_function(tmp_path, function), probe)


@needs_library
def test_a_variable_that_only_python_would_restore_is_found(tmp_path):
    """The C++ loader ignores the object graph, and restores only what the saver lists."""
    root = tf.Module()
    root.weight = tf.Variable(2.0)
    function = tf.function(lambda x: {"score": x * root.weight}, autograph=False)
    tf.saved_model.save(root, str(tmp_path), function.get_concrete_function(tf.TensorSpec([None], name="x")))
    saved = SavedModel.FromString((tmp_path / "saved_model.pb").read_bytes())
    saved.meta_graphs[0].saver_def.restore_op_name = "NoOp"
    (tmp_path / "saved_model.pb").write_bytes(saved.SerializeToString())

    assert tf.saved_model.load(str(tmp_path)).signatures["serving_default"](x=tf.ones(1))["score"] == 2
    with pytest.raises(ExportError, match="Could not find variable"):
        served(tmp_path, Probe("serving_default", {"x": np.float32([1])}, {}))


@pytest.mark.slow
@pytest.mark.parametrize("native", [pytest.param(True, marks=needs_library), False])
def test_both_routes_run_without_tf_fair(tmp_path, monkeypatch, native):
    logs, communicate = [], subprocess.Popen.communicate

    def keep_log(*arguments):
        output, log = communicate(*arguments)
        logs.append(log)
        return output, log

    save_function(tmp_path, lambda x: tf.strings.as_string(2 * x, precision=1))
    monkeypatch.setattr(subprocess.Popen, "communicate", keep_log)
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    if not native:
        monkeypatch.setattr(_gate, "find_loader_library", lambda: None)
    outputs = served(tmp_path, Probe("serving_default", {"x": np.float32([1, 4])}, {}))
    assert outputs["score"].tolist() == ["2.0", "8.0"]
    imported = {line.rpartition("|")[2].strip() for line in logs[0].splitlines()}
    assert imported & {"tf_fair", "tensorflow"} == (set() if native else {"tensorflow"})
