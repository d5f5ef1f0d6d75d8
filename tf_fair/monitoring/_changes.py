"""When a column changed, for whom, and by how much in its own units. This explains, and raises no alarm."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tf_fair.budgets.samples._population import Partition
from tf_fair.metrics._arrays import divide
from tf_fair.monitoring._inputs import Input, Series, Usual
from tf_fair.monitoring._log import Log, design_effect

_MOST_DATES = 2000
_FEWEST_ROWS = 10
# Every date, column and group is tried, so a change must stand far out to be told.
_STANDARD_ERRORS = 5.5
_NOTABLE_SHARE, _NOTABLE_DEVIATIONS = 0.1, 0.25
# Dates whose chi-square is within this of the best make a 95% interval for a change point (Siegmund, 1988).
_AS_LIKELY = 7.35
_CLEAR = 16

# The rows, mean and standard deviation of each group, by column's title and then by name.
Means = Mapping[str, Mapping[str, Sequence[float]]]
EVERYONE = ""


def means_by_group(values: np.ndarray, partitions: Sequence[Partition], part: slice = slice(None)) -> Means:
    found, is_known = {}, ~np.isnan(values[part])
    known = values[part][is_known]
    for partition in (_everyone(len(values)), *partitions):
        codes, width = partition.codes[part][is_known], len(partition.names) + 1
        rows = np.bincount(codes, minlength=width)
        means = divide(np.bincount(codes, known, width), rows)
        deviations = np.sqrt(divide(np.bincount(codes, (known - means[codes]) ** 2, width), rows))
        table = zip(partition.names, np.column_stack([rows, means, deviations]).tolist(), strict=False)
        found[partition.title] = {name: figures for name, figures in table if figures[0]}
    return found


def _everyone(count: int) -> Partition:
    return Partition(EVERYONE, np.zeros(count, int), (EVERYONE,))


class Onset(NamedTuple):
    """How well each possible first entry, in `starts`, parts a series into a before and an after."""

    starts: np.ndarray
    chi_squares: np.ndarray

    @property
    def start(self) -> int:
        return int(self.starts[self.chi_squares.argmax()])

    @property
    def is_clear(self) -> bool:
        """Whether the best start is more than the best of many tries, for a series of one mean."""
        return bool(self.chi_squares.max() > _CLEAR)

    @property
    def likely(self) -> np.ndarray:
        return self.starts[self.chi_squares >= self.chi_squares.max() - _AS_LIKELY]

    def to_dict(self, log: Log) -> dict[str, Any]:
        earliest, latest = self.likely[[0, -1]]
        return {
            "at": log.moment(self.start),
            "earliest": log.moment(earliest),
            "latest": log.moment(latest),
            "words": log.when(self.start),
            "range_words": log.when(earliest, latest),
        }


class Change(NamedTuple):
    """`strength` is in standard errors. Without an `onset`, the whole log differs from the run's rows."""

    strength: float
    onset: Onset | None
    entry: dict[str, Any]


