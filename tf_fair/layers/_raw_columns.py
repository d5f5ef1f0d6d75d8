"""Reads all raw columns of one kind at once, as `[columns, rows]`, so a wide table makes no large graph."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd
import tensorflow as tf

from tf_fair.data import Schema
from tf_fair.data._limits import MAX_WORDS
from tf_fair.data.cells._distinct import MISSING_TOKENS
from tf_fair.layers._raw_texts import (
    composed,
    compositions,
    decompositions,
    is_among,
    lookup_table,
    loosened,
    trimmed,
)

_TIME = r"((t|,? +)\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([ap]m)? ?(z|utc|[-+]\d\d(:?\d\d)?)?)?"
_DATE = rf"^(\d{{4}})[-/.](\d\d?)[-/.](\d\d?){_TIME}$"
_NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,3})?"
_LONGEST_NUMBER = 31  # TensorFlow's parser takes no more characters.
_MISSING_ID = 0


class Missing:
    """The usual spellings of a missing value and those that a task declares, as texts and as numbers."""

    def __init__(self, declared: Collection[str]) -> None:
        with tf.init_scope():
            texts = trimmed(tf.constant(list(declared), tf.string)).numpy()
        self.declared = {text.decode() for text in texts}
        self.texts = MISSING_TOKENS | self.declared
        self.numbers = (
            pd.to_numeric(pd.Series(list(declared), dtype=object), errors="coerce").dropna().tolist()
        )


def read_numbers(values: tf.Tensor, names: Sequence[str], missing: Collection[float]) -> tf.Tensor:
    """NaN where missing. Infinity is refused, which is also what a number too large for float32 becomes."""
    if missing:
        with np.errstate(over="ignore"):
            declared = np.array(sorted(missing), values.dtype.as_numpy_dtype)
        values = tf.where(tf.reduce_any(values[..., None] == declared, -1), np.nan, values)
    bits = 8 * values.dtype.size
    problem = (
        f"holds a number that is infinite or too large for {bits}-bit arithmetic. Send NaN if it is missing."
    )
    with tf.control_dependencies([_refuse(tf.math.is_inf(values), names, problem)]):
        return tf.identity(values)


def read_vectors(values: tf.Tensor, name: str, length: int) -> tf.Tensor:
    """`[rows, length]`, NaN where missing. Another length and infinity are refused."""
    values = tf.cast(values, tf.float32)
    is_misshapen = tf.reshape(tf.shape(values)[-1] != length, [1, 1])
    with tf.control_dependencies([_refuse(is_misshapen, [name], f"takes vectors of {length} numbers.")]):
        return tf.reshape(read_numbers(tf.reshape(values, [1, -1]), [name], ()), [-1, length])


def read_dates(values: tf.Tensor, names: Sequence[str], missing: Collection[str]) -> tf.Tensor:
    """Days since 1970, NaN where missing. Whatever is not a day of the calendar, year first, is refused."""
    distinct, position = _distinct(values)
    texts = trimmed(distinct)
    dates = tf.where(tf.strings.regex_full_match(texts, _DATE), texts, "0000-00-00")
    year, month, day = (
        tf.strings.to_number(tf.strings.regex_replace(dates, _DATE, part), tf.int32)
        for part in (r"\1", r"\2", r"\3")
    )
    days = _days_before(year, month) + day
    is_date = (year > 0) & (month > 0) & (month < 13) & (day > 0) & (days <= _days_before(year, month + 1))
    is_missing = is_among(texts, missing)
    problem = "holds a value that is not a date such as 2024-12-31. Send an empty string if it is missing."
    with tf.control_dependencies([_refuse(tf.gather(~(is_date | is_missing), position), names, problem)]):
        return tf.gather(tf.where(is_missing, np.nan, tf.cast(days, tf.float32)), position)


def _days_before(year: tf.Tensor, month: tf.Tensor) -> tf.Tensor:
    """The day before the month's first, counted from 1970. Starting years in March puts the leap day last."""
    year, month = year + (month - 3) // 12, (month - 3) % 12
    return 365 * year + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 - 719_469


def _refuse(is_wrong: tf.Tensor, names: Sequence[str], problem: str) -> tf.Operation:
    # The value stays out of the message: a batching server sends it to every caller in the batch.
    wrong_columns = tf.where(tf.reduce_any(is_wrong, 1))[:1, 0]
    column = tf.strings.reduce_join(tf.gather(list(names), wrong_columns))
    return tf.Assert(tf.size(wrong_columns) == 0, [tf.strings.join(["Column `", column, f"` {problem}"])])


