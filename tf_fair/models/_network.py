"""The half of a model that scores: input layer, optional noise, encoder and head."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import keras
import numpy as np
import pandas as pd
import tensorflow as tf

from tf_fair import _compat
from tf_fair._checks import check_count
from tf_fair.data import Schema, match_groups
from tf_fair.errors import InputError
from tf_fair.layers import (
    MAX_WORDS,
    CorrectionEncoder,
    NoiseLayer,
    Prepared,
    SchemaEncoder,
    TableInput,
    read_word_vectors,
)
from tf_fair.models._heads import ClassificationHead, Head
from tf_fair.training import Data, any_length, as_prepared

_ROWS_PER_CALL = 16_384


class ScoringModel(keras.Model):
    """Everything that a model does without labels. `FairModel` documents the arguments."""

    def __init__(
        self,
        schema: Schema,
        encoder: keras.layers.Layer,
        head: Head,
        *,
        noise: str | None,
        word_vectors: str | os.PathLike[str] | None,
        word_dimensions: int,
        train_words: bool,
        seed: int,
        name: str,
    ) -> None:
        super().__init__(name=name, autocast=False)
        self.schema, self.seed = schema, seed
        scaling = encoder.scaling if isinstance(encoder, SchemaEncoder) else "quantile"
        if noise and isinstance(encoder, SchemaEncoder):
            raise InputError("Corrections and flows answer in your columns' units, which `noise` would undo.")
        vectors = None
        if word_vectors is not None:
            vocabulary = tuple(TableInput(schema).vocabulary)
            if not vocabulary:
                raise InputError("`word_vectors` needs a text column. Name one with `--text`.")
            vectors = read_word_vectors(Path(word_vectors), vocabulary)
        self.table_input = TableInput(
            schema,
            scaling=scaling,
            word_dimensions=word_dimensions if vectors is None else vectors.shape[1],
            train_words=train_words and vectors is None,
            seed=seed,
            name="table_input",
        )
        if vectors is not None:
            self.table_input.word_vectors.assign(vectors)
        self.noise_layer = None if noise is None else NoiseLayer(noise, seed=seed, name="noise")
        self.encoder, self.head = encoder, head

        layout = self.table_input.layout
        widths = (
            len(layout.numeric),
            len(layout.numeric),
            len(layout.categorical),
            len(layout.text) * MAX_WORDS,
        )
        kinds = (tf.float32, tf.float32, tf.int32, tf.int32)
        one_row = Prepared(*(tf.zeros([1, width], kind) for width, kind in zip(widths, kinds, strict=True)))
        features, representation, _ = self._forward(one_row)
        self.feature_count, self.representation_width = int(features.shape[1]), int(representation.shape[1])
        self.built = True
        _compat.untracked(self, "_traced", {})

    def call(self, inputs: Mapping[str, tf.Tensor], training: bool | None = None) -> tf.Tensor:
        """Raw `[rows]` columns, as `schema.inputs` gives them, to `[rows]` scores."""
        _, _, logits = self._forward(self.table_input.prepare(inputs), training=bool(training))
        return self.head.results(logits)["score"]

    def serve(self, inputs: Mapping[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        """What an export returns: `score`, `representation`, and any `probabilities` and `corrections`."""
        results = self._results(self.table_input.prepare(inputs))
        return {name: values for name, values in results.items() if name != "logits"}

    def predict(self, x: Data, *, batch_size: int | None = None, verbose: Any = 0) -> np.ndarray:
        """One score per row; a higher score ranks earlier. `x` needs the feature columns alone."""
        return self._compute("score", x, batch_size=batch_size)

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

    @property
    def is_classifier(self) -> bool:
        return isinstance(self.head, ClassificationHead)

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

    def mean_corrections(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Each group's mean correction. `frame` needs the sensitive columns too."""
        task = self.schema.task
        codes = match_groups(frame, task.sensitive, self.schema.groups, pooled=task.protected is not None)
        means = self.corrections(frame)[codes >= 0].groupby(codes[codes >= 0]).mean()
        return means.rename(index=dict(enumerate(self.schema.groups))).rename_axis("group")

    def _forward(
        self, prepared: Prepared, *, training: bool = False, seed: tf.Tensor | None = None
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """The encoder's input, the representation and the logits."""
        features = self.table_input.expand(prepared)
        if self.noise_layer is not None:
            features = self.noise_layer(features, training=training, seed=seed)
        representation = self.encoder(features, training=training)
        return features, representation, self.head(representation)

    def _results(self, prepared: Prepared, seed: tf.Tensor | None = None) -> dict[str, tf.Tensor]:
        features, representation, logits = self._forward(prepared, seed=seed)
        results = self.head.results(logits) | {"representation": representation, "logits": logits}
        if self.correction_names:
            results["corrections"] = self.encoder.corrections(features)
        return results

    def _compute(
        self, output: str, x: Data, *, batch_size: int | None = None, noise_seed: int | None = None
    ) -> np.ndarray:
        prepared = as_prepared(self.table_input, x)
        return self._run((output,), prepared, batch_size=batch_size, noise_seed=noise_seed)[output]

    def _run(
        self,
        outputs: tuple[str, ...],
        prepared: Prepared,
        *,
        batch_size: int | None = None,
        noise_seed: int | None = None,
    ) -> dict[str, np.ndarray]:
        """The named results for any number of rows in bounded memory."""
        if batch_size is not None:
            check_count("batch_size", batch_size)
        sampled = noise_seed is not None and self.noise_layer is not None

        def compute(chunk: Prepared, seed: tf.Tensor) -> dict[str, tf.Tensor]:
            results = self._results(chunk, seed if sampled else None)
            return {name: results[name] for name in outputs}

        signature = [any_length(prepared), tf.TensorSpec([2], tf.int64)]
        function = self._trace((outputs, sampled), compute, signature)
        size, count = batch_size or _ROWS_PER_CALL, len(prepared.numbers)
        chunks = [
            function(
                prepared
                if count <= size
                else Prepared(*(values[start : start + size] for values in prepared)),
                tf.constant([noise_seed or 0, start], tf.int64),
            )
            for start in range(0, max(count, 1), size)
        ]
        return {name: np.concatenate([chunk[name].numpy() for chunk in chunks]) for name in outputs}

    def _trace(self, key: Any, function: Callable[..., Any], signature: list[Any]) -> Callable[..., Any]:
        if key not in self._traced:
            # A concrete function, since TensorFlow takes one trace per model for a retracing fault and warns.
            self._traced[key] = tf.function(function, autograph=False).get_concrete_function(*signature)
        return self._traced[key]


def index_of(x: Data) -> pd.Index | None:
    return x.index if isinstance(x, pd.DataFrame) else None
