"""Whether the log still holds the run's groups, under their names. A limit says nothing of anyone else."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import special, stats

from tf_fair.budgets.samples._population import Partition
from tf_fair.data import Schema
from tf_fair.data._names import get_column, name_key
from tf_fair.data.cells._distinct import Distinct, match_texts
from tf_fair.data.cells._missing import blank
from tf_fair.data.schema._grouping import Grouping
from tf_fair.monitoring._watch import Watch

# So many people may be of a new group, which no limit covers, and get only a note.
_ALLOWED_NEW_SHARE = 0.01
_TYPICAL_EXCESS = 0.1
# A group may shrink to this much of its share in the run before its absence is counted on.
_LEAST_OF_ITS_SHARE = 0.5
_MOST_VALUES = 8


def judge_groups(
    watch: Watch, frame: pd.DataFrame, schema: Schema, chance: float, *, is_limited: bool
) -> Iterator[dict[str, Any]]:
    """The findings' `groups`: an entry for each recorded division of the run's."""
    groupings, log = {one.title: one for one in schema.groupings()}, watch.log
    for partition in (one for one in watch.partitions if one.title in groupings):
        shares = _trained_shares(schema, partition)
        if shares is None:
            continue
        each = chance / len(watch.partitions) / 3
        exempt = [one.name for one in watch.people.exempt if one.title == partition.title]
        is_new, new_values = _new_values(frame, log.rows, schema, groupings[partition.title])
        is_filled = is_new | (partition.codes < len(partition.names))
        absent, since = _absent(watch, partition, shares, is_filled, exempt, each)
        # A pool of "all the rest" takes any value, so there only the protected group's absence tells.
        if groupings[partition.title].is_pooled and partition.names[0] == f"not {partition.names[1]}":
            is_new, new_values = is_new & False, new_values if absent else []
        found = [name for name, size in zip(partition.names, partition.totals(), strict=True) if size]
        # One group alone is luck in a short log, unless the others are there under a new name.
        others = (1 - shares.max() / shares.sum()) * len(log) / log.cluster_size()
        is_alone = len(set(found) - set(exempt)) < 2 and bool(is_new.any() or others > -np.log(each))
        if is_alone:
            absent, since = [name for name in partition.names if name not in (*found, *exempt)], 0
        alarm = bool(absent) or _are_many(watch, is_new, is_filled, sum(schema.group_sizes), each)
        yield {
            "title": partition.title,
            "absent": absent,
            "since": log.span(slice(since, None)) if absent and since else None,
            "new_values": new_values,
            "new_rows": int(is_new.sum()),
            "alarm": alarm and is_limited,
        }


def _trained_shares(schema: Schema, partition: Partition) -> np.ndarray | None:
    """The least share that the training rows show of each group. None if the groups are not the run's."""
    sizes = {schema.groups: np.array(schema.group_sizes, float)}
    for title, names, of_group in schema.memberships():
        if name_key(title) == name_key(partition.title):
            sizes[names] = np.bincount(of_group, schema.group_sizes)
    if (own := sizes.get(partition.names)) is None:
        return None
    return np.nan_to_num(special.betaincinv(own, own.sum() - own + 1, 0.001))


def _new_values(
    frame: pd.DataFrame, rows: np.ndarray, schema: Schema, grouping: Grouping
) -> tuple[np.ndarray, list[str]]:
    """Which of these rows hold a value that is no group's, and the most frequent of those values."""
    known = {one.title: one.names for one in schema.memberships()}
    is_new = np.zeros(len(rows), bool)
    counts: dict[str, int] = {}
    for name in grouping.columns:
        cells = Distinct.of(blank(get_column(frame, name), schema.task.missing))
        names = known.get(name) or [part for group in schema.groups for part in group.split(" & ")]
        is_strange = np.append(np.asarray(match_texts(cells.texts, names)) < 0, False)[cells.codes[rows]]
        counts |= pd.Series(cells.per_row(cells.texts, "")[rows][is_strange]).value_counts().to_dict()
        is_new |= is_strange
    return is_new, sorted(counts, key=lambda value: -counts[value])[:_MOST_VALUES]


def _absent(
    watch: Watch,
    partition: Partition,
    shares: np.ndarray,
    is_filled: np.ndarray,
    exempt: list[str],
    chance: float,
) -> tuple[list[str], int]:
    """The groups that have had no row for longer than luck explains, and the entry from which none has."""
    log, last = watch.log, np.full(len(partition.names) + 1, -1)
    np.maximum.at(last, partition.codes, np.arange(len(log)))
    is_absent = np.zeros(len(shares), bool)
    for look in log.looks(chance / len(shares)):
        draws = is_filled[look.rows].sum() / log.cluster_size(look.rows)
        is_absent |= (last[:-1] < look.start) & ((1 - _LEAST_OF_ITS_SHARE * shares) ** draws < look.chance)
    is_absent &= ~np.isin(partition.names, exempt)
    since = last[:-1][is_absent].max(initial=-1) + 1
    return [partition.names[group] for group in np.flatnonzero(is_absent)], int(since)


def _are_many(watch: Watch, is_new: np.ndarray, is_filled: np.ndarray, trained: int, chance: float) -> bool:
    """Whether more rows have new values than are allowed, and than the training rows can have missed."""
    allowed = max(_ALLOWED_NEW_SHARE, min(-np.log(chance / 2) / trained, 1))
    for look in watch.log.looks(chance / 2) if is_new.any() else ():
        size = watch.log.cluster_size(look.rows)
        new, draws = (int(flags[look.rows].sum() / size) for flags in (is_new, is_filled))
        if new and stats.binom.sf(new - 1, draws, allowed) < look.tail(
            np.sqrt(allowed / draws), _TYPICAL_EXCESS
        ):
            return True
    return False
