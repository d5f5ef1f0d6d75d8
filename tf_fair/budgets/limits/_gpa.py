"""`--max-gpa`: which group the ranking's errors fall on."""

from collections.abc import Iterator

import numpy as np

from tf_fair.budgets.limits._limit import Limit
from tf_fair.budgets.samples._gaps import Gaps, group_pairs
from tf_fair.budgets.samples._sample import Sample
from tf_fair.errors import UndefinedMetricError
from tf_fair.metrics._pairs import NO_PAIRS_BOTH_WAYS


class Gpa(Limit):
    field = "max_gpa"
    metric = "gpa"
    title = "GPA"
    meaning = "How much more often ranking errors fall on one group. 0 is even."
    undefined = NO_PAIRS_BOTH_WAYS

    def gaps(self, sample: Sample) -> Iterator[Gaps]:
        if sample.pairs is None:
            raise UndefinedMetricError(sample.missing_order)
        accuracies, support = sample.pairs.accuracies, sample.pairs.support
        first, second = groups = group_pairs(sample.group_count)
        yield Gaps(
            replicates=accuracies[:, first, second] - accuracies[:, second, first],
            groups=groups,
            support=np.minimum(support, support.T)[first, second],
        )

    def is_reported(self, sample: Sample) -> bool:
        return True
