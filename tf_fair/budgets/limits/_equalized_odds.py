"""`--max-equalized-odds`: the gap in groups' error rates."""

from collections.abc import Iterator

import numpy as np

from tf_fair.budgets.limits._limit import Limit
from tf_fair.budgets.samples._decisions import NO_TRUTHS
from tf_fair.budgets.samples._gaps import Gaps
from tf_fair.budgets.samples._rates import rate_gaps
from tf_fair.budgets.samples._sample import Sample
from tf_fair.errors import UndefinedMetricError
from tf_fair.metrics._decisions import NO_SHARED_LABELS, labels_are_shared


class EqualizedOdds(Limit):
    field = "max_equalized_odds"
    metric = "equalized_odds"
    title = "equalised odds gap"
    meaning = "The widest gap in groups' error rates. 0 is even."
    needs = "decisions"

    def gaps(self, sample: Sample) -> Iterator[Gaps]:
        for cut in sample.cuts:
            truths, classes, width = cut.truths[sample.rows], len(cut.classes), sample.group_count + 1
            cells = np.bincount((truths + 1) * width + sample.groups, minlength=(classes + 1) * width)
            actual = cells.reshape(-1, width)[1:]
            if not labels_are_shared(actual[:, :-1]):
                raise UndefinedMetricError(NO_SHARED_LABELS if actual.any() else NO_TRUTHS)
            # With two classes, the first one's error rates mirror the second's.
            decisions = range(classes == 2, classes)
            for is_due in (True, False):
                for decision in decisions:
                    counted = (truths >= 0) & ((truths == decision) == is_due)
                    if (counted & (sample.groups < sample.group_count)).any():
                        yield from rate_gaps(sample, cut.chances_of(decision)[sample.places], counted * 1.0)

    def is_reported(self, sample: Sample) -> bool:
        return True
