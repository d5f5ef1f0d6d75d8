"""Which of two words is the positive one, as far as the words themselves show it."""

import re

import numpy as np
import pandas as pd

from tf_fair.data._messages import notify, quote
from tf_fair.data.cells._distinct import Distinct
from tf_fair.data.cells._values import holds_numbers, to_scores
from tf_fair.errors import InputError

_ANSWERS = {"no": 0.0, "n": 0.0, "false": 0.0, "f": 0.0, "yes": 1.0, "y": 1.0, "true": 1.0, "t": 1.0}
_OPPOSITES = {("bad", "good"), ("low", "high"), ("negative", "positive"), ("neg", "pos")}
_NEGATION = re.compile(r"no|not|non|never|didnot")
# Such a prefix negates only some words: "invested" is not the opposite of "vested".
_PREFIXED = re.compile(
    r"(un|in|dis)(accepted|active|approved|eligible|employed|fit|hired|paid|qualified|satisfied|selected"
    r"|successful|suitable)"
)
_REFUSAL = re.compile(r"reject(ed|ion)?|deny|denied|declined?|refused?|fail(ed|ure)?")
_ACCEPTANCE = re.compile(
    r"(accept|admit|advanc|approv|grant|hir|interview|invit|offer|pass|promot|select|shortlist)(e|ed|ted)?|success"
)


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", text.lower())


def _is_opposite(negative: str, positive: str) -> bool:
    if negative.startswith(("<", "≤")) and positive.startswith((">", "≥")):
        return True
    low, high = _letters(negative), _letters(positive)
    if _REFUSAL.search(high):
        return False
    prefix = low.removesuffix(high) if high and low.endswith(high) else ""
    negates = _NEGATION.fullmatch(prefix) or (prefix in ("un", "in", "dis") and _PREFIXED.fullmatch(low))
    refuses = _REFUSAL.fullmatch(low) or low == "no" or _ACCEPTANCE.fullmatch(low.partition("not")[2])
    return bool(negates or (low, high) in _OPPOSITES or (refuses and _ACCEPTANCE.fullmatch(high)))


def _sure_order(one: str, other: str) -> tuple[str, str] | None:
    return next((pair for pair in ((one, other), (other, one)) if _is_opposite(*pair)), None)


def orient(name: str, one: str, other: str, *, any_order: bool) -> tuple[str, str]:
    """A label's two words as (negative, positive). Counts play no part, so every fold agrees."""
    answers = {_ANSWERS.get(word.lower()): word for word in (one, other)}
    if answers.keys() == {0, 1}:
        return answers[0], answers[1]
    order = _sure_order(one, other)
    if any_order:
        return order or (one, other)
    if order is None:
        raise InputError(
            f"The label {quote(name)} has the values {quote(one)} and {quote(other)}. "
            "Say with --positive which one ranks first."
        )
    notify(
        f"Taking {quote(order[1])} as the positive value of {quote(name)}, to rank above {quote(order[0])}. "
        "Confirm or change that with --positive."
    )
    return order


def as_scores(series: pd.Series) -> np.ndarray:
    """A column of scores or decisions as float64, NaN where missing. Yes, or Hired beside Rejected, is 1."""
    if not holds_numbers(series) and len((cells := Distinct.of(series)).texts) < 100:
        cells = cells.ignoring_case()
        if cells.texts and all(text.lower() in _ANSWERS for text in cells.texts):
            return cells.per_row([_ANSWERS[text.lower()] for text in cells.texts], np.nan)
        if len(cells.texts) == 2 and (order := _sure_order(*cells.texts)):
            notify(f"Reading {quote(order[1])} in {quote(series.name)} as 1, and {quote(order[0])} as 0.")
            return cells.per_row([order.index(text) for text in cells.texts], np.nan)
    return to_scores(series, advice=" Write decisions as 1 and 0, or as Yes and No.")
