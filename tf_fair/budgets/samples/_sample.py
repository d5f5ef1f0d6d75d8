"""A population in ranked order, ready to be measured and resampled."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from tf_fair.budgets.samples._bootstrap import AS_IT_IS, Bootstrap
from tf_fair.budgets.samples._decisions import DecisionCounts, Decisions, count_decisions
from tf_fair.budgets.samples._pairs import PairFigures, measure_pairs
from tf_fair.budgets.samples._population import Partition, Population
from tf_fair.data.schema._units import clusters_of
from tf_fair.metrics._ranking import Ranking, stable_order, with_ties

_MOST_UNITS = 1000
_MOST_PAIR_CELLS = 4_000_000
_MOST_CROSSED_LISTS, _MOST_CROSSED_PERSONS = 300, 40


@dataclass(frozen=True)
class Sample:
    """Rows of a population, list by list and best first.

    Attributes:
        population: Where the rows come from.
        partition: The groups that are compared.
        rows: Their indices in the population.
        places: Whose score and decision each row has: its own, except in a random order.
        scores: The scores, which fall within each list.
        ranking: The lists, ties and weights.
        units: What the bootstrap draws together: a row, a person or a query, or a random bundle of them.
        bootstrap: The resamples of those units.
        cuts: What was decided, by each of the rules in use.
        k: How many places of a list are seen.
        is_served: Whether `ranking` has broken the ties as a served model does, and not by lot.
        person_bundles: Where persons run across lists, each bundle of lists is this many units.
    """

    population: Population
    partition: Partition
    rows: np.ndarray
    places: np.ndarray
    scores: np.ndarray
    ranking: Ranking
    units: np.ndarray
    bootstrap: Bootstrap = AS_IT_IS
    cuts: Sequence[Decisions] = ()
    k: int = 500
    is_served: bool = False
    person_bundles: int = 1

    @classmethod
    def of(
        cls, population: Population, scores: np.ndarray, *, k: int = 500, resamples: int = 200, seed: int = 0
    ) -> "Sample":
        """Ranks and resamples. Tied rows get a random order that the table's order has no part in."""
        random = np.random.default_rng(seed)
        details = [partition.codes for partition in (*population.columns, population.groups)]
        details += [] if population.strata is None else [population.strata.codes]
        details += [one for one in (population.persons, population.weights) if one is not None]
        rows = np.lexsort((*details, population.labels, -scores, population.queries))
        ranking = with_ties(population.list_sizes, scores[rows])
        if ranking.tie_starts is not None:
            rows = rows[np.argsort(ranking.ties + random.random(len(rows)) / 2)]
        return cls._in_order(population, scores, rows, k).resampled(resamples, random)

    def resampled(self, resamples: int, seed: np.random.Generator | int = 0) -> "Sample":
        """Draws whole lists and whole persons. Random bundles give the same spread at a fixed cost."""
        random = np.random.default_rng(seed)

        def bundled(members: np.ndarray, most: int) -> tuple[np.ndarray, Bootstrap]:
            count = int(members.max()) + 1
            units = (random.permutation(count) % min(count, most))[members]
            return units, Bootstrap.draw(min(count, most), resamples, random)

        most = min(_MOST_UNITS, _MOST_PAIR_CELLS // self.group_count**2)
        lists, persons = self.ranking.lists, self.population.persons
        members: np.ndarray | None = lists if self.has_queries else np.arange(len(self.rows))
        if persons is not None:
            persons = persons[self.rows]
            members = clusters_of(lists, persons) if self.has_queries else persons
        if members is not None:
            units, bootstrap = bundled(members, most)
            return replace(self, units=units, bootstrap=bootstrap, person_bundles=1)
        assert persons is not None
        of_list, by_list = bundled(lists, min(most // 3, _MOST_CROSSED_LISTS))
        of_person, by_person = bundled(persons, _MOST_CROSSED_PERSONS)
        width = by_person.weights.shape[1]
        return replace(
            self, units=of_list * width + of_person, bootstrap=by_list.across(by_person), person_bundles=width
        )

    @classmethod
    def as_it_is(cls, population: Population, scores: np.ndarray, *, k: int = 500) -> "Sample":
        """Ranks alone, which is quick and gives figures without intervals."""
        rows = np.argsort(-scores)
        if population.query_count > 1:
            rows = rows[stable_order(population.queries[rows])]
        return cls._in_order(population, scores, rows, k)

    @classmethod
    def _in_order(cls, population: Population, scores: np.ndarray, rows: np.ndarray, k: int) -> "Sample":
        scores, weights = scores[rows], None if population.weights is None else population.weights[rows]
        ranking = with_ties(population.list_sizes, scores, weights)
        return cls(population, population.main, rows, rows, scores, ranking, np.zeros(len(rows), int), k=k)

    def as_served(self, arrival: np.ndarray | None = None) -> "Sample":
        """Within lists, `score` and the export give a tie to the earlier row, and that can favour a group.

        `arrival` numbers the population's rows in the user's order, if they are not in it.
        """
        if not self.has_queries or self.ranking.tie_starts is None:
            return self
        turns = self.rows if arrival is None else arrival[self.rows]
        moved = np.lexsort((turns, self.ranking.ties))
        rows, weights = self.rows[moved], None if self.weights is None else self.weights[moved]
        ranking = Ranking(self.ranking.sizes, None, weights)
        return replace(self, rows=rows, places=rows, ranking=ranking, units=self.units[moved], is_served=True)

    def by_lot(self) -> "Sample":
        """With ties as ties again. A table that is sorted by its label must not flatter the scores."""
        if not self.is_served:
            return self
        return replace(
            self, ranking=with_ties(self.ranking.sizes, self.scores, self.weights), is_served=False
        )

    def by(self, partition: Partition) -> "Sample":
        return self if partition is self.partition else replace(self, partition=partition)

    def of_people(self, **changes: Any) -> "Sample":
        """The same ranking and resamples, with these fields of the population changed."""
        return replace(self, population=replace(self.population, **changes))

    def among(self, people: np.ndarray) -> "Sample":
        """The people at these indices of the population, with the decisions that they got among all."""
        scores = np.empty(len(self.rows))
        scores[self.rows] = self.scores
        part = Sample.of(
            self.population.take(people), scores[people], k=self.k, resamples=len(self.bootstrap.weights) - 1
        )
        return part.deciding(*(cut.take(people) for cut in self.cuts))

    def after(self, baseline: "Sample") -> "Sample":
        """Each cut remembers the decisions of the scorer that a remedy started from."""
        if len(baseline.cuts) != len(self.cuts):
            return self
        pairs = zip(self.cuts, baseline.cuts, strict=True)
        return self.deciding(*(replace(cut, baseline=earlier) for cut, earlier in pairs))

    def deciding(self, *cuts: Decisions) -> "Sample":
        return replace(self, cuts=cuts)

    @property
    def has_queries(self) -> bool:
        return self.population.query_count > 1

    @property
    def is_constant(self) -> bool:
        """Whether the scores order nothing, being equal throughout each list."""
        ties = self.by_lot().ranking.tie_starts
        return (self.ranking.rows if ties is None else len(ties)) == len(self.ranking.sizes)

    @property
    def unit_count(self) -> int:
        return self.bootstrap.weights.shape[1]

    @property
    def group_count(self) -> int:
        return len(self.partition.names)

    @cached_property
    def groups(self) -> np.ndarray:
        return self.partition.codes[self.rows]

    @cached_property
    def probabilities(self) -> np.ndarray | None:
        """`[rows, groups]`, if the groups are estimated."""
        return None if self.partition.probabilities is None else self.partition.probabilities[self.rows]

    @cached_property
    def group_sizes(self) -> np.ndarray:
        if self.probabilities is not None:
            return self.probabilities.sum(axis=0).round().astype(int)
        return np.bincount(self.groups, minlength=self.group_count + 1)[:-1]

    @cached_property
    def group_units(self) -> np.ndarray:
        """How many of the units hold a row of each group."""
        width = self.group_count + 1
        counts = np.bincount(self.units * width + self.groups, minlength=self.unit_count * width)
        is_held = counts.reshape(-1, self.person_bundles, width)[..., :-1] > 0
        lists, persons = is_held.any(axis=1).sum(axis=0), is_held.any(axis=0).sum(axis=0)
        is_capped = self.person_bundles in (1, _MOST_CROSSED_PERSONS) and persons == self.person_bundles
        return np.where(is_capped, lists, np.minimum(lists, persons))

    @cached_property
    def labels(self) -> np.ndarray:
        return self.population.labels[self.rows]

    @property
    def weights(self) -> np.ndarray | None:
        return self.ranking.weights

    @property
    def propensities(self) -> np.ndarray | None:
        return None if self.population.propensities is None else self.population.propensities[self.rows]

    @property
    def missing_order(self) -> str | None:
        """Why the labels cannot say which order is right, or None if they can."""
        if np.isnan(self.labels).all():
            return "There are no labels. Name their column with --label."
        if self.population.label is not None and self.population.label.kind == "nominal":
            return "The label's classes have no order. Name the best with --positive."
        return None

    @cached_property
    def pairs(self) -> PairFigures | None:
        return None if self.missing_order else measure_pairs(self.by_lot().labelled())

    @property
    def selected(self) -> list[np.ndarray]:
        """For each yes-or-no cut, 1 for a row with the positive decision. Rows tied at the cut share it."""
        return [(cut.decided * cut.chances)[self.places] for cut in self.cuts]

    @cached_property
    def counts(self) -> list[DecisionCounts]:
        """The decisions of each of `cuts`, counted by group."""
        return [count_decisions(self, cut) for cut in self.cuts]

    def tally(self, values: np.ndarray | None = None) -> np.ndarray:
        """Replicates of each group's weighted sum of `values`, or of its size: `[replicates, groups]`.

        Where groups are estimated, a row counts toward each by its probability.
        """
        weighted = self.weights if values is None else values * (1 if self.weights is None else self.weights)
        if self.probabilities is not None:
            shares = self.probabilities if weighted is None else self.probabilities * weighted[:, None]
            return self.bootstrap.total_of(self.units, shares)
        return self.bootstrap.tally(self.units, self.groups, (self.group_count + 1,), weighted)[:, :-1]

    def replicate(
        self, by_list: Callable[[Ranking, np.ndarray], Sequence[np.ndarray]], values: np.ndarray
    ) -> list[np.ndarray]:
        """Replicates of figures per list: the mean of those with one value, the sum of those with several."""
        if self.has_queries:
            units, bootstrap = self.units[self.ranking.starts], self.bootstrap
            return [
                bootstrap.mean_of(units, found, self.ranking.list_weights)
                if found.ndim == 1
                else bootstrap.total_of(units, found)
                for found in by_list(self.ranking, values)
            ]
        results = [by_list(*redrawn) for redrawn in self._redrawn(values)]
        return [np.concatenate(found) for found in zip(*results, strict=True)]

    def _redrawn(self, values: np.ndarray) -> Iterator[tuple[Ranking, np.ndarray]]:
        """A single list as it is, then each resample of it. Repeating sorted rows leaves them sorted."""
        yield self.ranking, values
        for draws in self.bootstrap.weights[1:]:
            repeats = draws[self.units]
            drawn = np.repeat(values, repeats)
            weights = None if self.weights is None else np.repeat(self.weights, repeats)
            yield (
                (Ranking(np.array([len(drawn)]), None, weights), drawn)
                if len(drawn)
                else (self.ranking, values)
            )

    def labelled(self) -> "Sample":
        """The same ranking without the rows that lack a label. At least one must have one."""
        keep = ~np.isnan(self.labels)
        if keep.all():
            return self
        return replace(
            self,
            rows=self.rows[keep],
            places=self.places[keep],
            scores=self.scores[keep],
            ranking=self.ranking.only(keep)[0],
            units=self.units[keep],
        )

    def in_random_order(self, random: np.random.Generator) -> "Sample":
        """Deals each list's places, with their decisions, to its rows by lot."""
        count = len(self.rows)
        lots = np.argsort(self.ranking.lists + random.random(count) / 2)
        return replace(
            self,
            rows=self.rows[lots],
            scores=-np.arange(count, dtype=np.float64),
            ranking=Ranking(self.ranking.sizes, None, None if self.weights is None else self.weights[lots]),
            units=np.zeros(count, dtype=np.int64),
            bootstrap=AS_IT_IS,
            person_bundles=1,
            is_served=False,
        )
