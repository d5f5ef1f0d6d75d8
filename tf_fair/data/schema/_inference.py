"""Decides which columns are features, and of which kind."""

import numpy as np
import pandas as pd

from tf_fair.data._limits import MAX_CATEGORIES
from tf_fair.data._messages import listing, notify, quote
from tf_fair.data._names import IDENTIFIER_NAME, as_names, find_column, find_columns
from tf_fair.data.cells._dates import parse_dates
from tf_fair.data.cells._distinct import Distinct
from tf_fair.data.cells._numbers import has_leading_zeros
from tf_fair.data.cells._values import to_days, to_numbers, to_scores
from tf_fair.data.cells._vectors import holds_vectors, to_vectors
from tf_fair.data.schema._columns import (
    CategoricalColumn,
    Column,
    NumericColumn,
    VectorColumn,
    describe_categories,
    describe_numbers,
    describe_text,
    describe_vectors,
)
from tf_fair.data.schema._leaks import Leaks
from tf_fair.data.schema._scores import describe_scores
from tf_fair.data.schema._task import Task
from tf_fair.errors import InputError

_ADVICE = " If the column holds categories, say so with --categorical; --drop leaves it out."
_FEWEST_ROWS_TO_JUDGE = 10
_TARGET_ROLES = (
    "label",
    "sensitive",
    "query",
    "weight",
    "position",
    "propensity",
    "count",
    "group_probability",
    "person",
)
_REDUNDANT = {
    ("query", "person"),
    ("sensitive", "categorical"),
    ("increasing", "numeric"),
    ("decreasing", "numeric"),
}


def column_roles(frame: pd.DataFrame, task: Task) -> dict[str, str]:
    """Maps each column that the task names to the option that names it."""
    roles: dict[str, str] = {}
    for option in (*_TARGET_ROLES, "drop", "increasing", "decreasing", "numeric", "categorical", "text"):
        names = (
            dict(task.group_probability).values() if option == "group_probability" else getattr(task, option)
        )
        for header in find_columns(frame, () if names is None else as_names(names)):
            earlier = roles.setdefault(header, option)
            # Dropping a column that is no feature anyway is merely redundant.
            is_redundant = (earlier, option) in _REDUNDANT or (earlier in _TARGET_ROLES and option == "drop")
            if earlier != option and not is_redundant:
                raise InputError(
                    f"Column {quote(header)} is given to both "
                    + f"--{earlier} and --{option}. Keep one.".replace("_", "-")
                )
    for header in find_columns(frame, filter(None, [task.within])):
        if (role := roles.get(header)) in _TARGET_ROLES and role != "query":
            raise InputError(f"Column {quote(header)} is given to both --{role} and --within. Keep one.")
    return roles


def _is_meant_as(values: np.ndarray, cells: Distinct) -> bool:
    """Whether the texts that failed to parse are strays in a column of numbers or dates."""
    failed = np.isnan(values)
    share = cells.counts[~failed].sum() / cells.counts.sum()
    return bool(share >= 0.9 or (share >= 0.5 and failed.sum() <= 3 and failed.sum() < (~failed).sum()))


