"""A feature of free text, and its words."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tf_fair.data._limits import MAX_VOCABULARY, MAX_WORDS
from tf_fair.data._messages import notify, quote
from tf_fair.data.cells._distinct import Distinct, own_text


@dataclass(frozen=True)
class TextColumn:
    """A feature of free text. Its words are the runs of letters and digits in the lower-cased text.

    Attributes:
        name: The column.
        vocabulary: Most frequent first.
        missing_share: The share of training rows that lacked a value. None if it was not recorded.
        verbatim: As in `CategoricalColumn`.
    """

    name: str
    vocabulary: tuple[str, ...]
    missing_share: float | None = field(default=None, compare=False)
    verbatim: bool = False

    def read(self, series: pd.Series) -> np.ndarray:
        """Strings, with "" for missing ones. Warns if a model would not read one to its end."""
        cells = Distinct.of(series, own_text) if self.verbatim else Distinct.of(series)
        long = [text for text in cells.texts if len(text) > 2 * MAX_WORDS and not self.verbatim]
        if long and np.bincount(self._known_words(long)[0], minlength=1).max() > MAX_WORDS:
            notify(
                f"Column {quote(self.name)} has texts of more than {MAX_WORDS} words. The model reads the "
                f"first {MAX_WORDS} words that it knows, and drops the rest. To have all of a text count, "
                "train on its embedding, as a column of vectors."
            )
        return cells.per_row(cells.texts, "")

    def word_flags(self, texts: np.ndarray, most: int) -> np.ndarray:
        """`[texts, words]`: 1 where a text has one of the `most` most frequent words."""
        owners, words = self._known_words(texts)
        flags = np.zeros((len(texts), max(len(self.vocabulary[:most]), 1)))
        flags[owners[words < most], words[words < most]] = 1
        return flags

    def _known_words(self, texts: Sequence[str] | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each word that is in the vocabulary, the index of its text and its own index there."""
        words = _split_words(pa.array(texts, pa.large_string()))
        places = pc.index_in(pc.list_flatten(words), pa.array(self.vocabulary, pa.large_string()))
        return pc.list_parent_indices(words).filter(
            places.is_valid()
        ).to_numpy(), places.drop_null().to_numpy()


def vocabulary_of(cells: Distinct) -> tuple[str, ...]:
    # Splitting at spaces first leaves the slow pattern only the distinct pieces to look at.
    pieces, counts = _tally(pc.ascii_split_whitespace(cells.arrow), cells.counts)
    words, counts = _tally(_split_words(pieces), counts)
    ranked = sorted(zip((-counts).tolist(), words.to_pylist(), strict=True))
    return tuple([word for _, word in ranked if word][:MAX_VOCABULARY])


def _split_words(texts: pa.Array) -> pa.ListArray:
    # Arrow and TensorFlow share the RE2 engine, so both find the same words.
    return pc.split_pattern_regex(pc.utf8_lower(texts), r"[^\pL\pN]+")


def _tally(lists: pa.ListArray, weights: np.ndarray) -> tuple[pa.Array, np.ndarray]:
    """The distinct items of the lists, and how often each occurs if each list counts by its weight."""
    items = pc.list_flatten(lists).dictionary_encode()
    repeats = np.repeat(weights, pc.list_value_length(lists).to_numpy())
    return items.dictionary, np.bincount(items.indices.to_numpy(), weights=repeats)
