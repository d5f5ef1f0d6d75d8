"""Whether a budget held."""

from collections.abc import Mapping
from typing import Any

from tf_fair.audit._bootstrap import Estimate
from tf_fair.budgets import Budget
from tf_fair.report import capitalized, metric_words, number, with_interval

_ROUNDING = 1e-12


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
        if (interval[0] if interval else value) > chance + _ROUNDING:
            return None
        findings.append(
            f"{metric_words(key).title} is {with_interval(value, interval)}, "
            f"and a random order gets {number(chance)}"
        )
    return findings[-1] if findings else None


def judge_budget(
    budget: Budget,
    metrics: Mapping[str, Estimate],
    random_order: Mapping[str, float | None],
    collapse: str | None,
) -> dict[str, Any]:
    """The report's `budget` entry. The estimate decides; the interval says how far to trust that."""
    limits = [
        _judge_limit(key, limit, metrics[key], random_order[key]) for key, limit in budget.limits.items()
    ]
    met = collapse is None and all(limit["met"] for limit in limits)
    sentences = [f"The budget was {'met' if met else 'missed'}."]
    if collapse is not None:
        sentences.append(f"A scorer that is no better than chance cannot meet it: {collapse}.")
    sentences += [sentence for limit in limits for sentence in _describe(limit, metrics[limit["metric"]])]
    return {"met": met, "collapsed": collapse is not None, "limits": limits, "verdict": " ".join(sentences)}


def _judge_limit(key: str, limit: float, estimate: Estimate, chance: float | None) -> dict[str, Any]:
    return {
        "metric": key,
        "limit": limit,
        **estimate.to_dict(),
        "met": estimate.value is not None and estimate.value <= limit + _ROUNDING,
        "interval_spans_limit": bool(
            estimate.interval and estimate.interval[0] <= limit < estimate.interval[1]
        ),
        "random_order": chance,
        "tighter_than_random": chance is not None and limit < chance,
    }


def _describe(judged: Mapping[str, Any], estimate: Estimate) -> list[str]:
    title, limit = capitalized(metric_words(judged["metric"]).title), judged["limit"]
    if estimate.value is None:
        return [f"{title} is undefined, so its limit of {limit:g} counts as missed. {estimate.reason}"]
    # Enough digits that a near miss does not read as "0.050, over the limit of 0.05".
    digits = next((d for d in range(3, 9) if (round(estimate.value, d) <= limit) == judged["met"]), 3)
    found = with_interval(estimate.value, estimate.interval, digits)
    side = "within" if judged["met"] else "over"
    sentences = [f"{title} is {found}, {side} the limit of {limit:g}."]
    if judged["interval_spans_limit"]:
        sentences.append("The interval spans that limit, so other rows could give the other verdict.")
    if judged["tighter_than_random"]:
        sentences.append(
            f"The limit is tighter than the {number(judged['random_order'], digits)} that a random order "
            "gets on this many rows: loosen it, or audit more rows."
        )
    return sentences
