"""A log in order of time, and the stretches of it that are tested and plotted.

A test repeated every day would raise a false alarm sooner or later. So all the stretches that can ever be
tested are fixed beforehand, by their place in the log, and share one budget of error between them. A
day's run tests the latest of each length, and to test one again costs nothing, since its rows are the same.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from tf_fair.data._messages import quote, spell_number
from tf_fair.data._names import get_column
from tf_fair.data.cells._distinct import Distinct
from tf_fair.data.cells._values import to_moments
from tf_fair.data.schema._targets import encode_queries
from tf_fair.errors import InputError

SHORTEST = 32
_LENGTHS = 26  # Each twice the last, up to a thousand million.
_STEPS_PER_LENGTH = 8
_GROWTH = 1.1
_PERIODS = 12


class Look(NamedTuple):
    """The units from `start` to before `stop`, and the chance with which their test may err."""

    start: int
    stop: int
    chance: float


def looks(count: int, chance: float, *, in_time: bool = True) -> list[Look]:
    """What to test in a log of so many units, so that the tests of all its sizes err with `chance` in all.

    Half goes to the whole log, which shows a slight and lasting fault. Half goes to recent stretches, since
    a long good past would hide a fault that is new. Those need rows that are `in_time`: the end of a table
    that is sorted by age is no sample of anything.
    """
    if count < SHORTEST:
        return []
    # All sizes from n to 1.1 n share one test. By Lévy's inequality that doubles its chance of error, and
    # the margin of the largest must serve for all, which raises a normal tail to the power of 1.1.
    eras = _LENGTHS * math.log(2, _GROWTH)
    found = [Look(0, count, (chance / 2 / eras / 2) ** _GROWTH)]
    for length in (SHORTEST << doubling for doubling in range(_LENGTHS if in_time else 0)):
        step = length // _STEPS_PER_LENGTH
        if (steps := (count - length) // step) >= 0:
            # These fall off slowly, and sum to 1 over all steps.
            share = (steps + 1) ** -0.5 - (steps + 2) ** -0.5
            found.append(Look(steps * step, steps * step + length, chance / 2 / _LENGTHS * share))
    return found


@dataclass(frozen=True)
class Log:
    """Rows in order of time. Without a time column, a row's moment is its number in the table, from 1."""

    frame: pd.DataFrame
    order: np.ndarray
    moments: np.ndarray
    lists: np.ndarray | None
    time: str | None
    has_dates: bool = False

    @classmethod
    def of(cls, frame: pd.DataFrame, time: str | None, query: str | None) -> "Log":
        if not len(frame):
            raise InputError("There are no rows to monitor.")
        rows = np.arange(len(frame))
        lists = None if query is None else encode_queries(get_column(frame, query)) + 1
        if time is None:
            return cls(frame, rows, rows + 1.0, lists, None)
        column = get_column(frame, time)
        moments = to_moments(column)
        if lacking := int(np.isnan(moments).sum()):
            raise InputError(
                f"{lacking:,} of {len(frame):,} rows have no {quote(time)}, so their place in time is "
                "unknown. Fill it in, leave them out, or leave out --time."
            )
        has_dates = column.dtype.kind == "M" or bool(np.isnan(Distinct.of(column[:1]).numbers()).any())
        # One day's rows may be sorted by anything, so they are shuffled, in the same way in every run.
        order = np.argsort(moments, kind="stable")
        lots = [rows] if lists is None else [rows, pd.factorize(lists[order])[0]]
        order = order[np.lexsort((*map(pd.util.hash_array, lots), moments[order]))]
        return cls(
            frame.iloc[order], order, moments[order], None if lists is None else lists[order], time, has_dates
        )

    def looks(self, count: int, chance: float) -> list[Look]:
        return looks(count, chance, in_time=self.time is not None)

    def periods(self, rows: np.ndarray) -> list[slice]:
        """Cuts these rows, which are in order, into parts of about one size. No day is split."""
        days = np.floor(self.moments[rows]) if self.has_dates else self.moments[rows]
        count = int(np.clip(len(rows) // (2 * SHORTEST), 1, _PERIODS))
        cuts = np.unique(np.searchsorted(days, days[np.arange(count) * len(rows) // count])).tolist()
        return [slice(start, stop) for start, stop in zip(cuts, [*cuts[1:], len(rows)], strict=True)]

    def span(self, rows: np.ndarray) -> dict[str, object]:
        """Where these rows lie, as JSON data."""
        ends = [float(self.moments[row]) for row in (rows.min(), rows.max())]
        first, last = (str(np.datetime64(math.floor(end), "D")) if self.has_dates else end for end in ends)
        words = [end if isinstance(end, str) else spell_number(end) for end in (first, last)]
        lead = "" if self.has_dates else f"{self.time or 'rows'} "
        return {
            "first": first,
            "last": last,
            "rows": len(rows),
            "words": lead + " to ".join(dict.fromkeys(words)),
        }
