"""A population in ranked order, ready to be measured and resampled."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tf_fair.audit._population import Population
from tf_fair.metrics import Ranking, with_ties

_MOST_UNITS = 1000
_MOST_PAIR_CELLS = 4_000_000


@dataclass(frozen=True)
class Sample:
    """Rows of a population, list by list and best first.

    Attributes:
        population: Where the rows come from.
        rows: Their indices in it.
        places: Whose score and decision each row has: its own, except in a random order.
        scores: The scores, which fall within each list.
        ranking: The lists and ties.
        units: What the bootstrap draws together: a row or a query, or a random bundle if there are many.
        unit_count: How many units there are.
    """

    population: Population
    rows: np.ndarray
    places: np.ndarray
    scores: np.ndarray
    ranking: Ranking
    units: np.ndarray
    unit_count: int

    @classmethod
    def of(cls, population: Population, scores: np.ndarray, rng: np.random.Generator) -> "Sample":
        """Ranks a population. Tied rows get a random order that the table's order has no part in."""
        details = [partition.codes for partition in population.partitions]
        rows = np.lexsort((*details, population.labels, -scores, population.queries))
        ranking = with_ties(np.bincount(population.queries), scores[rows])
        if ranking.tie_starts is not None:
            rows = rows[np.argsort(ranking.ties + rng.random(len(rows)) / 2)]

        # Drawing random bundles gives the same spread as drawing their members, at a fixed cost.
        members = ranking.lists if population.query_count > 1 else np.arange(len(rows))
        member_count = int(members[-1]) + 1
        unit_count = min(member_count, _MOST_UNITS, _MOST_PAIR_CELLS // len(population.groups.names) ** 2)
        units = (rng.permutation(member_count) % unit_count)[members]
        return cls(population, rows, rows, scores[rows], ranking, units, unit_count)

    @property
    def has_queries(self) -> bool:
        return self.population.query_count > 1

    @property
    def is_constant(self) -> bool:
        """Whether the scores order nothing, being equal throughout each list."""
        return len(self.ranking.tie_sizes) == len(self.ranking.sizes)

    @property
    def group_count(self) -> int:
        return len(self.population.groups.names)

    @cached_property
    def groups(self) -> np.ndarray:
        return self.population.groups.codes[self.rows]

    @cached_property
    def group_sizes(self) -> np.ndarray:
        return np.bincount(self.groups, minlength=self.group_count + 1)[:-1]

    @cached_property
    def labels(self) -> np.ndarray:
        return self.population.labels[self.rows]

    def labelled(self) -> "Sample":
        """The same ranking without the rows that lack a label. At least one must have one."""
        keep = ~np.isnan(self.labels)
        if keep.all():
            return self
        sizes = np.bincount(self.ranking.lists[keep])
        return replace(
            self,
            rows=self.rows[keep],
            places=self.places[keep],
            scores=self.scores[keep],
            ranking=with_ties(sizes[sizes > 0], self.scores[keep]),
            units=self.units[keep],
        )

    def in_random_order(self, rng: np.random.Generator) -> "Sample":
        """Deals each list's places, with their decisions, to its rows by lot."""
        count = len(self.rows)
        lots = np.argsort(self.ranking.lists + rng.random(count) / 2)
        return replace(
            self,
            rows=self.rows[lots],
            scores=-np.arange(count, dtype=np.float64),
            ranking=Ranking(self.ranking.sizes),
            units=np.zeros(count, dtype=np.int64),
            unit_count=1,
        )