def _distinct(values: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Work on strings is slow, and columns have few distinct values."""
    distinct, position = tf.unique(tf.reshape(values, [-1]))
    return distinct, tf.reshape(position, tf.shape(values))


class CategoryReader:
    """Finds each value's place among its column's categories, or -1. The category "" takes missing values.

    Failing the same spelling, an equal number matches, unless two categories are that number.
    """

    def __init__(self, categories: Sequence[Sequence[str]], missing: Collection[str]) -> None:
        self._missing = missing
        places = [(column, slot) for column, known in enumerate(categories) for slot in range(len(known))]
        spellings = [category for known in categories for category in known]
        with tf.init_scope():
            self._decompositions = decompositions(spellings)
            texts = loosened(trimmed(tf.constant(spellings, tf.string)), self._decompositions)
            keys = zip(places, spellings, texts.numpy(), _number_keys(texts).numpy(), strict=True)
        ids: dict[bytes, int] = {}
        slots: dict[int, int] = {}
        self._has_numbers = False
        for (column, slot), spelling, text, number in keys:
            text_id = ids.setdefault(text, len(ids) + 1) if spelling else _MISSING_ID
            slots[text_id * len(categories) + column] = slot
            if number != b" ":
                self._has_numbers = True
                cell = ids.setdefault(number, len(ids) + 1) * len(categories) + column
                slots[cell] = -1 if cell in slots else slot
        self._ids, self._slots = lookup_table(ids, tf.string, -1), lookup_table(slots, tf.int64, -1)
        self._columns = np.arange(len(categories), dtype=np.int64)[:, None]

    @property
    def lookup_tables(self) -> list[Any]:
        return [self._decompositions, self._ids, self._slots]

    def __call__(self, values: tf.Tensor) -> tf.Tensor:
        distinct, position = _distinct(values)
        texts = trimmed(distinct)
        is_missing, texts = is_among(texts, self._missing), loosened(texts, self._decompositions)

        def slots_by(keys: tf.Tensor) -> tf.Tensor:
            ids = tf.where(is_missing, np.int64(_MISSING_ID), self._ids.lookup(keys))
            return self._slots.lookup(tf.gather(ids * len(self._columns), position) + self._columns)

        slots = slots_by(texts)
        if self._has_numbers:
            slots = tf.where(slots >= 0, slots, slots_by(_number_keys(texts)))
        return tf.cast(slots, tf.int32)


def _number_keys(texts: tf.Tensor) -> tf.Tensor:
    """One spelling for each number and none for other texts, after a space, which starts no loosened text."""
    texts = tf.strings.regex_replace(texts, ",", ".")
    texts = tf.where(texts == "true", "1", tf.where(texts == "false", "0", texts))
    is_number = tf.strings.regex_full_match(texts, _NUMBER) & (tf.strings.length(texts) <= _LONGEST_NUMBER)
    numbers = tf.strings.to_number(tf.where(is_number, texts, "inf"), tf.float64)
    spelt = tf.strings.as_string(numbers, precision=16, scientific=True)
    spelt = tf.where(numbers == 0, "0", tf.where(tf.abs(numbers) < 2.0**53, spelt, ""))
    return tf.strings.join([" ", spelt])


class GroupReader:
    """Turns the raw sensitive columns into indices of `schema.groups`, with -1 where the group is unknown."""

    def __init__(self, schema: Schema) -> None:
        # A group may be called NA.
        names = {part.lower() for group in schema.groups for part in group.split(" & ")}
        self._missing = Missing(schema.task.missing).texts - names
        self._unseen = -1 if schema.task.protected is None else 0
        self._groups = CategoryReader([schema.groups], {""})
        self.lookup_tables = self._groups.lookup_tables

    def __call__(self, values: tf.Tensor) -> tf.Tensor:
        """`[sensitive columns, rows]` to `[rows]`."""
        distinct, position = _distinct(values)
        texts = trimmed(distinct)
        is_unknown = tf.reduce_any(tf.gather(is_among(texts, self._missing), position), 0)
        codes = self._groups(tf.strings.reduce_join(tf.gather(texts, position), 0, True, " & "))[0]
        return tf.where(is_unknown, -1, tf.maximum(codes, self._unseen))


class WordReader:
    """Gives the first known words of each text as places in `vocabulary` from 1, padded with 0."""

    def __init__(self, vocabulary: Sequence[str], missing: Collection[str]) -> None:
        self._missing, self._compositions = missing, compositions()
        self._ids = lookup_table({word: index + 1 for index, word in enumerate(vocabulary)}, tf.string, 0)

    @property
    def lookup_tables(self) -> list[Any]:
        return [self._compositions, self._ids]

    def __call__(self, values: tf.Tensor) -> tf.Tensor:
        """`[columns, rows]` texts to `[columns, rows, MAX_WORDS]`."""
        distinct, position = _distinct(values)
        texts = trimmed(composed(distinct, self._compositions))
        texts = tf.where(is_among(texts, self._missing), "", texts)
        words = tf.strings.split(tf.strings.regex_replace(texts, r"[^\pL\pN]+", " "))
        ids = words.with_values(tf.cast(self._ids.lookup(words.values), tf.int32))
        return tf.gather(tf.ragged.boolean_mask(ids, ids > 0).to_tensor(shape=[None, MAX_WORDS]), position)
