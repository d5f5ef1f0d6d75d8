"""The audit from a table to a report."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from tf_fair._checks import check_count
from tf_fair._version import __version__
from tf_fair.audit import _group_section as groups
from tf_fair.audit._bootstrap import CONFIDENCE, Bootstrap, Estimate
from tf_fair.audit._cautions import cautions
from tf_fair.audit._evidence import ModelEvidence
from tf_fair.audit._impact import impact_table
from tf_fair.audit._leakage_section import leakage_section
from tf_fair.audit._measure import measure, measure_random_order, random_order_count
from tf_fair.audit._population import Population, read_population
from tf_fair.audit._rule import Decisions, check_rule, cut_scores, given_decisions
from tf_fair.audit._sample import Sample
from tf_fair.audit._verdict import collapse_cause, judge_budget
from tf_fair.budgets import Budget
from tf_fair.data import Value, as_names, find_columns, fingerprint, listing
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
    protected: Value | None = None,
    positive: Value | None = None,
    k: int = 500,
    threshold: float | None = None,
    top_k: int | None = None,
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
        protected: Makes two groups, this value and the rest.
        positive: The label value that should rank first.
        k: The depth of nDCG.
        threshold: Rows with at least this score get the positive decision.
        top_k: The first so many rows of each list get the positive decision.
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
    check_rule(threshold, top_k, evidence.decisions is not None)
    if not sensitive:
        raise InputError("Name at least one sensitive column with --sensitive.")
    find_columns(frame, features)
    population = read_population(
        frame,
        score=score,
        sensitive=sensitive,
        label=label,
        query=query,
        protected=protected,
        positive=positive,
        schema=evidence.schema,
    )

    def prepare(scores: np.ndarray, given: Any, name: str) -> tuple[Sample, Bootstrap, Decisions | None]:
        rng = np.random.default_rng(seed)
        sample = Sample.of(population, scores, rng)
        bootstrap = Bootstrap.draw(sample.unit_count, resamples, rng)
        if given is not None:
            return sample, bootstrap, given_decisions(population, given, name)
        return sample, bootstrap, cut_scores(population, scores, threshold, top_k)

    sample, bootstrap, decisions = prepare(population.scores, evidence.decisions, "decisions")
    top = groups.top_depth(sample, k, top_k)
    measured = measure(sample, bootstrap, decisions, k, top)
    random_order = measure_random_order(sample, decisions, k, np.random.default_rng([seed, 1]))
    # A classifier of unordered classes is judged by its decisions, whatever its scores are.
    is_nominal = population.label is not None and population.label.kind == "nominal"
    collapse = collapse_cause(measured.metrics, random_order, sample.is_constant and not is_nominal)
    leakage, leakage_notes = leakage_section(frame, sample, features, evidence, k, seed)
    metrics = measured.metrics | _certificate(population, evidence)
    absent = dict.fromkeys(metrics)

    data: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "summary": [],
        "warnings": [*cautions(sample, measured, decisions, collapse), *leakage_notes],
        "metrics": {key: estimate.value for key, estimate in metrics.items()},
        "intervals": absent | measured.intervals,
        "undefined": {key: estimate.reason for key, estimate in metrics.items() if estimate.value is None},
        "random_order": absent | random_order,
        "baseline": None,
        "baseline_intervals": None,
        "budget": judge_budget(budget, metrics, random_order, collapse) if budget else None,
        "groups": groups.group_rows(sample, measured),
        "gpa_matrix": groups.pair_matrix(measured),
        "impact": [
            impact_table(sample, bootstrap, part, decisions, high_is_bad) for part in population.partitions
        ],
        "shares_by_position": {"scores": groups.shares_by_position(sample), "baseline": None},
        "score_histogram": groups.score_histogram(sample),
        **leakage,
        "search": _search(evidence),
        "cross_validation": evidence.cross_validation,
        "setup": {
            **_describe_rows(frame, population, score=score, sensitive=sensitive, label=label, query=query),
            "k": k,
            "top": top,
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
    if evidence.baseline_scores is not None:
        scores = as_numbers(population.align(evidence.baseline_scores, "baseline_scores"), "baseline_scores")
        other = prepare(scores, evidence.baseline_decisions, "baseline_decisions")
        baseline = measure(*other, k, top)
        data["baseline"], data["baseline_intervals"] = absent | baseline.values, absent | baseline.intervals
        data["shares_by_position"]["baseline"] = groups.shares_by_position(other[0])
    elif evidence.baseline_decisions is not None:
        raise InputError("`baseline_decisions` needs `baseline_scores` too.")
    data = as_json_data(data)
    return Report(data | {"summary": summarize(data)})


def _describe_rows(frame: pd.DataFrame, population: Population, **columns: Any) -> dict[str, Any]:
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


def _certificate(population: Population, evidence: ModelEvidence) -> dict[str, Estimate]:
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
