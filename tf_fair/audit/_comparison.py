"""Two scorers on the same people: the limits, paired differences, and who gains or loses selection."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tf_fair._checks import check_count
from tf_fair._version import __version__
from tf_fair.audit._evidence import ModelEvidence
from tf_fair.audit._measure import Measurement, measure, measure_selected
from tf_fair.audit._people import examine_people
from tf_fair.audit._standing import standing
from tf_fair.audit.inputs._rule import given_decisions
from tf_fair.audit.sections._cuts import cuts
from tf_fair.audit.sections._labels import missing_labels
from tf_fair.audit.sections._significance import why_untested
from tf_fair.budgets import LIMITS, Budget, Sample
from tf_fair.budgets._rule import Rule
from tf_fair.budgets.samples._bootstrap import CONFIDENCE, Estimate, spread_around
from tf_fair.budgets.samples._decisions import Decisions
from tf_fair.budgets.samples._population import Partition, Population
from tf_fair.data import Schema, Task
from tf_fair.metrics._arrays import as_numbers, divide
from tf_fair.report._comparison import Comparison

_LOWER_IS_BETTER = ("ndkl",)


@dataclass(frozen=True)
class Scorer:
    """One side of a comparison. Arrays follow the user's table, and at most one thing says whom it selects.

    Attributes:
        name: What the user calls it.
        scores: Higher ranks earlier.
        selected: Whom it selects by a rule that is not known.
        classes: A classifier's decisions, encoded like the labels.
        rule: Whom it selects.
        schema: Its model's.
    """

    name: str
    scores: np.ndarray
    selected: np.ndarray | None = None
    classes: np.ndarray | None = None
    rule: Rule | None = None
    schema: Schema | None = None


def compare_scorers(
    population: Population,
    a: Scorer,
    b: Scorer,
    *,
    k: int,
    budget: Budget | None = None,
    read_from: tuple[pd.DataFrame, Task] | None = None,
    notes: Sequence[str] = (),
    facts: Mapping[str, Any] | None = None,
    resamples: int = 200,
    seed: int = 0,
) -> Comparison:
    """Every difference is B's figure less A's. Both are judged by `budget`, and `facts` join the `setup`.

    The table that the people were `read_from` is searched for repeats and for gaps that pooling hides.
    """
    check_count("resamples", resamples, least=20, most=10_000)
    check_count("seed", seed, least=0)
    first, second = (_ranked(population, one, k, resamples, seed) for one in (a, b))
    # Both must draw the same people, or lists, in each resample, so that what they share cancels.
    unit_of_row = np.empty_like(first.units)
    unit_of_row[first.rows] = first.units
    second = replace(second, units=unit_of_row[second.rows], bootstrap=first.bootstrap)
    if not (first.cuts and second.cuts):
        first, second = first.deciding(), second.deciding()

    found = {"a": measure(first, budget), "b": measure(second, budget)}
    before, after = (
        {"selected_label": measure_selected(sample)} | one.metrics
        for sample, one in zip((first, second), found.values(), strict=True)
    )
    lower = {*_LOWER_IS_BETTER, *(limit.key(k) for limit in LIMITS if not limit.is_ratio)}
    at_the_cut = ("selected_label", "impact_ratio", f"exposure_ratio@{k}")
    metrics = {
        key: _paired(before[key], after[key], lower_is_better=key in lower)
        for key in sorted(before, key=lambda key: key not in at_the_cut)
        if before[key].value is not None or after[key].value is not None
    }
    selects = bool(first.cuts) and all(len(sample.cuts[0].classes) == 2 for sample in (first, second))
    at_first_cut = {"scores": second.deciding(*second.cuts[:1]), "baseline": first.deciding(*first.cuts[:1])}
    examined = {
        side: examine_people(*read_from, "", sample, budget, ModelEvidence(schema=scorer.schema), ())
        for side, scorer, sample in zip("ab", (a, b), (first, second), strict=True)
        if read_from
    }
    obstacles = {
        side: population.obstacle or (examined[side][1].unproven if examined else None) for side in "ab"
    }
    label = population.label
    return Comparison(
        {
            "runs": {"a": a.name, "b": b.name},
            "limits": _limits(budget or Budget(), found, k, population, obstacles),
            "metrics": metrics,
            "left_out": {
                side: {key: figure.left_out for key, figure in one.figures.items() if figure.left_out}
                for side, one in found.items()
            },
            "selection": _selection(population, first, second) if selects else None,
            "cuts": cuts(at_first_cut, population.partitions) if selects else [],
            "exempt": [one.name for one in population.exempt],
            "missing_labels": missing_labels(first),
            **{
                key: examined["b"][0][key] if examined else None
                for key in ("strata", "estimates", "reversals")
            },
            "warnings": [
                *notes,
                *population.notes,
                *_cautions({side: one[1] for side, one in examined.items()}),
            ],
            "setup": {
                **dict.fromkeys(("data", "date", "weight", "count")),
                "within": population.strata and population.strata.title,
                **(facts or {}),
                "rows": len(first.rows),
                "queries": population.query_count if first.has_queries else None,
                "label": label and label.name,
                "label_kind": label and label.kind,
                "positive": label.classes[1] if label and label.kind == "binary" else None,
                "k": k,
                "high_is_bad": population.high_is_bad,
                "untested": why_untested(population),
                "confidence": CONFIDENCE,
                "resamples": resamples,
                "seed": seed,
                "tf_fair_version": __version__,
            },
        }
    )


def _ranked(population: Population, scorer: Scorer, k: int, resamples: int, seed: int) -> Sample:
    scores = as_numbers(population.align(scorer.scores, "scores"), "scores")
    sample = Sample.of(population, scores, k=k, resamples=resamples, seed=seed).as_served()
    if scorer.rule is not None:
        return scorer.rule.cut(sample)
    if scorer.classes is not None:
        return sample.deciding(given_decisions(population, scorer.classes, "classes"))
    if scorer.selected is not None:
        selected = population.align(scorer.selected, "selected")
        return sample.deciding(Decisions.selecting(population, selected, "the run's own cut"))
    return sample


def _limits(
    budget: Budget,
    found: Mapping[str, Measurement],
    k: int,
    population: Population,
    obstacles: Mapping[str, str | None],
) -> list[dict[str, Any]]:
    # A reader picks whichever run is proven, so the two share the chance of a false proof.
    confidence = 1 - (1 - budget.proof_confidence) / len(found)
    return [
        {"metric": limit.key(k), "limit": allowed, "at_least": limit.is_ratio}
        | {
            side: standing(one.figures[limit.key(k)], allowed, confidence, population, obstacles[side])
            for side, one in found.items()
        }
        for limit, allowed in budget.rules.items()
    ]


def _cautions(evidence: Mapping[str, ModelEvidence]) -> Iterator[str]:
    """Each once, with its run unless both have it."""
    for caution in dict.fromkeys(
        one for side in sorted(evidence, reverse=True) for one in evidence[side].cautions
    ):
        sides = [side for side in evidence if caution in evidence[side].cautions]
        yield caution if sides[1:] else f"{sides[0].upper()}: {caution}"


def _paired(before: Estimate, after: Estimate, *, lower_is_better: bool) -> dict[str, Any]:
    sides = {"a": before.to_dict(), "b": after.to_dict()}
    if before.replicates is None or after.replicates is None:
        reason = before.reason or after.reason
        return sides | {"difference": None, "interval": None, "better": None, "undefined": reason}
    change = _change(after.replicates - before.replicates)
    low, high = change["interval"] or (0, 0)
    better = None if low <= 0 <= high else "b" if (low > 0) != lower_is_better else "a"
    return sides | change | {"better": better, "undefined": None}


def _change(replicates: np.ndarray, least_error: float = 0.0) -> dict[str, Any]:
    """An `Estimate` cannot be negative, so the differences are lifted while they get their interval."""
    lift = 2 * (np.nanmax(np.abs(replicates), initial=0) + least_error) + 1
    interval = spread_around(replicates + lift, most=np.inf, least_error=least_error).interval
    return {"difference": replicates[0], "interval": interval and [end - lift for end in interval]}


def _selection(population: Population, first: Sample, second: Sample) -> dict[str, Any]:
    """With `high_is_bad`, the favoured are those who are spared. A tie at the cut counts by its chance."""
    selected = [sample.cuts[0].decided * sample.cuts[0].chances for sample in (first, second)]
    before, after = (1 - one if population.high_is_bad else one for one in selected)
    is_deserving = population.yes_or_no == (0 if population.high_is_bad else 1)
    everyone = Partition("", np.zeros(len(before), int), ("Everyone",))

    def rates(partition: Partition, counted: np.ndarray, values: list[np.ndarray]) -> list[dict[str, Any]]:
        """Each group's rate of `values` among those `counted`, under A and under B."""
        sample, rows = first.by(partition), partition.totals(counted)
        a, b = (
            divide(sample.tally((one * counted)[first.rows]), sample.tally(counted[first.rows]))
            for one in values
        )
        # No resample shows a change that none of a few rows had, so one row's worth of doubt is kept.
        return [
            {"rows": round(size), "a": a[0, group], "b": b[0, group]}
            | _change(b[:, group] - a[:, group], 1 / max(size, 1))
            for group, size in enumerate(rows)
        ]

    def groups_of(partition: Partition) -> list[dict[str, Any]]:
        gained, lost = (partition.totals(np.maximum(moved, 0)) for moved in (after - before, before - after))
        favoured = rates(partition, np.ones(len(before)), [before, after])
        wronged = rates(partition, is_deserving.astype(float), [1 - before, 1 - after])
        return [
            {"name": name, "gained": gained[group], "lost": lost[group], **favoured[group]}
            | {"wronged": wronged[group] if wronged[group]["rows"] else None}
            for group, name in enumerate(partition.names)
        ]

    return {
        "rules": {"a": first.cuts[0].rule, "b": second.cuts[0].rule},
        "selected": {side: one.sum() for side, one in zip("ab", selected, strict=True)},
        "successes": {
            side: one @ (population.yes_or_no == 1) for side, one in zip("ab", selected, strict=True)
        },
        "everyone": groups_of(everyone)[0],
        "by": [
            {"title": partition.title, "unknown_rows": partition.sizes[-1], "groups": groups_of(partition)}
            for partition in population.partitions
        ],
    }
