"""`--max-parity`: the gap in how often groups get a decision."""

from collections.abc import Iterator

from tf_fair.budgets.limits._limit import Limit
from tf_fair.budgets.samples._gaps import Gaps, RateGaps
from tf_fair.budgets.samples._sample import Sample


class Parity(Limit):
    field = "max_parity"
    metric = "statistical_parity"
    title = "parity gap"
    meaning = "The widest gap in how often groups get a decision. 0 is even."
    needs = "decisions"
    takes_probabilities = True

    def gaps(self, sample: Sample) -> Iterator[Gaps]:
        for counts in sample.counts:
            decided = counts.everyone[..., :-1]
            classes = decided.shape[1]
            for decision in range(classes == 2, classes):  # Of two decisions, each mirrors the other.
                yield RateGaps.of(sample, decided[:, decision], decided.sum(axis=1))

    def is_reported(self, sample: Sample) -> bool:
        return True
