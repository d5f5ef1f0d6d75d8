"""The verdict, and beside it what speaks against the scores and who is worse off."""

from collections.abc import Iterator

from tf_fair.report._headline import (
    Comparison,
    Data,
    baseline_title,
    chosen_cuts,
    every_cut,
    flagged,
    gravest,
    leading_harm,
    limits_of,
    opening_cut,
    pooling,
)
from tf_fair.report._words import FOUR_FIFTHS, beside, capitalized, change_words, counted, joined, named

_NOTABLE_LOSS = 0.95
_MOST_PLACES = 6


def whether_it_passes(data: Data) -> Iterator[str]:
    budget, low = data["budget"], flagged(data)
    if budget is None:
        yield (
            f"No limit was set, and {_fails(data, low)}" if low else "No limit was set, so nothing is proven."
        )
        return
    yield budget["verdict"].removesuffix(next(iter(budget["advice"]), "")).strip()
    if budget["met"] and low:
        yield f"But {_fails(data, low)}"
    if [one["metric"] for one in budget["limits"]] == ["leakage"]:
        yield "No limit covers who is ranked first, and a hidden group can still be ranked lower."
    elif (chosen := chosen_cuts(data)) and len(chosen) < len(data["cuts"]):
        cuts = joined([cut["title"] if cut["title"] != "decisions" else "named cut" for cut in chosen])
        yield f"The {'proof' if budget['proven'] else 'verdict'} covers the {cuts} alone, and no other depth."


def where_four_fifths_fails(data: Data) -> Iterator[str]:
    if low := flagged(data):
        yield capitalized(_fails(data, low))


def _fails(data: Data, low: list[Comparison]) -> str:
    first, rule = low[0], "the customary four-fifths rule fails"
    values = (data["non_answers"] or {}).get("values", ())
    if values and not any(_fails_without(one, values) for one in low):
        return f"{rule} only with {joined([named(value) for value in values])} among the groups."
    first = next((one for one in low if one.has_worsened and not first.cut.get("is_chosen", True)), first)
    opening = opening_cut(data)
    is_told = opening is not None and first == gravest(opening)
    words = f" for {named(first.own['name'])}." if is_told else f": {_ratio(data, first)}."
    failing = {one.cut["title"] for one in low} - {first.cut["title"]}
    places = [cut["title"] for cut in every_cut(data) if cut["title"] in failing]
    also = f" It also fails in the {joined(places, most=_MOST_PLACES)}." if places else ""
    return f"{rule}{_where(first)}{words}{also}"


def _fails_without(one: Comparison, values: list[str]) -> bool:
    if one.is_pooled:
        without = one.cut["scores"]["without_non_answers"] or one.own["impact_ratio"]
        return without["value"] is not None and without["value"] < FOUR_FIFTHS
    rates = [
        row["rate"]["value"]
        for row in one.table["groups"]
        if row["is_judged"] and not set(row["name"].split(" & ")) & set(values)
    ]
    return bool(rates) and min(rates) < FOUR_FIFTHS * max(rates)


def _where(one: Comparison) -> str:
    title = one.cut["title"]
    return "" if title == "decisions" else f" {'on' if 'k' in one.cut else 'in'} the {title}"


def _ratio(data: Data, one: Comparison) -> str:
    limits = limits_of(data, "impact_ratio")
    is_crude = data["setup"].get("within") and not one.cut.get("is_stratum")
    how = f" {pooling(data)}" if one.is_pooled else " over all rows" if is_crude else ""
    return (
        f"by {one.table['title']}{how}, {named(one.own['name'])} has a ratio of "
        f"{beside(one.ratio, *limits, digits=2)} to {named(one.highest['name'])}"
        + change_words(one.ratio_before, one.ratio, baseline_title(data), *limits, digits=2)
    )


def who_is_worse_off(data: Data) -> Iterator[str]:
    if found := leading_harm(data):
        yield _mistakes(data, *found)
    if (cut := opening_cut(data)) and cut["baseline"] and (loss := _greatest_loss(data, cut)):
        yield loss
    told = " ".join(whether_it_passes(data))
    worsened = next((one for one in flagged(data) if one.has_worsened and one.cut is not cut), None)
    if worsened and _ratio(data, worsened) not in told:
        yield f"{capitalized(_where(worsened).strip()) or 'At the cut'}, {_ratio(data, worsened)}."


def _mistakes(data: Data, harm: Data, worse: Data, better: Data) -> str:
    setup, kind = data["setup"], harm["rate"]
    verb, fate = (
        ("is not", "get the adverse decision all the same")
        if setup["high_is_bad"]
        else ("is", "are passed over")
    )

    def share(row: Data) -> str:
        counts = "" if setup["weight"] else f" ({counted(row[kind]['count'])} of {counted(row[kind]['of'])})"
        return f"{row[kind]['value']:.0%} of {named(row['name'])}{counts}"

    words = (
        f"Among those whose {named(setup['label'])} {verb} {named(setup['positive'])}, "
        f"{share(worse)} {fate}, against {share(better)}."
    )
    if not worse["baseline"]:
        return words
    before = joined([f"{row['baseline'][kind]['value']:.0%}" for row in (worse, better)])
    return f"{words} With the {baseline_title(data)} it was {before}."


def _greatest_loss(data: Data, cut: Data) -> str | None:
    """The group whose rate fell by the most people, from the baseline's."""
    rates = [
        (own, own["rate"]["value"], before["rate"]["value"])
        for table, earlier in zip(cut["scores"]["tables"], cut["baseline"]["tables"], strict=True)
        for own, before in zip(table["groups"], earlier["groups"], strict=True)
        if own["rate"]["value"] is not None and own["rate"]["value"] < _NOTABLE_LOSS * before["rate"]["value"]
    ]
    if not rates or ("k" in cut and data["setup"]["high_is_bad"]):
        return None
    row, now, before = max(rates, key=lambda one: (one[2] - one[1]) * one[0]["rows"])
    who, title = named(row["name"]), baseline_title(data)
    if "k" in cut:
        return f"{who} gets {1 - now / before:.0%} less attention on the first page than with the {title}."
    verb = "spared" if data["setup"]["high_is_bad"] else "selected"
    where = "" if cut["is_chosen"] else f" in the {cut['title']}"
    return f"{who} is {verb} less often{where}: {now:.1%}, down from {before:.1%} with the {title}."
