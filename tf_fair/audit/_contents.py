"""From the ranked and decided people to the report's data."""

from collections.abc import Mapping
from concurrent.futures import Future
from typing import Any

import numpy as np

from tf_fair._version import __version__
from tf_fair.audit._evidence import ModelEvidence
from tf_fair.audit._measure import (
    Measurement,
    measure,
    measure_random_order,
    measure_selected,
    random_order_count,
)
from tf_fair.audit._verdict import collapse_cause, judge_budget
from tf_fair.audit.sections._cautions import cautions
from tf_fair.audit.sections._cuts import cuts, first_page, is_two_valued
from tf_fair.audit.sections._groups import (
    group_rows,
    pair_matrix,
    score_histogram,
    shares_by_position,
    top_depth,
)
from tf_fair.audit.sections._impact import impact_table
from tf_fair.audit.sections._labels import missing_labels
from tf_fair.audit.sections._non_answers import non_answers, without_non_answers
from tf_fair.audit.sections._rates import ratios_in, share_interval
from tf_fair.audit.sections._selected_share import share_cautions
from tf_fair.audit.sections._significance import why_untested
from tf_fair.budgets import Budget, Sample
from tf_fair.budgets._budget import LEAKAGE
from tf_fair.budgets.samples._bootstrap import CONFIDENCE, Estimate
from tf_fair.budgets.samples._population import Population
from tf_fair.data._messages import listing
from tf_fair.errors import InputError
from tf_fair.metrics import certified_parity_gap
from tf_fair.report._headline import baseline_title
from tf_fair.report._report import FORMAT_VERSION, Report, as_json_data
from tf_fair.report._summary import summarize

_TRIAL_COLUMNS = ("trial", "method", "status", "relevance", "unfairness", "on_front", "winner")


def build_report(
    population: Population,
    samples: Mapping[str, Sample],
    budget: Budget | None,
    evidence: ModelEvidence,
    setup: Mapping[str, Any],
    probed: Future[tuple[dict[str, Any], list[str]]],
    people: Mapping[str, Any],
) -> Report:
    """`samples` holds the `scores` and any `baseline` and `with_group`. `probed` is the leakage section."""
    sample, seed = samples["scores"], setup["seed"]
    decisions, top = next(iter(sample.cuts), None), top_depth(sample, sample.k, setup["top_k"])
    measured = measure(sample, budget)
    random_order = measure_random_order(sample, budget, measured, np.random.default_rng([seed, 1]))
    # A classifier of unordered classes is judged by its decisions, whatever its scores are.
    is_nominal = population.label is not None and population.label.kind == "nominal"
    collapse = collapse_cause(measured.metrics, random_order, sample.is_constant and not is_nominal)
    metrics = measured.metrics | _certificate(population, evidence)
    metrics |= {LEAKAGE: evidence.leakage.estimate} if evidence.leakage else {}
    absent = dict.fromkeys(metrics)
    rivals = {name: measure(other, budget) for name, other in samples.items() if name != "scores"}
    limits = (budget or Budget()).rules.items()
    is_missed = any(
        limit.excess(measured.figures[limit.key(sample.k)].value, value) > 0 for limit, value in limits
    )
    notices = [*evidence.cautions, *share_cautions(sample, setup["top_share"], is_missed)]
    tables, (leakage, leakage_notes) = _tables(samples, {"scores": measured, **rivals}), probed.result()

    data: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "summary": [],
        "findings": {},
        "cautions": notices,
        "warnings": [*notices, *cautions(population, sample, measured, collapse), *leakage_notes],
        "metrics": {key: estimate.value for key, estimate in metrics.items()},
        "intervals": {key: estimate.interval for key, estimate in metrics.items()},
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
            leakage=evidence.leakage,
            collapse=collapse,
            obstacle=population.obstacle or evidence.unproven,
            advice=evidence.advice,
            top_k=(evidence.model_card or {}).get("selected", setup).get("top_k"),
            before=rivals["baseline"].values if "baseline" in rivals else {},
            baseline_title=baseline_title({"model_card": evidence.model_card}),
        )
        if budget
        else None,
        "groups": group_rows(sample, top),
        "gpa_matrix": pair_matrix(sample),
        **tables,
        "non_answers": _non_answers(sample, budget),
        "missing_labels": missing_labels(sample),
        "shares_by_position": {"scores": shares_by_position(sample), "baseline": None},
        "score_histogram": score_histogram(sample),
        "position_bias": population.position_bias and population.position_bias.to_dict(),
        **leakage,
        **people,
        "search": _search(evidence),
        "cross_validation": evidence.cross_validation,
        "setup": {
            **setup,
            "k": sample.k,
            "top": top,
            "decision_rule": decisions and decisions.rule,
            "classifier": evidence.decisions is not None,
            "high_is_bad": population.high_is_bad,
            "scores_are_decisions": bool(sample.cuts) and is_two_valued(sample),
            "untested": why_untested(population),
            "confidence": CONFIDENCE,
            "random_orders": random_order_count(len(sample.rows)),
            "tf_fair_version": __version__,
        },
        "remedy": evidence.remedy,
        "model_card": evidence.model_card,
    }
    for name, found in rivals.items():
        data[name], data[f"{name}_intervals"] = absent | found.values, absent | found.intervals
        data["selected_label"][name] = measure_selected(samples[name]).to_dict()
        data["shares_by_position"][name] = shares_by_position(samples[name])
    data = as_json_data(data)
    return Report(data | summarize(data))


def _tables(samples: Mapping[str, Sample], measured: Mapping[str, Measurement]) -> dict[str, Any]:
    """The report's `cuts`, `first_page` and `impact`. A figure that is also a metric has that interval."""
    sample, partitions = samples["scores"], samples["scores"].population.partitions
    every_cut, page = cuts(samples, partitions), first_page(samples, partitions)
    chosen = [cut for cut in every_cut if cut["is_chosen"]]
    for name, found in measured.items():
        ratios = [ratio for cut in chosen if cut[name] for ratio in ratios_in(cut[name])]
        share_interval(found.metrics["impact_ratio"], ratios)
    impact = [
        impact_table(
            sample.by(one), samples.get("baseline"), chosen[0]["scores"]["tables"][index] if chosen else None
        )
        for index, one in enumerate(partitions)
    ]
    for key in ("statistical_parity", "equalized_odds"):
        share_interval(measured["scores"].metrics[key], [table[key] for table in impact])
    return {"cuts": every_cut, "first_page": page, "impact": impact}


def _non_answers(sample: Sample, budget: Budget | None) -> dict[str, Any] | None:
    values = non_answers(sample.population.partitions)
    limits = budget.rules if budget else ()
    without = {limit.key(sample.k): without_non_answers(sample, limit) for limit in limits}
    return {"values": values, "without": without} if values else None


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
