"""Chooses the rows that training can use, and divides them."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pandas as pd

from tf_fair.data._frames import Frame, as_frame
from tf_fair.data._limits import check_width
from tf_fair.data._messages import first_cell, listing, notify, quote
from tf_fair.data._names import find_columns, get_column
from tf_fair.data.cells._distinct import Distinct, spelling_of
from tf_fair.data.cells._missing import blank, blank_table
from tf_fair.data.cells._values import holds_numbers, to_moments, to_numbers
from tf_fair.data.schema._grouping import Grouping
from tf_fair.data.schema._inference import column_roles
from tf_fair.data.schema._label import label_values
from tf_fair.data.schema._targets import (
    encode_counts,
    encode_positions,
    encode_propensities,
    encode_queries,
    encode_strata,
    encode_weights,
)
from tf_fair.data.schema._task import Task
from tf_fair.data.schema._units import last_parts, report_shared_persons, units_of
from tf_fair.errors import InputError

_MOST_LABEL_STRATA = 10


def _lacks(frame: pd.DataFrame, name: str, task: Task) -> np.ndarray:
    series = blank(get_column(frame, name), task.missing)
    if holds_numbers(series):
        return series.isna().to_numpy()
    return (encode_queries(series) if name == task.query else Distinct.of(series).codes) < 0


def _label_columns(task: Task) -> list[str]:
    return [name for name in (task.label, task.position, task.propensity) if name is not None]


def is_labelled(frame: pd.DataFrame, task: Task) -> np.ndarray:
    """Which rows have an outcome to learn from: a label, and for a click its position and propensity."""
    if task.label is None:
        return np.zeros(len(frame), bool)
    return ~np.any([_lacks(frame, name, task) for name in _label_columns(task)], axis=0)


def _target_table(frame: pd.DataFrame, task: Task) -> pd.DataFrame:
    return blank_table(frame[list(dict.fromkeys(find_columns(frame, task.target_columns)))], task.missing)


def usable_rows(
    frame: Frame, task: Task, *, keep_unlabelled: bool = False, separately: bool = False
) -> pd.DataFrame:
    """Drops the rows that lack the task's label, position, propensity or query, with a DataWarning.

    Rows without a group stay: they teach relevance, and belong to no group.

    Args:
        frame: The table.
        task: Names its columns.
        keep_unlabelled: Drops only the rows without a query. Selection rates need no outcome.
        separately: Allows a larger crossing of the sensitive columns, for which no limit will be held.

    Raises:
        InputError: A column is absent, a weight, position or propensity is out of range, or the rows have
            a single group or label value.
    """
    frame = as_frame(frame)
    column_roles(frame, task)
    check_width(frame.shape[1])
    if frame.empty:
        raise InputError("The table has no rows. Add one row per person below the header.")
    for name in (*_label_columns(task), task.query):
        if name is None:
            continue
        missing = _lacks(frame, name, task)
        if missing.all():
            raise InputError(f"Column {quote(name)} is empty. Fill it in, or name another column.")
        if missing.any() and (name == task.query or not keep_unlabelled):
            written = Distinct.of(get_column(frame, name)[missing], spelling_of).texts
            spelt = f" (written {listing(written, 3)})" if written else ""
            notify(
                f"Leaving out {missing.sum():,} of {len(frame):,} rows, which have no {quote(name)}{spelt}."
            )
            frame = frame[~missing]
    targets = _target_table(frame, task)
    checks: list[tuple[str | None, Callable[[pd.Series], object]]] = [
        (task.label, label_values),
        (task.weight, encode_weights),
        (task.count, encode_counts),
        (task.within, encode_strata),
        (task.position, partial(encode_positions, first=0)),
        (task.propensity, encode_propensities),
    ]
    for name, check in checks:
        if name is not None:
            check(get_column(targets, name))
    groups = Grouping.find(targets, task, separately=separately).read(targets).codes
    if (unknown := int((groups < 0).sum())) > 0 and separately and len(task.group_columns) > 1:
        notify(
            f"{unknown:,} of {len(frame):,} rows lack a sensitive value. They count for those that they have."
        )
    elif unknown > 0:
        notify(
            f"{unknown:,} of {len(frame):,} rows have no group. They count for relevance, not for fairness."
        )
    return frame


def _label_strata(series: pd.Series) -> np.ndarray:
    values = label_values(series)
    if isinstance(values[0], str):
        return Distinct.of(series).ignoring_case().codes
    numbers = to_numbers(series)
    if len(values) <= _MOST_LABEL_STRATA:
        return np.searchsorted(values, numbers)
    return np.searchsorted(np.nanquantile(numbers, np.linspace(0, 1, _MOST_LABEL_STRATA + 1)[1:-1]), numbers)


def _part_sizes(total: int, fractions: np.ndarray) -> np.ndarray:
    """Whole sizes close to the fractions, none of them zero."""
    sizes = np.maximum(np.floor(fractions * total).astype(int), 1)
    while (spare := total - sizes.sum()) != 0:
        shortfall = fractions * total - sizes
        sizes[shortfall.argmax() if spare > 0 else np.where(sizes > 1, shortfall, np.inf).argmin()] += (
            np.sign(spare)
        )
    return sizes


def _assign(frame: pd.DataFrame, task: Task, fractions: np.ndarray, seed: int) -> np.ndarray:
    """Each row's part.

    Rows, or whole queries or persons, are lined up by stratum and dealt out in turn. Unlike scikit-learn's
    stratified splitters, dealing also works when a stratum has a single member.
    """
    if seed < 0:
        raise InputError(f"--seed must be 0 or more, but is {seed}.")
    frame = _target_table(frame, task)
    labels = np.full(len(frame), -1)
    if task.label is not None:
        labels = np.where(is_labelled(frame, task), _label_strata(get_column(frame, task.label)), -1)
    groups = Grouping.find(frame, task, separately=True).read(frame).codes
    if task.query is None and task.person is None:
        unit_of_row, strata = np.arange(len(frame)), [groups, labels]
    else:
        unit_of_row, _ = pd.factorize(units_of(frame, task))
        # Every part needs its share of the queries that have pairs to learn from, and groups to compare.
        rows = pd.DataFrame({"group": np.where(groups < 0, np.nan, groups), "label": labels})
        rows["label"] = rows["label"].mask(labels < 0)
        by_unit = rows.groupby(unit_of_row)
        strata = list((by_unit.nunique() > 1 if task.query else by_unit.first().fillna(-1)).to_numpy().T)

    total = len(strata[0])
    if total < len(fractions):
        units = "rows" if task.query is None else f"queries in {quote(task.query)}"
        units = units if task.person is None else f"persons in {quote(task.person)}"
        advice = "Add rows." if task.query is None else "Add queries, or leave out --query to rank one list."
        raise InputError(
            f"{len(fractions)} parts need at least as many {units}, but there are {total}. {advice}"
        )
    sizes = _part_sizes(total, fractions)
    turns = np.concatenate([(np.arange(size) + 0.5) / size for size in sizes])
    parts = np.empty(total, dtype=int)
    line = np.lexsort([np.random.default_rng(seed).permutation(total), *strata])
    parts[line] = np.repeat(np.arange(len(sizes)), sizes)[np.argsort(turns, kind="stable")]
    return parts[unit_of_row]


def _assign_by_time(frame: pd.DataFrame, task: Task, fractions: np.ndarray, by: str) -> np.ndarray:
    """Each row's part, oldest first. A moment stays whole. A query or person dates from its last row."""
    series = blank(get_column(frame, by), task.missing)
    moments = to_moments(series)
    if np.isnan(moments).any():
        raise InputError(
            f"{first_cell(series, np.isnan(moments))}, and --split-by needs every row's date. "
            "Fill it in, or delete the row."
        )
    if task.query is not None or task.person is not None:
        moments = pd.Series(moments).groupby(units_of(frame, task)).transform("max").to_numpy()
    distinct, moment_of_row, counts = np.unique(moments, return_inverse=True, return_counts=True)
    if len(distinct) < len(fractions):
        raise InputError(
            f"{len(fractions)} parts need at least as many different dates, but {quote(by)} gives "
            f"{len(distinct)}. Name a finer column, or leave out --split-by."
        )
    shares, ends = np.cumsum(counts) / len(moments), [-1]
    for parts_left, wanted in zip(range(len(fractions) - 1, 0, -1), np.cumsum(fractions), strict=False):
        ends.append(
            int(np.clip(np.abs(shares - wanted).argmin(), ends[-1] + 1, len(shares) - 1 - parts_left))
        )
    return np.asarray(np.searchsorted(ends[1:], moment_of_row))