@dataclass(frozen=True)
class Timeline:
    """A log, and the groups of its entries."""

    log: Log
    partitions: Sequence[Partition]

    @cached_property
    def _starts(self) -> np.ndarray:
        starts = np.intersect1d(self.log.breaks, np.flatnonzero(np.diff(self.log.days)) + 1)
        return starts[:: len(starts) // _MOST_DATES + 1]

    @cached_property
    def _stretches(self) -> np.ndarray:
        return np.searchsorted(self._starts, np.arange(len(self.log)), "right")

    def onset(self, values: np.ndarray) -> Onset | None:
        """The least-squares change point, with a mean for each group on either side, if there is one."""
        if not len(self._starts):
            return None
        known, total = ~np.isnan(values), np.zeros(len(self._starts))
        for partition in self.partitions or [_everyone(len(values))]:
            shape = (len(self._starts) + 1, len(partition.names) + 1)
            cells = (self._stretches * shape[1] + partition.codes)[known]
            rows, sums, squares = (
                np.bincount(cells, weights, np.prod(shape)).reshape(shape).cumsum(axis=0)
                for weights in (None, values[known], values[known] ** 2)
            )
            before, after, mean = rows[:-1], rows[-1] - rows[:-1], divide(sums[-1], rows[-1])
            variance = divide(squares[-1], rows[-1]) - mean**2
            found = divide((sums[:-1] - before * mean) ** 2 * rows[-1], variance * before * after)
            counts = (np.minimum(before, after) >= _FEWEST_ROWS) & (variance > 1e-12)
            total += np.where(counts, found, 0).sum(axis=1)
        return Onset(self._starts, total) if total.any() else None

    def onsets_of(self, values: np.ndarray, changes: Sequence[Change]) -> list[Onset]:
        """When these values may have changed. The first of `changes` that fits has a sharper date."""
        if (own := self.onset(values)) is None:
            return []
        dated = [one.onset for one in changes if one.onset]
        fitting = [onset for onset in dated if onset.start in own.likely][:1]
        groups = sum(len(one.names) for one in self.partitions)
        return [*fitting, own] if own.chi_squares.max() > _CLEAR + groups else fitting

    def changes(self, source: Input, usual: Usual, in_the_run: Mapping[str, Means]) -> Iterator[Change]:
        """For each aspect of a column, its clearest change within the log or else since the run."""
        inflation = design_effect(self.log.likeness(source.values), self.log.cluster_size())
        found: dict[str, list[Change]] = {}
        for series in source.series(usual):
            if change := self._change(series, in_the_run.get(series.key, {}), inflation):
                found.setdefault(series.aspect, []).append(change)
        for changes in found.values():
            best = max(
                changes, key=lambda one: (one.entry["kind"] != "spread", bool(one.onset), one.strength)
            )
            start = best.onset.start if best.onset else 0
            examples = source.unseen(usual, slice(start, None)) if best.entry["aspect"] == "unseen" else []
            yield best._replace(entry={"column": source.name} | best.entry | {"new_values": examples})

    def _change(self, series: Series, in_the_run: Means, inflation: float) -> Change | None:
        values, is_share = series.values, series.kind == "share"
        # Ranks keep a few outliers from setting the date.
        onset = self.onset(values if is_share else pd.Series(values).rank(pct=True).to_numpy())
        for tried in [onset, None] if onset else [None]:
            start = tried.start if tried else 0
            before = means_by_group(values, self.partitions, slice(start)) if tried else in_the_run
            after = means_by_group(values, self.partitions, slice(start, None))
            groups = sorted(
                _differences(before, after, is_share, inflation), key=lambda one: -one["strength"]
            )
            if any(one["changed"] for one in groups):
                strength = max(one["strength"] for one in groups if one["changed"])
                entry: dict[str, Any] = {
                    "aspect": series.aspect,
                    "kind": series.kind,
                    "category": series.category,
                }
                entry |= {"since": tried and tried.to_dict(self.log), "groups": groups}
                return Change(strength, tried, entry | {"periods": self._over_time(values, groups)})
        return None

    def _over_time(self, values: np.ndarray, groups: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
        """The means in each period, for the groups of the division whose change is the clearest."""
        by = next((one["by"] for one in groups if one["by"]), EVERYONE)
        means = [means_by_group(values, self.partitions, part)[by] for part in self.log.periods]
        return [
            {"name": name, "means": [one[name][1] if name in one else None for one in means]}
            for name in (one["name"] or EVERYONE for one in groups if (one["by"] or EVERYONE) == by)
        ]


def _differences(before: Means, after: Means, is_share: bool, inflation: float) -> Iterator[dict[str, Any]]:
    for title, groups in after.items():
        for name in (name for name in groups if name in before.get(title, {})):
            (old_rows, old, old_std), (rows, new, std) = before[title][name], groups[name]
            if min(old_rows, rows) < _FEWEST_ROWS:
                continue
            # The larger of Welch's error and the one that holds if nothing changed.
            share = old_rows / (old_rows + rows)
            pooled = share * old_std**2 + (1 - share) * std**2 + share * (1 - share) * (new - old) ** 2
            variance = max(old_std**2 / old_rows + std**2 / rows, pooled * (1 / old_rows + 1 / rows))
            strength = abs(new - old) / np.sqrt(variance * inflation) if variance else 0.0
            notable = _NOTABLE_SHARE if is_share else _NOTABLE_DEVIATIONS * min(old_std, std)
            yield {
                "by": title or None,
                "name": name if title else None,
                "rows": int(rows),
                "before": old,
                "after": new,
                "strength": strength,
                "changed": strength > _STANDARD_ERRORS and abs(new - old) > notable,
            }
