"""Reads a `tf.data.Dataset` in large flat pieces, by the rules and checks of a table."""

import re
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
import tensorflow as tf

from tf_fair.data import NumericColumn, Schema, VectorColumn
from tf_fair.data._messages import listing
from tf_fair.data._names import find_columns
from tf_fair.data.cells._missing import blank
from tf_fair.data.schema._columns import Column
from tf_fair.errors import InputError
from tf_fair.layers import TableInput
from tf_fair.training._padding import MASK, in_one_form, is_padded, spread_over_items
from tf_fair.training._rows import Columns, Rows, as_columns
from tf_fair.training._tables import (
    LIST,
    WEIGHT,
    as_series,
    decoded,
    header_of,
    optional_names,
    padding_label,
    target_names,
    targets_of,
)
from tf_fair.training._vectors import set_vectors_aside, with_vectors

# Small batches are joined inside tf.data, which saves Python a step for each.
_ROWS_PER_PIECE = 2**14
_MOST_LISTS_PER_BATCH = 2**24
_THIRD, _IS_ITEM = "(third)", "(is item)"


def pieces(schema: Schema, dataset: tf.data.Dataset, *, with_targets: bool) -> tf.data.Dataset:
    """The needed columns as flat tensors, from `columns` or `(columns, label[, group or weight])`."""
    targets = target_names(schema)

    @tf.autograph.experimental.do_not_convert
    def by_name(columns: object, *beside: object) -> tuple[Columns, Columns]:
        if not isinstance(columns, Mapping):
            raise InputError("A dataset must yield a dict of columns by name, alone or first in a tuple.")
        names = [targets[0], _THIRD] if len(beside) == 2 else targets
        return set_vectors_aside(schema, in_one_form({**columns, **dict(zip(names, beside, strict=False))}))

    present, _ = dataset.map(by_name).element_spec
    needed = [column.name for column in schema.features]
    holds_lists = any(is_padded(present[header]) for header in _headers(present, needed))
    if with_targets:
        # Padded lists stand for the query column, and the third of a triple may be the group.
        spared = {schema.task.query if holds_lists else None, targets[1] if _THIRD in present else None}
        needed += [name for name in targets if name not in spared or header_of(name, present)]
        needed += optional_names(schema, present) + ([_THIRD] if _THIRD in present else [])
    headers = dict(zip(needed, _headers(present, needed), strict=True))
    label = padding_label(schema, present)

    @tf.autograph.experimental.do_not_convert
    def select(number: tf.Tensor, element: object) -> Columns:
        given, vectors = by_name(*element) if isinstance(element, tuple) else by_name(element)
        columns = {name: given[header] for name, header in headers.items()}
        if holds_lists:
            lists = tf.range(tf.shape(next(iter(columns.values())), tf.int64)[0])
            columns[LIST] = number * _MOST_LISTS_PER_BATCH + lists
            columns[_IS_ITEM] = tf.cast(given.get(MASK, tf.ones_like(lists)), tf.bool)
            columns = spread_over_items(columns)
            if label is not None and given[label].dtype != tf.string:
                columns[_IS_ITEM] &= tf.cast(given[label], tf.float32) != -1
        return with_vectors({name: tf.reshape(values, [-1]) for name, values in columns.items()}, vectors)

    return dataset.enumerate().map(select).rebatch(_ROWS_PER_PIECE)


def read_pieces(dataset: tf.data.Dataset) -> Iterator[Columns]:
    """One pass. tf.data wraps what a generator raises, and this gives an `InputError` its type back."""
    try:
        yield from dataset
    except tf.errors.OpError as error:
        if found := re.search(r"\bInputError: (.*)", error.message):
            raise InputError(found[1]) from error
        raise


