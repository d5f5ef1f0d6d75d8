"""The user's statement of the job."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np

from tf_fair.data._messages import quote
from tf_fair.data._names import as_names
from tf_fair.errors import InputError

Value = str | int | float | bool
Gain = Literal["exponential", "linear"]
GroupProbability = Mapping[str, str] | str | Sequence[str | Sequence[str]]

_STORED_IF_SET: tuple[str, ...] = (
    "weight",
    "position",
    "propensity",
    "gain",
    "missing",
    "increasing",
    "decreasing",
)
_STORED_IF_SET += ("within", "person", "count", "group_probability")


def _name(column: object) -> str | None:
    return None if column is None else str(column)


def _plain(value: object, option: str) -> Value | None:
    value = value.item() if isinstance(value, np.generic) else value
    if value is None or isinstance(value, Value):
        return value
    raise InputError(f"--{option} takes one text, number or boolean, but got {quote(value)}.")


def _as_lists(value: object) -> object:
    return list(map(_as_lists, value)) if isinstance(value, tuple) else value


def _estimates(given: GroupProbability) -> tuple[tuple[str, str], ...]:
    entries = given.items() if isinstance(given, Mapping) else [given] if isinstance(given, str) else given
    pairs: list[tuple[str, str]] = []
    for entry in entries:
        parts = [str(part).strip() for part in (entry.split("=", 1) if isinstance(entry, str) else entry)]
        if len(parts) != 2 or not all(parts):
            raise InputError(
                f"--group-probability takes NAME=COL, such as Black=p_black, but got {quote(entry)}."
            )
        if parts[0].casefold() in (name.casefold() for name, _ in pairs):
            raise InputError(f"--group-probability names the group {quote(parts[0])} twice. Keep one.")
        pairs.append((parts[0], parts[1]))
    return tuple(pairs)


@dataclass(frozen=True, init=False)
class Task:
    """Says which columns of a table play which part. Every other column is a feature.

    Names and values are matched without regard to case or padding.

    Args:
        label: The outcome to rank or classify by. Only `adjust` can do without one.
        sensitive: The column that gives each person's group. Several cross into intersections.
        protected: Makes two groups, this value and the rest. An intersection is written "Female & Black".
        positive: The label value that ranks first. With more than two values, the rest become one class.
        query: The column that says which rows compete in one list. Without it the table is one list.
        drop: Columns to leave out.
        numeric: Features to read as numbers or dates, whatever they look like.
        categorical: Features to read as categories, such as numeric codes.
        text: Features to read as free text.
        high_is_bad: Whether a high label and score harm the person, as a risk score does.
        weight: The column that says how much each row counts.
        position: The column that says where each row was shown, if the label is a click.
        propensity: The column with each row's chance of having been seen, if the label is a click.
        gain: What a label is worth in nDCG: "linear" (the label) or "exponential" (2^label - 1).
            By default exponential for a short scale of grades, and linear for amounts.
        missing: More values that mean "missing" in any column, such as "unknown" or -999.
        increasing: Numeric features whose rise may never lower a score.
        decreasing: Numeric features whose rise may never raise a score.
        within: The column, such as the job, within which people are compared. It can also be a feature.
        person: The column that says whose each row is, where one person has several.
        count: The column that says how many people each row is.
        group_probability: For groups that are estimated, each one's name and the column of its probability,
            as a mapping or as "NAME=COL". In place of `sensitive`, or beside it.

    Example:
        >>> Task("hired", "gender", protected="female", drop="name").sensitive
        ('gender',)
    """

    label: str | None
    sensitive: tuple[str, ...]
    protected: Value | None
    positive: Value | None
    query: str | None
    drop: tuple[str, ...]
    numeric: tuple[str, ...]
    categorical: tuple[str, ...]
    text: tuple[str, ...]
    high_is_bad: bool
    weight: str | None
    position: str | None
    propensity: str | None
    gain: Gain | None
    missing: tuple[str, ...]
    increasing: tuple[str, ...]
    decreasing: tuple[str, ...]
    within: str | None
    person: str | None
    count: str | None
    group_probability: tuple[tuple[str, str], ...]

    def __init__(
        self,
        label: str | None,
        sensitive: str | Sequence[str] = (),
        *,
        protected: Value | None = None,
        positive: Value | None = None,
        query: str | None = None,
        drop: str | Sequence[str] = (),
        numeric: str | Sequence[str] = (),
        categorical: str | Sequence[str] = (),
        text: str | Sequence[str] = (),
        high_is_bad: bool = False,
        weight: str | None = None,
        position: str | None = None,
        propensity: str | None = None,
        gain: Gain | None = None,
        missing: Value | Sequence[Value] = (),
        increasing: str | Sequence[str] = (),
        decreasing: str | Sequence[str] = (),
        within: str | None = None,
        person: str | None = None,
        count: str | None = None,
        group_probability: GroupProbability | None = None,
    ) -> None:
        vars(self).update(
            label=_name(label),
            sensitive=as_names(() if sensitive is None else sensitive),
            protected=_plain(protected, "protected"),
            positive=_plain(positive, "positive"),
            query=_name(query),
            drop=as_names(drop),
            numeric=as_names(numeric),
            categorical=as_names(categorical),
            text=as_names(text),
            high_is_bad=bool(high_is_bad),
            weight=_name(weight),
            position=_name(position),
            propensity=_name(propensity),
            gain=gain,
            missing=as_names(missing),
            increasing=as_names(increasing),
            decreasing=as_names(decreasing),
            within=_name(within),
            person=_name(person),
            count=_name(count),
            group_probability=_estimates(group_probability or ()),
        )
        if not self.group_columns:
            raise InputError(
                "Name at least one sensitive column with --sensitive, or give --group-probability."
            )
        if gain not in (None, *get_args(Gain)):
            raise InputError(f'--gain must be "linear" or "exponential", but is {quote(gain)}.')
        for option in ("positive", "position", "propensity", "gain"):
            if label is None and getattr(self, option) is not None:
                raise InputError(f"--{option} says how to read the label. Name that column with --label.")

    @property
    def group_columns(self) -> tuple[str, ...]:
        """The sensitive columns, and those of the groups' probabilities."""
        return (*self.sensitive, *(column for _, column in self.group_probability))

    @property
    def single_role_columns(self) -> tuple[str, ...]:
        """Those of `target_columns` that can play no second part."""
        names = (self.label, *self.group_columns, self.query, self.weight, self.position, self.propensity)
        return tuple(name for name in (*names, self.count) if name is not None)

    @property
    def target_columns(self) -> tuple[str, ...]:
        """The columns that `Schema.targets` reads. None but `within` is a feature, or needed to score."""
        shared = (name for name in (self.within, self.person) if name is not None)
        return as_names((*self.single_role_columns, *shared))

    @property
    def identifiers(self) -> tuple[str, ...]:
        """The columns whose cells are names, so that a file's reader must keep 1.1 and 1.10 apart."""
        return (*self.sensitive, *(name for name in (self.query, self.person) if name is not None))

    def to_dict(self) -> dict[str, Any]:
        """JSON data for `Task(**data)`. Options that format 1 lacks are left out unless they are set."""
        return {
            option: _as_lists(value)
            for option, value in vars(self).items()
            if option not in _STORED_IF_SET or value not in (None, ())
        }
