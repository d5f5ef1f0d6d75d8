"""Reads the audited people from a table."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tf_fair.audit.inputs._clicks import learn_bias, read_positions, seen_with
from tf_fair.audit.inputs._features import encode_columns
from tf_fair.budgets.samples._population import Partition, Population
from tf_fair.data import Schema
from tf_fair.data._messages import listing, quote
from tf_fair.data._names import find_column, find_columns, get_column
from tf_fair.data.cells._missing import blank_table
from tf_fair.data.schema._groups import encode_groups
from tf_fair.data.schema._label import encode_label
from tf_fair.data.schema._polarity import as_scores
from tf_fair.data.schema._targets import encode_propensities, encode_queries, encode_weights
from tf_fair.data.schema._task import Value
from tf_fair.errors import InputError
from tf_fair.metrics import PositionBias
from tf_fair.metrics._arrays import check_same_rows


@dataclass(frozen=True, kw_only=True)
class Audited(Population):
    """The rows that can be ranked, which are those with a score and, if there are queries, a query.

    Attributes:
        usable: Marks those rows in the user's table. All other arrays hold only them.
        index: That table's index.
        scores: Their scores.
        partitions: Every division that gets an impact table.
        obstacle: Why these rows can prove nothing, whatever they show, and what would help.
        position_bias: The curve behind the propensities, unless the table gave them.
        notes: What was left out, for the report's warnings.
    """

    usable: np.ndarray
    index: pd.Index
    scores: np.ndarray
    partitions: list[Partition]
    obstacle: str | None
    position_bias: PositionBias | None
    notes: list[str]

    def align(self, values: ArrayLike, name: str) -> np.ndarray:
        """The usable rows of an array that follows the user's table. None may be missing."""
        check_same_rows(frame=pd.Series(index=self.index), **{name: values})
        array = np.asarray(values)
        if array.ndim == 0 or len(array) != len(self.usable):
            raise InputError(
                f"`{name}` must have one entry for each of the {len(self.usable):,} rows, "
                f"but has shape {array.shape}."
            )
        array = array[self.usable]
        if missing := int(pd.isna(array).sum()):
            raise InputError(
                f"`{name}` has {missing:,} missing values. Fill them in or leave those rows out."
            )
        return array


def read_population(
    frame: pd.DataFrame,
    *,
    score: str,
    sensitive: Sequence[str],
    label: str | None = None,
    query: str | None = None,
    weight: str | None = None,
    position: str | None = None,
    propensity: str | None = None,
    protected: Value | None = None,
    positive: Value | None = None,
    gain: Literal["linear", "exponential"] | None = None,
    high_is_bad: bool = False,
    separately: bool = False,
    schema: Schema | None = None,
    features: Sequence[str] = (),
    position_bias: PositionBias | None = None,
) -> Audited:
    """Finds, checks and encodes the columns that an audit reads.

    With a `position` and neither a `propensity` nor a `position_bias`, the curve is learned from the scores,
    the schema's features and `features`.
    """
    named = [
        score,
        *sensitive,
        *(name for name in (label, query, weight, position, propensity) if name is not None),
    ]
    headers = find_columns(frame, named)
    if repeated := [header for header in headers if headers.count(header) > 1]:
        raise InputError(
            f"Column {quote(repeated[0])} is named twice among --score, --sensitive, --label, --query, "
            "--weight, --position and --propensity. Give each its own column."
        )
    if positive is not None and label is None:
        raise InputError("--positive names a value of the label, so it needs --label too.")
    if label is None and (position, propensity) != (None, None):
        raise InputError("--position and --propensity correct clicks, so name the clicks with --label.")
    if separately and protected is not None and len(sensitive) > 1:
        raise InputError("--protected makes two groups of the crossing, so leave it or --separately out.")

    scores = as_scores(get_column(frame, score))
    whole, frame = frame, blank_table(frame[headers], schema.task.missing if schema else ())
    queries = np.zeros(len(frame), dtype=np.int64) if query is None else _by_name(get_column(frame, query))
    weights = np.ones(len(frame)) if weight is None else encode_weights(get_column(frame, weight))
    notes = [
        f"Rows left out because {quote(name)} is {state}: {lacking.sum():,}."
        for name, state, lacking in (
            (score, "empty", np.isnan(scores)),
            (query, "empty", queries < 0),
            (weight, "0", weights == 0),
        )
        if lacking.any()
    ]
    usable = ~np.isnan(scores) & (queries >= 0) & (weights > 0)
    if not usable.any():
        needs = quote(score) if query is None else f"both {quote(score)} and {quote(query)}"
        raise InputError(f"No row has a value in {needs}, so there is nothing to audit.")
    index, everyone, frame = frame.index, frame[weights > 0], frame[usable]

    groups = _partition(frame, sensitive, protected)
    columns = [_partition(frame, [name]) for name in sensitive] if separately and len(sensitive) > 1 else []
    labels, kind = None, None
    if label is not None and schema is not None:
        labels, kind = schema.label.encode(get_column(frame, label)), schema.label
    elif label is not None:
        labels, kind = encode_label(get_column(frame, label), positive, gain)
    weighted = None if weight is None else weights[usable]
    people = Population.of(
        groups, labels, queries[usable], weighted, columns=columns, label=kind, high_is_bad=high_is_bad
    )
    bias = None
    if propensity is not None:
        people = seen_with(people, encode_propensities(get_column(frame, propensity)))
    elif position is not None:
        shown = read_positions(people, get_column(frame, position))
        bias = position_bias or learn_bias(
            people, shown, scores[usable], encode_columns(whole[usable], schema, features).values()
        )
        people = seen_with(people, np.where(shown >= 0, bias.at(shown), np.nan))
        notes += filter(None, [bias.caution])
    obstacle = None
    if absent := _absent_groups(people, schema, sensitive, everyone, protected):
        obstacle = f"No audited row is of {listing(absent)}. Add such rows, or merge small groups."
        notes.append(f"No figure covers {listing(absent)}, of which no row could be audited.")
    elif query is not None and not people.queries.any():
        obstacle = "One list cannot stand for others. Add lists, or leave out --query if all rows compete."
    return Audited(
        **vars(people),
        usable=usable,
        index=index,
        scores=scores[usable],
        partitions=_all_partitions(frame, sensitive, groups, protected, notes),
        obstacle=obstacle,
        position_bias=bias,
        notes=notes,
    )


