"""The figures that depend on decisions: accuracy, statistical parity and equalised odds."""

from collections.abc import Iterator

import numpy as np

from tf_fair.audit._bootstrap import Bootstrap, Estimate, group_pairs, rate, widest_gap
from tf_fair.audit._population import Partition
from tf_fair.audit._rule import Decisions
from tf_fair.audit._sample import Sample
from tf_fair.metrics import NO_SHARED_LABELS, divide, error_rate_counts, labels_are_shared

_NO_RULE = "There are no decisions. Give --threshold or --top-k to turn the scores into some."
_NO_TRUTHS = "Yes-or-no decisions need a label with two values. Name it with --label, and --positive."
_ALL_ALIKE = "Every row gets the same decision, which treats all groups alike and says nothing."


class DecisionCounts:
    """Replicates of the counts `[classes, groups + 1]` that every decision figure is made of.

    Attributes:
        everyone: Decisions, over all rows.
        chosen: Decisions, over the rows with a true class.
        actual: True classes.
        hits: Right decisions.
    """

    def __init__(
        self, sample: Sample, bootstrap: Bootstrap, decisions: Decisions, partition: Partition
    ) -> None:
        groups, width = partition.codes[sample.rows], len(partition.names) + 1
        decided, chances = decisions.decided[sample.places], decisions.chances[sample.places]
        truths = decisions.truths[sample.rows]

        def tally(classes: np.ndarray | int, weights: np.ndarray) -> np.ndarray:
            return bootstrap.tally(
                sample.units, classes * width + groups, (len(decisions.classes), width), weights
            )

        def tally_decisions(counted: np.ndarray | int, counted_if_not: np.ndarray | int) -> np.ndarray:
            return tally(decided, chances * counted) + tally(0, (1 - chances) * counted_if_not)

        self.everyone = tally_decisions(1, 1)
        self.chosen = tally_decisions(truths >= 0, truths >= 0)
        self.actual = tally(np.maximum(truths, 0), truths >= 0)
        self.hits = tally_decisions(truths == decided, truths == 0)


def measure_decisions(
    sample: Sample, bootstrap: Bootstrap, decisions: Decisions | None, partition: Partition
) -> tuple[dict[str, Estimate], DecisionCounts | None]:
    """Returns the three metrics for one division into groups, and the counts behind them."""
    if decisions is None:
        return dict.fromkeys(
            ("accuracy", "statistical_parity", "equalized_odds"), Estimate(reason=_NO_RULE)
        ), None
    counts = DecisionCounts(sample, bootstrap, decisions, partition)
    everyone, chosen, actual, hits = (
        table[..., :-1] for table in (counts.everyone, counts.chosen, counts.actual, counts.hits)
    )
    sizes = np.broadcast_to(everyone.sum(axis=1, keepdims=True), everyone.shape)
    parity = widest_gap(_rate_gaps(everyone, sizes), _ALL_ALIKE)
    if not counts.actual[0].any():
        accuracy = odds = Estimate(reason=_NO_TRUTHS)
    else:
        accuracy = rate(counts.hits.sum(axis=(1, 2)), counts.actual.sum(axis=(1, 2)))
        gaps = _rate_gaps(*error_rate_counts(hits, chosen, actual)) if labels_are_shared(actual[0]) else ()
        odds = widest_gap(gaps, NO_SHARED_LABELS)
    if not decisions.vary:
        parity = odds = Estimate(reason=_ALL_ALIKE)
    return {"accuracy": accuracy, "statistical_parity": parity, "equalized_odds": odds}, counts


def _rate_gaps(successes: np.ndarray, trials: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each kind of rate in `[replicates, kinds, groups]`, the gaps and their binomial errors."""
    for kind in range(successes.shape[1]):
        smoothed = (successes[0, kind] + 1) / (trials[0, kind] + 2)
        variances = divide(smoothed * (1 - smoothed), trials[0, kind])
        rates = divide(successes[:, kind], trials[:, kind])
        yield np.subtract(*group_pairs(rates)), np.sqrt(np.add(*group_pairs(variances)))
