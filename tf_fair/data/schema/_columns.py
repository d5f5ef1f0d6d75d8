"""The kinds of feature: what each remembers of the training rows, and how it reads new ones."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from tf_fair.data._limits import MAX_CATEGORIES
from tf_fair.data._messages import notify, quote
from tf_fair.data.cells._dates import iso_dates
from tf_fair.data.cells._distinct import Distinct, match_texts, own_text
from tf_fair.data.cells._values import to_days, to_numbers, to_scores
from tf_fair.data.cells._vectors import to_vectors
from tf_fair.data.schema._text import TextColumn, vocabulary_of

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
        dtype: "float32" or "float64": what `read` gives, and an export takes.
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
    dtype: str = "float32"

    def read(self, series: pd.Series) -> np.ndarray:
        """Numbers with NaN for missing values; dates as `YYYY-MM-DD` with "" for missing ones."""
        if self.is_date:
            return iso_dates(to_days(series))
        return to_scores(series) if self.dtype == "float64" else to_numbers(series).astype(np.float32)


@dataclass(frozen=True)
class CategoricalColumn:
    """A feature with a set of values, matched without regard to case or padding.

    Attributes:
        name: The column.
        categories: Most frequent first. Any other value encodes as all zeros.
        has_missing: Whether any training row lacked a value.
        shares: Each category's share of the training rows that had a value. Empty if not recorded.
        missing_share: The share of training rows that lacked a value. None if it was not recorded.
        verbatim: Whether `read` keeps each cell's own text, for a model that matches it by its own rules.
    """

    name: str
    categories: tuple[str, ...]
    has_missing: bool
    shares: tuple[float, ...] = field(default=(), compare=False)
    missing_share: float | None = field(default=None, compare=False)
    verbatim: bool = False

    def read(self, series: pd.Series) -> np.ndarray:
        """Strings, with known values spelt as in `categories` and "" for missing ones."""
        if self.verbatim:
            cells = Distinct.of(series, own_text)
            return cells.per_row(cells.texts, "")
        cells = Distinct.of(series)
        matches = zip(cells.texts, match_texts(cells.texts, self.categories), strict=True)
        return cells.per_row([text if index < 0 else self.categories[index] for text, index in matches], "")


@dataclass(frozen=True)
class VectorColumn:
    """A feature whose cells are vectors of one length, such as a text's embedding.

    Attributes:
        name: The column.
        mean: The training rows' mean vector, which also stands in for a missing one.
        std: Each entry's standard deviation, or 1 if it does not vary.
        has_missing: Whether any training row lacked a vector.
        distances: 129 evenly spaced quantiles of the training rows' `distance`.
        missing_share: The share of training rows that lacked a vector.
    """

    name: str
    mean: tuple[float, ...]
    std: tuple[float, ...]
    has_missing: bool
    distances: tuple[float, ...] = field(default=(), compare=False)
    missing_share: float | None = field(default=None, compare=False)

    @property
    def length(self) -> int:
        return len(self.mean)

    def read(self, series: pd.Series) -> np.ndarray:
        """float32 `[rows, length]`, with NaN for missing values."""
        return to_vectors(series, self.length)

    def standardised(self, vectors: np.ndarray) -> np.ndarray:
        """In standard deviations from the mean, with 0 for missing values."""
        return np.nan_to_num((vectors - np.array(self.mean, np.float32)) / np.array(self.std, np.float32))

    def distance(self, vectors: np.ndarray) -> np.ndarray:
        """The root mean square of each standardised vector, and NaN for a missing one."""
        distances = np.linalg.norm(self.standardised(vectors), axis=1) / np.float32(self.length**0.5)
        return np.where(np.isnan(vectors).all(axis=1), np.nan, distances)

    def as_distance(self) -> NumericColumn:
        """Describes the training rows' `distance`, by which drift is watched."""
        column = describe_numbers(self.name, np.array(self.distances))
        return replace(column, has_missing=self.has_missing, missing_share=self.missing_share)


Column = NumericColumn | CategoricalColumn | TextColumn | VectorColumn


def _share(value: float) -> float:
    return float(f"{value:.4g}")


def describe_numbers(name: str, numbers: np.ndarray, *, is_date: bool = False) -> NumericColumn:
    present = np.sort(numbers[~np.isnan(numbers)])
    levels = np.linspace(0, 1, _QUANTILE_COUNT)
    quantiles = tuple(np.quantile(present, levels).tolist())
    distinct = np.unique(np.quantile(np.unique(present), levels, method="nearest"))
    with np.errstate(over="ignore"):
        varies = np.float32(present[0]) < np.float32(present[-1])
    return NumericColumn(
        name,
        mean=float(present.mean()),
        std=float(present.std()) if varies else 1.0,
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


def describe_vectors(name: str, vectors: np.ndarray) -> VectorColumn:
    is_known = ~np.isnan(vectors)
    counts, is_missing = np.maximum(is_known.sum(axis=0), 1), ~is_known.any(axis=1)
    mean = (np.sum(vectors, axis=0, dtype=np.float64, where=is_known) / counts).astype(np.float32)
    squares = np.sum(np.square(vectors - mean, dtype=np.float64), axis=0, where=is_known)
    std = np.sqrt(squares / counts).astype(np.float32)
    column = VectorColumn(
        name, tuple(mean.tolist()), tuple(np.where(std > 0, std, 1).tolist()), bool(is_missing.any())
    )
    distances = np.nan_to_num(column.distance(vectors if is_missing.all() else vectors[~is_missing]))
    quantiles = np.quantile(distances, np.linspace(0, 1, _QUANTILE_COUNT))
    return replace(column, distances=tuple(quantiles.tolist()), missing_share=_share(is_missing.mean()))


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


def describe_text(name: str, cells: Distinct) -> TextColumn:
    return TextColumn(name, vocabulary_of(cells), _share((cells.codes < 0).mean()))


def notify_unseen(column: CategoricalColumn, series: pd.Series) -> None:
    """A few new values are normal. Many mean that the column is spelt or coded differently now."""
    cells = Distinct.of(series)
    counts = cells.counts * (np.array(match_texts(cells.texts, column.categories)) < 0)
    if len(column.categories) < MAX_CATEGORIES and counts.sum() > _NOTABLE_UNSEEN_SHARE * len(series):
        notify(
            f"Column {quote(column.name)} has values that training never saw, such as "
            f"{quote(cells.texts[counts.argmax()])}. They count as none of its known categories."
        )
