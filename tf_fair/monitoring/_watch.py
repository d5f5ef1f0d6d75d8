"""Any stretch of a log, ranked and decided as the model served it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from tf_fair.audit.inputs._rule import given_decisions
from tf_fair.budgets import Sample
from tf_fair.budgets._rule import Rule
from tf_fair.budgets.samples._population import Partition, Population
from tf_fair.monitoring._log import Log

EVERYTHING = slice(None)


@dataclass(frozen=True)
class Watch:
    """A log's people with their scores.

    Attributes:
        log: Their order in time.
        people: In the table's order, which settles ties within a list.
        recorded: The titles of the divisions whose columns the log has.
        scores: For each row of the table.
        classes: A classifier's decision for each row of the table, encoded like the labels.
        rule: Any other model's cut.
        k: How many places of a list are seen.
    """

    log: Log
    people: Population
    recorded: tuple[str, ...]
    scores: np.ndarray
    classes: np.ndarray | None
    rule: Rule | None
    k: int

    def entries(self, part: slice) -> np.ndarray:
        """The log's entries in this stretch. A list stays whole, and belongs where its first row is."""
        start, stop, _ = part.indices(len(self.log))
        return np.flatnonzero((self._firsts >= start) & (self._firsts < stop))

    def sample(self, part: slice, *, resampled: bool = True) -> Sample | None:
        """None if no list starts in the stretch. Without resamples it is quick, and gives no bounds."""
        if not len(entries := self.entries(part)):
            return None
        people = self.people.take(np.sort(self.log.order[entries]))
        ranked = (Sample.of if resampled else Sample.as_it_is)(people, self.scores[people.rows], k=self.k)
        if self.classes is not None:
            return ranked.as_served().deciding(given_decisions(people, self.classes, "predictions"))
        return ranked.as_served() if self.rule is None else self.rule.cut(ranked)

    @cached_property
    def whole(self) -> Sample:
        sample = self.sample(EVERYTHING)
        assert sample is not None
        return sample

    def held(self, sample: Sample) -> list[Partition]:
        """The divisions in which these rows have groups to compare, or else all."""
        held = sample.population.held
        return [one for one in held if np.count_nonzero(one.totals()) > 1] or list(held)

    @cached_property
    def partitions(self) -> list[Partition]:
        """The recorded divisions, in order of time."""
        return [one.take(self.log.order) for one in self.people.divisions if one.title in self.recorded]

    @cached_property
    def selected(self) -> np.ndarray | None:
        """Whether each entry got the positive decision of the first cut, if that is yes or no."""
        cut = next((cut for cut in self.whole.cuts if len(cut.classes) == 2), None)
        return None if cut is None else (cut.decided * cut.chances)[self.log.order]

    @cached_property
    def ranks(self) -> np.ndarray:
        """Each entry's score, from 0 to 1."""
        return pd.Series(self.scores[self.log.rows]).rank(pct=True).to_numpy()

    @cached_property
    def labels(self) -> np.ndarray:
        return self.people.labels[self.log.order]

    @cached_property
    def _firsts(self) -> np.ndarray:
        if self.people.query_count == 1:
            return np.arange(len(self.log))
        lists = self.people.queries[self.log.order]
        return np.unique(lists, return_index=True)[1][lists]
