"""`--max-equalized-odds`: the gap in groups' error rates."""

from collections.abc import Iterator

from tf_fair.budgets.limits._limit import Limit
from tf_fair.budgets.samples._decisions import NO_TRUTHS
from tf_fair.budgets.samples._gaps import Gaps, RateGaps
from tf_fair.budgets.samples._sample import Sample
from tf_fair.errors import UndefinedMetricError
from tf_fair.metrics._decisions import NO_SHARED_LABELS, error_rate_counts, labels_are_shared


class EqualizedOdds(Limit):
    field = "max_equalized_odds"
    metric = "equalized_odds"
    title = "equalised odds gap"
    meaning = "The widest gap in groups' error rates. 0 is even."
    needs = "decisions"

    def gaps(self, sample: Sample) -> Iterator[Gaps]:
        for counts in sample.counts:
            hits, chosen, actual = (table[..., :-1] for table in (counts.hits, counts.chosen, counts.actual))
            if not labels_are_shared(actual[0]):
                raise UndefinedMetricError(NO_SHARED_LABELS if counts.actual[0].any() else NO_TRUTHS)
            successes, trials = error_rate_counts(hits, chosen, actual)
            # With two classes, the first one's error rates mirror the second's.
            for kind in (1, 3) if actual.shape[1] == 2 else range(trials.shape[1]):
                if trials[0, kind].any():
                    yield RateGaps.of(sample, successes[:, kind], trials[:, kind])

    def is_reported(self, sample: Sample) -> bool:
        return True
