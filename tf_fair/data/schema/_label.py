"""The outcome column: its kind, which of its values ranks first, and what each is worth."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from tf_fair.data._limits import MAX_CLASSES
from tf_fair.data._messages import first_cell, listing, notify, quote, spell_number
from tf_fair.data.cells._distinct import Distinct, find_value, match_texts
from tf_fair.data.cells._values import holds_numbers, to_numbers
from tf_fair.data.schema._polarity import orient
from tf_fair.data.schema._task import Gain, Value
from tf_fair.errors import InputError

_MAX_EXPONENT = 30


@dataclass(frozen=True)
class Label:
    """The outcome column.

    Attributes:
        name: The column.
        kind: "binary", "graded", "real", or "nominal" for three or more classes without an order.
            "absent" if the task has no label; every row's is then missing.
        classes: The user's own values: (negative, positive) if binary, none if real, else all in order.
        gain: nDCG's gain: "exponential" (2^label - 1) or "linear".
        minimum: The lowest encoded label.
        maximum: The highest encoded label.
        pooled: Whether the negative class stands for every value but the positive one.
    """

    name: str
    kind: Literal["binary", "graded", "real", "nominal", "absent"]
    classes: tuple[Value, ...]
    gain: Gain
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


NO_LABEL = Label("", "absent", (), "linear", 0.0, 0.0)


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


def _describe_label(series: pd.Series, positive: Value | None, any_order: bool) -> Label:
    name, values = str(series.name).strip(), label_values(series)
    if positive is not None:
        chosen = values.pop(find_value(positive, values, "positive", quote(name)))
        if len(values) == 1:
            return Label(name, "binary", (values[0], chosen), "exponential", 0.0, 1.0)
        notify(f"In {quote(name)}, {quote(chosen)} is positive and all of {listing(values)} are negative.")
        return Label(name, "binary", (f"not {chosen}", chosen), "exponential", 0.0, 1.0, pooled=True)

    words = [value for value in values if isinstance(value, str)]
    if len(values) == 2:
        classes = (
            orient(name, *words, any_order=any_order) if words and not _is_ordered(series) else tuple(values)
        )
        return Label(name, "binary", classes, "exponential", 0.0, 1.0)
    if len(words) > MAX_CLASSES:
        raise InputError(
            f"The label {quote(name)} has {len(words):,} different texts, and the limit is {MAX_CLASSES} "
            "classes. Merge rare classes, or name another column with --label."
        )

    low, high = (0.0, len(words) - 1.0) if words else (float(values[0]), float(values[-1]))
    gain: Gain = "exponential" if low >= 0 and high <= _MAX_EXPONENT else "linear"
    if words and not _is_ordered(series):
        return Label(name, "nominal", tuple(values), gain, low, high)
    if words or (isinstance(values[0], int) and len(values) <= _MAX_EXPONENT + 1):
        return Label(name, "graded", tuple(values), gain, low, high)
    return Label(name, "real", (), gain, low, high)


def _usual_gain(label: Label, labels: np.ndarray) -> Gain:
    """Doubling the worth with each step suits a short scale of grades. Of amounts it leaves only the top."""
    if label.gain == "linear" or label.kind == "nominal" or label.maximum <= 1:
        return label.gain
    # Counts, such as clicks over their propensity, are mostly zero. Deciles and marks out of ten are not.
    longest_scale = 5 if np.nanmedian(labels) == 0 else 10
    if label.kind == "graded" and label.maximum <= longest_scale:
        return "exponential"
    notify(
        f"Reading {quote(label.name)}, from {spell_number(label.minimum)} to {spell_number(label.maximum)}, "
        "as amounts with linear gain. If each step doubles a row's worth, set --gain exponential."
    )
    return "linear"


def encode_label(
    series: pd.Series, positive: Value | None = None, gain: Gain | None = None, *, any_order: bool = False
) -> tuple[np.ndarray, Label]:
    """Works out what kind of label a column holds, and encodes it.

    With `any_order`, two words that do not show which is positive go by the alphabet.
    """
    label = _describe_label(series, positive, any_order)
    labels = label.encode(series)
    if gain == "exponential" and label.gain == "linear":
        raise InputError(
            f"--gain exponential needs labels from 0 to {_MAX_EXPONENT}, but {quote(label.name)} runs from "
            f"{spell_number(label.minimum)} to {spell_number(label.maximum)}. Use --gain linear."
        )
    return labels, replace(label, gain=gain or _usual_gain(label, labels))
