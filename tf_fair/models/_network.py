"""The one forward pass: input layer, optional noise, encoder and head."""

import os
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import keras
import tensorflow as tf

from tf_fair import _compat
from tf_fair.data import Schema
from tf_fair.data._messages import listing
from tf_fair.errors import InputError
from tf_fair.layers import CurveEncoder, NoiseLayer, TableInput
from tf_fair.layers._schema_encoder import SchemaEncoder
from tf_fair.layers._table_input import MAX_WORDS, Prepared
from tf_fair.layers._word_vectors import read_word_vectors
from tf_fair.models._heads import ClassificationHead, Head
from tf_fair.training._batch import Step
from tf_fair.training._padding import MASK, in_one_form, is_padded, spread_over_items
from tf_fair.training._rows import Columns


class _Pass(threading.local):
    """What the latest call was given and made besides its scores, as Keras keeps a call's `losses`."""

    step = Step(None, None, None)
    training = is_nested = is_running = False
    parts: tuple[tf.Tensor, tf.Tensor, tf.Tensor] | None = None
    penalties: Mapping[str, tf.Tensor] = {}


class Network(keras.Model):
    """From raw columns to scores. `FairModel` documents the arguments."""

    method: ClassVar[str] = "custom"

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
        self.run_eagerly = None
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
        if schema.directions:
            if (
                not isinstance(encoder, CurveEncoder)
                or encoder.schema.directions != schema.directions
                or head.hidden.hidden_units
                or schema.label.kind == "nominal"
            ):
                raise InputError(
                    f"`{self.method}` cannot guarantee that the score follows {listing(schema.directions)} "
                    "with these settings. Use `direct-ranker` or `constrained` with hidden layers, an "
                    "ordered label and no `noise` or `encoder`, or leave out --increasing and --decreasing."
                )
            head.rising = True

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
        _compat.untracked(self, "_pass", _Pass())

    def __call__(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        """Notes what `call` needs besides columns, so that an override of it need not pass that on."""
        current = self._pass
        current.step = inputs if isinstance(inputs, Step) else Step(inputs, None, None)
        current.training = bool(args[0] if args else kwargs.get("training"))
        current.is_nested, current.is_running, current.parts = _compat.is_inside_a_layer(), True, None
        try:
            if isinstance(current.step.inputs, Prepared):
                # Only our own `call` gets these, and Keras's wrapping would double the time to trace it.
                return self.call(current.step.inputs, *args, **kwargs)  # type: ignore[arg-type]
            return super().__call__(current.step.inputs, *args, **kwargs)
        finally:
            current.is_running = False

    def call(self, inputs: Mapping[str, tf.Tensor], training: bool | None = None) -> tf.Tensor:
        """Raw columns, as `schema.inputs` gives them, to scores: `[rows]`, or `[lists, items]` for such.

        Training, `predict`, `serve` and the export all come through here, with `[rows]` columns.
        """
        return self._score(inputs, training)

    @property
    def is_classifier(self) -> bool:
        return isinstance(self.head, ClassificationHead)

    def _overrides(self, *names: str) -> bool:
        """Whether a user's subclass has its own form of any of these methods."""
        return any(not getattr(type(self), name).__module__.startswith("tf_fair.") for name in names)

    def _as_called(self, columns: Mapping[str, tf.Tensor]) -> Prepared | Columns:
        """A user's `call` may read the raw columns. Ours can start from what XLA is able to take."""
        return dict(columns) if self._overrides("call") else self.table_input.prepare(columns)

    @tf.autograph.experimental.do_not_convert
    def _score(self, inputs: Any, training: bool | None) -> tf.Tensor:
        current = self._pass
        step = current.step if current.is_running else Step(inputs, None, None)
        training = current.is_running and current.training if training is None else training
        if training and step.batch is None:
            training = self._may_train_from_outside(is_nested=current.is_running and current.is_nested)
        is_item = None
        if not isinstance(inputs, Prepared):
            inputs, is_item = self._flat(inputs)
            inputs = self.table_input.prepare(inputs)
        current.parts = self._forward(inputs, training=bool(training), seed=step.seed)
        scores = self.head.results(current.parts[2])["score"]
        return scores if is_item is None else tf.where(is_item, tf.reshape(scores, tf.shape(is_item)), 0.0)

    def _may_train_from_outside(self, *, is_nested: bool) -> bool:
        """For `training=True` from anything but our own `fit`."""
        return self.trainable

    def _flat(self, inputs: Mapping[str, tf.Tensor]) -> tuple[Columns, tf.Tensor | None]:
        """`[rows]` columns and, if they came with two axes, which places in them hold an item."""
        inputs = in_one_form(inputs)
        columns = {column.name: tf.convert_to_tensor(inputs[column.name]) for column in self.schema.features}
        if all(values.shape.rank != 2 for values in columns.values()):
            return columns, None
        if any(map(is_padded, columns.values())):
            columns = spread_over_items(columns)
        is_item = tf.ones(tf.shape(next(iter(columns.values()))), tf.bool)
        if MASK in inputs and MASK not in columns:
            is_item &= tf.cast(inputs[MASK], tf.bool)
        return {name: tf.reshape(values, [-1]) for name, values in columns.items()}, is_item

    def _latest_parts(self) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """The latest call's `_forward`, or a fresh one if a user's `call` did not use ours."""
        current = self._pass
        if current.parts is None:
            prepared = self.table_input.prepare(current.step.inputs)
            current.parts = self._forward(prepared, training=current.training, seed=current.step.seed)
        return current.parts

    def _forward(
        self, prepared: Prepared, *, training: bool = False, seed: tf.Tensor | None = None
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """The encoder's input, the representation and the logits."""
        features = self.table_input.expand(prepared)
        if self.noise_layer is not None:
            features = self.noise_layer(features, training=training, seed=seed)
        representation = self.encoder(features, training=training)
        return features, representation, self.head(representation)
