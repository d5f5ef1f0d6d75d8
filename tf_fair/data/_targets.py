"""Encodes the label, the groups and the queries: what training and audits see, and a model never does."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from tf_fair.data._cells import Distinct, cell_text, holds_numbers, match_texts, to_numbers
from tf_fair.data._limits import MAX_CLASSES, MAX_GROUPS, MAX_NUMERIC_GROUPS
from tf_fair.data._messages import first_cell, listing, notify, quote, spell_number
from tf_fair.data._names import get_column
from tf_fair.data._task import Value, as_names
from tf_fair.errors import InputError

_MAX_EXPONENT = 30
_CROSS = " & "
_OBVIOUS_PAIRS = {("no", "yes"), ("n", "y"), ("false", "true"), ("f", "t")}
_SOUNDS_NEGATIVE = re.compile(r"(?i)<|(no|not|non)(\b|_)|un|reject|den[iy]|declin|fail|bad|neg|low")


class Targets(NamedTuple):
    """One entry per row.

    Attributes:
        labels: float64. Binary as 0 or 1, numbers as given, other classes by index; NaN if missing.
        groups: int64 index into `Schema.groups`; -1 if missing or unseen.
        queries: int64 codes, -1 if missing; None if the task has no query column.
    """

    labels: np.ndarray
    groups: np.ndarray
    queries: np.ndarray | None


@dataclass(frozen=True)
class Label:
    """The outcome column.

    Attributes:
        name: The column.
        kind: "binary", "graded", "real", or "nominal" for three or more classes without an order.
        classes: The user's own values: (negative, positive) if binary, none if real, else all in order.
        gain: nDCG's gain: "exponential" if every encoded label lies within 0 to 30, else "linear".
        minimum: The lowest encoded label.
        maximum: The highest encoded label.
        pooled: Whether the negative class stands for every value but the positive one.
    """

    name: str
    kind: Literal["binary", "graded", "real", "nominal"]
    classes: tuple[Value, ...]
    gain: Literal["exponential", "linear"]
    minimum: float
    maximum: float
    pooled: bool = False

    def encode(self, series: pd.Series) -> np.ndarray:
        """The column as float64, as `Targets.labels` describes."""
        if self.kind != "binary" and not any(isinstance(value, str) for value in self.classes):
            return to_numbers(series)
        cells = Distinct.of(series)
        indices = match_texts(cells.texts, self.classes)
        labels = cells.per_row(np.maximum(indices, 0) if self.pooled else indices, np.nan)
        unseen = labels < 0
        if unseen.any():
            problem = f"{first_cell(series, unseen)}, but the training labels are {listing(self.classes)}."
            if self.kind == "binary":
                raise InputError(f"{problem} Change it to one of them, or leave the cell empty.")
            notify(f"{problem} Such labels count as missing.")
        return np.where(unseen, np.nan, labels)


def label_values(series: pd.Series) -> list[Value]:
    """The distinct labels in ascending order, as plain Python values. Refuses fewer than two."""
    values: list
    numbers: np.ndarray | None
    if holds_numbers(series):
        numbers = to_numbers(series)
    else:
        cells = Distinct.of(series).ignoring_case()
        is_number = ~np.isnan(cells.numbers())
        mostly_numbers = is_number.sum() >= 2 and cells.counts[is_number].sum() > cells.counts.sum() / 2
        numbers = to_numbers(series) if mostly_numbers and not _is_ordered(series) else None

    if numbers is not None:
        distinct = np.unique(numbers[~np.isnan(numbers)])
        whole = bool(np.all((distinct % 1 == 0) & (np.abs(distinct) < 2**53)))
        values = distinct.astype(bool if series.dtype.kind == "b" else int if whole else float).tolist()
    elif _is_ordered(series):
        order = match_texts(cells.texts, series.cat.categories.tolist())
        values = [cells.texts[index] for index in np.argsort(order)]
    else:
        values = sorted(cells.texts, key=str.lower)
    if len(values) < 2:
        found = f"only the value {quote(values[0])}" if values else "no values"
        raise InputError(
            f"The label {quote(series.name)} has {found}, so no row is better than another. "
            "Add rows with another outcome, or name another column with --label."
        )
    return values


def _is_ordered(series: pd.Series) -> bool:
    return isinstance(series.dtype, pd.CategoricalDtype) and bool(series.dtype.ordered)


def _find_value(value: Value, known: Sequence[Value], option: str, column: str) -> int:
    index = int(match_texts([cell_text(value)], known)[0])
    if index < 0:
        raise InputError(
            f"--{option} {quote(value)} does not occur in {column}. Choose from {listing(known)}."
        )
    return index


def _orient(name: str, low: str, high: str) -> tuple[str, str]:
    """Decides which of two words is the positive label. Counts play no part, so every fold agrees."""
    if (low.lower(), high.lower()) in _OBVIOUS_PAIRS:
        return low, high
    if _SOUNDS_NEGATIVE.match(high) and not _SOUNDS_NEGATIVE.match(low):
        low, high = high, low
    notify(
        f"Taking {quote(high)} as the positive value of {quote(name)}, to rank above {quote(low)}. "
        "Confirm or change that with --positive."
    )
    return low, high


def _describe_label(series: pd.Series, positive: Value | None) -> Label:
    name, values = str(series.name).strip(), label_values(series)
    if positive is not None:
        chosen = values.pop(_find_value(positive, values, "positive", quote(name)))
        if len(values) == 1:
            return Label(name, "binary", (values[0], chosen), "exponential", 0.0, 1.0)
        notify(f"In {quote(name)}, {quote(chosen)} is positive and all of {listing(values)} are negative.")
        return Label(name, "binary", (f"not {chosen}", chosen), "exponential", 0.0, 1.0, pooled=True)

    words = [value for value in values if isinstance(value, str)]
    if len(values) == 2:
        classes = _orient(name, *words) if words and not _is_ordered(series) else tuple(values)
        return Label(name, "binary", classes, "exponential", 0.0, 1.0)
    if len(words) > MAX_CLASSES:
        raise InputError(
            f"The label {quote(name)} has {len(words):,} different texts, and the limit is {MAX_CLASSES} "
            "classes. Merge rare classes, or name another column with --label."
        )

    low, high = (0.0, len(words) - 1.0) if words else (float(values[0]), float(values[-1]))
    gain: Literal["exponential", "linear"] = "exponential" if low >= 0 and high <= _MAX_EXPONENT else "linear"
    if words and not _is_ordered(series):
        return Label(name, "nominal", tuple(values), gain, low, high)
    if words or (isinstance(values[0], int) and len(values) <= _MAX_EXPONENT + 1):
        return Label(name, "graded", tuple(values), gain, low, high)
    return Label(name, "real", (), gain, low, high)


def encode_label(series: pd.Series, positive: Value | None = None) -> tuple[np.ndarray, Label]:
    """Works out what kind of label a column holds, and encodes it."""
    label = _describe_label(series, positive)
    return label.encode(series), label


def _crossed(columns: Sequence[Distinct]) -> Distinct:
    """The intersections that occur. A row that lacks any part has none."""
    crossed = columns[0]
    for column in columns[1:]:
        width = len(column.texts)
        known = (crossed.codes >= 0) & (column.codes >= 0)
        codes = np.full(len(known), -1)
        codes[known], pairs = pd.factorize((crossed.codes * width + column.codes)[known])
        names = [crossed.texts[pair // width] + _CROSS + column.texts[pair % width] for pair in pairs]
        crossed = Distinct(codes, names)
    return crossed


def _natural_order(name: str) -> list[str | int]:
    return [
        int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d{1,18})", name.lower()))
    ]


def _refuse_measurement(name: str, column: Distinct) -> None:
    if len(column.texts) > MAX_NUMERIC_GROUPS and not np.isnan(numbers := column.numbers()).any():
        middle = spell_number(np.nanmedian(column.per_row(numbers, np.nan)))
        raise InputError(
            f"The sensitive column {quote(name)} has {len(numbers):,} different numbers, and the limit is "
            f'{MAX_NUMERIC_GROUPS}. Add a column of bands, such as "under {middle}" and "{middle} or '
            f'over", name that with --sensitive, and leave {quote(name)} out with --drop.'
        )


def encode_groups(
    frame: pd.DataFrame, sensitive: str | Sequence[str], protected: Value | None = None
) -> tuple[np.ndarray, tuple[str, ...]]:
    """Each row's group (-1 if missing) and the groups' names, sorted.

    With `protected`, group 1 is that value and group 0 the rest.
    """
    sensitive = as_names(sensitive)
    columns = [Distinct.of(get_column(frame, name)).ignoring_case() for name in sensitive]
    cells, where = _crossed(columns), _CROSS.join(map(quote, sensitive))
    if len(cells.texts) < 2:
        found = f"only the group {quote(cells.texts[0])}" if cells.texts else "no values"
        raise InputError(
            f"The sensitive column {where} has {found}, and fairness compares two or more. "
            "Add rows from another group, or name another column with --sensitive."
        )
    if protected is not None:
        index = _find_value(protected, cells.texts, "protected", where)
        rest = cells.texts[1 - index] if len(cells.texts) == 2 else f"not {cells.texts[index]}"
        return cells.per_row(np.arange(len(cells.texts)) == index, -1), (rest, cells.texts[index])

    for name, column in zip(sensitive, columns, strict=True):
        _refuse_measurement(name, column)
    if len(cells.texts) > MAX_GROUPS:
        raise InputError(
            f"The sensitive column {where} has {len(cells.texts):,} groups, and the limit is {MAX_GROUPS}. "
            "Merge small groups, or compare one with the rest through --protected."
        )
    names = tuple(sorted(cells.texts, key=_natural_order))
    return cells.per_row([names.index(text) for text in cells.texts], -1), names


def match_groups(
    frame: pd.DataFrame, sensitive: Sequence[str], names: Sequence[str], pooled: bool
) -> np.ndarray:
    """Encodes new rows with the names that `encode_groups` gave. If `pooled`, group 0 takes unseen values."""
    cells = _crossed([Distinct.of(get_column(frame, name)) for name in sensitive])
    indices = match_texts(cells.texts, names)
    return cells.per_row(np.maximum(indices, 0) if pooled else indices, -1)


def encode_queries(series: pd.Series) -> np.ndarray:
    """Numbers the queries in order of appearance, with -1 where one is missing.

    Case counts here, because generated identifiers often differ in nothing else.
    """
    return Distinct.of(series).codes
