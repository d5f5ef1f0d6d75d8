"""`--max-parity`: the gap in how often groups get a decision."""

from collections.abc import Iterator

from tf_fair.budgets.limits._limit import Limit
from tf_fair.budgets.samples._gaps import Gaps
from tf_fair.budgets.samples._rates import rate_gaps
from tf_fair.budgets.samples._sample import Sample


class Parity(Limit):
    field = "max_parity"
    metric = "statistical_parity"
    title = "parity gap"
    meaning = "The widest gap in how often groups get a decision. 0 is even."
    needs = "decisions"
    takes_probabilities = True

    def gaps(self, sample: Sample) -> Iterator[Gaps]:
        for cut in sample.cuts:
            classes = len(cut.classes)
            for decision in range(classes == 2, classes):  # Of two decisions, each mirrors the other.
                before = None if cut.baseline is None else cut.baseline.chances_of(decision)[sample.places]
                yield from rate_gaps(sample, cut.chances_of(decision)[sample.places], before=before)

    def is_reported(self, sample: Sample) -> bool:
        return True
