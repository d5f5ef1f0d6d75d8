"""From some rows and their limits to the shifts that keep them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tf_fair.budgets._budget import Budget
from tf_fair.budgets._selection import Selection
from tf_fair.budgets.limits._limit import Limit
from tf_fair.budgets.samples._population import Population
from tf_fair.budgets.samples._reading import population_of
from tf_fair.budgets.solver._gauge import Gauge, sizes
from tf_fair.budgets.solver._search import Unknown, search
from tf_fair.budgets.solver._shifts import Shifts, fit_link, hats_of, place_knots, scales
from tf_fair.data import Schema, Targets
from tf_fair.metrics._relevance import gains

# A line with more bends than a group's rows can pin down would fit their noise.
_ROWS_PER_BEND = 75
_LEAST_KEPT, _NEAR = 0.5, 1.1

TOO_BLIND = (
    "The inputs say little about the group apart from merit, so a model that never reads the group cannot "
    "keep this budget, or only by giving up most of its lead over a lottery. What would help: inputs that "
    "tell more of the group, or a looser limit."
)


class Solution(NamedTuple):
    """Some shifts, and what they give the rows that they were solved on.

    Attributes:
        shifts: The shifts.
        figures: Each limited metric, by its key in logs.
        kept: The share of the unshifted scorer's lead over a random order that is left. 1 for a classifier.
        is_within_limits: Whether every gap is within its limit, or as near it as its noise allows.
        was_needed: Whether the unshifted rows break a limit. If not, the shifts only make room for a proof.
    """

    shifts: Shifts
    figures: dict[str, float]
    kept: float
    is_within_limits: bool
    was_needed: bool

    @property
    def is_too_blind(self) -> bool:
        return self.was_needed and (not self.is_within_limits or self.kept < _LEAST_KEPT)


@dataclass(frozen=True, kw_only=True)
class Problem:
    """Some rows as a scorer sees them, and the limits that they must keep.

    Attributes:
        logits: A ranker's scores `[rows, 1]`, or a classifier's logits `[rows, classes]`.
        group_probabilities: `[rows, groups]`. One-hot for a scorer that may read the group.
        population: The rows' groups, labels, lists and weights.
        targets: A ranker's gains, from 0 to 1 on average and NaN if unknown, or the true classes' indices.
        limits: As in `Budget.rules`.
        selection: Who is selected. Relevance is then their expected gain.
        k: Otherwise, the depth of the nDCG that is kept. None minds the whole list alike.
        may_bend: False gives each group one shift for the whole list.
        reads_group: The probabilities are the groups themselves. The order within each is then kept.
    """

    logits: np.ndarray
    group_probabilities: np.ndarray
    population: Population
    targets: np.ndarray
    limits: Mapping[Limit, float]
    selection: Selection | None = None
    k: int | None = 500
    may_bend: bool = True
    reads_group: bool = False

    @classmethod
    def of(
        cls,
        schema: Schema,
        targets: Targets,
        logits: np.ndarray,
        group_probabilities: np.ndarray,
        *,
        budget: Budget | None,
        **aims: Any,
    ) -> "Problem":
        """For rows that a schema has encoded. `aims` are the fields that it cannot give."""
        wanted, is_known = targets.labels.copy(), ~np.isnan(targets.labels)
        if logits.shape[1] > 1:
            wanted = pd.Index(schema.label.encode(pd.Series(schema.label.classes))).get_indexer(wanted)
        elif is_known.any():
            wanted[is_known] = gains(wanted[is_known], schema.label.gain)
            wanted /= (np.nanmax(wanted) or 1.0) * (
                1 if targets.propensities is None else targets.propensities
            )
        return cls(
            logits=logits,
            group_probabilities=group_probabilities,
            population=population_of(schema, targets, budget),
            targets=wanted,
            may_bend=not schema.directions,  # A falling line could undo a column's direction.
            **aims,
        )

    @property
    def is_ranker(self) -> bool:
        return self.logits.shape[1] == 1

    def figures(self, outputs: np.ndarray) -> dict[Limit, float]:
        """Each limit's metric, if these rows got `outputs` in place of `logits`."""
        sample = Gauge(self, outputs).sample(outputs)
        return {limit: limit.measure(sample).value for limit in self.limits}

    def is_kept_by(self, shifts: Shifts) -> bool:
        """Whether these rows keep every limit under the shifts."""
        figures = self.figures(shifts.apply(self.logits, self.group_probabilities))
        return all(limit.excess(figures[limit], value) <= 0 for limit, value in self.limits.items())

    def solve(self, *, spare: float = 0.0, start: Shifts | None = None, rounds: int = 20) -> Solution:
        """The most relevant shifts under which these rows keep every limit.

        Args:
            spare: How many standard errors within each limit they are held, so that new rows keep it too.
            start: Earlier shifts to search from.
            rounds: The most rounds of the search.
        """
        logits = self.logits.astype(np.float64)
        link = fit_link(logits[:, 0], self.targets) if self.is_ranker else np.array([1.0, 0.0])
        base, level, expected = scales(logits, link)
        knots = place_knots(level)
        unknowns, patterns = zip(*self._unknowns(level, knots), strict=True)
        basis = np.array(patterns).reshape(len(patterns), -1)
        earlier = np.zeros_like(patterns[0]) if start is None else start.lines
        # What all groups' lines share changes no decision of a ranker's.
        apart = [(one - one.mean(axis=0) if self.is_ranker else one).ravel() for one in (*patterns, earlier)]
        first = np.linalg.lstsq(np.array(apart[:-1]).T, apart[-1], rcond=None)[0]

        gauge = Gauge(self, expected)
        slopes = (np.diff(patterns) / np.diff(knots)).reshape(len(patterns), -1).T
        guarded = slopes if self.reads_group and self.is_ranker else slopes[:0]
        found = search(gauge, base, unknowns, guarded, spare=spare, start=first, rounds=rounds)
        sample, unshifted = gauge.sample(found.outputs), gauge.sample(base)
        return Solution(
            Shifts(link, knots, (found.values @ basis).reshape(patterns[0].shape)),
            {limit.key(sample.k): limit.measure(sample).value for limit in self.limits},
            found.relevance if self.is_ranker else 1.0,
            all(
                (sizes(gaps) <= _NEAR * np.maximum(check.allowed, room)).all()
                for check, gaps, room in zip(gauge.checks, found.gaps, found.room, strict=True)
            ),
            any(check.worst(unshifted) > check.allowed for check in gauge.checks),
        )

    def _unknowns(self, level: np.ndarray, knots: np.ndarray) -> Iterator[tuple[Unknown, np.ndarray]]:
        """Each number that the search sets, with what a unit of it adds to `Shifts.lines`."""
        has_one_cut = self.selection is None or len(self.selection.titles) == 1
        is_at_one_depth = has_one_cut and all(limit.acts_at_one_depth for limit in self.limits)
        hats, spread = hats_of(level, knots), level.std() if self.is_ranker else 1.0
        for group, members, size in _shifted_groups(self.population, all_of_them=not self.is_ranker):
            chances = np.einsum("rg,g->r", self.group_probabilities, members)
            unit = 1 / max(4 * chances.std(), 0.05)
            bends = size // _ROWS_PER_BEND if self.may_bend and not is_at_one_depth else 1
            for output in range(not self.is_ranker, level.shape[1]):
                for line in _lines(knots, bends, spread, self.is_ranker):
                    effect = unit * chances * np.einsum("rk,k->r", hats[:, output], line)
                    pattern = np.zeros((len(members), level.shape[1], len(knots)))
                    pattern[:, output] = unit * np.outer(members, line)
                    yield Unknown(group, output, effect, spread / line.max() if spread else 0.0), pattern


