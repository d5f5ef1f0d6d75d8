"""The audit from a table to a report."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd

from tf_fair._checks import check_count
from tf_fair._version import __version__
from tf_fair.audit import sections
from tf_fair.audit._evidence import ModelEvidence
from tf_fair.audit._measure import measure, measure_random_order, measure_selected, random_order_count
from tf_fair.audit._verdict import collapse_cause, judge_budget
from tf_fair.audit.inputs import (
    Audited,
    check_rule,
    cut_at,
    given_decisions,
    read_population,
)
from tf_fair.audit.leakage import leakage_section
from tf_fair.budgets import CONFIDENCE, Budget, Estimate, Sample, Selection
from tf_fair.data import Value, as_names, find_columns, fingerprint, get_column, listing
from tf_fair.errors import InputError
from tf_fair.metrics import as_numbers, certified_parity_gap
from tf_fair.report import FORMAT_VERSION, Report, as_json_data, summarize

_TRIAL_COLUMNS = ("trial", "method", "status", "relevance", "unfairness", "on_front", "winner")


def audit_scores(
    frame: pd.DataFrame,
    *,
    score: str,
    sensitive: str | Sequence[str],
    label: str | None = None,
    query: str | None = None,
    weight: str | None = None,
    position: str | None = None,
    propensity: str | None = None,
    protected: Value | None = None,
    positive: Value | None = None,
    gain: Literal["linear", "exponential"] | None = None,
    k: int = 500,
    threshold: float | None = None,
    top_k: int | None = None,
    top_share: float | Sequence[float] | None = None,
    high_is_bad: bool = False,
    budget: Budget | None = None,
    features: str | Sequence[str] = (),
    resamples: int = 200,
    seed: int = 0,
    evidence: ModelEvidence | None = None,
) -> Report:
    """Measures how relevant and how fair some scores are, whichever system gave them.

    Use rows that played no part in making or choosing the scorer.

    Args:
        frame: One row per person.
        score: The column of scores; higher ranks earlier. Rows without one are left out.
        sensitive: The column of groups. Several cross into intersections, and each also gets its own table.
        label: The column of outcomes. Without it, relevance and error rates are undefined.
        query: The column that says which rows compete in one list.
        weight: The column that says how many people each row stands for.
        position: The column that says where each row was shown, if the label is a click. Relevance is then
            corrected for the chance of being seen, which is learned from the scores and `features`.
        propensity: The column of those chances, if you have measured them.
        protected: Makes two groups, this value and the rest.
        positive: The label value that should rank first.
        gain: nDCG's gain, `"linear"` or `"exponential"`. By default it follows the label.
        k: The depth of nDCG, and of the exposure ratio on the first page.
        threshold: Rows with at least this score get the positive decision.
        top_k: The first so many rows of each list get the positive decision.
        top_share: That share of each list does. With several, the limits must hold at each.
        high_is_bad: The positive decision harms the person, so impact ratios compare who is spared it.
        budget: Limits to judge the scores by.
        features: Input columns to probe for the group.
        resamples: How many bootstrap resamples make each interval.
        seed: Fixes the resamples, the random orders and the probes.
        evidence: What else is known about the model.

    Example:
        >>> frame = pd.DataFrame({"score": range(100), "sex": ["f"] * 50 + ["m"] * 50})
        >>> audit_scores(frame, score="score", sensitive="sex").metrics["rnd"]
        1.0
    """
    evidence, sensitive, features = evidence or ModelEvidence(), as_names(sensitive), as_names(features)
    check_count("k", k)
    check_count("resamples", resamples, least=20, most=10_000)
    check_count("seed", seed, least=0)
    selection = Selection.of(top_share, top_k)
    check_rule(threshold, selection, evidence.decisions is not None)
    if not sensitive:
        raise InputError("Name at least one sensitive column with --sensitive.")
    if evidence.baseline_scores is None and evidence.baseline_decisions is not None:
        raise InputError("`baseline_decisions` needs `baseline_scores` too.")
    find_columns(frame, features)
    columns: dict[str, Any] = {
        "score": score,
        "sensitive": sensitive,
        "label": label,
        "query": query,
        "weight": weight,
        "position": position,
        "propensity": propensity,
    }
    population = read_population(
        frame,
        **columns,
        protected=protected,
        positive=positive,
        gain=gain,
        high_is_bad=bool(high_is_bad),
        separately=budget is not None and budget.separately,
        schema=evidence.schema,
        features=features,
        position_bias=evidence.position_bias,
    )

    def decided(given: Any, name: str, decisions: Any = None, thresholds: Any = None) -> Sample:
        is_own = name == "scores"
        scores = population.scores if is_own else as_numbers(population.align(given, name), name)
        ranked = Sample.of(population, scores, k=k, resamples=resamples, seed=seed)
        ranked = ranked.as_served() if evidence.ties_by_row else ranked
        if decisions is not None:
            return ranked.deciding(
                given_decisions(population, decisions, name.replace("scores", "decisions"))
            )
        if selection is not None:
            return selection.cut(ranked, thresholds)
        stored_as = np.asarray(given[:0]).dtype
        return ranked.deciding(
            *cut_at(population, scores, threshold, stored_as if stored_as.kind == "f" else np.dtype(float))
        )

    sample = decided(get_column(frame, score), "scores", evidence.decisions, evidence.thresholds)
    decisions, top = next(iter(sample.cuts), None), sections.top_depth(sample, k, top_k)
    measured = measure(sample, budget)
    random_order = measure_random_order(sample, budget, measured, np.random.default_rng([seed, 1]))
    # A classifier of unordered classes is judged by its decisions, whatever its scores are.
    is_nominal = population.label is not None and population.label.kind == "nominal"
    collapse = collapse_cause(measured.metrics, random_order, sample.is_constant and not is_nominal)
    leakage, leakage_notes = leakage_section(frame, population, sample, features, evidence, k, seed)
    metrics = measured.metrics | _certificate(population, evidence)
    absent = dict.fromkeys(metrics)

    data: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "summary": [],
        "findings": {},
        "warnings": [*sections.cautions(population, sample, measured, collapse), *leakage_notes],
        "metrics": {key: estimate.value for key, estimate in metrics.items()},
        "intervals": absent | measured.intervals,
        "undefined": {key: estimate.reason for key, estimate in metrics.items() if estimate.value is None},
        "left_out": {key: figure.left_out for key, figure in measured.figures.items() if figure.left_out},
        "random_order": absent | random_order,
        "selected_label": {"scores": measure_selected(sample).to_dict()},
        **dict.fromkeys(("baseline", "baseline_intervals", "with_group", "with_group_intervals")),
        "budget": judge_budget(
            budget,
            sample,
            measured,
            random_order,
            collapse=collapse,
            obstacle=population.obstacle,
            advice=evidence.advice,
        )
        if budget
        else None,
        "groups": sections.group_rows(sample, top),
        "gpa_matrix": sections.pair_matrix(sample),
        "impact": [sections.impact_table(sample.by(partition)) for partition in population.partitions],
        "shares_by_position": {"scores": sections.shares_by_position(sample), "baseline": None},
        "score_histogram": sections.score_histogram(sample),
        "position_bias": population.position_bias and population.position_bias.to_dict(),
        **leakage,
        "search": _search(evidence),
        "cross_validation": evidence.cross_validation,
        "setup": {
            **_describe_rows(frame, population, **columns),
            "k": k,
            "top": top,
            "top_share": list(selection.shares) if selection else [],
            "top_k": top_k,
            "decision_rule": decisions and decisions.rule,
            "classifier": evidence.decisions is not None,
            "high_is_bad": bool(high_is_bad),
            "confidence": CONFIDENCE,
            "resamples": resamples,
            "random_orders": random_order_count(len(sample.rows)),
            "seed": seed,
            "tf_fair_version": __version__,
        },
        "model_card": evidence.model_card,
    }
    rivals = {
        "baseline": (evidence.baseline_scores, evidence.baseline_decisions, evidence.baseline_thresholds),
        "with_group": (evidence.with_group_scores, evidence.with_group_decisions, None),
    }
    samples = {"scores": sample}
    for name, (scores, *rule) in rivals.items():
        if scores is not None:
            other = samples[name] = decided(scores, f"{name}_scores", *rule)
            found = measure(other, budget)
            data[name], data[f"{name}_intervals"] = absent | found.values, absent | found.intervals
            data["selected_label"][name] = measure_selected(other).to_dict()
            data["shares_by_position"][name] = sections.shares_by_position(other)
    data["cuts"] = sections.cuts(samples, population.partitions)
    data["first_page"] = sections.first_page(samples, population.partitions)
    data = as_json_data(data)
    return Report(data | summarize(data))


def _describe_rows(frame: pd.DataFrame, population: Audited, **columns: Any) -> dict[str, Any]:
    names = [name for value in columns.values() if value is not None for name in as_names(value)]
    label = population.label
    return {
        **columns,
        "label_kind": label and label.kind,
        "positive": label.classes[1] if label and label.kind == "binary" else None,
        "gain": label and label.gain,
        "rows": len(population.scores),
        "unknown_rows": population.groups.sizes[-1],
        "queries": population.query_count if columns["query"] is not None else None,
        "fingerprint": fingerprint(frame[find_columns(frame, names)]),
    }


def _certificate(population: Audited, evidence: ModelEvidence) -> dict[str, Estimate]:
    if evidence.codes is None:
        return {}
    if evidence.code_count is None:
        raise InputError("`codes` needs `code_count` too: how many codes the encoder can give.")
    codes, names = population.groups.codes, population.groups.names
    bound = certified_parity_gap(
        population.align(evidence.codes, "codes"),
        np.where(codes < len(names), codes, -1),
        code_count=evidence.code_count,
        confidence=CONFIDENCE,
    )
    return {"certified_parity_gap": Estimate(bound)}


def _search(evidence: ModelEvidence) -> dict[str, Any] | None:
    if evidence.trials is None:
        return None
    if lacking := [name for name in _TRIAL_COLUMNS if name not in evidence.trials]:
        raise InputError(f"`trials` lacks the columns {listing(lacking)}.")
    trials = [
        {name: row.pop(name) for name in _TRIAL_COLUMNS}
        | {"settings": {name: value for name, value in row.items() if value is not None}}
        for row in as_json_data(evidence.trials.to_dict("records"))
    ]
    return {"relevance": evidence.trial_axes[0], "unfairness": evidence.trial_axes[1], "trials": trials}
