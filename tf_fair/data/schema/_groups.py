"""The groups that one sensitive column, or the crossing of several, makes."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from tf_fair.data._limits import MAX_GROUPS, MAX_NUMERIC_GROUPS
from tf_fair.data._messages import notify, quote, spell_number
from tf_fair.data._names import as_names, get_column
from tf_fair.data.cells._distinct import MISSING_TOKENS, Distinct, find_value, match_texts, spelling_of
from tf_fair.data.cells._missing import DOUBTFUL_WORDS, could_name, notify_gaps
from tf_fair.data.schema._task import Value
from tf_fair.errors import InputError

CROSS = " & "

GroupValues = tuple[tuple[str, ...], ...]


class Membership(NamedTuple):
    """How the groups divide by one sensitive column.

    Attributes:
        title: The column.
        names: Its values, sorted.
        of_group: For each group, the index of its value in `names`.
    """

    title: str
    names: tuple[str, ...]
    of_group: np.ndarray

    @classmethod
    def of(cls, title: str, value_of_group: Sequence[str]) -> "Membership":
        names = tuple(sorted(dict.fromkeys(value_of_group), key=_natural_order))
        return cls(title, names, np.array([names.index(value) for value in value_of_group]))


class Groups(NamedTuple):
    """The groups of a table.

    Attributes:
        codes: Each row's group, -1 if missing.
        names: The groups' names.
        values: Each group's value in every sensitive column.
        literal_columns: The sensitive columns in which a word such as NA is a name.
    """

    codes: np.ndarray
    names: tuple[str, ...]
    values: GroupValues
    literal_columns: tuple[str, ...]


def _cells(series: pd.Series, is_literal: bool) -> Distinct:
    return Distinct.of(series, spelling_of).without(
        MISSING_TOKENS - DOUBTFUL_WORDS if is_literal else MISSING_TOKENS
    )


def _is_literal(series: pd.Series) -> bool:
    """A group taken for a gap drops out of every figure, so NA is a group wherever it could be one."""
    texts = Distinct.of(series, spelling_of).texts
    words = [text for text in texts if text.lower() in DOUBTFUL_WORDS]
    if not (words and could_name(texts)):
        notify_gaps(series.name, texts)
        return False
    notify(
        f"Reading {quote(words[0])} in {quote(series.name)} as a group's name. "
        f"If it stands for an unknown group, say so with --missing {words[0]}."
    )
    return True


def _crossed(columns: Sequence[Distinct]) -> tuple[np.ndarray, list[tuple[str, ...]]]:
    """Each row's intersection, and the values of those that occur. A row that lacks any part has none."""
    codes = columns[0].codes
    values: list[tuple[str, ...]] = [(text,) for text in columns[0].texts]
    for column in columns[1:]:
        width, known = len(column.texts), (codes >= 0) & (column.codes >= 0)
        paired, codes = codes * width + column.codes, np.full(len(known), -1)
        codes[known], pairs = pd.factorize(paired[known])
        values = [(*values[pair // width], column.texts[pair % width]) for pair in pairs]
    return codes, values


def _names(values: Sequence[tuple[str, ...]]) -> list[str]:
    """Brackets tell ("X & Y", "Z") from ("X", "Y & Z") where both occur."""
    plain = [CROSS.join(parts) for parts in values]
    uses = Counter(name.lower() for name in plain)
    return [
        name
        if uses[name.lower()] == 1
        else CROSS.join(f"({part})" if "&" in part else part for part in parts)
        for name, parts in zip(plain, values, strict=True)
    ]


def _natural_order(name: str) -> list[str | int]:
    return [
        int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d{1,18})", name.lower()))
    ]


def _refuse_measurement(name: str, column: Distinct) -> None:
    if len(column.texts) > MAX_NUMERIC_GROUPS and not np.isnan(numbers := column.numbers()).any():
        if numbers.min() >= 0 and numbers.max() <= 1:
            raise InputError(
                f"The sensitive column {quote(name)} has {len(numbers):,} different numbers from 0 to 1. If "
                f"they are a group's probability, give --group-probability NAME={name} in its place: cutting "
                "them into groups makes gaps look smaller than they are."
            )
        middle = spell_number(np.nanmedian(column.per_row(numbers, np.nan)))
        raise InputError(
            f"The sensitive column {quote(name)} has {len(numbers):,} different numbers, and the limit is "
            f'{MAX_NUMERIC_GROUPS}. Add a column of bands, such as "under {middle}" and "{middle} or '
            f'over", and name that with --sensitive. Keep {quote(name)} out of a model too.'
        )


def _refuse_many(where: str, count: int, most: int, advice: str = "") -> None:
    if count > most:
        raise InputError(
            f"The sensitive column {where} has {count:,} groups, and the limit is {most:,}. "
            f"Merge small groups, {advice}or compare one with the rest through --protected."
        )


def find_groups(
    frame: pd.DataFrame, sensitive: Sequence[str], protected: Value | None, most: int = MAX_GROUPS
) -> Groups:
    """The groups, sorted by name. With `protected`, group 1 is that value and group 0 the rest."""
    literal = tuple(name for name in sensitive if _is_literal(get_column(frame, name)))
    columns = [_cells(get_column(frame, name), name in literal).ignoring_case() for name in sensitive]
    codes, values = _crossed(columns)
    cells, where = Distinct(codes, _names(values)), CROSS.join(map(quote, sensitive))
    if len(cells.texts) < 2:
        found = f"only the group {quote(cells.texts[0])}" if cells.texts else "no values"
        raise InputError(
            f"The sensitive column {where} has {found}, and fairness compares two or more. "
            "Add rows from another group, or name another column with --sensitive."
        )
    if protected is not None:
        index = find_value(protected, cells.texts, "protected", where)
        rest = cells.texts[1 - index] if len(cells.texts) == 2 else f"not {cells.texts[index]}"
        is_protected = cells.per_row(np.arange(len(cells.texts)) == index, -1)
        return Groups(is_protected, (rest, cells.texts[index]), ((), values[index]), literal)

    for name, column in zip(sensitive, columns, strict=True):
        _refuse_measurement(name, column)
        _refuse_many(quote(name), len(column.texts), MAX_GROUPS)
    apart = "hold a limit for each column with --separately, " * (most <= MAX_GROUPS)
    _refuse_many(where, len(cells.texts), most, apart)
    order = sorted(range(len(values)), key=lambda index: _natural_order(cells.texts[index]))
    return Groups(
        cells.per_row(np.argsort(order), -1),
        tuple(cells.texts[index] for index in order),
        tuple(values[index] for index in order),
        literal,
    )


def encode_groups(
    frame: pd.DataFrame, sensitive: str | Sequence[str], protected: Value | None = None
) -> tuple[np.ndarray, tuple[str, ...]]:
    """Each row's group (-1 if missing) and the groups' names, as `find_groups` gives them."""
    return find_groups(frame, as_names(sensitive), protected)[:2]


def match_groups(
    frame: pd.DataFrame,
    sensitive: Sequence[str],
    names: Sequence[str],
    pooled: bool,
    values: GroupValues = (),
    literal_columns: Sequence[str] = (),
) -> np.ndarray:
    """Encodes new rows as the groups that `find_groups` gave. If `pooled`, group 0 takes unseen values.

    Where `values` are given they are matched, since a name alone can be cut at more than one "&".
    """
    if values:
        return match_values(frame, sensitive, values, pooled, literal_columns)
    return match_values(frame, sensitive, [(name,) for name in names], pooled, literal_columns, joint=CROSS)


def match_values(
    frame: pd.DataFrame,
    sensitive: Sequence[str],
    values: Sequence[tuple[str, ...]],
    pooled: bool,
    literal_columns: Sequence[str],
    *more: str,
    joint: str = " \0 ",
) -> np.ndarray:
    """Each row's index into `values`, by its cells in the sensitive columns followed by `more`."""
    columns = [_cells(get_column(frame, name), name in literal_columns) for name in sensitive]
    codes, found = _crossed([*columns, *(Distinct(np.zeros(len(frame), int), [text]) for text in more)])
    indices = match_texts(list(map(joint.join, found)), list(map(joint.join, values)))
    return np.append(np.maximum(indices, 0) if pooled else indices, -1)[codes]
