"""The sentences that open a report, written from its figures."""

from collections.abc import Mapping
from typing import Any

from tf_fair.data import quote
from tf_fair.report._words import joined, metric_words, number, with_interval

_Data = Mapping[str, Any]
_NOTABLE_PROXY_AUC = 0.6
_MOST_METRICS_IN_A_SENTENCE = 2


def summarize(data: _Data) -> list[str]:
    """What was gained, what it cost, whether the budget held, who is affected and what leaks."""
    relevance = [f"ndcg@{data['setup']['k']}", "accuracy"]
    fairness = ["rnd", "gpa", "statistical_parity", "equalized_odds"]
    if data["setup"]["classifier"]:
        relevance, fairness = ["accuracy", "auc"], fairness[2:]
    sentences = [
        _compare(data, fairness, "Fairness, where 0 is even")
        or _why_undefined(data, fairness[0], "Fairness"),
        _compare(data, relevance, "Relevance, where 1 is best")
        or _why_undefined(data, relevance[0], "Relevance"),
        data["budget"] and data["budget"]["verdict"],
        _impact(data),
        _leakage(data),
        _certificate(data),
    ]
    return [sentence for sentence in sentences if sentence]


def _compare(data: _Data, keys: list[str], opening: str) -> str | None:
    keys = [key for key in keys if data["metrics"][key] is not None][:_MOST_METRICS_IN_A_SENTENCE]
    if not keys:
        return None
    parts, baseline = [], data["baseline"] or {}
    for key in keys:
        title, now, before = metric_words(key).title, number(data["metrics"][key]), baseline.get(key)
        if before is None:
            change = f"is {now}"
        elif number(before) == now:
            change = f"stayed at {now}"
        else:
            verb = "fell" if data["metrics"][key] < before else "rose"
            change = f"{verb} from {number(before)} to {now}"
        parts.append(f"{title} {change} (a random order gets {number(data['random_order'][key])})")
    against = (
        "against the unconstrained model, " if any(baseline.get(key) is not None for key in keys) else ""
    )
    return f"{opening}: {against}{joined(parts)}."


def _why_undefined(data: _Data, key: str, what: str) -> str:
    return f"{what} could not be measured. {data['undefined'][key]}"


def _impact(data: _Data) -> str | None:
    kind = "selection" if data["impact"][0]["groups"][0]["selection"] else "scoring"
    if kind == "scoring" and data["setup"]["classifier"]:
        return None
    judged = [
        (row, table)
        for table in data["impact"]
        for row in table["groups"]
        if not (row["too_small"] or row[kind]["is_reference"] or row[kind]["impact_ratio"]["value"] is None)
    ]
    if not judged:
        return None
    row, table = min(judged, key=lambda entry: entry[0][kind]["impact_ratio"]["value"])
    highest = next(other for other in table["groups"] if other[kind]["is_reference"])
    high_is_bad = data["setup"]["high_is_bad"]
    if kind == "selection":
        outcome = "are spared the adverse decision" if high_is_bad else "are selected"
    else:
        outcome = f"score {'below' if high_is_bad else 'above'} the median"
    ratio = row[kind]["impact_ratio"]
    return (
        f"The lowest impact ratio is {with_interval(ratio['value'], ratio['interval'], 2)}"
        f"{', under four fifths' if row[kind]['under_four_fifths'] else ''}: by {table['title']}, "
        f"{row[kind]['rate']['value']:.1%} of {quote(row['name'])} {outcome}, "
        f"against {highest[kind]['rate']['value']:.1%} of {quote(highest['name'])}."
    )


def _leakage(data: _Data) -> str | None:
    sources = [
        (name, data["leakage"][name]) for name in ("representation", "inputs") if data["leakage"][name]
    ]
    if not sources:
        return None
    readings = [f"from the {name} with AUC {number(found['auc'], 2)}" for name, found in sources]
    sentence = f"The strongest probe reads the group {joined(readings)}, where 0.50 is a guess."
    proxies = [proxy["column"] for proxy in data["proxies"] if proxy["auc"] >= _NOTABLE_PROXY_AUC]
    if proxies:
        named = joined([quote(column) for column in proxies[:3]])
        sentence += f" The strongest {'proxies are' if proxies[1:] else 'proxy is'} {named}."
    return sentence


def _certificate(data: _Data) -> str | None:
    bound = data["metrics"].get("certified_parity_gap")
    if bound is None:
        return None
    return f"With 95% confidence, no model built on the codes alone has a parity gap above {number(bound)}."
