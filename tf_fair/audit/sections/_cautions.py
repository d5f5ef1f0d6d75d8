"""Warnings about what an audit's figures cannot show."""

from collections.abc import Iterator

import numpy as np

from tf_fair.audit._measure import Measurement
from tf_fair.audit.sections._cuts import is_two_valued
from tf_fair.budgets import Sample
from tf_fair.budgets.limits._figure import Figure
from tf_fair.budgets.samples._decisions import Decisions
from tf_fair.budgets.samples._population import Population
from tf_fair.data._messages import listing
from tf_fair.metrics._exposure import chance_of_top
from tf_fair.report._words import LOOK_REVERSED, joined, metric_words, named, with_interval

_GROSS_GAP, _GROSS_RATIO = 0.2, 0.5
_FEWEST_QUERIES = 20
_MANY_TIES = 0.1
_SHORTEST_LIST_FOR_RND = 11


def cautions(
    population: Population,
    sample: Sample,
    measurement: Measurement,
    collapse: str | None,
) -> Iterator[str]:
    """Yields the warnings, gravest first."""
    decisions, auc = next(iter(sample.cuts), None), measurement.metrics["auc"]
    if auc.value is not None and max(auc.interval or [auc.value]) < 0.5:
        yield (
            f"{LOOK_REVERSED}: AUC is {with_interval(auc.value, auc.interval)}, so rows with a lower label "
            "mostly score higher, and every figure here describes the wrong end of the ranking. Negate the "
            "scores, or name the other label with --positive."
        )
    elif collapse is not None:
        yield f"The scores cannot be told from a random order, which always looks fair: {collapse}."
    if decisions is not None and not decisions.vary:
        yield f"Deciding by {decisions.rule} gives every row the same decision."
    yield from population.notes
    yield from _about_groups(population, measurement)
    yield from _about_labels(population, sample, measurement, decisions)
    yield from _about_lists(sample, measurement)
    yield from _about_ties(sample, decisions)

    median = np.median(sample.scores)
    if (
        not (sample.is_constant or is_two_valued(sample))
        and (at_median := np.mean(sample.scores == median)) > 0.25
    ):
        advice = "" if sample.cuts else " Try --threshold."
        yield f"{at_median:.0%} of the scores equal the median, so scoring rates say little.{advice}"
    if unsure := [
        key for key, found in measurement.metrics.items() if found.value is not None and not found.interval
    ]:
        titles = joined([metric_words(key).title for key in unsure])
        yield f"There is no interval for {titles}: the resamples did not vary, which does not mean certainty."


def _about_groups(population: Population, measurement: Measurement) -> Iterator[str]:
    if unknown := population.groups.sizes[-1]:
        yield (
            f"Rows of unknown group: {unknown:,} of {len(population.rows):,}. They keep their places, and "
            "the rows of known group stand for all. That assumes that whether a group is known has nothing "
            "to do with the score or the outcome. If it does, the figures can be wrong either way."
        )
    if population.weights is not None:
        worth = len(population.weights) / np.mean(population.weights**2)
        yield (
            "Rows count by their weights, which are taken to say how many people each stands for. A weight "
            f"is no repeat of a row, so these say about as much as {worth:,.0f} unweighted rows would."
        )
    if vague := [
        metric_words(key).title for key, found in measurement.figures.items() if _shows_nothing(found)
    ]:
        yield (
            f"The rows are too few to show a gap in {joined(vague)}, or to rule out a large one. "
            "Read the intervals, not the estimates."
        )
    titles: dict[str, list[str]] = {}
    for key, figure in measurement.figures.items():
        for one in figure.left_out:
            titles.setdefault(f"{named(one['name'])} ({one['rows']:,})", []).append(metric_words(key).title)
    for metrics in dict.fromkeys(map(tuple, titles.values())):
        groups = [group for group, left_out_of in titles.items() if tuple(left_out_of) == metrics]
        yield f"Too few rows to judge, and so left out of {joined(metrics)}: {joined(groups, most=20)}."


def _shows_nothing(figure: Figure) -> bool:
    """Whether the interval holds both even treatment and a gross gap, with no group left out to blame."""
    if figure.left_out or figure.estimate.interval is None:
        return False
    low, high = figure.estimate.interval
    return low <= _GROSS_RATIO and high == 1 if figure.limit.is_ratio else low == 0 and high >= _GROSS_GAP


def _about_labels(
    population: Population, sample: Sample, measurement: Measurement, decisions: Decisions | None
) -> Iterator[str]:
    if population.label is None:
        return
    names = np.array(population.groups.names, dtype=object)
    if missing := int(np.isnan(population.labels).sum()):
        yield f"Rows without a label: {missing:,}. They are left out of the figures that need one."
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


def _about_ties(sample: Sample, decisions: Decisions | None) -> Iterator[str]:
    if sample.is_constant or sample.ranking.tie_starts is None or not (decisions or sample.has_queries):
        return
    chances = decisions.chances if decisions else chance_of_top(sample.ranking, sample.k)
    if (share := chances[chances < 1 - 1e-9].sum() / max(chances.sum(), 1)) > _MANY_TIES:
        yield (
            f"Ties decide {share:.0%} of the places at the top, and the figures give those out by lot. If "
            "your system breaks ties in another way, such as by order of arrival, audit its final ranks."
        )


def _about_lists(sample: Sample, measurement: Measurement) -> Iterator[str]:
    if not sample.has_queries:
        return
    sizes = sample.ranking.sizes
    if len(sizes) < _FEWEST_QUERIES:
        yield f"The intervals come from resampling only {len(sizes)} queries, so they may be too narrow."
    members = sample.ranking.total_by_group(sample.groups, sample.group_count)[:, :-1]
    measured = int(((sizes >= _SHORTEST_LIST_FOR_RND) & (np.count_nonzero(members, axis=1) > 1)).sum())
    if sample.population.groups.sizes[-1] and measurement.metrics["rnd"].value is not None:
        yield "In short lists, rows of unknown group add luck to rND and NDKL, which makes them read high."
    if measured < len(sizes) and measurement.metrics["rnd"].value is not None:
        yield (
            f"rND rests on {measured:,} of {len(sizes):,} queries. The others have one group only, or under "
            f"{_SHORTEST_LIST_FOR_RND} rows."
        )