def _lines(knots: np.ndarray, bends: int, spread: float, is_ranker: bool) -> list[np.ndarray]:
    """The shapes, as values at the knots, of which one group's shift is a sum."""
    if bends < min(3, len(knots)):
        return [np.full(len(knots), spread)]
    used = knots[np.unique(np.linspace(0, len(knots) - 1, min(bends, len(knots))).round().astype(int))]
    # Where scores are dense a small shift passes many people, so each bend's unit follows their spacing.
    units = np.gradient(used) * len(used) / len(knots) if is_ranker else np.ones(len(used))
    return [np.interp(knots, used, heights) for heights in np.diag(units)]


def _shifted_groups(population: Population, *, all_of_them: bool) -> Iterator[tuple[int, np.ndarray, int]]:
    """Each held group's number, which of the crossed groups belong to it, and its rows."""
    crossed, number = population.groups, 0
    for partition in population.held:
        held_in = np.full(len(crossed.names) + 1, -1)
        held_in[crossed.codes] = partition.codes
        group_sizes = partition.sizes[:-1]
        for group, size in enumerate(group_sizes):
            if all_of_them or group != np.argmax(
                group_sizes
            ):  # Only differences between groups change an order.
                yield number + group, (held_in[:-1] == group).astype(float), size
        number += len(partition.names)
