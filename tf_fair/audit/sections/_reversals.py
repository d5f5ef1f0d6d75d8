"""Columns within which the verdict is another than over all rows, as in Simpson's paradox."""

import shlex
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tf_fair.budgets import Budget, Limit, Sample
from tf_fair.budgets._proof import ROUNDING
from tf_fair.budgets.limits._impact_ratio import ImpactRatio
from tf_fair.budgets.samples._bootstrap import Bootstrap
from tf_fair.budgets.samples._population import Partition
from tf_fair.data import Task
from tf_fair.data._messages import listing, quote
from tf_fair.data._names import find_columns, name_key
from tf_fair.data.cells._vectors import holds_vectors
from tf_fair.data.schema._targets import query_names
from tf_fair.errors import InputError
from tf_fair.report._words import FOUR_FIFTHS, number

_MOST_VALUES, _MOST_COLUMNS, _MOST_GROUPS = 50, 200, 20
_ROWS_TO_GLANCE_AT = 5_000
_MOST_RESAMPLED_CELLS, _FEWEST_RESAMPLES = 4_000_000, 20


def find_reversals(
    frame: pd.DataFrame,
    task: Task,
    score: str,
    sample: Sample,
    budget: Budget | None,
    inputs: Collection[str],
) -> list[dict[str, Any]]:
    """The report's `reversals`, those that hide a gap first. The proof's confidence covers them all."""
    budget = budget or Budget()
    rules = {limit: value for limit, value in budget.rules.items() if limit.needs == "decisions"}
    rules = rules or {ImpactRatio(): FOUR_FIFTHS}
    has_many_groups = any(len(one.names) > _MOST_GROUPS for one in sample.population.held)
    if task.within is not None or not sample.cuts or has_many_groups:
        return []
    columns = list(_columns(frame, task, score, sample.population.rows))[:_MOST_COLUMNS]
    confidence = 1 - (1 - budget.proof_confidence) / max(len(columns) * len(rules), 1)
    found = []
    for limit, value in rules.items():
        overall = limit.measure(sample).value if columns else np.nan
        for strata in () if np.isnan(overall) else columns:
            if reversal := _reversal(sample.of_people(strata=strata), limit, value, overall, confidence):
                is_input = name_key(strata.title) in map(name_key, inputs)
                about = {"column": strata.title, "is_input": is_input, "metric": limit.metric, "limit": value}
                found.append(about | {"is_limited": limit in budget.rules, "overall": overall} | reversal)
    return sorted(
        found, key=lambda one: (not one["hides_a_gap"], one["is_input"], one["stratum"] is not None)
    )


def _columns(frame: pd.DataFrame, task: Task, score: str, rows: np.ndarray) -> Iterator[Partition]:
    """The queries, and every other column of few values."""
    queries = find_columns(frame, filter(None, [task.query]))
    roles = set(find_columns(frame, filter(None, [score, *task.target_columns]))).difference(queries)
    for header, series in sorted(frame.items(), key=lambda item: item[0] not in queries):
        if header in roles or holds_vectors(series):
            continue
        most = len(rows) if header in queries else _MOST_VALUES
        try:
            if len(query_names(series.iloc[:_ROWS_TO_GLANCE_AT]).texts) > most:
                continue
            cells = query_names(series)
        except InputError:
            continue  # It holds records.
        if 1 < len(cells.texts) <= most:
            codes = np.where(cells.codes < 0, len(cells.texts), cells.codes)[rows]
            yield Partition.of(codes, [*cells.texts, "(empty)"], str(header))


def _reversal(
    sample: Sample, limit: Limit, value: float, overall: float, confidence: float
) -> dict[str, Any] | None:
    strata = sample.population.strata
    assert strata is not None

    def is_past(figure: float) -> bool:
        return limit.excess(figure, value) > ROUNDING

    def resampled(count: int) -> Sample:
        return replace(sample, bootstrap=Bootstrap(sample.bootstrap.weights[: 1 + count]))

    quick = limit.measure(resampled(0))
    if not any(gaps.by_stratum for gaps, _ in quick.blocks):
        return None
    found: dict[str, Any] = {"hides_a_gap": not is_past(overall), "title": limit.title}
    if is_past(quick.value) != is_past(overall):
        cells = len(strata.names) * (sample.group_count + 1)
        figure = limit.measure(resampled(max(_MOST_RESAMPLED_CELLS // cells, _FEWEST_RESAMPLES)))
        is_sure = (
            not is_past(figure.at_worst(confidence))
            if is_past(overall)
            else is_past(figure.pooled_at_best((1 + confidence) / 2))
        )
        if is_sure:
            return found | {"value": figure.value, "stratum": None, "behind": None}
    gravest = next(iter(quick.in_strata((1 + confidence) / 2)), None)
    if is_past(overall) or gravest is None or not is_past(gravest.at_best):
        return None
    return found | {
        "value": gravest.value,
        "stratum": strata.names[gravest.stratum],
        "behind": gravest.behind,
    }


def describe_reversals(reversals: list[dict[str, Any]]) -> str:
    """The first in full, and the other columns by name."""
    first = reversals[0]
    column, value, overall = quote(first["column"]), number(first["value"], 2), number(first["overall"], 2)
    if first["stratum"] is None:
        finding = f"comparing only people with the same {column}, the {first['title']} is {value}"
    else:
        stratum, behind = quote(first["stratum"]), quote(first["behind"])
        finding = f"in {stratum}, where {behind} is behind, the {first['title']} is {value}"
    others = dict.fromkeys(one["column"] for one in reversals if one["column"] != first["column"])
    also = f" It also does within {listing(others, 5)}." if others else ""
    flag = f"--within {shlex.quote(first['column'])}"
    advice = (
        f"If people compete within it, give {flag}."
        if first["hides_a_gap"]
        else f"That column may be what causes the gap. Give {flag} only if each of its values is a separate "
        "competition, as a job is."
    )
    return (
        f"The verdict reverses within {column}, beyond luck: {finding}, against {overall} over all "
        f"rows.{also} {advice}"
    )
