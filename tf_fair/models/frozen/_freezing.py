"""Saves a fitted model, a user's or ours, as a graph from raw columns to scores."""

import tempfile
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import keras
import pandas as pd
import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from tf_fair.data import Task, VectorColumn
from tf_fair.data.schema._columns import Column
from tf_fair.errors import InputError
from tf_fair.export._graph_checks import unservable_ops
from tf_fair.layers._raw_columns import Missing, read_numbers, read_vectors
from tf_fair.layers._raw_texts import is_among, trimmed
from tf_fair.models._base import FairModel
from tf_fair.models.frozen._columns import read_columns
from tf_fair.models.frozen._feeds import Inputs
from tf_fair.models.frozen._model import FrozenModel, ScoringGraph, resources_of, specs_of
from tf_fair.models.frozen._wiring import Wiring, check_roles
from tf_fair.serving._layout import SAVED_MODEL_FILE


def freeze(
    model: keras.Model | FrozenModel, frame: pd.DataFrame, task: Task, *, inputs: Inputs, use_group: bool
) -> ScoringGraph:
    """The model as it is now, which is left unchanged. `frame` shows what its columns hold."""
    if isinstance(model, FairModel | FrozenModel):
        if inputs is not None:
            raise InputError("A tf-fair model knows its columns. Leave `inputs` out.")
        columns = model.schema.features
        check_roles(columns, replace(task, increasing=(), decreasing=()), use_group)
        return _saved(
            lambda raw: model.serve(raw)["score"], model.lookup_tables, columns, model.closed_columns, task
        )
    if not isinstance(model, keras.Model):
        raise InputError(
            f"Expected a fitted Keras model, not {type(model).__name__}. For any other scorer, put its "
            "scores in a column and name that in `adjust` or `audit_scores`."
        )
    return freeze_wired(Wiring.of(model, frame, task, inputs), frame, task, use_group)


def freeze_wired(wiring: Wiring, frame: pd.DataFrame, task: Task, use_group: bool) -> ScoringGraph:
    wiring = wiring.for_scoring()
    check_roles(wiring.columns, task, use_group)
    closed = wiring.closed_columns(read_columns(wiring.columns, frame, task))
    return _saved(wiring.scores, resources_of(wiring.model), wiring.columns, closed, task)


def _saved(
    scorer: Callable[[Mapping[str, tf.Tensor]], tf.Tensor],
    tables: Collection[object],
    columns: Sequence[Column],
    closed: Sequence[str],
    task: Task,
) -> ScoringGraph:
    """The SavedModel holds only the variables that scoring reads."""
    missing, specs = Missing(task.missing), list(specs_of(columns).values())

    def score(values: list[tf.Tensor]) -> tf.Tensor:
        return scorer(
            {one.name: _as_read(one, raw, missing) for one, raw in zip(columns, values, strict=True)}
        )

    root = tf.Module()
    root.score = tf.function(score, input_signature=[specs])
    root.weights, root.tables = list(root.score.get_concrete_function().variables), list(tables)
    signature = tf.function(
        lambda *values: {"score": root.score(list(values))}, input_signature=specs, autograph=False
    )
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    with tempfile.TemporaryDirectory() as folder:
        try:
            tf.saved_model.save(root, folder, signatures=signature, options=options)
        except (AssertionError, TypeError, ValueError) as error:
            raise InputError(f"The model cannot be saved as a SavedModel: {error}") from error
        _unpin(Path(folder))
        if faults := unservable_ops(folder):
            raise InputError(f"The model cannot be served: {'; '.join(faults)}.")
        return ScoringGraph(Path(folder), columns, closed)


def _unpin(folder: Path) -> None:
    """Keras pins its lookups to a device, and a server must be free to choose one."""
    path = folder / SAVED_MODEL_FILE
    saved = SavedModel.FromString(path.read_bytes())
    for function in saved.meta_graphs[0].graph_def.library.function:
        for node in function.node_def:
            node.ClearField("device")
    path.write_bytes(saved.SerializeToString(deterministic=True))
    (folder / "fingerprint.pb").unlink(missing_ok=True)  # It is optional, and would now be wrong.


@tf.autograph.experimental.do_not_convert
def _as_read(column: Column, values: tf.Tensor, missing: Missing) -> tf.Tensor:
    """What `Schema.inputs` does to a table, done again for a request that did not pass through it."""
    if isinstance(column, VectorColumn):
        return read_vectors(values, column.name, column.length)
    if values.dtype != tf.string:
        return read_numbers(values[None], [column.name], missing.numbers)[0]
    return tf.where(is_among(trimmed(values), missing.declared), "", values) if missing.declared else values
