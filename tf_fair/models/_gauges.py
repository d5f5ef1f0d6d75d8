"""What the budget solver reads off the training rows: relevance, and each metric as signed gaps."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from tf_fair.metrics import Ranking, count_pairs, cross_count, divide, error_rate_counts, rank
from tf_fair.training import Rows, unfairness

# The depths, as shares of a list, at which a group's share of the top is read. Closer where it moves fast.
_DEPTHS = np.array([0.005, 0.015, 0.03, 0.05, 0.075, *np.arange(0.1, 1, 0.05), 1])
# Without this share of attention for the whole list, the order below the top k would count for nothing.
_WHOLE_LIST_ATTENTION = 0.1
_SHUFFLES = 16


class Reading(NamedTuple):
    """`gaps` maps a metric to `[groups, comparisons, parts]`: its value is the largest sum of |parts|."""

    relevance: float
    gaps: dict[str, np.ndarray]


def sizes(gaps: np.ndarray) -> np.ndarray:
    """Each comparison's value. One that lacks rows counts as 0."""
    return np.nansum(np.abs(gaps), -1)


class Gauge:
    """Reads adjusted outputs, `[rows, outputs]`, against each row's `expected` gain or class."""

    def __init__(self, rows: Rows, expected: np.ndarray, metrics: Collection[str]) -> None:
        self.rows, self.expected, self.metrics = rows, expected, metrics
        self.count = len(rows.schema.groups)
        self.groups = np.where(rows.targets.groups < 0, self.count, rows.targets.groups)

    def read(self, outputs: np.ndarray) -> Reading:
        raise NotImplementedError

    def exact(self, metric: str, outputs: np.ndarray) -> float:
        """The metric as the report computes it, or NaN."""
        return unfairness(metric, self.rows, outputs[:, 0], outputs.argmax(1))

    def noise(self, outputs: np.ndarray) -> dict[str, np.ndarray]:
        """What each comparison shows by chance alone: its mean when the outputs are shuffled."""
        random = np.random.default_rng(0)
        shuffled = [self.read(random.permutation(outputs)).gaps for _ in range(_SHUFFLES)]
        return {metric: np.mean([sizes(gaps[metric]) for gaps in shuffled], 0) for metric in self.metrics}


class RankingGauge(Gauge):
    def __init__(self, rows: Rows, expected: np.ndarray, metrics: Collection[str], k: int) -> None:
        super().__init__(rows, expected, metrics)
        self.lists, order = rank(expected[:, 0], rows.targets.queries)
        self.depths = (self.lists.positions - 0.5) / self.lists.spread(self.lists.sizes)
        self.attention = _attention(self.lists, self.depths, k)
        # Expected gains are far steadier than labels. Centred, they score 1 unadjusted and 0 at random.
        self.gains = expected[:, 0] - expected.mean()
        self.gains /= max(np.sum(self.gains[order] * self.attention), 1e-12)

        self.bands = np.searchsorted(_DEPTHS, self.depths)
        self.above = np.cumsum(np.bincount(self.bands, minlength=len(_DEPTHS)))
        members = self.lists.total_by_group(self.groups[order], self.count)[:, : self.count]
        places = np.bincount(
            self.lists.lists * len(_DEPTHS) + self.bands, minlength=len(members) * len(_DEPTHS)
        ).reshape(-1, len(_DEPTHS))
        self.due = np.cumsum((members / self.lists.sizes[:, None]).T @ places, axis=1)
        # rND's normaliser for a long list: the mean gap when a group comes all first, or all last.
        share = np.clip(members.sum(0) / len(rows), 1e-6, 1 - 1e-6)
        self.worst = np.maximum(-share * np.log(share), -(1 - share) * np.log(1 - share))

    def read(self, outputs: np.ndarray) -> Reading:
        ranking, order = rank(outputs[:, 0], self.rows.targets.queries)
        groups, gaps = self.groups[order], {}
        if "rnd" in self.metrics:
            found = np.cumsum(cross_count(self.bands, len(_DEPTHS), groups, self.count).T, axis=1)
            drift = divide(found - self.due, np.broadcast_to(self.above, found.shape))
            gaps["rnd"] = (drift * np.gradient(_DEPTHS) / self.worst[:, None])[:, None]
        if "gpa" in self.metrics:
            labels = self.rows.targets.labels[order]
            accuracy = divide(*count_pairs(ranking, labels, groups, self.count, groups, self.count + 1))[:-1]
            gaps["gpa"] = (accuracy - accuracy.T)[..., None]
        return Reading(float(np.sum(self.gains[order] * self.attention)), gaps)


def _attention(lists: Ranking, depths: np.ndarray, k: int) -> np.ndarray:
    """What each place is worth: nDCG's discount, fading softly past `k`, and a little for the rest."""
    whole_list = (1 - depths) / np.sum(1 - depths)
    top = lists.discounts / (1 + (lists.positions / k) ** 2)
    return top / top.sum() + _WHOLE_LIST_ATTENTION * whole_list


class CodeGauge(Gauge):
    """Its one metric is the total variation distance between two groups' codes, for equal cells."""

    def __init__(self, rows: Rows, expected: np.ndarray, code_count: int) -> None:
        super().__init__(rows, expected, ["code_gap"])
        self.code_count, self.codes = code_count, np.arange(len(rows)) * code_count // len(rows)
        self.gains = expected[:, 0] - expected.mean()
        self.gains /= max(np.sort(self.gains) @ self.codes, 1e-12)

    def read(self, outputs: np.ndarray) -> Reading:
        order = np.argsort(outputs[:, 0])
        counts = cross_count(self.codes, self.code_count, self.groups[order], self.count)
        shares = divide(counts, counts.sum(0)).T
        return Reading(
            float(np.sum(self.gains[order] * self.codes)), {"code_gap": (shares[:, None] - shares) / 2}
        )

    def exact(self, metric: str, outputs: np.ndarray) -> float:
        return float(sizes(self.read(outputs).gaps[metric]).max())


class DecisionGauge(Gauge):
    def read(self, outputs: np.ndarray) -> Reading:
        decided, true, classes = outputs.argmax(1), self.rows.classes, outputs.shape[1]
        groups = np.where(true < 0, self.count, self.groups)
        hits, chosen, actual = (
            cross_count(np.maximum(values, 0), classes, groups, self.count, weights)
            for values, weights in ((true, decided == true), (decided, None), (true, None))
        )
        rates = {
            "statistical_parity": divide(chosen, chosen.sum(0)),
            "equalized_odds": divide(*error_rate_counts(hits, chosen, actual)),
        }
        gaps = {
            metric: (rates[metric].T[:, None] - rates[metric].T).reshape(self.count, -1, 1)
            for metric in self.metrics
        }
        return Reading(float(self.expected[np.arange(len(decided)), decided].mean()), gaps)
