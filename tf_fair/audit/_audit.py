"""The audit from a table to a report."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd

from tf_fair._checks import check_count
from tf_fair.audit._contents import build_report
from tf_fair.audit._evidence import ModelEvidence
from tf_fair.audit.inputs._population import Audited, read_population
from tf_fair.audit.inputs._rule import check_rule, given_decisions, threshold_rule
from tf_fair.audit.leakage._section import leakage_section
from tf_fair.budgets import Budget, Sample
from tf_fair.budgets._rule import Rule
from tf_fair.budgets._selection import Selection
from tf_fair.data import fingerprint
from tf_fair.data._frames import Frame, as_frame
from tf_fair.data._names import as_names, find_columns, get_column
from tf_fair.data.schema._task import Value
from tf_fair.errors import InputError
from tf_fair.metrics._arrays import as_numbers
from tf_fair.report._report import Report


def audit_scores(
    frame: Frame,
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
    frame = as_frame(frame)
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
            stored = () if thresholds is None else tuple(map(float, thresholds))
            return Rule(selection, stored, ties_by_lot=not evidence.ties_by_row).cut(ranked)
        stored_as = np.asarray(given[:0]).dtype
        rule = threshold_rule(scores, threshold, stored_as if stored_as.kind == "f" else np.dtype(float))
        return ranked if rule is None else rule.cut(ranked)

    sample = decided(get_column(frame, score), "scores", evidence.decisions, evidence.thresholds)
    rivals = {
        "baseline": (evidence.baseline_scores, evidence.baseline_decisions, evidence.baseline_thresholds),
        "with_group": (evidence.with_group_scores, evidence.with_group_decisions, None),
    }
    samples = {"scores": sample} | {
        name: decided(scores, f"{name}_scores", *rule)
        for name, (scores, *rule) in rivals.items()
        if scores is not None
    }
    setup = {
        **_describe_rows(frame, population, **columns),
        "top_share": list(selection.shares) if selection else [],
        "top_k": top_k,
        "resamples": resamples,
        "seed": seed,
    }
    leakage = leakage_section(frame, population, sample, features, evidence, k, seed)
    return build_report(population, samples, budget, evidence, setup, leakage)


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
