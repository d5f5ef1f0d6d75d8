"""From scores to decisions. The solver, the proof, the audit, `monitor` and `score` all decide here."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from tf_fair.budgets._selection import Selection
from tf_fair.budgets.samples._decisions import Decisions
from tf_fair.budgets.samples._sample import Sample
from tf_fair.data._messages import spell_number
from tf_fair.metrics._exposure import chance_of_top

# Another machine may round a model's 32-bit scores by this much, which must move nobody across a threshold.
_RELATIVE_ROUNDING = 2e-6


@dataclass(frozen=True)
class Rule:
    """Selects whoever reaches a threshold or, without thresholds, the top of each list.

    Attributes:
        selection: The cuts that were asked for. None for a threshold that a user gave.
        thresholds: For each cut, the score from which a row is selected.
        ties_by_lot: For another system's lists, whose way with ties is unknown. A served model gives a tie to
            the earlier row, and each row takes one place whatever its weight.
        given: A user's threshold, as they gave it.
    """

    selection: Selection | None
    thresholds: tuple[float, ...] = ()
    ties_by_lot: bool = False
    given: float | None = None

    @classmethod
    def stored(cls, selection: Selection, thresholds: Iterable[float]) -> "Rule":
        """A model's, from its `selection` and `thresholds`."""
        return cls(selection, tuple(map(float, thresholds)))

    @classmethod
    def at(cls, threshold: float, stored_as: np.dtype | type = np.float64) -> "Rule":
        """A score stored in fewer bits, as float32's 0.7 is, reaches the threshold rounded likewise."""
        with np.errstate(over="ignore"):
            rounded = float(np.array(threshold).astype(stored_as))
        return cls(None, (min(threshold, rounded),), ties_by_lot=True, given=threshold)

    @classmethod
    def fit(cls, selection: Selection, scores: np.ndarray, weights: np.ndarray | None = None) -> "Rule":
        """Thresholds that select the share of these rows nearest to each cut. Tied rows stay together."""
        order = np.argsort(-scores)
        return cls._fit_in_order(selection, scores[order], None if weights is None else weights[order])

    @classmethod
    def for_sample(cls, selection: Selection, sample: Sample) -> "Rule":
        """What a model that gave these scores would store."""
        if sample.has_queries:
            return cls(selection)
        return cls._fit_in_order(selection, sample.scores, sample.weights)

    @classmethod
    def _fit_in_order(cls, selection: Selection, falling: np.ndarray, weights: np.ndarray | None) -> "Rule":
        shares = np.array(selection.as_shares(len(falling)))
        above = np.cumsum(np.ones(len(falling)) if weights is None or selection.counts_rows else weights)
        clearance: np.ndarray | float = 0.0
        if falling.dtype == np.float32:
            # A score near 0 is often a difference of larger ones, and has their rounding.
            clearance = _RELATIVE_ROUNDING * np.maximum(
                np.abs(falling[1:]), min(np.median(np.abs(falling)), 1)
            )
        gaps = np.flatnonzero(falling[:-1] - falling[1:] > clearance)
        if not len(gaps):
            return cls.stored(selection, np.full(len(shares), falling[-1]))
        nearest = gaps[np.abs(above[gaps] / above[-1] - shares[:, None]).argmin(axis=1)]
        last_in, first_out = falling[nearest], falling[nearest + 1]
        middles = last_in / 2 + first_out / 2
        return cls.stored(selection, np.where(middles > first_out, middles, last_in))

    def selected(self, scores: np.ndarray, ranks: np.ndarray, lists: np.ndarray | None = None) -> np.ndarray:
        """Whom the first cut selects, given `ranks` from 1 within each of the `lists`.

        Ranks that a re-ranker has changed select other people, and as many.
        """
        if self.thresholds:
            return ranks <= np.count_nonzero(scores.astype(np.float64) >= self.thresholds[0])
        assert self.selection is not None
        sizes = np.array(len(ranks)) if lists is None else np.bincount(lists)[lists]
        return ranks <= self.selection.places(sizes)[0]

    def cut(self, sample: Sample) -> Sample:
        """The sample with the decisions of each cut."""
        sample = sample if self.ties_by_lot else sample.as_served()
        cuts = []
        for wording, in_order in zip(self._wordings(sample), self._chances(sample), strict=True):
            chances = np.empty(len(in_order))
            chances[sample.rows] = in_order
            cuts.append(Decisions.selecting(sample.population, chances, wording))
        return sample.deciding(*cuts)

    def _chances(self, sample: Sample) -> list[np.ndarray]:
        if self.thresholds:
            return [sample.scores.astype(np.float64) >= threshold for threshold in self.thresholds]
        assert self.selection is not None
        ranking = sample.ranking
        if self.selection.counts_rows or (sample.has_queries and not self.ties_by_lot):
            ranking = replace(ranking, weights=None)
        return [chance_of_top(ranking, top) for top in self.selection.places(ranking.places)]

    def _wordings(self, sample: Sample) -> list[str]:
        if self.selection is None:
            return [f"a score of at least {spell_number(self.given or self.thresholds[0])}"]
        where = " of their list" if sample.has_queries else ""
        return [f"a place in the {top}{where}" for top in self.selection.titles]
