"""Each of a run's limits over time. Any `Limit` will do: it is asked only for its figure and its bounds."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from tf_fair.budgets import Budget, Limit, Sample
from tf_fair.budgets._proof import ROUNDING
from tf_fair.budgets.samples._reading import population_of
from tf_fair.data import Schema, Targets
from tf_fair.monitoring._log import Log

# Gives a sample of these rows of the log the decisions that the model makes for them.
Decide = Callable[[Sample, np.ndarray], Sample]

# A confidence any nearer to 1 would be lost to rounding.
_LEAST_CHANCE = 1e-14


@dataclasses.dataclass(frozen=True)
class Watch:
    """A log's scores and targets, and how the run measured its limits."""

    log: Log
    schema: Schema
    targets: Targets
    scores: np.ndarray
    decide: Decide
    k: int
    separately: bool

    def judge(self, rules: Mapping[Limit, float], chance: float) -> list[dict[str, Any]]:
        """The findings' `limits`. One that holds is ever called broken with at most this `chance`."""
        units = self._units
        count = int(units.max()) + 1

        def rows_of(start: int, stop: int) -> np.ndarray:
            return np.flatnonzero((units >= start) & (units < stop))

        everyone = rows_of(0, count)
        entries: list[dict[str, Any]] = [
            {"metric": limit.key(self.k), "title": limit.title, "meaning": limit.meaning, "limit": value}
            | {"at_least": limit.is_ratio, "periods": [], "alarm": False, "evidence": None}
            for limit, value in rules.items()
        ]
        whole = self._sample(everyone)
        for entry, limit in zip(entries, rules, strict=True):
            figure = limit.measure(whole)
            entry |= figure.estimate.to_dict() | {"undefined": figure.reason, "left_out": figure.left_out}
        first_rows = everyone[np.unique(units[everyone], return_index=True)[1]]
        for part in self.log.periods(first_rows):
            sample = self._sample(rows := rows_of(part.start, part.stop))
            for entry, limit in zip(entries, rules, strict=True):
                entry["periods"].append(self.log.span(rows) | limit.measure(sample).estimate.to_dict())
        for look in self.log.looks(count, chance / len(rules)):
            if look.chance < _LEAST_CHANCE:
                continue
            rows = rows_of(look.start, look.stop)
            sample = whole if len(rows) == len(everyone) else self._sample(rows)
            for entry, (limit, value) in zip(entries, rules.items(), strict=True):
                figure = limit.measure(sample)
                best = figure.at_best(1 - look.chance)
                shown = limit.excess(entry["evidence"]["at_best"], value) if entry["alarm"] else ROUNDING
                if limit.excess(best, value) > shown:
                    evidence = self.log.span(rows) | {"value": figure.value, "at_best": best}
                    entry |= {"alarm": True, "evidence": evidence}
        return entries

    @property
    def tested_units(self) -> int:
        return int(self._units.max()) + 1

    @functools.cached_property
    def _units(self) -> np.ndarray:
        """Each row's own number or, with queries, that of its list in order of first appearance."""
        return np.arange(len(self.scores)) if self.targets.queries is None else self.targets.queries

    def _sample(self, rows: np.ndarray) -> Sample:
        population = population_of(self.schema, self.targets.take(rows), Budget(separately=self.separately))
        sample = Sample.of(population, self.scores[rows], k=self.k).as_served(self.log.order[rows])
        return self.decide(sample, rows)