def split(
    frame: Frame,
    task: Task,
    *,
    fractions: Sequence[float] = (0.6, 0.2, 0.2),
    seed: int = 0,
    by: str | None = None,
) -> tuple[pd.DataFrame, ...]:
    """Divides the rows at random, keeping their index and order.

    Each part gets its share of every group and label. With a query column, whole queries are divided, and
    with a person column, whole persons. Where persons run across most queries, each stays in the last part
    that has them, and their other rows are left out.

    Args:
        frame: The table.
        task: Names the label, sensitive and query columns.
        fractions: Each part's share of the rows or queries; they add up to 1.
        seed: The same seed gives the same parts.
        by: A column of dates, times or numbers. The parts then follow each other in time, oldest first,
            and are as near their shares of the rows as keeping each moment and query whole allows.
    """
    frame = as_frame(frame)
    shares = np.asarray(fractions, dtype=float)
    if shares.ndim != 1 or not (np.all(shares > 0) and np.isclose(shares.sum(), 1)):
        raise InputError(f"`fractions` must be positive and add up to 1, but are {fractions}.")
    parts = _assign(frame, task, shares, seed) if by is None else _assign_by_time(frame, task, shares, by)
    parts = np.where(last_parts(frame, task, parts) == parts, parts, -1)
    if left_out := int((parts < 0).sum()):
        report_shared_persons(left_out, parts, len(shares), task)
    return tuple(frame[parts == part] for part in range(len(shares)))


def folds(
    frame: Frame, task: Task, *, count: int = 3, seed: int = 0
) -> list[tuple[pd.DataFrame, pd.DataFrame]]:
    """`count` (train, test) pairs, divided as in `split`. Every row is in exactly one test part."""
    frame = as_frame(frame)
    if count < 2:
        raise InputError(f"Cross-validation needs at least 2 folds, but got {count}.")
    parts = _assign(frame, task, np.full(count, 1 / count), seed)
    return [
        (frame[last_parts(frame, task, (parts == part) * 1) == 0], frame[parts == part])
        for part in range(count)
    ]
