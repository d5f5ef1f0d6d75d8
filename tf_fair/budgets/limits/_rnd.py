"""`--max-rnd`: each group's share of the top, over all depths."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from tf_fair.budgets.limits._limit import Limit, Reading
from tf_fair.budgets.samples._gaps import Gaps
from tf_fair.budgets.samples._sample import Sample
from tf_fair.metrics._arrays import divide
from tf_fair.metrics._ranking import Ranking
from tf_fair.metrics._rnd import NO_MIXED_LIST, rnd_by_list

# The depths, as shares of a list, at which the solver reads a group's share. Closer where it moves fast.
_DEPTHS = np.array([0.005, 0.015, 0.03, 0.05, 0.075, *np.arange(0.1, 1, 0.05), 1])


class Rnd(Limit):
    field = "max_rnd"
    metric = "rnd"
    title = "rND"
    meaning = "How far the top drifts from the make-up of the list. 0 is even."
    undefined = NO_MIXED_LIST
    is_mean_over_lists = True
    spread_by_noise = 0.75  # It averages over depths, so it moves less than one gap does.

    def gaps(self, sample: Sample) -> Iterator[Gaps]:
        count = sample.group_count
        # With queries, each list counts its own worst group. Two groups mirror each other.
        is_one_gap = count == 2 or sample.has_queries

        def by_list(ranking: Ranking, groups: np.ndarray) -> list[np.ndarray]:
            if is_one_gap:
                return [rnd_by_list(ranking, groups, count)]
            against_rest = np.hstack([np.eye(count, dtype=np.int8), np.full((count, 1), 2, np.int8)])
            return [rnd_by_list(ranking, sides[groups], 2) for sides in against_rest]

        by_size = np.argsort(sample.group_units)
        gaps = Gaps(
            replicates=np.stack(sample.replicate(by_list, sample.groups), axis=1),
            groups=by_size[-2:, None] if is_one_gap else np.tile(np.arange(count), (2, 1)),
            support=sample.group_units[by_size[-2:-1]] if is_one_gap else sample.group_units,
        )
        # Short lists' luck and length are the population's own. Those of one sample are not.
        if len(gaps.replicates) > 1 and not sample.has_queries:
            by_lot = replace(sample.ranking, tie_starts=sample.ranking.starts)
            # The longer a list, the less its discount favours the top, and `gauge` reads an endless one.
            endless = np.nansum(np.abs(self.gauge(sample)(sample)[0]), axis=1)[: len(gaps.sizes)]
            gaps = replace(
                gaps,
                chance=np.nan_to_num(np.concatenate(by_list(by_lot, sample.groups))),
                allowance=np.fmax(endless - gaps.sizes, 0),
            )
        yield gaps

    def is_reported(self, sample: Sample) -> bool:
        return True

    def gauge(self, sample: Sample) -> Callable[[Sample], Reading]:
        """Each group's signed drift at a few depths, pooled over the lists."""
        lists, count = sample.ranking, sample.group_count
        bands = np.searchsorted(_DEPTHS, (lists.positions - 0.5) / lists.spread(lists.sizes))
        shape = (len(lists.sizes), len(_DEPTHS), count + 1)
        cells = (lists.lists * shape[1] + bands) * shape[2]
        members = np.bincount(cells + sample.groups, sample.weights, np.prod(shape)).reshape(shape)
        members = members.sum(axis=1)[:, :count]
        due = np.nan_to_num(divide(members, members.sum(axis=1, keepdims=True)))
        # The normaliser of a long list: the mean drift when a group comes all first, or all last.
        share = np.clip(members.sum(axis=0) / members.sum(), 1e-6, 1 - 1e-6)
        worst = np.maximum(-share * np.log(share), -(1 - share) * np.log(1 - share))
        scale, groups = np.gradient(_DEPTHS) / worst[:, None], np.tile(np.arange(count), (2, 1))

        def read(reordered: Sample) -> Reading:
            found = np.bincount(cells + reordered.groups, reordered.weights, np.prod(shape)).reshape(shape)
            known = found[..., :count].sum(axis=2)
            surplus = found[..., :count].sum(axis=0).T - due.T @ known
            return divide(surplus.cumsum(axis=1), known.sum(axis=0).cumsum()) * scale, groups

        return read
