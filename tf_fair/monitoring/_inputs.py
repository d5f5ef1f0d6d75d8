"""A table's inputs as the numbers and names that are compared."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tf_fair.data import NumericColumn, Schema, TextColumn, VectorColumn
from tf_fair.data.cells._values import to_days
from tf_fair.data.schema._columns import Column

Aspect = Literal["values", "missing", "unseen"]

MOST_CATEGORIES = 20

_EXAMPLES = 3


@dataclass(frozen=True)
class Usual:
    """What one column was like in the run.

    Attributes:
        missing_share: None if it was not recorded.
        quantiles: Of numbers, evenly spaced.
        categories: Most frequent first.
        shares: Each category's share of the rows that had a value. Empty if not recorded.
    """

    missing_share: float | None = None
    quantiles: tuple[float, ...] = ()
    categories: tuple[str, ...] = ()
    shares: tuple[float, ...] = ()

    @classmethod
    def in_schema(cls, column: Column) -> "Usual":
        column = column.as_distance() if isinstance(column, VectorColumn) else column
        missing = column.missing_share if getattr(column, "has_missing", True) else 0.0
        return cls(missing, *(getattr(column, name, ()) for name in ("quantiles", "categories", "shares")))


class Series(NamedTuple):
    """A number for each row, or NaN, whose mean says one thing about a column."""

    aspect: Aspect
    kind: Literal["mean", "spread", "share"]
    category: str | None
    values: np.ndarray

    @property
    def key(self) -> str:
        return f"{self.aspect} {self.kind} {self.category or ''}".strip()


@dataclass(frozen=True)
class Input:
    """One column of some rows.

    Attributes:
        column: The feature, or None for the scores.
        values: Numbers with NaN where missing or, for categories and text, indices into `texts` and -1.
        texts: The distinct texts.
    """

    column: Column | None
    values: np.ndarray
    texts: np.ndarray | None = None

    @property
    def name(self) -> str | None:
        return None if self.column is None else self.column.name

    @property
    def key(self) -> str:
        return self.name or ""

    @property
    def is_missing(self) -> np.ndarray:
        return np.isnan(self.values) if self.texts is None else self.values < 0

    def slots(self, usual: Usual) -> np.ndarray:
        """Each row's index among the usual categories, or 0 for a text with a known word. Else -1."""
        assert self.texts is not None
        if isinstance(self.column, TextColumn):
            found = _has_known_word(self.texts, self.column.vocabulary) - 1
        else:
            found = pd.Index(usual.categories).get_indexer(self.texts)
        return np.append(found, -1)[self.values]

    def unseen(self, usual: Usual, part: slice) -> list[str]:
        """The most frequent new categories in these rows. Free text is private, and gives none."""
        if self.texts is None or not usual.categories:
            return []
        codes = self.values[part][(self.slots(usual)[part] < 0) & ~self.is_missing[part]]
        return self.texts[pd.Series(codes).value_counts().index[:_EXAMPLES]].tolist()

    def series(self, usual: Usual) -> Iterator[Series]:
        is_missing = self.is_missing
        yield Series("missing", "share", None, is_missing.astype(float))
        if self.texts is None:
            numbers = self.values.astype(float)
            yield Series("values", "mean", None, numbers)
            if usual.quantiles:
                yield Series("values", "spread", None, np.abs(numbers - np.median(usual.quantiles)))
            return
        slots = self.slots(usual)
        yield Series("unseen", "share", None, np.where(is_missing, np.nan, slots < 0))
        for slot, category in enumerate(usual.categories[:MOST_CATEGORIES]):
            yield Series("values", "share", category, np.where(slots < 0, np.nan, slots == slot))


def read_inputs(schema: Schema, frame: pd.DataFrame, rows: np.ndarray | slice = slice(None)) -> list[Input]:
    """Dates become days, and a vector becomes its distance from the mean one, in standard deviations."""
    inputs, found = schema.inputs(frame), []
    for column in schema.features:
        values, texts = inputs[column.name], None
        if isinstance(column, VectorColumn):
            values = column.distance(values)
        elif not isinstance(column, NumericColumn):
            values, texts = pd.factorize(pd.Series(values, dtype=object).mask(values == "").to_numpy())
        elif column.is_date:
            values = to_days(pd.Series(values))
        found.append(Input(column, values[rows], texts))
    return found


def _has_known_word(texts: np.ndarray, vocabulary: tuple[str, ...]) -> np.ndarray:
    words = pc.split_pattern_regex(pc.utf8_lower(pa.array(texts, pa.large_string())), r"[^\pL\pN]+")
    is_known = pc.is_in(pc.list_flatten(words), pa.array(vocabulary, pa.large_string()))
    owners = pc.list_parent_indices(words).to_numpy()
    return np.bincount(owners, is_known.to_numpy(zero_copy_only=False), len(texts)) > 0
