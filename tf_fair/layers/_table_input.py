"""Raw columns to a feature vector, inside the graph."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from tf_fair._checks import check_count
from tf_fair.data import MISSING_TOKENS, NumericColumn, Schema
from tf_fair.layers._layout import Layout
from tf_fair.layers._weights import add_weight, register

MAX_WORDS = 100
# Keeps a wild or infinite value from making a score NaN.
_SCALED_LIMIT = 50.0
_COLUMNS_PER_MATMUL = 32


class Prepared(NamedTuple):
    """Rows after the work that needs no weights. They are compact, and XLA can take them from here."""

    numbers: tf.Tensor  # [rows, numeric columns], NaN where missing
    quantiles: tf.Tensor  # the same shape, from 0 to 1
    categories: tf.Tensor  # [rows, categorical columns], -1 where unseen
    words: tf.Tensor  # [rows, text columns * MAX_WORDS], padded with 0


@register
class TableInput(keras.layers.Layer):
    """Turns a dict of raw `[rows]` columns, as `schema.inputs` gives them, into `[rows, features]`.

    A missing number becomes the median, with a flag if training rows had missing numbers too. A category
    is one-hot, whatever its case or padding; an unseen one is all zeros. A text is the mean vector of its
    first 100 known words.

    Args:
        schema: Describes the columns.
        scaling: `"standard"`, `"minmax"`, or `"quantile"`, which gives each number both standardised and
            as its quantile among the training rows, so that skewed columns stay readable.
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
        slots = {
            f"{index} {key}": slot
            for index, categories in enumerate(self.layout.categories)
            for slot, category in enumerate(categories)
            for key in ([category.strip().lower()] if category else MISSING_TOKENS)
        }
        self._category_table = _lookup_table(slots, default=-1)
        word_ids = {word: index + 1 for index, word in enumerate(self.vocabulary)}
        self._word_table = _lookup_table(word_ids, default=0)
        if self.layout.text:
            start = np.random.default_rng(seed).normal(0, 0.05, (len(word_ids) + 1, word_dimensions))
            self.word_vectors = add_weight(self, "word_vectors", start, trainable=train_words)
        self.built = True

    @property
    def vocabulary(self) -> list[str]:
        """The words of all text columns. Word `i` owns row `i + 1` of `word_vectors`."""
        return list(dict.fromkeys(word for column in self.layout.text for word in column.vocabulary))

    @property
    def lookup_tables(self) -> list[tf.lookup.StaticHashTable]:
        """The tables that a SavedModel of this layer must track."""
        return [table for table in (self._category_table, self._word_table) if table is not None]

    def call(self, inputs: Mapping[str, tf.Tensor]) -> tf.Tensor:
        return self.expand(self.prepare(inputs))

    def prepare(self, inputs: Mapping[str, tf.Tensor]) -> Prepared:
        """The first half of `call`: string work and look-ups, done once for all of training."""
        layout = self.layout
        rows = tf.shape(inputs[self.schema.features[0].name])[0]
        numbers = quantiles = tf.zeros([rows, 0])
        categories = words = tf.zeros([rows, 0], tf.int32)
        if layout.numeric:
            numbers = tf.stack([_as_numbers(inputs[column.name], column) for column in layout.numeric], 1)
            quantiles = _quantiles(self._filled(numbers), layout.numeric)
        if layout.categorical:
            columns = enumerate(layout.categorical)
            categories = tf.stack([self._slots(index, inputs[column.name]) for index, column in columns], 1)
        if layout.text:
            words = tf.concat([self._word_ids(inputs[column.name]) for column in layout.text], 1)
        return Prepared(numbers, quantiles, categories, words)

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
        if layout.numeric and self.scaling == "quantile":
            parts.append((prepared.quantiles - 0.5) * 12**0.5)
        for index in range(len(layout.text)):
            ids = prepared.words[:, index * MAX_WORDS : (index + 1) * MAX_WORDS]
            present = tf.cast(ids > 0, tf.float32)[..., None]
            total = tf.reduce_sum(tf.gather(self.word_vectors, ids) * present, 1)
            parts.append(total / tf.maximum(tf.reduce_sum(present, 1), 1.0))
        return tf.concat(parts, 1)

    def _filled(self, numbers: tf.Tensor) -> tf.Tensor:
        return tf.where(tf.math.is_nan(numbers), self.layout.statistic("median"), numbers)

    def _slots(self, index: int, values: tf.Tensor) -> tf.Tensor:
        if values.dtype.is_floating:
            # A column of codes turns into floats as soon as one is missing.
            whole = tf.strings.as_string(values, precision=0)
            values = tf.where(values == tf.round(values), whole, tf.strings.as_string(values, shortest=True))
        elif values.dtype != tf.string:
            values = tf.strings.as_string(values)
        # Lower-casing Unicode is slow, and a column has few distinct values.
        distinct, position = tf.unique(values)
        keys = tf.strings.lower(tf.strings.strip(distinct), encoding="utf-8")
        return tf.gather(self._category_table.lookup(tf.strings.join([f"{index} ", keys])), position)

    def _word_ids(self, texts: tf.Tensor) -> tf.Tensor:
        lowered = tf.strings.lower(texts, encoding="utf-8")
        words = tf.strings.split(tf.strings.regex_replace(lowered, r"[^\pL\pN]+", " "))
        ids = words.with_values(self._word_table.lookup(words.values))
        return tf.ragged.boolean_mask(ids, ids > 0).to_tensor(shape=[None, MAX_WORDS])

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


