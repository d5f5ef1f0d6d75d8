"""What was decided for each person, and the counts that every figure on decisions is made of."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from tf_fair.budgets.samples._population import Population
    from tf_fair.budgets.samples._sample import Sample

NO_TRUTHS = "Yes-or-no decisions need a label with two values. Name it with --label, and --positive."


@dataclass(frozen=True)
class Decisions:
    """What was decided for each row of a population.

    Attributes:
        rule: The rule in words. For two classes it completes "rows with ... get the positive decision".
        classes: The names of the classes.
        decided: Each row's class.
        chances: The chance that the row gets that class and not class 0; below 1 for ties at a top k.
        truths: Each row's true class, or -1 if it has none that compares with the decisions.
        baseline: What was decided before a remedy. Estimated groups need it, as `rate_gaps` explains.
    """

    rule: str
    classes: tuple[str, ...]
    decided: np.ndarray
    chances: np.ndarray
    truths: np.ndarray
    baseline: "Decisions | None" = None

    @classmethod
    def selecting(cls, population: "Population", chances: np.ndarray, rule: str) -> "Decisions":
        """Yes or no, from each row's chance of a yes."""
        yes = np.ones(len(chances), dtype=np.int64)
        return cls(rule, ("negative", "positive"), yes, chances.astype(np.float64), population.yes_or_no)

    def take(self, rows: np.ndarray) -> "Decisions":
        parts = (self.decided[rows], self.chances[rows], self.truths[rows])
        return Decisions(self.rule, self.classes, *parts, self.baseline and self.baseline.take(rows))

    def chances_of(self, decision: int) -> np.ndarray:
        """Each row's chance of getting that class."""
        return self.chances * (self.decided == decision) + (1 - self.chances) * (decision == 0)

    @property
    def vary(self) -> bool:
        return bool(np.ptp(self.decided * self.chances) > 0)


class DecisionCounts(NamedTuple):
    """Replicates of weighted counts `[classes, groups + 1]`.

    Attributes:
        everyone: Decisions, over all rows.
        chosen: Decisions, over the rows with a true class.
        actual: True classes.
        hits: Right decisions.
    """

    everyone: np.ndarray
    chosen: np.ndarray
    actual: np.ndarray
    hits: np.ndarray


def count_decisions(sample: "Sample", decisions: Decisions) -> DecisionCounts:
    width = sample.group_count + 1
    decided, chances = decisions.decided[sample.places], decisions.chances[sample.places]
    truths = decisions.truths[sample.rows]

    def tally(classes: np.ndarray | int, counted: np.ndarray) -> np.ndarray:
        cells, shape = classes * width + sample.groups, (len(decisions.classes), width)
        weighted = counted if sample.weights is None else counted * sample.weights
        return sample.bootstrap.tally(sample.units, cells, shape, weighted)

    def tally_decisions(counted: np.ndarray | int, counted_if_not: np.ndarray | int) -> np.ndarray:
        return tally(decided, chances * counted) + tally(0, (1 - chances) * counted_if_not)

    return DecisionCounts(
        everyone=tally_decisions(1, 1),
        chosen=tally_decisions(truths >= 0, truths >= 0),
        actual=tally(np.maximum(truths, 0), truths >= 0),
        hits=tally_decisions(truths == decided, truths == 0),
    )
