"""The spelling rules of `tf_fair.data` as graph ops, so that a server reads a cell as `score` does.

TensorFlow has no op that normalises Unicode, so Python's own tables go into the graph.
"""

import functools
import unicodedata
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

_SPACE = r"[\s\v\x1c-\x1f\x85\pZ]"
_NEEDLESS_ZEROS = r"^(-?\p{Nd}+)\.00?$|^(\d{4}-\d\d-\d\d)[ T]00:00:00(?:\.0+)?$"
_CLOSING_PERIOD = r"([\pL\pN_\x{300}-\x{36f}\x{3099}\x{309a}])\.( |$)"
_CODE_POINTS = 0x110000
# A Vietnamese vowel has up to two marks, a Greek one three.
_MOST_MARKS = 3


def lookup_table(entries: Mapping[Any, Any], key_type: tf.DType, default: int | str) -> Any:
    keys, values = (list(entries), list(entries.values())) if entries else ([_zero(key_type)], [default])
    value_type = tf.string if isinstance(default, str) else tf.int64
    return tf.lookup.StaticHashTable(
        tf.lookup.KeyValueTensorInitializer(keys, values, key_type, value_type), default
    )


def _zero(dtype: tf.DType) -> int | str:
    return "" if dtype == tf.string else 0


def trimmed(texts: tf.Tensor) -> tf.Tensor:
    """Without padding or needless zeros, and in lower case."""
    texts = tf.strings.regex_replace(texts, f"^{_SPACE}+|{_SPACE}+$", "")
    return tf.strings.lower(tf.strings.regex_replace(texts, _NEEDLESS_ZEROS, r"\1\2"), encoding="utf-8")


def is_among(texts: tf.Tensor, known: Collection[str]) -> tf.Tensor:
    return tf.reduce_any(texts[:, None] == tf.constant(sorted(known), tf.string), 1)


def decompositions(known: Collection[str]) -> Any:
    """For `loosened`: what each character stands for, if that could be part of a known text or a number."""
    alphabet = unicodedata.normalize("NFKD", "".join(known)).lower() + "ς 0123456789.,+-truefals"
    return lookup_table(_decomposed_into(frozenset(alphabet)), tf.int32, "")


@functools.lru_cache(16)  # A search makes a model for each trial.
def _decomposed_into(alphabet: frozenset[str]) -> dict[int, str]:
    return {ord(char): part for char, part in _decomposable().items() if alphabet.issuperset(part.lower())}


def loosened(texts: tf.Tensor, table: Any) -> tf.Tensor:
    """Without what a reader overlooks: case, spacing, letter width, ligatures and a closing period."""
    splits, codes = _decode(texts)
    places, parts = tf.range(tf.size(codes, tf.int64) + 1), table.lookup(codes)
    parts = tf.where(parts == "", _encode(codes, places), parts)
    owners = tf.searchsorted(splits[1:], places[:-1], side="right")
    texts = tf.strings.lower(tf.strings.unsorted_segment_join(parts, owners, tf.size(texts)), "utf-8")
    texts = tf.strings.strip(tf.strings.regex_replace(texts, f"{_SPACE}+", " "))
    return tf.strings.regex_replace(texts, _CLOSING_PERIOD, r"\1\2")


def compositions() -> Any:
    """For `composed`: the letter that a letter and a following mark make."""
    return lookup_table(_composable(), tf.int64, 0)


def composed(texts: tf.Tensor, table: Any) -> tf.Tensor:
    """With each accent joined to its letter, as some systems store the two apart. A space is put in front."""
    # The space keeps a leading mark from joining the end of another row's text.
    splits, codes = _decode(tf.strings.join([" ", texts]))
    codes, gone = tf.cast(codes, tf.int64), tf.zeros_like(codes, tf.bool)
    for _ in range(_MOST_MARKS):
        joined = table.lookup(
            tf.roll(tf.where(gone, tf.zeros_like(codes), codes), 1, 0) * _CODE_POINTS + codes
        )
        codes, gone = tf.where(joined > 0, joined, codes), gone | tf.roll(joined > 0, -1, 0)
    kept = tf.where(~gone)[:, 0]
    return _encode(
        tf.cast(tf.gather(codes, kept), tf.int32), tf.searchsorted(kept, splits, out_type=tf.int64)
    )


def _decode(texts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    # The raw ops spare a hundred nodes of ragged bookkeeping.
    return tuple(tf.raw_ops.UnicodeDecode(input=texts, input_encoding="UTF-8"))


def _encode(codes: tf.Tensor, splits: tf.Tensor) -> tf.Tensor:
    return tf.raw_ops.UnicodeEncode(input_values=codes, input_splits=splits, output_encoding="UTF-8")


@functools.cache
def _decomposable() -> dict[str, str]:
    # No character past the third plane decomposes, and those of the third are in its last block.
    chars = map(chr, np.r_[0x80:0x20000, 0x2F800:0x30000].tolist())
    return {char: part for char in chars if (part := unicodedata.normalize("NFKD", char)) != char}


@functools.cache
def _composable() -> dict[int, int]:
    pairs = {}
    for char in _decomposable():
        parts = unicodedata.normalize("NFD", char)
        if len(parts) > 1 and unicodedata.is_normalized("NFC", char):
            start = unicodedata.normalize("NFC", parts[:-1])
            if len(start) == 1:
                pairs[ord(start) * _CODE_POINTS + ord(parts[-1])] = ord(char)
    return pairs
