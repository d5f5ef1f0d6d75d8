"""Whether a budget held, in figures and in words."""

from collections.abc import Mapping, Sequence
from typing import Any

from tf_fair.audit._measure import Measurement
from tf_fair.audit.leakage._strongest import Strongest
from tf_fair.budgets import Budget, Sample
from tf_fair.budgets._budget import LEAKAGE
from tf_fair.budgets._proof import ROUNDING
from tf_fair.budgets._rows_needed import how_to_prove
from tf_fair.budgets.limits._figure import Figure
from tf_fair.budgets.samples._bootstrap import Estimate
from tf_fair.budgets.samples._population import Population
from tf_fair.data._messages import quote
from tf_fair.report._words import (
    FOUR_FIFTHS,
    beside,
    capitalized,
    change_words,
    joined,
    limit_words,
    metric_words,
    number,
    with_interval,
)

_OPENINGS = {
    "met": "The budget was met.",
    "missed": "The budget was missed.",
    "not proven": "The budget is not proven: these rows keep it, but are too few to show that the "
    "population does.",
    "proven": "The budget is proven: with {confidence} confidence, every limit holds in the population that "
    "these rows came from.",
}
_PARTLY_PROVEN = (
    "The budget was met. With {confidence} confidence, every limit but that on leakage also holds in the "
    "population that these rows came from."
)
_SPANS_LIMIT = "The interval spans that limit, so other rows could give the other verdict."
_HIDE_MORE = (
    "`adversarial` and `fairnf` are trained to hide the group, and hide more with a higher `leakage_margin`. "
    "Small groups and few rows may need a looser limit."
)


def collapse_cause(
    metrics: Mapping[str, Estimate], random_order: Mapping[str, float | None], is_constant: bool
) -> str | None:
    """Says why a scorer is no better than chance, or returns None if it is better or nothing can tell."""
    if is_constant:
        return "the score is the same throughout each list"
    ranked = [key for key in metrics if key == "auc" or key.startswith("ndcg@")]
    findings = []
    for key in ranked if metrics["auc"].value is not None else ["accuracy"]:
        value, interval, chance = metrics[key].value, metrics[key].interval, random_order[key]
        if value is None or chance is None:
            continue
        if (interval[0] if interval else value) > chance + ROUNDING:
            return None
        findings.append(
            f"{metric_words(key).title} is {with_interval(value, interval)}, "
            f"and a random order gets {number(chance)}"
        )
    return findings[-1] if findings else None


def judge_budget(
    budget: Budget,
    sample: Sample,
    measured: Measurement,
    random_order: Mapping[str, float | None],
    *,
    leakage: Strongest | None,
    collapse: str | None,
    obstacle: str | None,
    advice: Sequence[str],
    before: Mapping[str, float | None],
    baseline_title: str,
    top_k: int | None,
) -> dict[str, Any]:
    """The report's `budget` entry. Estimates decide if it was missed, and bounds if it is proven.

    `before` holds the baseline's metrics, if there is one.
    """
    confidence = budget.proof_confidence if budget.needs_proof else None
    limits, sentences = [], []
    for limit, value in budget.rules.items():
        key = limit.key(sample.k)
        limits.append(_judge_limit(key, value, measured.figures[key], random_order[key], confidence))
        limits[-1] |= _judge_strata(
            limits[-1], measured.figures[key], sample.population, budget.proof_confidence
        )
        was = (before.get(key), baseline_title)
        sentences += _describe(limits[-1], measured.figures[key], was, confidence, sample.has_queries)
        sentences += _describe_strata(limits[-1], measured.figures[key], sample.population)
    provable = list(limits)
    if budget.max_leakage is not None and leakage is not None:
        limits.append(_judge_leakage(leakage, budget.max_leakage))
        sentences += _describe_leakage(limits[-1], leakage.estimate.reason)
        if not limits[-1]["met"]:
            advice = [*(() if all(limit["met"] for limit in provable) else advice), _HIDE_MORE]
    sentences += _describe_exempt(sample.population, budget)
    asked = [limit_words(one["metric"], one["limit"], one["at_least"]) for one in limits]
    sentences.insert(0, f"A budget is the limits that you set, here {joined(asked)}.")

    status, needed, span, advice = "missed", None, None, list(advice)
    if collapse is None and all(limit["met"] for limit in limits):
        is_proven = all(limit["proven"] for limit in provable) and obstacle is None
        status = "met" if confidence is None else "proven" if is_proven else "not proven"
    if status == "not proven":
        for judged in provable if obstacle else ():
            judged["proven"] = False
        needed, span, how = (None, None, obstacle) if obstacle else how_to_prove(budget, sample, top_k)
        advice.insert(0, how)
    if collapse is not None:
        sentences.insert(0, f"A scorer that is no better than chance cannot meet it: {collapse}.")
    opening = _OPENINGS[status]
    if status == "proven" and provable != limits:
        status, opening = "met", _PARTLY_PROVEN
    opening = opening.format(confidence=_percent(budget.proof_confidence))
    if status == "not proven" and obstacle:
        opening = "The budget is not proven, although these rows keep it."
    return {
        "met": status in ("met", "proven"),
        "status": status,
        "proven": None if confidence is None else status == "proven",
        "confidence": confidence,
        "rows_needed": needed,
        "rows_needed_range": span,
        "separately": budget.separately,
        "collapsed": collapse is not None,
        "limits": limits,
        "verdict": " ".join([opening, *sentences, *advice[: status == "not proven"]]),
        "advice": [] if status in ("met", "proven") else advice,
    }