def _absent_groups(
    people: Population,
    schema: Schema | None,
    sensitive: Sequence[str],
    everyone: pd.DataFrame,
    protected: Value | None,
) -> list[str]:
    """Groups that the model or the table knows, and that have no row with a score."""
    if protected is not None:
        return []
    known: list[Sequence[Sequence[str]]] = []
    if schema is not None and schema.task.sensitive == tuple(sensitive) and schema.task.protected is None:
        known.append([one.names for one in schema.memberships()] if people.columns else [schema.groups])
    if len(everyone) > len(people.queries):
        divisions = [[name] for name in sensitive] if people.columns else [sensitive]
        known.append([_partition(everyone, columns).names for columns in divisions])
    absent = {
        name.casefold(): name
        for source in known
        for names, partition in zip(source, people.held, strict=False)
        for name in names
        if name.casefold() not in map(str.casefold, partition.names)
    }
    return list(absent.values())


def _by_name(series: pd.Series) -> np.ndarray:
    """Numbers queries by name, since their order of appearance would let the file's order steer a seed."""
    codes = encode_queries(series)
    present, firsts = np.unique(codes, return_index=True)
    by_name = np.argsort(
        np.argsort(series.iloc[firsts[present >= 0]].astype(str).str.strip().to_numpy(object))
    )
    return np.append(by_name, -1)[codes]


def _partition(frame: pd.DataFrame, columns: Sequence[str], protected: Value | None = None) -> Partition:
    codes, names = encode_groups(frame, columns, protected)
    title = " & ".join(str(find_column(frame, name)).strip() for name in columns)
    return Partition.of(codes, names, title)


def _all_partitions(
    frame: pd.DataFrame,
    sensitive: Sequence[str],
    groups: Partition,
    protected: Value | None,
    notes: list[str],
) -> list[Partition]:
    partitions = []
    for name in sensitive if len(sensitive) > 1 else ():
        try:
            partitions.append(_partition(frame, [name]))
        except InputError as error:
            notes.append(f"There is no separate table for {quote(name)}. {error}")
    if protected is None:
        return [*partitions, groups]
    # Too many values to list is the very case that `protected` is for.
    with contextlib.suppress(InputError):
        unpooled = _partition(frame, sensitive)
        if len(unpooled.names) == 2:
            return [*partitions, groups]
        partitions.append(unpooled)
    return [*partitions, groups._replace(title=f"{groups.title}: {groups.names[1]} and the rest")]