def _lookup_table(entries: dict[str, int], default: int) -> Any:
    if not entries:
        return None
    initializer = tf.lookup.KeyValueTensorInitializer(
        list(entries), list(entries.values()), tf.string, tf.int32
    )
    return tf.lookup.StaticHashTable(initializer, default)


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


def _as_numbers(values: tf.Tensor, column: NumericColumn) -> tf.Tensor:
    return _days_since_1970(values) if column.is_date else tf.cast(values, tf.float32)


def _days_since_1970(dates: tf.Tensor) -> tf.Tensor:
    """NaN for anything that does not start as `YYYY-MM-DD`."""
    valid = tf.strings.regex_full_match(dates, r"\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01]).*")
    dates = tf.where(valid, dates, "1970-01-01")
    year, month, day = (
        tf.strings.to_number(tf.strings.substr(dates, start, length))
        for start, length in ((0, 4), (5, 2), (8, 2))
    )
    # Counting years from March puts the leap day last.
    early = tf.cast(month < 3, tf.float32)
    year, month = year - early, month - 3 + 12 * early
    leap_days = tf.floor((year + 0.5) / 4) - tf.floor((year + 0.5) / 100) + tf.floor((year + 0.5) / 400)
    days = 365 * year + leap_days + tf.floor((153 * month + 2.5) / 5) + day - 719_469
    return tf.where(valid, days, np.nan)


def _quantiles(numbers: tf.Tensor, columns: list[NumericColumn]) -> tf.Tensor:
    """Interpolates each column's training quantiles. A repeated value sits in the middle of its run."""
    knots = np.array([column.quantiles for column in columns], np.float32)
    count = knots.shape[1]
    levels = np.array(
        [(np.searchsorted(row, row, "left") + np.searchsorted(row, row, "right") - 1) / 2 for row in knots]
    ) / (count - 1)
    steps = np.diff(knots, append=knots[:, -1:])
    slopes = np.divide(np.diff(levels, append=levels[:, -1:]), steps, np.zeros(knots.shape), where=steps > 0)
    values = tf.clip_by_value(tf.transpose(numbers), knots[:, :1], knots[:, -1:])
    below = tf.searchsorted(knots, values, side="right") - 1 + count * np.arange(len(columns))[:, None]
    knot, level, slope = (
        tf.gather(table.astype(np.float32).ravel(), below) for table in (knots, levels, slopes)
    )
    return tf.transpose(level + slope * (values - knot))
