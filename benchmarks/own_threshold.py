"""How often `prove` would give a false proof, when the same rows place the threshold and judge it.

    python benchmarks/own_threshold.py [DRAWS]

Each population is just past the limit. A proof is false if the population's ratio at the threshold that was
stored is under 0.8. Beside it stands a threshold that was fixed beforehand, as rows set apart would give.
"""

import sys
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from tf_fair import Budget, Task
from tf_fair.budgets import Sample
from tf_fair.budgets._proof import is_proven
from tf_fair.budgets._rule import Rule
from tf_fair.budgets._selection import Selection
from tf_fair.budgets.samples._reading import read_population

BUDGET, TRUE_RATIO = Budget(min_impact_ratio=0.8), 0.79


class Case(NamedTuple):
    """Scores are normal, and lower in one group. With `step` they are rounded down to its multiples."""

    rows: int
    top_share: float
    group_share: float
    step: float = 0.0

    def at_the_limit(self) -> tuple[float, float]:
        """The population's threshold and gap. With ties, the share lies between two cuts."""
        other = self.top_share / (1 - self.group_share * (1 - TRUE_RATIO))
        threshold = -special.ndtri(other) - self.step / 2
        return threshold, -special.ndtri(TRUE_RATIO * special.ndtr(-threshold)) - threshold


def false_proofs(case: Case, draws: int) -> tuple[float, float]:
    """Their share with the threshold from the same rows, and with a fixed one."""
    random, selection = np.random.default_rng(0), Selection((case.top_share,))
    (fixed, gap), false = case.at_the_limit(), np.zeros(2)
    for _ in range(draws):
        is_behind = random.random(case.rows) < case.group_share
        scores = random.normal(size=case.rows) - gap * is_behind - fixed
        scores = np.floor(scores / case.step) * case.step if case.step else scores
        people = read_population(pd.DataFrame({"group": is_behind}), Task(None, "group"))
        sample = Sample.of(people, scores, resamples=20)
        for index, rule in enumerate([Rule.fit(selection, scores), Rule.stored(selection, [0.0])]):
            cut = np.ceil(rule.thresholds[0] / case.step) * case.step if case.step else rule.thresholds[0]
            behind, ahead = special.ndtr(np.array([-gap, 0]) - cut - fixed)
            false[index] += behind < 0.8 * ahead and is_proven(BUDGET, rule.cut(sample))
    return false[0] / draws, false[1] / draws


if __name__ == "__main__":
    for case in (
        Case(1_000, 0.3, 0.5),
        Case(3_000, 0.1, 0.15),
        Case(10_000, 0.1, 0.5),
        Case(3_000, 0.3, 0.3, 0.25),
    ):
        print(
            case,
            "same rows {:.1%}, fixed {:.1%}".format(
                *false_proofs(case, int(sys.argv[1]) if sys.argv[1:] else 2000)
            ),
        )
