"""A column as its distinct texts, so that a value is the same whichever type it arrived in."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import compress

import numpy as np
import pandas as pd
import pyarrow as pa

from tf_fair.data._messages import listing, quote
from tf_fair.data.cells._numbers import readings
from tf_fair.errors import InputError

# "none" and "unknown" are absent on purpose: they are real answers, as in "religion: none".
MISSING_TOKENS = frozenset({"", "?", "n/a", "#n/a", "na", "<na>", "nan", "null"})

_NEEDLESS_ZEROS = re.compile(r"(-?\d+)\.00?|(\d{4}-\d\d-\d\d)[ T]00:00:00(\.0+)?")
_CLOSING_PERIOD = re.compile(r"(?<=\w)\.(?= |$)")
BOOLEANS = {"true": 1.0, "false": 0.0}


def spelling_of(value: object) -> str:
    """One spelling for a value, whichever type it arrived in."""
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    elif isinstance(value, float | np.floating | Decimal) and float(value).is_integer():
        value = int(value)
    text = unicodedata.normalize("NFC", str(value).strip())
    padded = _NEEDLESS_ZEROS.fullmatch(text)
    return padded[1] or padded[2] if padded else text


def cell_text(value: object) -> str:
    """The value's spelling, and "" if it is missing."""
    text = spelling_of(value)
    return "" if text.lower() in MISSING_TOKENS else text


def own_text(cell: object) -> str:
    text = cell.decode(errors="replace") if isinstance(cell, bytes) else cell
    return text if isinstance(text, str) else spelling_of(text)


def _loose(text: str) -> str:
    """A text without what a reader overlooks: case, spacing, letter width and a closing period."""
    return _CLOSING_PERIOD.sub("", " ".join(unicodedata.normalize("NFKC", text).lower().split()))


@dataclass(frozen=True)
class Distinct:
    """A column as its distinct texts, so that work is done once per value and not once per row.

    Attributes:
        codes: Each row's index into `texts`, or -1 if it is missing.
        texts: One spelling for each value.
    """

    codes: np.ndarray
    texts: list[str]

    @classmethod
    def of(cls, series: pd.Series, spell: Callable[[object], str] = cell_text) -> "Distinct":
        """Cells that `spell` gives no text are missing."""
        try:
            codes, values = pd.factorize(series)
        except (TypeError, pa.ArrowNotImplementedError):
            raise InputError(
                f"Column {quote(series.name)} holds lists or records. Only a feature may, and only lists of "
                "numbers that are of one length. Flatten it. Or use --drop."
            ) from None
        # Iterating over the index itself would widen float32 0.1 to 0.10000000149.
        cells = values.to_numpy() if values.dtype.kind == "f" else values.tolist()
        text_codes, texts = pd.factorize(np.array([spell(cell) or None for cell in cells], dtype=object))
        return cls(np.append(text_codes, -1)[codes], texts.tolist())

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes + 1, minlength=len(self.texts) + 1)[1:]

    @property
    def arrow(self) -> pa.Array:
        return pa.array(self.texts, pa.large_string())

    def per_row(self, per_text: Sequence | np.ndarray, missing: object) -> np.ndarray:
        """Spreads one result per text over the rows."""
        dtype = object if isinstance(missing, str) else type(missing)
        return np.array([*per_text, missing], dtype=dtype)[self.codes]

    def without(self, tokens: Collection[str]) -> "Distinct":
        """Counts the texts as missing that are among these lower-case tokens."""
        kept = np.array([text.lower() not in tokens for text in self.texts], dtype=bool)
        return Distinct(
            self.per_row(np.where(kept, kept.cumsum() - 1, -1), -1), list(compress(self.texts, kept))
        )

    def ignoring_case(self) -> "Distinct":
        """Merges texts that look alike, under their usual spelling, most frequent first."""
        totals: Counter[str] = Counter()
        spellings: dict[str, str] = {}
        keys = list(map(_loose, self.texts))
        for negated_count, text, key in sorted(zip((-self.counts).tolist(), self.texts, keys, strict=True)):
            totals[key] -= negated_count
            spellings.setdefault(key, text)
        order = {key: index for index, key in enumerate(sorted(totals, key=lambda key: (-totals[key], key)))}
        codes = self.per_row([order[key] for key in keys], -1)
        return Distinct(codes, [spellings[key] for key in order])

    def numbers(self) -> np.ndarray:
        """Each text as a number under the decimal mark that fits more of them, else NaN."""
        return min(readings(self.arrow).values(), key=lambda values: np.isnan(values).sum())


def _as_number(text: str) -> float | None:
    try:
        return BOOLEANS[text] if text in BOOLEANS else float(Decimal(text.replace(",", ".")))
    except (ArithmeticError, ValueError):
        return None


def match_texts(texts: Sequence[str], known: Sequence[object]) -> np.ndarray:
    """Each text's index in `known`, or -1. Failing the same spelling, an equal number matches (7 and 007)."""
    by_text = {_loose(spelling_of(value)): index for index, value in enumerate(known)}
    by_number: dict[float, int] = {}
    for text, index in by_text.items():
        if (number := _as_number(text)) is not None and abs(number) < 2**53:
            by_number[number] = -1 if number in by_number else index

    def match(text: str) -> int:
        if text in by_text or not by_number:
            return by_text.get(text, -1)
        number = _as_number(text)
        return -1 if number is None else by_number.get(number, -1)

    return np.array([match(_loose(text)) for text in texts], dtype=np.int64)


def find_value(value: object, known: Sequence[object], option: str, column: str) -> int:
    index = int(match_texts([spelling_of(value)], known)[0])
    if index < 0:
        raise InputError(
            f"--{option} {quote(value)} does not occur in {column}. Choose from {listing(known)}."
        )
    return index
