"""Everything that a model does without labels."""

from collections.abc import Callable, Iterable, Mapping
from operator import itemgetter
from typing import Any

import keras
import numpy as np
import pandas as pd
import tensorflow as tf

from tf_fair import _compat
from tf_fair._checks import check_count
from tf_fair.budgets._rule import Rule
from tf_fair.budgets._selection import Selection
from tf_fair.data._frames import Frame, as_frame
from tf_fair.errors import InputError
from tf_fair.layers import CorrectionEncoder
from tf_fair.layers._table_input import Prepared
from tf_fair.layers._weights import add_weight
from tf_fair.models._network import Network
from tf_fair.training._batch import Step
from tf_fair.training._inputs import Data, read_features, read_weights
from tf_fair.training._loop import any_length, with_autograph
from tf_fair.training._rows import Columns

_ROWS_PER_CALL = 16_384


class ScoringModel(Network):
    """Runs `call` over a user's data. `FairModel` documents the arguments."""

    def __init__(self, *network: Any, selection: Selection | None, **options: Any) -> None:
        super().__init__(*network, **options)
        if selection is not None and self.is_classifier:
            raise InputError("A classifier makes its own decisions. Leave out --top-share and --top-k.")
        self.selection, self._thresholds = selection, None
        if selection is not None and self.schema.task.query is None:
            self._thresholds = add_weight(
                self, "thresholds", np.zeros(len(selection.titles)), trainable=False
            )
        _compat.untracked(self, "_traced", {})

    @property
    def thresholds(self) -> np.ndarray:
        """For each cut, the score from which a row is selected. Empty without cuts, and with queries."""
        return np.zeros(0, np.float32) if self._thresholds is None else self._thresholds.numpy()

    def set_thresholds(self, x: Data) -> None:
        """Places each threshold so that its share of `x` is selected. `fit` does so for the training rows.

        `x` needs no labels. A table's weight column counts, if the task names one.
        """
        if self._thresholds is None:
            raise InputError("Only a model with `top_share` or `top_k`, and without queries, has thresholds.")
        self._place_thresholds(self._compute("score", x), read_weights(self.schema, x))

    def _place_thresholds(self, scores: np.ndarray, weights: np.ndarray | None) -> None:
        if not len(scores):
            raise InputError("Thresholds cannot be set from a table without rows.")
        if self.selection is not None and self._thresholds is not None:
            self._thresholds.assign(
                np.array(Rule.fit(self.selection, scores, weights).thresholds, np.float32)
            )

    def serve(self, inputs: Mapping[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        """An export's `score`, `representation`, and any `selected`, `probabilities` and `corrections`."""
        return self._results(self._as_called(inputs))

    def predict(
        self,
        x: Data,
        batch_size: int | None = None,
        verbose: Any = 0,
        steps: int | None = None,
        callbacks: Iterable[keras.callbacks.Callback] | None = None,
    ) -> np.ndarray:
        """One score per row; a higher score ranks earlier. `x` needs the feature columns alone.

        Padded lists give `[lists, items]`, with 0 for padding. `steps` limits a dataset's batches.
        """
        columns, is_item = read_features(self.schema, first_batches(x, steps))
        inputs = columns if self._overrides("predict_step") else self._as_called(columns)
        hooks = keras.callbacks.CallbackList(list(callbacks or ()), model=self, verbose=0)
        hooks.on_predict_begin()
        scores = self._in_chunks(
            "predict", lambda rows, seed: self.predict_step(rows), inputs, batch_size, hooks=hooks
        )
        hooks.on_predict_end()
        return tf.nest.map_structure(lambda values: _into_lists(values, is_item), scores)

    def predict_step(self, data: Any) -> Any:
        return self(data, training=False)

    def predict_on_batch(self, x: Data) -> np.ndarray:
        return self.predict(x)

    def compare(self, first: Data, second: Data) -> np.ndarray:
        """The verdict on each pair of rows, from -1 to 1: positive if the first ranks higher."""
        scores = self.predict(first), self.predict(second)
        if len(scores[0]) != len(scores[1]):
            raise InputError(
                f"`compare` pairs rows by position, but got {len(scores[0]):,} and {len(scores[1]):,} rows."
            )
        return np.tanh(scores[0] - scores[1])

    def represent(self, x: Data, *, seed: int | None = None) -> np.ndarray:
        """The encoder's output, `[rows, representation_width]`. Fresh noise is sampled, from `seed`."""
        if seed is not None:
            check_count("seed", seed, least=0)
        return self._compute("representation", x, noise_seed=self.seed if seed is None else seed)

    def predict_probabilities(self, x: Data) -> pd.DataFrame:
        """A classifier's probabilities, with one column for each of the user's own labels."""
        if not self.is_classifier:
            raise InputError(
                f"`{type(self).__name__}` ranks and has no classes. Use `predict` for its scores."
            )
        columns = list(self.schema.label.classes)
        return pd.DataFrame(self._compute("probabilities", x), index=index_of(x), columns=columns)

    def predict_labels(self, x: Data) -> pd.Series:
        """A classifier's most probable label for each row, as the user's table spells it."""
        probabilities = self.predict_probabilities(x)
        labels = probabilities.columns[probabilities.to_numpy().argmax(axis=1)]
        return pd.Series(labels, probabilities.index, name=self.schema.label.name)

    @property
    def correction_names(self) -> list[str]:
        """What `corrections` applies to; empty unless the encoder is a `CorrectionEncoder`."""
        return self.encoder.correction_names if isinstance(self.encoder, CorrectionEncoder) else []

    def corrections(self, x: Data) -> pd.DataFrame:
        """What was added to each row: in a numeric column's own units, or to a category's 0/1 indicator."""
        if not self.correction_names:
            raise InputError("This model makes no corrections: its encoder is not a `CorrectionEncoder`.")
        return pd.DataFrame(self._compute("corrections", x), index=index_of(x), columns=self.correction_names)

    def mean_corrections(self, frame: Frame) -> pd.DataFrame:
        """Each group's mean correction. `frame` needs the sensitive columns too."""
        frame = as_frame(frame)
        codes = self.schema.group_codes(frame)
        means = self.corrections(frame)[codes >= 0].groupby(codes[codes >= 0]).mean()
        return means.rename(index=dict(enumerate(self.schema.groups))).rename_axis("group")

    def _results(self, inputs: Prepared | Columns, seed: tf.Tensor | None = None) -> dict[str, tf.Tensor]:
        scores = tf.reshape(self(Step(inputs, None, seed), training=False), [-1])
        features, representation, logits = self._latest_parts()
        results = self.head.results(logits) | {"score": scores, "representation": representation}
        if self._thresholds is not None:
            results["selected"] = scores >= self._thresholds[0]
        if self.correction_names:
            results["corrections"] = self.encoder.corrections(features)
        return results

    def _compute(self, output: str, x: Data, *, noise_seed: int | None = None) -> np.ndarray:
        inputs = self._as_called(read_features(self.schema, x)[0])
        return self._run((output,), inputs, noise_seed=noise_seed)[output]

    def _run(
        self,
        outputs: tuple[str, ...],
        inputs: Prepared | Columns,
        *,
        batch_size: int | None = None,
        noise_seed: int | None = None,
    ) -> dict[str, np.ndarray]:
        """The named results for any number of rows."""
        sampled = noise_seed is not None and self.noise_layer is not None

        def compute(chunk: Prepared | Columns, seed: tf.Tensor) -> dict[str, tf.Tensor]:
            results = self._results(chunk, seed if sampled else None)
            return {name: results[name] for name in outputs}

        return self._in_chunks((outputs, sampled), compute, inputs, batch_size, seed=noise_seed or 0)

    def _in_chunks(
        self,
        key: Any,
        compute: Callable[[Any, tf.Tensor], Any],
        inputs: Prepared | Columns,
        batch_size: int | None,
        *,
        seed: int = 0,
        hooks: keras.callbacks.CallbackList | None = None,
    ) -> Any:
        """Runs `compute` on some rows at a time, so that memory stays bounded, and joins what it gives."""
        if batch_size is not None:
            check_count("batch_size", batch_size)
        function = self._trace(key, compute, [any_length(inputs), tf.TensorSpec([2], tf.int64)])
        size, count, chunks = batch_size or _ROWS_PER_CALL, len(tf.nest.flatten(inputs)[0]), []
        for number, start in enumerate(range(0, max(count, 1), size)):
            chunk = (
                inputs
                if count <= size
                else tf.nest.map_structure(itemgetter(slice(start, start + size)), inputs)
            )
            if hooks:
                hooks.on_predict_batch_begin(number)
            chunks.append(function(chunk, tf.constant([seed, start], tf.int64)))
            if hooks:
                hooks.on_predict_batch_end(number, {"outputs": chunks[-1]})
        return tf.nest.map_structure(lambda *parts: np.concatenate([part.numpy() for part in parts]), *chunks)

    def _trace(self, key: Any, function: Callable[..., Any], signature: list[Any]) -> Callable[..., Any]:
        if self.run_eagerly:
            return function
        if key not in self._traced:
            if self._overrides("call", "predict_step", "test_step", "compute_loss"):
                function = with_autograph(function)
            # A concrete function, since TensorFlow takes one trace per model for a retracing fault and warns.
            self._traced[key] = tf.function(function, autograph=False).get_concrete_function(*signature)
        return self._traced[key]


def index_of(x: Data) -> pd.Index | None:
    return x.index if isinstance(x, pd.DataFrame) else None


def first_batches(x: Data, steps: int | None) -> Data:
    if steps is None:
        return x
    if not isinstance(x, tf.data.Dataset):
        raise InputError("`steps` counts a dataset's batches. To use part of a table, pass that part.")
    return x.take(steps)


def _into_lists(values: np.ndarray, is_item: np.ndarray | None) -> np.ndarray:
    if is_item is None:
        return values
    padded = np.zeros((*is_item.shape, *values.shape[1:]), values.dtype)
    padded[is_item] = values
    return padded
