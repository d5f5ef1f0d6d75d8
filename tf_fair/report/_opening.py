"""The first screen's opening, in plain words: what the remedy does, and who is selected."""

import math
import shlex
from collections.abc import Iterator

from tf_fair.report._headline import (
    Comparison,
    Data,
    baseline_title,
    gravest,
    is_limited,
    judged_comparisons,
    leading_cut,
    limits_of,
    lowest,
    opening_cut,
    pooling,
)
from tf_fair.report._words import (
    FOUR_FIFTHS,
    LOOK_REVERSED,
    SELECTED_IS_ADVERSE,
    beside,
    change_words,
    counted,
    joined,
    left_out_words,
    metric_words,
    named,
    with_interval,
)

_MOST_NAMED = 5


def what_the_remedy_does(data: Data) -> Iterator[str]:
    card, remedy = data["model_card"] or {}, data["remedy"] or {}
    if card.get("uses_group") or card.get("remedy") == "group":
        yield (
            f"This model reads each person's {joined([named(name) for name in data['setup']['sensitive']])} "
            "when it scores, so two people who differ in nothing else can get different decisions. "
            "Use it only where that is lawful."
        )
    elif card.get("remedy_sentence"):
        yield card["remedy_sentence"]
    if (share := remedy.get("follows_group")) is not None:
        against = remedy.get("against") or baseline_title(data)
        yield f"Of the change from the {against}, {share:.0%} follows an estimate of the group."
    if turned := [named(one["name"]) for one in remedy.get("inputs", ()) if one["is_reversed"]]:
        verbs = "count against what they predict" if turned[1:] else "counts against what it predicts"
        yield f"{joined(turned, most=_MOST_NAMED)} now {verbs}."


def notices(data: Data) -> Iterator[str]:
    """What a reader must know before any figure."""
    yield from (warning for warning in data["warnings"] if warning.startswith(LOOK_REVERSED))
    yield from data["cautions"]


def who_is_selected(data: Data) -> Iterator[str]:
    if data["first_page"] and (worst := gravest(data["first_page"])):
        yield _first_page(data, data["first_page"], worst)
    if data["strata"] and data["strata"]["strata"]:
        yield _worst_stratum(data, data["strata"])
    if (cut := leading_cut(data)) and (worst := gravest(cut)):
        yield _at_cut(data, cut, worst)
    if data["non_answers"]:
        yield _non_answers(data)
    if data["setup"]["high_is_bad"]:
        yield SELECTED_IS_ADVERSE


def _at_cut(data: Data, cut: Data, worst: Comparison) -> str:
    rule, high_is_bad = cut["rule"], data["setup"]["high_is_bad"]
    if cut["is_chosen"]:
        opening = f"Rows with {rule} " + (
            "get the adverse decision. That spares" if high_is_bad else "are selected:"
        )
    elif high_is_bad:
        opening = f"No cut was named. An adverse decision for the {cut['title']} would spare"
    else:
        opening = f"No cut was named. The {cut['title']} would select"
    by = f" by {worst.table['title']}" if len(cut["scores"]["tables"]) > 1 else ""
    ratio = _ratio(data, worst, "impact_ratio", f"The impact ratio{by}", "the one rate over the other")
    where = " over all rows" if data["setup"].get("within") else ""
    return f"{opening} {_rate(data, worst.own)}, against {_rate(data, worst.highest)}{where}. {ratio}"


def _worst_stratum(data: Data, strata: Data) -> str:
    stratum = strata["strata"][0]
    pair = (stratum["behind"], stratum["ahead"])
    tables = ({row["name"]: row for row in table["groups"]} for table in stratum["tables"])
    rows = next((rows for rows in tables if set(pair) <= rows.keys()), None)
    fate = "spared" if data["setup"]["high_is_bad"] else "selected"
    rates = f": {_rate(data, rows[pair[0]])} are {fate}, against {_rate(data, rows[pair[1]])}" if rows else ""
    ratio = beside(stratum["impact_ratio"], *limits_of(data, "impact_ratio"), digits=2)
    is_unsure = stratum["impact_ratio"] < strata["limit"] and not stratum["is_surely_under"]
    return (
        f"People are compared within each {named(strata['column'])}. The worst is {named(stratum['name'])}, "
        f"with a ratio of {ratio}{' that may be luck' if is_unsure else ''}{rates}."
    )


