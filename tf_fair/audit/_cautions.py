"""Warnings about what an audit's figures cannot show."""

from collections.abc import Iterator

import numpy as np

from tf_fair.audit._impact import FEWEST_ROWS_TO_JUDGE
from tf_fair.audit._measure import Measurement
from tf_fair.audit._population import Audited
from tf_fair.budgets import Decisions, Sample
from tf_fair.data import listing, quote
from tf_fair.report import joined, metric_words

_FEWEST_QUERIES = 20
_FEWEST_OF_A_LABEL = 10
_SHORTEST_LIST_FOR_RND = 11


def cautions(
    population: Audited,
    sample: Sample,
    measurement: Measurement,
    decisions: Decisions | None,
    collapse: str | None,
) -> Iterator[str]:
    """Yields the warnings, gravest first."""
    if collapse is not None:
        yield f"The scores cannot be told from a random order, which always looks fair: {collapse}."
    if decisions is not None and not decisions.vary:
        yield f"Deciding by {decisions.rule} gives every row the same decision."
    yield from population.notes
    yield from _about_groups(population)
    yield from _about_labels(population, sample, measurement, decisions)
    yield from _about_lists(sample, measurement)

    median = np.median(sample.scores)
    if not sample.is_constant and (at_median := np.mean(sample.scores == median)) > 0.25:
        yield f"{at_median:.0%} of the scores equal the median, so scoring rates say little. Try --threshold."
    if unsure := [
        key for key, found in measurement.metrics.items() if found.value is not None and not found.interval
    ]:
        titles = joined([metric_words(key).title for key in unsure])
        yield f"There is no interval for {titles}: the resamples did not vary, which does not mean certainty."


def _about_groups(population: Audited) -> Iterator[str]:
    if unknown := population.groups.sizes[-1]:
        yield f"Rows of unknown group: {unknown:,}. They keep their places and count for no group."
    for partition in population.partitions:
        sizes = zip(partition.names, partition.sizes.tolist(), strict=False)
        small = [f"{quote(name)} ({size})" for name, size in sizes if size < FEWEST_ROWS_TO_JUDGE]
        if small:
            shown = joined(small if len(small) <= 8 else [*small[:8], f"{len(small) - 8} more"])
            yield (
                f"Too small to judge by {partition.title}, with under {FEWEST_ROWS_TO_JUDGE} rows: {shown}. "
                "Chance alone can make such a group the worst one in a metric."
            )


def _about_labels(
    population: Audited, sample: Sample, measurement: Measurement, decisions: Decisions | None
) -> Iterator[str]:
    if population.label is None:
        return
    names = np.array(population.groups.names, dtype=object)
    if missing := int(np.isnan(population.labels).sum()):
        yield f"Rows without a label: {missing:,}. They are left out of the figures that need one."
    if population.label.kind == "binary":
        groups = population.groups
        rarer = np.minimum(
            *(np.bincount(groups.codes, population.labels == value, len(names) + 1) for value in (0, 1))
        )
        if (
            thin := ((rarer > 0) & (rarer < _FEWEST_OF_A_LABEL) & (groups.sizes >= FEWEST_ROWS_TO_JUDGE))[:-1]
        ).any():
            yield (
                f"In {listing(names[thin])}, one of the labels occurs under {_FEWEST_OF_A_LABEL} times, "
                "so GPA and error rates there are largely chance."
            )
    if sample.pairs is not None:
        across = sample.pairs.pairs * (1 - np.eye(len(names)))
        is_binary = population.label.kind == "binary"
        for lacking, cause in (
            (
                across.sum(axis=1) == 0,
                "no positive row to set against" if is_binary else "no row labelled above",
            ),
            (
                across.sum(axis=0) == 0,
                "no negative row to set against" if is_binary else "no row labelled below",
            ),
        ):
            if lacking.any():
                yield f"GPA leaves out {listing(names[lacking])}, for having {cause} another group's."
    if decisions is not None and measurement.metrics["equalized_odds"].value is not None:
        seen = np.zeros((len(names) + 1, len(decisions.classes) + 1), dtype=bool)
        seen[population.groups.codes, decisions.truths] = True
        lacking = (seen[:-1, :-1] < seen[:-1, :-1].any(axis=0)).any(axis=1)
        if lacking.any():
            yield f"Equalised odds lacks a rate for {listing(names[lacking])}, where a label never occurs."


def _about_lists(sample: Sample, measurement: Measurement) -> Iterator[str]:
    if not sample.has_queries:
        return
    sizes = sample.ranking.sizes
    if len(sizes) < _FEWEST_QUERIES:
        yield f"The intervals come from resampling only {len(sizes)} queries, so they may be too narrow."
    members = sample.ranking.total_by_group(sample.groups, sample.group_count)[:, :-1]
    measured = int(((sizes >= _SHORTEST_LIST_FOR_RND) & (np.count_nonzero(members, axis=1) > 1)).sum())
    if measured < len(sizes) and measurement.metrics["rnd"].value is not None:
        yield (
            f"rND rests on {measured:,} of {len(sizes):,} queries. The others have one group only, or under "
            f"{_SHORTEST_LIST_FOR_RND} rows."
        )