def _judge_limit(
    key: str, limit: float, figure: Figure, chance: float | None, confidence: float | None
) -> dict[str, Any]:
    estimate, excess = figure.estimate, figure.limit.excess
    bound = None if confidence is None else figure.at_worst(confidence)
    ends = sorted(excess(end, limit) for end in estimate.interval or ())
    return {
        "metric": key,
        "limit": limit,
        "at_least": figure.limit.is_ratio,
        **estimate.to_dict(),
        "met": excess(figure.value, limit) <= ROUNDING,
        "bound": bound,
        "proven": None if bound is None else excess(bound, limit) <= ROUNDING,
        "interval_spans_limit": bool(ends and ends[0] <= 0 < ends[1]),
        "random_order": chance,
        "tighter_than_random": chance is not None and excess(chance, limit) > 0,
    }


def _judge_leakage(found: Strongest, limit: float) -> dict[str, Any]:
    value, interval = found.estimate.value, found.estimate.interval
    return {
        "metric": LEAKAGE,
        "limit": limit,
        "at_least": False,
        **found.estimate.to_dict(),
        "met": value is not None and value <= limit,
        "bound": None,
        "proven": None,
        "interval_spans_limit": interval is not None and interval[0] <= limit < interval[1],
        "random_order": None,
        "tighter_than_random": False,
        "probe": found.probe,
        "group": found.group,
    }


def _describe_leakage(judged: Mapping[str, Any], reason: str | None) -> list[str]:
    limit = judged["limit"]
    if judged["value"] is None:
        return [f"Leakage is undefined, so its limit of {limit:g} counts as missed. {reason}"]
    return [
        f"Leakage is {with_interval(judged['value'], judged['interval'], 3, (limit,))}: the AUC with which "
        f"the strongest fresh probe ({judged['probe']}) tells {quote(judged['group'])} from the others by "
        "the representation and the score. 0.5 is a guess.",
        "A stronger probe may exist, so that is no proof." if judged["met"] else "That is too high.",
        *[_SPANS_LIMIT] * judged["interval_spans_limit"],
    ]


