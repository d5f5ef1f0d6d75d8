"""The sentences that open a report, written from its figures."""

from collections.abc import Iterator
from typing import Any

from tf_fair.report import _advice, _cost, _harms, _opening
from tf_fair.report._headline import Data, baseline_title, chosen_cuts, limits_of, lowest, median_cut
from tf_fair.report._words import (
    beside,
    capitalized,
    joined,
    left_out_words,
    metric_words,
    named,
    number,
    with_interval,
)

TOPICS = {
    "remedy": "What the remedy does",
    "notices": "Before you read on",
    "selection": "Who is selected",
    "verdict": "Whether that passes",
    "harm": "Who is worse off",
    "cost": "What it costs",
    "next": "What to do next",
    "details": "The technical figures",
}
_NOTABLE_PROXY_AUC = 0.6
_MOST_METRICS_IN_A_SENTENCE = 2


def summarize(data: Data) -> dict[str, Any]:
    """The report's `findings`, which are sentences by topic, and its `summary`, which is all of them."""
    writers = (
        _opening.what_the_remedy_does,
        _opening.notices,
        _opening.who_is_selected,
        _harms.whether_it_passes,
        _harms.who_is_worse_off,
        _cost.what_it_costs,
        _advice.what_to_do,
        _details,
    )
    findings = {topic: list(filter(None, write(data))) for topic, write in zip(TOPICS, writers, strict=True)}
    return {"findings": findings, "summary": [line for lines in findings.values() for line in lines]}


def _details(data: Data) -> Iterator[str | None]:
    relevance = [f"ndcg@{data['setup']['k']}", "accuracy"]
    fairness = ["rnd", "gpa", "statistical_parity", "equalized_odds"]
    if data["setup"]["classifier"]:
        relevance, fairness = ["accuracy", "auc"], fairness[2:]
    yield _compare(data, fairness, "Fairness", "0 is even")
    yield _compare(data, relevance, "Relevance", "1 is best")
    yield _errors(data) if chosen_cuts(data) else _median(data)
    yield _leakage(data)
    yield _certificate(data)


def _compare(data: Data, keys: list[str], what: str, scale: str) -> str:
    shown = [key for key in keys if data["metrics"][key] is not None][:_MOST_METRICS_IN_A_SENTENCE]
    if not shown:
        return f"{what} could not be measured. {data['undefined'][keys[0]]}"
    parts, notes, baseline = [], [], data["baseline"] or {}
    for key in shown:
        words, limits, before = metric_words(key), limits_of(data, key), baseline.get(key)
        now = beside(data["metrics"][key], *limits)
        if before is None:
            change = f"is {now}"
        elif number(before) == now:
            change = f"stayed at {now}"
        else:
            change = f"{'fell' if data['metrics'][key] < before else 'rose'} from {number(before)} to {now}"
        parts.append(f"{words.title} {change} (a random order gets {number(data['random_order'][key])})")
        meaning = words.meaning.partition(". ")[0]
        notes.append(f"{capitalized(words.title)} is {meaning[:1].lower()}{meaning[1:]}.")
        notes.append(left_out_words(data["left_out"].get(key, ()), limits).replace("That", "It", 1))
    has_baseline = any(baseline.get(key) is not None for key in shown)
    against = f"against the {baseline_title(data)}, " if has_baseline else ""
    return " ".join([f"{what}, where {scale}: {against}{joined(parts)}.", *filter(None, notes)])


def _errors(data: Data) -> str | None:
    """Both kinds of mistake, for the two largest groups of the table with the first cut's lowest ratio."""
    worst = lowest(chosen_cuts(data)[0])
    if worst is None:
        return None
    table = next(table for table in data["impact"] if table["title"] == worst.table["title"])
    rows = sorted(table["groups"], key=lambda row: -row["rows"])[:2]
    sentences = []
    for key, meaning in error_meanings(data).items():
        if all(row[key] and row[key]["value"] is not None for row in rows):
            rates = joined([f"{row[key]['value']:.1%} for {named(row['name'])}" for row in rows])
            sentences.append(f"The {key.replace('_', ' ')}, {meaning}, is {rates}.")
    return " ".join(sentences)


def error_meanings(data: Data) -> dict[str, str]:
    """What each error rate means for a person."""
    label, positive = named(data["setup"]["label"]), named(data["setup"]["positive"])
    has, lacks = (f"the chance that someone whose {label} {verb} {positive}" for verb in ("is", "is not"))
    if data["setup"]["high_is_bad"]:
        return {
            "false_positive_rate": f"{lacks} gets the adverse decision all the same",
            "false_negative_rate": f"{has} is spared",
        }
    return {
        "false_negative_rate": f"{has} is passed over",
        "false_positive_rate": f"{lacks} is selected all the same",
    }


def _median(data: Data) -> str | None:
    worst = None if data["setup"]["classifier"] else lowest(median_cut(data))
    if worst is None:
        return None
    own, highest = worst.own, worst.highest
    ratio = with_interval(worst.ratio, own["impact_ratio"]["interval"], 2, limits_of(data, "impact_ratio"))
    return (
        f"Cut at the median, the lowest impact ratio is {ratio}"
        f"{', under four fifths' if own['under_four_fifths'] else ''}: by {worst.table['title']}, "
        f"{own['rate']['value']:.1%} of {named(own['name'])} score "
        f"{'below' if data['setup']['high_is_bad'] else 'above'} it, "
        f"against {highest['rate']['value']:.1%} of {named(highest['name'])}."
    )


def _leakage(data: Data) -> str | None:
    sources = [
        (name, data["leakage"][name]) for name in ("representation", "inputs") if data["leakage"][name]
    ]
    if not sources:
        return None
    readings = [f"from the {name} with AUC {number(found['auc'], 2)}" for name, found in sources]
    # Those that judge a limit are others, and the verdict has their figure.
    probe = "best small probe" if "leakage" in data["metrics"] else "strongest probe"
    sentence = f"The {probe} reads the group {joined(readings)}, where 0.50 is a guess."
    proxies = [proxy["column"] for proxy in data["proxies"] if proxy["auc"] >= _NOTABLE_PROXY_AUC]
    if proxies:
        columns = joined([named(column) for column in proxies[:3]])
        sentence += f" The strongest {'proxies are' if proxies[1:] else 'proxy is'} {columns}."
    return sentence


def _certificate(data: Data) -> str | None:
    bound = data["metrics"].get("certified_parity_gap")
    if bound is None:
        return None
    return f"With 95% confidence, no model built on the codes alone has a parity gap above {number(bound)}."
