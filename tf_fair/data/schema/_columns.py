"""The three kinds of feature: what each remembers of the training rows, and how it reads new ones."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tf_fair.data._limits import MAX_CATEGORIES, MAX_VOCABULARY
from tf_fair.data._messages import notify, quote
from tf_fair.data.cells._dates import iso_dates
from tf_fair.data.cells._distinct import Distinct, match_texts
from tf_fair.data.cells._values import to_days, to_numbers

_QUANTILE_COUNT = 129
_NOTABLE_UNSEEN_SHARE = 0.02


@dataclass(frozen=True)
class NumericColumn:
    """A feature of numbers or dates. A date's figures are days since 1970.

    Attributes:
        name: The column.
        mean: The mean of the training values, as are the next four figures.
        std: Their standard deviation, or 1 if they do not vary.
        minimum: The lowest.
        maximum: The highest.
        median: The middle one.
        quantiles: 129 evenly spaced quantiles, repeats kept.
        whole: Whether all were whole numbers.
        has_missing: Whether any training row lacked a value.
        is_date: Whether the values are dates.
        distinct: If values repeat so much that quantiles do, the distinct values, or 129 of them evenly
            spaced in rank. Else empty.
        missing_share: The share of training rows that lacked a value. None if it was not recorded.
    """

    name: str
    mean: float
    std: float
    minimum: float
    maximum: float
    median: float
    quantiles: tuple[float, ...]
    whole: bool
    has_missing: bool
    is_date: bool
    distinct: tuple[float, ...] = ()
    missing_share: float | None = field(default=None, compare=False)

    def read(self, series: pd.Series) -> np.ndarray:
        """float32 with NaN for missing values; dates as `YYYY-MM-DD` with "" for missing ones."""
        return iso_dates(to_days(series)) if self.is_date else to_numbers(series).astype(np.float32)


@dataclass(frozen=True)
class CategoricalColumn:
    """A feature with a set of values, matched without regard to case or padding.

    Attributes:
        name: The column.
        categories: Most frequent first. Any other value encodes as all zeros.
        has_missing: Whether any training row lacked a value.
        shares: Each category's share of the training rows that had a value. Empty if not recorded.
        missing_share: The share of training rows that lacked a value. None if it was not recorded.
    """

    name: str
    categories: tuple[str, ...]
    has_missing: bool
    shares: tuple[float, ...] = field(default=(), compare=False)
    missing_share: float | None = field(default=None, compare=False)

    def read(self, series: pd.Series) -> np.ndarray:
        """Strings, with known values spelt as in `categories` and "" for missing ones."""
        cells = Distinct.of(series)
        matches = zip(cells.texts, match_texts(cells.texts, self.categories), strict=True)
        return cells.per_row([text if index < 0 else self.categories[index] for text, index in matches], "")


@dataclass(frozen=True)
class TextColumn:
    """A feature of free text. Its words are the runs of letters and digits in the lower-cased text.

    Attributes:
        name: The column.
        vocabulary: Most frequent first.
        missing_share: The share of training rows that lacked a value. None if it was not recorded.
    """

    name: str
    vocabulary: tuple[str, ...]
    missing_share: float | None = field(default=None, compare=False)

    def read(self, series: pd.Series) -> np.ndarray:
        """Strings, with "" for missing ones."""
        cells = Distinct.of(series)
        return cells.per_row(cells.texts, "")


Column = NumericColumn | CategoricalColumn | TextColumn


def _share(value: float) -> float:
    return float(f"{value:.4g}")


def describe_numbers(name: str, numbers: np.ndarray, *, is_date: bool = False) -> NumericColumn:
    present = np.sort(numbers[~np.isnan(numbers)])
    levels = np.linspace(0, 1, _QUANTILE_COUNT)
    quantiles = tuple(np.quantile(present, levels).tolist())
    distinct = np.unique(np.quantile(np.unique(present), levels, method="nearest"))
    return NumericColumn(
        name,
        mean=float(present.mean()),
        std=float(present.std()) if np.float32(present[0]) < np.float32(present[-1]) else 1.0,
        minimum=float(present[0]),
        maximum=float(present[-1]),
        median=float(np.median(present)),
        quantiles=quantiles,
        whole=bool(np.all(present % 1 == 0)),
        has_missing=len(present) < len(numbers),
        is_date=is_date,
        distinct=tuple(distinct.tolist()) if len(set(quantiles)) < _QUANTILE_COUNT else (),
        missing_share=_share(np.isnan(numbers).mean()),
    )


def describe_categories(name: str, cells: Distinct) -> CategoricalColumn:
    cells = cells.ignoring_case()
    categories, counts, is_missing = cells.texts, cells.counts, cells.codes < 0
    if len(categories) > MAX_CATEGORIES:
        notify(
            f"Column {quote(name)} has {len(categories):,} categories. The {MAX_CATEGORIES} most frequent "
            "are kept, and the rest count as unseen. If it is free text, say so with --text."
        )
    return CategoricalColumn(
        name,
        tuple(categories[:MAX_CATEGORIES]),
        bool(is_missing.any()),
        shares=tuple(map(_share, counts[:MAX_CATEGORIES] / counts.sum())),
        missing_share=_share(is_missing.mean()),
    )


def _tally(lists: pa.ListArray, weights: np.ndarray) -> tuple[pa.Array, np.ndarray]:
    """The distinct items of the lists, and how often each occurs if each list counts by its weight."""
    items = pc.list_flatten(lists).dictionary_encode()
    repeats = np.repeat(weights, pc.list_value_length(lists).to_numpy())
    return items.dictionary, np.bincount(items.indices.to_numpy(), weights=repeats)


def describe_text(name: str, cells: Distinct) -> TextColumn:
    # Splitting at spaces first leaves the slow pattern only the distinct pieces to look at.
    pieces, counts = _tally(pc.ascii_split_whitespace(cells.arrow), cells.counts)
    # Arrow and TensorFlow share the RE2 engine, so both find the same words.
    words, counts = _tally(pc.split_pattern_regex(pc.utf8_lower(pieces), r"[^\pL\pN]+"), counts)
    ranked = sorted(zip((-counts).tolist(), words.to_pylist(), strict=True))
    vocabulary = tuple([word for _, word in ranked if word][:MAX_VOCABULARY])
    return TextColumn(name, vocabulary, _share((cells.codes < 0).mean()))


def notify_unseen(column: CategoricalColumn, series: pd.Series) -> None:
    """A few new values are normal. Many mean that the column is spelt or coded differently now."""
    cells = Distinct.of(series)
    counts = cells.counts * (np.array(match_texts(cells.texts, column.categories)) < 0)
    if len(column.categories) < MAX_CATEGORIES and counts.sum() > _NOTABLE_UNSEEN_SHARE * len(series):
        notify(
            f"Column {quote(column.name)} has values that training never saw, such as "
            f"{quote(cells.texts[counts.argmax()])}. They count as none of its known categories."
        )
