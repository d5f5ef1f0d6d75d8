"""A log in order of time."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from tf_fair.data._messages import quote, spell_number
from tf_fair.data._names import get_column
from tf_fair.data.cells._distinct import Distinct
from tf_fair.data.cells._values import to_moments
from tf_fair.errors import InputError
from tf_fair.monitoring._sequential import SHORTEST, Look, looks

_PERIODS = 12


@dataclass(frozen=True)
class Log:
    """One entry for each person who was scored, the earliest first.

    Attributes:
        order: Their places in the population, which follows the user's table.
        rows: Their rows in the user's table. A row that counts several people is repeated.
        moments: Days since 1970, the time column's numbers or, without one, the row's number from 1.
        clusters: The same number for entries that are not independent, being of one list or person.
        time: The time column.
        unit: `D` for dates, `M` if all are a month's first day, and None for numbers.
    """

    order: np.ndarray
    rows: np.ndarray
    moments: np.ndarray
    clusters: np.ndarray | None
    time: str | None
    unit: Literal["D", "M"] | None

    @classmethod
    def of(
        cls, frame: pd.DataFrame, time: str | None, rows: np.ndarray, clusters: np.ndarray | None
    ) -> "Log":
        moments, unit = (np.arange(len(frame)) + 1.0, None) if time is None else _read_time(frame, time)
        order = np.argsort(moments[rows], kind="stable")
        clusters = None if clusters is None else clusters[order]
        return cls(order, rows[order], moments[rows][order], clusters, time, unit)

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def breaks(self) -> np.ndarray:
        """The entries at which the time changes. Without a time column, the order says nothing."""
        return np.flatnonzero(np.diff(self.moments) * (self.time is not None)) + 1

    @cached_property
    def days(self) -> np.ndarray:
        """The moments without their time of day, unless that is nearly all that tells them apart."""
        spans_days = self.unit is not None and np.ptp(self.moments) > 2
        return np.floor(self.moments) if spans_days else self.moments

    def looks(self, chance: float) -> list[Look]:
        found = looks(self.breaks, len(self), chance)
        return found if self.time is not None else [look._replace(chance=chance) for look in found]

    @cached_property
    def periods(self) -> list[slice]:
        """Parts of about one size, to plot. No day is split."""
        count = int(np.clip(len(self) // (2 * SHORTEST), 1, _PERIODS))
        middles = self.days[np.arange(count) * len(self) // count]
        if len(distinct := np.unique(self.days)) <= 2 * count:
            middles = distinct
        cuts = np.unique(np.searchsorted(self.days, middles)).tolist()
        return [slice(start, stop) for start, stop in zip(cuts, [*cuts[1:], len(self)], strict=True)]

    def moment(self, entry: int) -> str | float:
        """As JSON data: an ISO date, or the number."""
        moment = float(self.moments[entry])
        if self.unit is None:
            return moment
        return str(np.datetime64(math.floor(moment), "D").astype(f"datetime64[{self.unit}]"))

    def when(self, *entries: int) -> str:
        """Such as `2025-05-01 to 2025-06-30`, or `week 12`."""
        moments = [one if isinstance(one, str) else spell_number(one) for one in map(self.moment, entries)]
        return ("" if self.unit else f"{self.time or 'rows'} ") + " to ".join(dict.fromkeys(moments))

    def span(self, part: slice | np.ndarray) -> dict[str, str | float]:
        """Where these entries lie, as JSON data."""
        entries = np.arange(len(self))[part]
        return {
            "first": self.moment(entries[0]),
            "last": self.moment(entries[-1]),
            "rows": len(entries),
            "words": self.when(entries[0], entries[-1]),
        }

    def likeness(self, values: np.ndarray) -> float:
        """The share of the variance that lies between clusters. It errs upward, on the cautious side."""
        if self.clusters is None or not np.ptp(self.clusters):
            return 1.0
        ranks = pd.Series(values).rank(na_option="bottom")
        between, total = ranks.groupby(self.clusters).transform("mean").var(), ranks.var()
        return float(between / total) if total > 0 else 1.0

    def cluster_size(self, part: slice = slice(None)) -> float:
        return cluster_size(None if self.clusters is None else self.clusters[part])


def cluster_size(clusters: np.ndarray | None) -> float:
    """How large the average row's cluster is."""
    if clusters is None:
        return 1.0
    sizes = np.bincount(clusters)
    return float(sizes @ sizes / sizes.sum())


def design_effect(likeness: float, size: float) -> float:
    """How many clustered rows say as much as one independent row (Kish)."""
    return 1 + likeness * (size - 1)


def _read_time(frame: pd.DataFrame, time: str) -> tuple[np.ndarray, Literal["D", "M"] | None]:
    column = get_column(frame, time)
    moments = to_moments(column)
    if lacking := int(np.isnan(moments).sum()):
        raise InputError(
            f"{lacking:,} of {len(frame):,} rows have no {quote(time)}, so their place in time is "
            "unknown. Fill it in, leave them out, or leave out --time."
        )
    if column.dtype.kind != "M" and not np.isnan(Distinct.of(column[:1]).numbers()).any():
        return moments, None
    days = np.unique(moments).astype(np.int64).astype("datetime64[D]")
    return moments, "M" if np.ptp(days) and (days == days.astype("datetime64[M]")).all() else "D"