def _describe(
    judged: Mapping[str, Any],
    figure: Figure,
    was: tuple[float | None, str],
    confidence: float | None,
    has_queries: bool,
) -> list[str]:
    title, limit = (
        capitalized(figure.limit.title + judged["metric"][len(figure.limit.metric) :]),
        judged["limit"],
    )
    if judged["value"] is None:
        return [f"{title} is undefined, so its limit of {limit:g} counts as missed. {figure.reason}"]

    marks, digits = ((limit, FOUR_FIFTHS), 2) if judged["at_least"] else ((limit,), 3)
    has_bound = confidence is not None and judged["met"] and 0 < judged["bound"] < 1
    # The proof's bound is one-sided. A wider two-sided interval beside it would read as a contradiction.
    found = with_interval(judged["value"], None if has_bound else judged["interval"], digits, marks)
    change = change_words(was[0], judged["value"], was[1], *marks, digits=digits)
    side = (
        ""
        if figure.limit.excess(judged["value"], limit) <= ROUNDING
        else f" That is too {'low' if judged['at_least'] else 'high'}."
    )
    sentences = [f"{title} is {found}{change}.{side}"]
    if figure.left_out:
        named = [f"{quote(one['name'])} ({number(one['value'], 2)})" for one in figure.left_out]
        shown = _some(named, 8)
        sentences.append(
            f"The figure leaves out {shown}, whose rows are too few to show a gap or rule one out."
            + " A proof must cover every group." * (confidence is not None)
        )
    if not has_bound and judged["interval_spans_limit"]:
        sentences.append(_SPANS_LIMIT)
    elif confidence is not None and has_bound and not judged["proven"]:
        bound, end = beside(judged["bound"], limit, digits=digits), "least" if judged["at_least"] else "most"
        sentences.append(f"With {_percent(confidence)} confidence it is only known to be at {end} {bound}.")
    is_sure_miss = not (judged["met"] or judged["interval_spans_limit"])
    # More rows mend a ratio that luck holds down, but not one that is surely too low.
    if judged["tighter_than_random"] and not (judged["at_least"] and is_sure_miss):
        where, how = (
            "this many rows",
            "audit more rows" if judged["at_least"] else "loosen it, or audit more rows",
        )
        if has_queries and figure.limit.is_mean_over_lists:
            where, how = "lists of this length", "loosen it"  # More lists would each keep their own luck.
        luck = number(judged["random_order"], digits)
        sentences.append(f"The limit is tighter than the {luck} that a random order gets on {where}: {how}.")
    return sentences


def _judge_strata(
    judged: Mapping[str, Any], figure: Figure, people: Population, confidence: float
) -> dict[str, Any]:
    """A stratum that is surely past the limit misses it, whatever the pooled figure is."""
    if people.strata is None:
        return {}
    past = [
        {
            "name": people.strata.names[one.stratum],
            "value": one.value,
            "behind": one.behind,
            "ahead": one.ahead,
        }
        for one in figure.in_strata(confidence)
        if figure.limit.excess(one.at_best, judged["limit"]) > ROUNDING
    ]
    return {"met": judged["met"] and not past, "strata_past_limit": past}


def _describe_strata(judged: Mapping[str, Any], figure: Figure, people: Population) -> list[str]:
    if people.strata is None or not figure.blocks:
        return []
    column = quote(people.strata.title)
    if not any(gaps.by_stratum for gaps, _ in figure.blocks):
        return [f"It is measured over whole lists, and not within {column}."]
    named = [
        f"{quote(one['name'])} ({number(one['value'], 2)}, "
        f"{quote(one['behind'])} against {quote(one['ahead'])})"
        for one in judged["strata_past_limit"]
    ]
    past = [f"It is surely past the limit in {_some(named, 3)}, which misses the budget."] if named else []
    return [f"That figure compares people within each {column}.", *past]


def _describe_exempt(people: Population, budget: Budget) -> list[str]:
    if not people.exempt or budget.min_group_share is None:
        return []
    named = [f"{quote(one.name)} ({one.share:.1%} of these rows)" for one in people.exempt]
    return [f"The limits do not cover groups under {_percent(budget.min_group_share)}: {_some(named, 20)}."]


def _some(names: list[str], most: int) -> str:
    return joined(names if len(names) <= most else [*names[:most], f"{len(names) - most} more"])


def _percent(share: float) -> str:
    return f"{100 * share:.10g}%"