def _rate(data: Data, entry: Data) -> str:
    share = f"{entry['rate']['value']:.1%} of {named(entry['name'])}"
    is_counted = not (data["setup"]["weight"] or data["estimates"])
    return f"{share} ({counted(entry['count'])} of {entry['rows']:,})" if is_counted else share


def _first_page(data: Data, page: Data, worst: Comparison) -> str:
    own, attention = worst.own, "unwanted attention" if data["setup"]["high_is_bad"] else "attention"
    meaning = f"its {attention} per row over that of {named(worst.highest['name'])}"
    return (
        f"On the first page, the top {page['k']:,} of each list, {named(own['name'])} has "
        f"{own['share_of_page']:.1%} of the places and {own['share']:.1%} of the rows. "
        f"{own['shut_out']:.1%} of the lists that hold it show none of it there. "
        + _ratio(data, worst, f"exposure_ratio@{page['k']}", "The exposure ratio", meaning)
    )


def _ratio(data: Data, worst: Comparison, metric: str, title: str, meaning: str) -> str:
    """The comparison's ratio, unless the verdict gives it, and then the other groups that are behind."""
    cut, limits = worst.cut, limits_of(data, metric)
    meaning = f"compared {pooling(data)}" if worst.is_pooled else meaning
    in_verdict = is_limited(data, metric) and cut.get("is_chosen", True)
    if in_verdict and math.isclose(worst.ratio, data["metrics"][metric] or 0):
        words = f"{title} is {meaning}."
    else:
        figure = with_interval(worst.ratio, worst.own["impact_ratio"]["interval"], 2, limits)
        change = change_words(worst.ratio_before, worst.ratio, baseline_title(data), *limits, digits=2)
        words = f"{title}, {meaning}, is {figure}{_mark(worst)}{change}."
    first = lowest(cut)
    others = [
        f"{named(one.own['name'])} ({beside(one.ratio, *limits, digits=2)}"
        + (f", the lowest, on {one.own['rows']:,} rows)" if one == first else ")")
        for one in judged_comparisons(cut)
        if one.own["under_four_fifths"] and one.own is not worst.own and not worst.is_pooled
    ]
    also = f"Also under four fifths: {joined(others, most=_MOST_NAMED)}." if others else ""
    left_out = "" if in_verdict else left_out_words(cut["scores"]["left_out"], limits)
    return " ".join(filter(None, [words, also, left_out]))


def _mark(one: Comparison) -> str:
    if one.own["under_four_fifths"]:
        return ", under four fifths"
    return ", but too unsure to flag" if round(one.ratio, 9) < FOUR_FIFTHS else ""


def _non_answers(data: Data) -> str:
    values, without, cut = data["non_answers"]["values"], data["non_answers"]["without"], opening_cut(data)
    if cut is not None:
        key = f"exposure_ratio@{cut['k']}" if "k" in cut else "impact_ratio"
        without = {key: cut["scores"]["without_non_answers"]} | without
    figures = [
        f"the {metric_words(key).title} is "
        + with_interval(found["value"], found["interval"], 2 if "ratio" in key else 3, limits_of(data, key))
        for key, found in without.items()
        if found
    ]
    are, them = (
        ("read like non-answers, yet count as groups", "them")
        if values[1:]
        else ("reads like a non-answer, yet counts as a group", "it")
    )
    flags = " ".join(f"--missing={shlex.quote(value)}" for value in values)
    return " ".join(
        [
            f"{joined([named(value) for value in values])} {are}.",
            *([f"Without {them}, {joined(figures)}."] if figures else []),
            f"To count those rows as of unknown group, empty the cells or add {flags}.",
        ]
    )