def all_pieces(schema: Schema, dataset: tf.data.Dataset, *, with_targets: bool) -> list[Columns]:
    if dataset.cardinality() == tf.data.INFINITE_CARDINALITY:
        raise InputError("The dataset repeats for ever, so it cannot be scored. Leave `repeat()` out.")
    if not (parts := list(read_pieces(pieces(schema, dataset, with_targets=with_targets)))):
        raise InputError("The dataset is empty.")
    return parts


def join_features(schema: Schema, parts: list[Columns]) -> Columns:
    return as_columns(
        {column.name: _read(schema, column, _joined(parts, column.name)) for column in schema.features}
    )


def join_rows(table_input: TableInput, parts: list[Columns]) -> Rows:
    schema = table_input.schema
    others = parts[0].keys() - {_IS_ITEM, *(column.name for column in schema.features)}
    others |= parts[0].keys() & {schema.task.within}  # It may be a feature too.
    table = pd.DataFrame({name: as_series(_joined(parts, name), name) for name in others})
    if _THIRD in table:
        table = _with_third(schema, table)
    return Rows.prepare(table_input, join_features(schema, parts), targets_of(schema, table))


def lists_of_dataset(parts: list[Columns]) -> np.ndarray | None:
    """For padded lists, `[lists, items]` with false for padding. The widest batch sets the width."""
    if _IS_ITEM not in parts[0]:
        return None
    lists, is_item = (np.concatenate([part[name] for part in parts]) for name in (LIST, _IS_ITEM))
    widths = np.unique(lists, return_counts=True)[1]
    mask = np.arange(widths.max()) < widths[:, None]
    mask[mask.copy()] = is_item
    return mask


def _headers(present: Mapping[str, tf.TensorSpec], names: list[str]) -> list[str]:
    return find_columns(pd.DataFrame(columns=list(present)), names)


def _joined(parts: list[Columns], name: str) -> tf.Tensor:
    return tf.concat([part[name][part[_IS_ITEM]] if _IS_ITEM in part else part[name] for part in parts], 0)


def _with_third(schema: Schema, table: pd.DataFrame) -> pd.DataFrame:
    """The third of a triple is a weight, as in Keras, if the columns hold the group. Else it is the group."""
    if schema.task.group_probability:
        return table.rename(columns={_THIRD: WEIGHT})
    third, sensitive = table.pop(_THIRD), schema.task.sensitive[0]
    as_groups = table.assign(**{sensitive: third})
    if third.dtype == object:
        return as_groups
    if sensitive in table:
        repeats = ((third == table[sensitive]) | third.isna()).all()
        return (
            table
            if repeats or (third == schema.group_codes(table)).all()
            else table.assign(**{WEIGHT: third})
        )
    values = third[third.notna() & (third != -1)].astype(float)
    has_fractions = (values % 1 != 0).any() and not any("." in name for name in schema.groups)
    is_constant = third.dtype.kind == "f" and len(values) > 1 and values.nunique() == 1
    if has_fractions or is_constant or (len(values) and (schema.group_codes(as_groups) < 0).all()):
        raise InputError(
            f"The dataset's third part is read as `{sensitive}`, but its values are not the groups "
            f"{listing(schema.groups)}. If they are weights, put `{sensitive}` among the columns."
        )
    return as_groups


def _read(schema: Schema, column: Column, values: tf.Tensor) -> np.ndarray | tf.Tensor:
    """By the rules and checks of a DataFrame's column, so that both give the same scores."""

    def read(cells: pd.Series) -> np.ndarray:
        return column.read(blank(cells, schema.task.missing))

    if isinstance(column, VectorColumn):
        return values  # The input layer checks these, much faster than cell by cell.
    if values.dtype != tf.string or (isinstance(column, NumericColumn) and not column.is_date):
        return read(as_series(values, column.name))
    distinct, position = tf.unique(values)
    try:
        texts = read(pd.Series(decoded(distinct), name=column.name))
    except InputError:
        # Again on every row, so that the message names the right one.
        return read(as_series(values, column.name))
    return tf.gather(tf.constant(texts, tf.string), position)
