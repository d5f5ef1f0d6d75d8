"""`--min-impact-ratio`: the four-fifths rule, at each cut."""

from collections.abc import Iterator

from tf_fair.budgets.limits._limit import Limit
from tf_fair.budgets.samples._gaps import Gaps
from tf_fair.budgets.samples._rates import rate_gaps
from tf_fair.budgets.samples._sample import Sample
from tf_fair.errors import UndefinedMetricError


class ImpactRatio(Limit):
    field = "min_impact_ratio"
    metric = "impact_ratio"
    title = "impact ratio"
    meaning = "The lowest group's selection rate over the highest group's. 1 is even."
    undefined = "Nobody of a known group gets the favourable decision."
    needs = "decisions"
    is_ratio = always_proven = acts_at_one_depth = takes_probabilities = True

    def gaps(self, sample: Sample) -> Iterator[Gaps]:
        if any(len(cut.classes) > 2 for cut in sample.cuts):
            raise UndefinedMetricError("An impact ratio needs yes-or-no decisions. Give --positive.")
        favourable = 0 if sample.population.high_is_bad else 1
        for cut in sample.cuts:
            before = None if cut.baseline is None else cut.baseline.chances_of(favourable)[sample.places]
            yield from rate_gaps(
                sample, cut.chances_of(favourable)[sample.places], before=before, is_ratio=True
            )

    def is_reported(self, sample: Sample) -> bool:
        return True
