"""Runs a model over any number of rows: traced once, and a chunk at a time so that memory stays bounded."""

from collections.abc import Callable, Hashable, Iterable
from operator import itemgetter
from typing import TYPE_CHECKING

import keras
import numpy as np
import tensorflow as tf

from tf_fair._checks import check_count
from tf_fair.layers._table_input import Prepared
from tf_fair.training._batch import Step
from tf_fair.training._callbacks import callback_list
from tf_fair.training._inputs import Data, read_features
from tf_fair.training._loop import Graph, any_length, with_autograph
from tf_fair.training._rows import Columns

if TYPE_CHECKING:
    from tf_fair.models._base import FairModel

_ROWS_PER_CALL = 16_384


class Predictor:
    """Keeps a model's inference graphs. `results` gives all of the model's outputs for a step."""

    def __init__(self, model: "FairModel", results: Callable[[Step], Columns]) -> None:
        self.model, self.results = model, results
        self.graphs: dict[Hashable, Graph] = {}

    def inputs_for(self, columns: Columns) -> Prepared | Columns:
        """An overridden `call` may read the raw columns. The inherited one starts from numbers."""
        return dict(columns) if self.model.overrides("call") else self.model.table_input.prepare(columns)

    def predict(
        self,
        x: Data,
        batch_size: int | None,
        verbose: int | str,
        callbacks: Iterable[keras.callbacks.Callback],
    ) -> np.ndarray:
        columns, is_item = read_features(self.model.schema, x)
        inputs = columns if self.model.overrides("predict_step") else self.inputs_for(columns)
        step = self.trace("predict", self.model.predict_step, [any_length(inputs)])
        chunks, outputs = _chunks(inputs, batch_size), []
        hooks = callback_list(self.model, callbacks, verbose, steps=len(chunks))
        hooks.on_predict_begin()
        for number, chunk in enumerate(chunks):
            hooks.on_predict_batch_begin(number)
            outputs.append(step(chunk))
            hooks.on_predict_batch_end(number, {"outputs": outputs[-1]})
        hooks.on_predict_end()
        return tf.nest.map_structure(lambda *parts: _into_lists(np.concatenate(parts), is_item), *outputs)

    def output(self, name: str, x: Data, *, noise_seed: int | None = None) -> np.ndarray:
        inputs = self.inputs_for(read_features(self.model.schema, x)[0])
        return self.outputs((name,), inputs, noise_seed=noise_seed)[name]

    def outputs(
        self,
        names: tuple[str, ...],
        inputs: Prepared | Columns,
        *,
        batch_size: int | None = None,
        noise_seed: int | None = None,
    ) -> dict[str, np.ndarray]:
        is_noisy = noise_seed is not None and self.model.noise_layer is not None

        def compute(chunk: Prepared | Columns, seed: tf.Tensor) -> Columns:
            results = self.results(Step(chunk, seed=seed if is_noisy else None))
            return {name: results[name] for name in names}

        graph = self.trace((names, is_noisy), compute, [any_length(inputs), tf.TensorSpec([2], tf.int64)])
        parts = [
            graph(chunk, tf.constant([noise_seed or 0, number * _ROWS_PER_CALL], tf.int64))
            for number, chunk in enumerate(_chunks(inputs, batch_size))
        ]
        return {name: np.concatenate([part[name] for part in parts]) for name in names}

    def trace(self, key: Hashable, function: Graph, signature: Iterable[object]) -> Graph:
        """`function` as a graph, which is kept under `key`."""
        if self.model.run_eagerly:
            return function
        if key not in self.graphs:
            if self.model.overrides("call", "predict_step", "test_step", "compute_loss"):
                function = with_autograph(function)
            # A concrete function, since TensorFlow takes one trace per model for a retracing fault and warns.
            self.graphs[key] = tf.function(function, autograph=False).get_concrete_function(*signature)
        return self.graphs[key]


def _chunks(inputs: Prepared | Columns, batch_size: int | None) -> list[Prepared | Columns]:
    size, rows = _ROWS_PER_CALL if batch_size is None else batch_size, len(tf.nest.flatten(inputs)[0])
    check_count("batch_size", size)
    if rows <= size:
        return [inputs]
    return [tf.nest.map_structure(itemgetter(slice(row, row + size)), inputs) for row in range(0, rows, size)]


def _into_lists(values: np.ndarray, is_item: np.ndarray | None) -> np.ndarray:
    if is_item is None:
        return values
    padded = np.zeros((*is_item.shape, *values.shape[1:]), values.dtype)
    padded[is_item] = values
    return padded
