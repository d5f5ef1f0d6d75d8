"""The user's statement of the job."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from tf_fair.data._messages import quote
from tf_fair.errors import InputError

Value = str | int | float | bool


def as_names(names: str | Iterable[str]) -> tuple[str, ...]:
    """One name or several, without repeats."""
    several = names if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    return tuple(dict.fromkeys(map(str, several)))


def _plain(value: object, option: str) -> Value | None:
    value = value.item() if isinstance(value, np.generic) else value
    if value is None or isinstance(value, Value):
        return value
    raise InputError(f"--{option} takes one text, number or boolean, but got {quote(value)}.")


@dataclass(frozen=True, init=False)
class Task:
    """Says which columns of a table play which part. Every other column is a feature.

    Names and values are matched without regard to case or padding.

    Args:
        label: The outcome to rank or classify by.
        sensitive: The column that gives each person's group. Several cross into intersections.
        protected: Makes two groups, this value and the rest. An intersection is written "Female & Black".
        positive: The label value that ranks first. With more than two values, the rest become one class.
        query: The column that says which rows compete in one list. Without it the table is one list.
        drop: Columns to leave out.
        numeric: Features to read as numbers or dates, whatever they look like.
        categorical: Features to read as categories, such as numeric codes.
        text: Features to read as free text.
        high_is_bad: Whether a high label and score harm the person, as a risk score does.

    Example:
        >>> Task("hired", "gender", protected="female", drop="name").sensitive
        ('gender',)
    """

    label: str
    sensitive: tuple[str, ...]
    protected: Value | None
    positive: Value | None
    query: str | None
    drop: tuple[str, ...]
    numeric: tuple[str, ...]
    categorical: tuple[str, ...]
    text: tuple[str, ...]
    high_is_bad: bool

    def __init__(
        self,
        label: str,
        sensitive: str | Sequence[str],
        *,
        protected: Value | None = None,
        positive: Value | None = None,
        query: str | None = None,
        drop: str | Sequence[str] = (),
        numeric: str | Sequence[str] = (),
        categorical: str | Sequence[str] = (),
        text: str | Sequence[str] = (),
        high_is_bad: bool = False,
    ) -> None:
        vars(self).update(
            label=str(label),
            sensitive=as_names(sensitive),
            protected=_plain(protected, "protected"),
            positive=_plain(positive, "positive"),
            query=None if query is None else str(query),
            drop=as_names(drop),
            numeric=as_names(numeric),
            categorical=as_names(categorical),
            text=as_names(text),
            high_is_bad=bool(high_is_bad),
        )
        if not self.sensitive:
            raise InputError("Name at least one sensitive column with --sensitive.")
