"""`--min-exposure-ratio`: how much of the first page each group gets."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tf_fair.budgets.limits._limit import Limit
from tf_fair.budgets.samples._gaps import Gaps, RateGaps
from tf_fair.budgets.samples._sample import Sample
from tf_fair.metrics._exposure import exposure_by_list
from tf_fair.metrics._ranking import Ranking


class ExposureRatio(Limit):
    field = "min_exposure_ratio"
    metric = "exposure_ratio"
    title = "exposure ratio"
    meaning = "The least seen group's attention in the first k places over the most seen group's. 1 is even."
    is_ratio = always_proven = acts_at_one_depth = True

    def key(self, k: int) -> str:
        return f"{self.metric}@{k}"

    def gaps(self, sample: Sample) -> Iterator[Gaps]:
        def by_list(ranking: Ranking, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            return exposure_by_list(ranking, groups, sample.group_count, sample.k)

        # A row's exposure lies between 0 and 1, so a group's mean varies no more than a rate does.
        gaps = RateGaps.of(sample, *sample.replicate(by_list, sample.groups), is_ratio=True)
        if sample.has_queries:
            # Most places give far less than 1, so it varies less. The resamples show if it does not.
            seen = sample.ranking.discounts[sample.ranking.positions <= sample.k]
            gaps = replace(gaps, trials=gaps.trials * seen.sum() / np.square(seen).sum())
        yield gaps

    def is_reported(self, sample: Sample) -> bool:
        return sample.has_queries
