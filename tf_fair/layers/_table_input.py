"""Raw columns to a feature vector, inside the graph."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from tf_fair._checks import check_count
from tf_fair.data import Schema, VectorColumn
from tf_fair.data._limits import MAX_WORDS
from tf_fair.data.schema._columns import Column
from tf_fair.layers._layout import Layout
from tf_fair.layers._raw_columns import (
    CategoryReader,
    Missing,
    WordReader,
    read_dates,
    read_numbers,
    read_vectors,
)
from tf_fair.layers._score_ranks import rank_log_odds
from tf_fair.layers._weights import add_weight, register

# Keeps a wild value from making a score NaN.
_SCALED_LIMIT = 50.0
_COLUMNS_PER_MATMUL = 32
# A vector has the variance of so many numbers. With more, a model overfits it. Stored models depend on this.
_VECTOR_WEIGHT = 2


class Prepared(NamedTuple):
    """Rows after the work that needs no weights. They are compact, and XLA can take them from here."""

    numbers: tf.Tensor  # [rows, numeric columns], NaN where missing
    quantiles: tf.Tensor  # the same shape, from 0 to 1
    categories: tf.Tensor  # [rows, categorical columns], -1 where unseen
    words: tf.Tensor  # [rows, text columns * MAX_WORDS], padded with 0
    vectors: tuple[tf.Tensor, ...] = ()  # for each column of vectors, its features


@register
class TableInput(keras.layers.Layer):
    """Turns a dict of raw `[rows]` columns, as `schema.inputs` gives them, into `[rows, features]`.

    A value that the task declares missing is missing here too. A missing number becomes the median, with a
    flag if training rows had missing numbers too. A category is one-hot, however `schema.inputs` would let it
    be spelt; an unseen one is all zeros. A text is the mean vector of its first 100 known words. A column of
    vectors is `[rows, length]`, and is standardised. A `ScoreColumn` becomes the log-odds of its rank.
    Infinity, a date that is not one and a vector of another length raise an error that names the column.

    Args:
        schema: Describes the columns.
        scaling: `"standard"`, `"minmax"`, or `"quantile"`, which gives each number both standardised and
            as its quantile among the training rows, so that skewed columns stay readable. `"knots"`
            is the same with its place among a `CurveEncoder`'s knots.
        word_dimensions: The length of a word vector.
        train_words: Whether word vectors learn. Turn it off for pre-trained ones.
        seed: Seeds the starting word vectors.
    """

    def __init__(
        self,
        schema: Schema,
        *,
        scaling: str = "quantile",
        word_dimensions: int = 16,
        train_words: bool = True,
        seed: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(autocast=False, **kwargs)
        check_count("word_dimensions", word_dimensions, most=4096)
        self.schema, self.scaling, self.seed = schema, scaling, seed
        self.word_dimensions, self.train_words = word_dimensions, train_words
        self.layout = Layout(schema, scaling)
        self._missing = Missing(schema.task.missing)
        self._categories = self._words = None
        if self.layout.categorical:
            self._categories = CategoryReader(self.layout.categories, self._missing.texts)
        if self.layout.text:
            self._words = WordReader(self.vocabulary, self._missing.texts)
            start = np.random.default_rng(seed).normal(0, 0.05, (len(self.vocabulary) + 1, word_dimensions))
            self.word_vectors = add_weight(self, "word_vectors", start, trainable=train_words)
        self.built = True

    @property
    def vocabulary(self) -> list[str]:
        """The words of all text columns. Word `i` owns row `i + 1` of `word_vectors`."""
        return list(dict.fromkeys(word for column in self.layout.text for word in column.vocabulary))

    @property
    def lookup_tables(self) -> list[tf.lookup.StaticHashTable]:
        """The tables that a SavedModel of this layer must track."""
        return [
            table for reader in (self._categories, self._words) if reader for table in reader.lookup_tables
        ]

    def call(self, inputs: Mapping[str, tf.Tensor]) -> tf.Tensor:
        return self.expand(self.prepare(inputs))

    def prepare(self, inputs: Mapping[str, tf.Tensor]) -> Prepared:
        """The first half of `call`: string work and look-ups, done once for all of training."""
        layout = self.layout
        rows = tf.shape(inputs[self.schema.features[0].name])[0]
        numbers = quantiles = tf.zeros([rows, 0])
        categories = words = tf.zeros([rows, 0], tf.int32)
        if layout.numeric:
            numbers = tf.transpose(self._numbers(inputs))
            quantiles = _quantiles(self._filled(numbers), *layout.rank_table)
        if self._categories:
            categories = tf.transpose(self._categories(_stack_strings(inputs, layout.categorical)))
        if self._words:
            words = tf.transpose(self._words(_stack_strings(inputs, layout.text)), [1, 0, 2])
            words = tf.reshape(words, [-1, len(layout.text) * MAX_WORDS])
        vectors = tuple(_vector_features(column, inputs[column.name]) for column in layout.vectors)
        return Prepared(numbers, quantiles, categories, words, vectors)

    def blank_row(self) -> Prepared:
        """One prepared row of zeros, on which the layers after this one can be built."""
        layout = self.layout
        numbers = tf.zeros([1, len(layout.numeric)])
        return Prepared(
            numbers,
            numbers,
            tf.zeros([1, len(layout.categorical)], tf.int32),
            tf.zeros([1, len(layout.text) * MAX_WORDS], tf.int32),
            tuple(tf.zeros([1, column.length + column.has_missing]) for column in layout.vectors),
        )

    def expand(self, prepared: Prepared) -> tf.Tensor:
        """The second half of `call`: numeric ops only."""
        layout, parts = self.layout, []
        if layout.numeric:
            scaled = (self._filled(prepared.numbers) - layout.centre) / layout.unit
            parts.append(tf.clip_by_value(scaled, -_SCALED_LIMIT, _SCALED_LIMIT))
        if layout.categorical:
            parts.append(_indicators(prepared.categories, [len(values) for values in layout.categories]))
        if layout.flagged:
            flags = tf.math.is_nan(tf.gather(prepared.numbers, layout.flagged, axis=1))
            parts.append(tf.cast(flags, tf.float32))
        if layout.numeric and layout.has_ranks:
            parts.append((prepared.quantiles - 0.5) * 12**0.5)
        if layout.text:
            ids = tf.reshape(prepared.words, [-1, MAX_WORDS])
            present = tf.cast(ids > 0, tf.float32)[..., None]
            total = tf.reduce_sum(tf.gather(self.word_vectors, ids) * present, 1)
            means = total / tf.maximum(tf.reduce_sum(present, 1), 1.0)
            parts.append(tf.reshape(means, [-1, len(layout.text) * self.word_dimensions]))
        return tf.concat([*parts, *prepared.vectors], 1)

    def _filled(self, numbers: tf.Tensor) -> tf.Tensor:
        return tf.where(tf.math.is_nan(numbers), self.layout.statistic("median"), numbers)

    def _numbers(self, inputs: Mapping[str, tf.Tensor]) -> tf.Tensor:
        """`[numeric columns, rows]`, with dates as days and scores as the log-odds of their ranks."""
        numeric, scores, parts = self.layout.numeric, self.layout.scores, []
        if plain := [column.name for column in numeric if not column.is_date and column.name not in scores]:
            values = _stack([tf.cast(inputs[name], tf.float32) for name in plain])
            parts.append(read_numbers(values, plain, self._missing.numbers))
        if dates := [column.name for column in numeric if column.is_date]:
            parts.append(read_dates(_stack([inputs[name] for name in dates]), dates, self._missing.texts))
        for name, column in scores.items():
            values = read_numbers(tf.cast(inputs[name], column.dtype)[None], [name], self._missing.numbers)
            parts.append(rank_log_odds(column, values))
        if len(parts) == 1:
            return parts[0]
        places = {name: place for place, name in enumerate([*plain, *dates, *scores])}
        return tf.gather(tf.concat(parts, 0), [places[column.name] for column in numeric])

    def get_config(self) -> dict[str, Any]:
        config = {key: value for key, value in super().get_config().items() if key != "autocast"}
        return config | {
            "schema": self.schema.to_dict(),
            "scaling": self.scaling,
            "word_dimensions": self.word_dimensions,
            "train_words": self.train_words,
            "seed": self.seed,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "TableInput":
        options = dict(config)
        return cls(Schema.from_dict(options.pop("schema")), **options)


def _stack(columns: list[tf.Tensor]) -> tf.Tensor:
    # `tf.stack` would first try to read the tensors as constants, one by one.
    return tf.raw_ops.Pack(values=columns)


def _stack_strings(inputs: Mapping[str, tf.Tensor], columns: Sequence[Column]) -> tf.Tensor:
    return _stack([_as_strings(inputs[column.name]) for column in columns])


def _as_strings(values: tf.Tensor) -> tf.Tensor:
    if values.dtype.is_floating:
        # A column of codes turns into floats as soon as one is missing.
        whole = tf.strings.as_string(values, precision=0)
        return tf.where(values == tf.round(values), whole, tf.strings.as_string(values, shortest=True))
    return values if values.dtype == tf.string else tf.strings.as_string(values)


def _vector_features(column: VectorColumn, values: tf.Tensor) -> tf.Tensor:
    """Standardised, with the mean for what is missing, and a flag if training rows had no vector too."""
    vectors = read_vectors(values, column.name, column.length)
    is_missing = tf.math.is_nan(vectors)
    scaled = (vectors - np.array(column.mean, np.float32)) / np.array(column.std, np.float32)
    scaled = tf.clip_by_value(tf.where(is_missing, 0.0, scaled), -_SCALED_LIMIT, _SCALED_LIMIT)
    scaled *= min(1.0, _VECTOR_WEIGHT / column.length) ** 0.5
    if not column.has_missing:
        return scaled
    return tf.concat([scaled, tf.cast(tf.reduce_all(is_missing, 1, keepdims=True), tf.float32)], 1)


def _indicators(slots: tf.Tensor, sizes: list[int]) -> tf.Tensor:
    """Every column's one-hot code, side by side. In XLA a matmul is several times faster than a concat."""
    parts = []
    for start in range(0, len(sizes), _COLUMNS_PER_MATMUL):
        block = sizes[start : start + _COLUMNS_PER_MATMUL]
        owners = np.repeat(np.eye(len(block), dtype=np.float32), block, axis=1)
        repeated = tf.matmul(tf.cast(slots[:, start : start + len(block)], tf.float32), owners)
        places = np.concatenate([np.arange(size, dtype=np.float32) for size in block])
        parts.append(tf.cast(tf.equal(repeated, places), tf.float32))
    return tf.concat(parts, 1)


def _quantiles(numbers: tf.Tensor, knots: np.ndarray, levels: np.ndarray) -> tf.Tensor:
    """Interpolates each column's ranks."""
    count = knots.shape[1]
    steps = np.diff(knots, append=knots[:, -1:])
    slopes = np.divide(np.diff(levels, append=levels[:, -1:]), steps, np.zeros(knots.shape), where=steps > 0)
    values = tf.clip_by_value(tf.transpose(numbers), knots[:, :1], knots[:, -1:])
    below = tf.searchsorted(knots, values, side="right") - 1 + count * np.arange(len(knots))[:, None]
    knot, level, slope = (
        tf.gather(table.astype(np.float32).ravel(), below) for table in (knots, levels, slopes)
    )
    return tf.transpose(level + slope * (values - knot))