def is_free_text(cells: Distinct) -> bool:
    sample = cells.texts[:: len(cells.texts) // 1000 + 1]
    varied = len(cells.texts) > max(cells.counts.sum() / 2, _FEWEST_ROWS_TO_JUDGE)
    return bool(
        (varied or len(cells.texts) > MAX_CATEGORIES) and np.mean([len(t.split()) for t in sample]) >= 4
    )


def describe_column(name: str, series: pd.Series, declared: str | None) -> Column | None:
    """The column's description, or None if it is empty."""
    if declared == "score":
        return describe_scores(name, to_scores(series))
    if series.isna().all():
        return None
    if declared is None and holds_vectors(series):
        return describe_vectors(name, to_vectors(series))
    if declared in (None, "numeric"):
        if series.dtype.kind in "iufm":
            return describe_numbers(name, to_numbers(series))
        if pd.api.types.is_datetime64_any_dtype(series):
            return describe_numbers(name, to_days(series), is_date=True)
    cells = Distinct.of(series)
    if not cells.texts:
        return None
    if declared == "text":
        return describe_text(name, cells)
    if declared == "categorical" or (declared is None and isinstance(series.dtype, pd.CategoricalDtype)):
        return describe_categories(name, cells)

    numbers = cells.numbers()
    is_numeric = _is_meant_as(numbers, cells) and not has_leading_zeros(cells.arrow)
    if not is_numeric and _is_meant_as(parse_dates(cells.arrow, name), cells):
        return describe_numbers(name, to_days(series, advice=_ADVICE), is_date=True)
    if is_numeric or declared == "numeric":
        return describe_numbers(name, to_numbers(series, advice=_ADVICE))
    if is_free_text(cells):
        notify(f"Reading {quote(name)} as free text. Use --categorical or --drop if that is wrong.")
        return describe_text(name, cells)
    if cells.counts[~np.isnan(numbers)].sum() > cells.counts.sum() / 2:
        notify(f"Reading {quote(name)} as categories: its numbers look like codes. --numeric changes that.")
    return describe_categories(name, cells)


def _describe_monotone(name: str, series: pd.Series, option: str | None) -> Column | None:
    try:
        return describe_column(name, series, "numeric")
    except InputError as error:
        raise InputError(f"--{option} needs numbers or dates. {str(error).removesuffix(_ADVICE)}") from None


def _is_identifier(name: str, series: pd.Series) -> bool:
    if series.dtype.kind in "iuf":
        values = series.dropna().to_numpy(dtype=np.float64)
        if len(values) < _FEWEST_ROWS_TO_JUDGE or not np.isfinite(values).all() or np.any(values % 1):
            return False
        distinct = series.nunique()
        # A measurement this dense would have repeated some ten times by chance; a counter never does.
        is_counter = distinct == len(values) and distinct**2 > 20 * (np.ptp(values) + 1) and distinct >= 100
        return bool(is_counter or (IDENTIFIER_NAME.search(name) and distinct > len(values) / 2))
    if series.dtype.kind in "Mm" or holds_vectors(series):
        return False
    cells = Distinct.of(series)
    rows, is_named_so = cells.counts.sum(), IDENTIFIER_NAME.search(name)
    if rows < _FEWEST_ROWS_TO_JUDGE or len(cells.texts) <= rows * (0.5 if is_named_so else 0.9):
        return False
    return bool(is_named_so) or not (
        is_free_text(cells)
        or (_is_meant_as(cells.numbers(), cells) and not has_leading_zeros(cells.arrow))
        or _is_meant_as(parse_dates(cells.arrow, name), cells)
    )


def _is_constant(column: Column) -> bool:
    if isinstance(column, NumericColumn):
        return column.minimum == column.maximum and not column.has_missing
    if isinstance(column, CategoricalColumn):
        return len(column.categories) == 1 and not column.has_missing
    if isinstance(column, VectorColumn):
        return not any(column.distances)
    return not column.vocabulary


def infer_features(frame: pd.DataFrame, task: Task, leaks: Leaks, score: str | None) -> tuple[Column, ...]:
    """Describes every usable feature, and warns of those that give the label away."""
    roles = column_roles(frame, task)
    if score is not None:
        roles[find_column(frame, score)] = "score"
    features, identifiers, constants = [], [], []
    for header in find_columns(frame, frame.columns):
        declared, name, series = roles.get(header), str(header).strip(), frame[header]
        if declared in (*_TARGET_ROLES, "drop"):
            continue
        if declared is None and _is_identifier(name, series):
            identifiers.append(name)
            continue
        is_monotone = declared in ("increasing", "decreasing")
        column = (_describe_monotone if is_monotone else describe_column)(name, series, declared)
        if column is None or _is_constant(column):
            constants.append(name)
            continue
        features.append(column)
        if not isinstance(column, VectorColumn):
            leaks.check(name, column.read(series), is_ordered=isinstance(column, NumericColumn))

    if identifiers:
        notify(
            f"Leaving out {listing(identifiers)}: the values look like identifiers. "
            "To keep a column, name it with --numeric, --categorical or --text."
        )
    if constants:
        notify(f"Leaving out {listing(constants)}: the values do not vary.")
    if not features:
        raise InputError(
            "No feature is left once the label, sensitive, query, dropped, identifier and constant columns "
            "are set aside. Add a column that describes each person."
        )
    return tuple(features)
