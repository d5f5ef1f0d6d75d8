"""The first screen, in plain words: who is selected, whether that passes, at what cost, and what to do."""

from collections.abc import Iterator

from tf_fair.report._headline import (
    Comparison,
    Data,
    baseline_title,
    chosen_cuts,
    judged_comparisons,
    leading_cut,
    limits_of,
    lowest,
    lowest_flagged,
)
from tf_fair.report._words import (
    LOOK_REVERSED,
    beside,
    counted,
    joined,
    left_out_words,
    metric_words,
    named,
    with_interval,
)

_PEOPLE = 1000


def notices(data: Data) -> Iterator[str]:
    """What a reader must know before any figure."""
    if (data["model_card"] or {}).get("uses_group"):
        yield (
            f"This model reads each person's {joined([named(name) for name in data['setup']['sensitive']])} "
            "when it scores, so two people who differ in nothing else can get different decisions. "
            "Use it only where that is lawful."
        )
    yield from (warning for warning in data["warnings"] if warning.startswith(LOOK_REVERSED))


def who_is_selected(data: Data) -> Iterator[str]:
    if data["first_page"] and (worst := lowest(data["first_page"])):
        yield _first_page(data, data["first_page"], worst)
    cut = leading_cut(data)
    if cut is None or (worst := lowest(cut)) is None:
        return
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
    yield (
        f"{opening} {_rate(data, worst.own)}, against {_rate(data, worst.highest)}. The lowest impact "
        f"ratio{by}, which is the one rate over the other, is {_ratio(data, cut, worst, 'impact_ratio')}"
    )
    if len(data["cuts"]) > 1:
        yield _every_cut(data)


def _rate(data: Data, entry: Data) -> str:
    share = f"{entry['rate']['value']:.1%} of {named(entry['name'])}"
    return share if data["setup"]["weight"] else f"{share} ({counted(entry['count'])} of {entry['rows']:,})"


def _ratio(data: Data, cut: Data, worst: Comparison, metric: str) -> str:
    found, limits = cut["scores"], limits_of(data, metric)
    words = with_interval(worst.ratio, found["impact_ratio"]["interval"], 2, limits)
    words += ", under four fifths." if worst.own["under_four_fifths"] else "."
    others = [
        f"{named(one.own['name'])} ({beside(one.ratio, *limits, digits=2)})"
        for one in judged_comparisons(cut)[1:]
        if one.own["under_four_fifths"]
    ]
    also = f"So {'are' if others[1:] else 'is'} {joined(others, most=5)}." * bool(others)
    return " ".join(filter(None, [words, also, left_out_words(found["left_out"], limits)]))


def _every_cut(data: Data) -> str:
    def ratios(scorer: str) -> str:
        values = (cut[scorer]["impact_ratio"]["value"] for cut in data["cuts"])
        return joined([beside(value, *limits_of(data, "impact_ratio"), digits=2) for value in values])

    titles = joined([cut["title"].removeprefix("top ") for cut in data["cuts"]])
    against = (
        f", against {ratios('baseline')} for the {baseline_title(data)}"
        if data["cuts"][0]["baseline"]
        else ""
    )
    return f"In the top {titles} the ratio is {ratios('scores')}{against}."


def _first_page(data: Data, page: Data, worst: Comparison) -> str:
    own, metric = worst.own, f"exposure_ratio@{page['k']}"
    attention = "unwanted attention" if data["setup"]["high_is_bad"] else "attention"
    return (
        f"On the first page, the top {page['k']:,} of each list, {named(own['name'])} has "
        f"{own['share_of_page']:.1%} of the places and {own['share']:.1%} of the rows. "
        f"{own['shut_out']:.1%} of the lists that hold it show none of it there. "
        f"The exposure ratio, its {attention} per row over that of {named(worst.highest['name'])}, "
        f"is {_ratio(data, page, worst, metric)}"
    )


def whether_it_passes(data: Data) -> Iterator[str]:
    budget, low = data["budget"], lowest_flagged(data)
    if budget is not None:
        yield budget["verdict"].removesuffix(next(iter(budget["advice"]), "")).strip()
    if budget is None and low is None:
        yield "No limit was set, so nothing is proven."
    elif low is not None and (budget is None or budget["met"]):
        doubt = "" if low.own["is_judged"] else ", on too few rows to judge"
        yield (
            f"{'But' if budget else 'No limit was set, and'} the customary four-fifths rule fails"
            f"{_where(low)}: by {low.table['title']}, {named(low.own['name'])} has a ratio of "
            f"{beside(low.ratio, *limits_of(data, 'impact_ratio'), digits=2)} to "
            f"{named(low.highest['name'])}{doubt}."
        )


def _where(low: Comparison) -> str:
    return "" if low.where == "decisions" else f" {'on' if 'page' in low.where else 'in'} the {low.where}"


def what_it_costs(data: Data) -> Iterator[str]:
    if data["baseline"] and (cost := _cost(data, "baseline", f"the {baseline_title(data)}")):
        yield cost
    if data["with_group"] and (cost := _cost(data, "with_group", "a model that reads the group")):
        figures = [
            f"{metric_words(one['metric']).title} "
            + beside(data["with_group"].get(one["metric"]), *limits_of(data, one["metric"]))
            for one in (data["budget"] or {}).get("limits", ())
        ]
        reached = f" Given the same limits, that model reaches {joined(figures)}." if figures else ""
        yield f"The cost of being blind to the group: {cost[0].lower()}{cost[1:]}{reached}"


def _cost(data: Data, rival: str, title: str) -> str | None:
    """In people where the labels allow it, and otherwise in nDCG."""
    setup = data["setup"]
    cut = next(iter(chosen_cuts(data) or [cut for cut in data["cuts"] if cut["title"] == "top 10%"]), None)
    if cut and cut[rival] and cut[rival]["label_lead"] and not (setup["classifier"] or data["first_page"]):
        return _cost_at_cut(setup, cut, rival, title)
    key = "accuracy" if setup["classifier"] else f"ndcg@{setup['k']}"
    own, other = data["metrics"][key], data[rival][key]
    if None in (own, other):
        return None
    if setup["classifier"]:
        return (
            f"Of every 1,000 decisions, {own * _PEOPLE:,.0f} are right: {_change(own, other)} with {title}."
        )
    return (
        f"The first {setup['k']:,} places hold {own:.1%} of the value that the best order would put there, "
        f"against {other:.1%} with {title}."
    )


def _cost_at_cut(setup: Data, cut: Data, rival: str, title: str) -> str:
    own, other, label = cut["scores"]["selected_label"], cut[rival]["selected_label"], named(setup["label"])
    who = "selected" if cut["is_chosen"] and not setup["high_is_bad"] else f"with {cut['rule']}"
    if setup["label_kind"] != "binary":
        own, other = (f"{mean:,.0f}" if abs(mean) >= 1000 else f"{mean:.4g}" for mean in (own, other))
        return f"Those {who} average {own} in {label}, against {other} with {title}."
    fare = "have the outcome that the score warns of" if setup["high_is_bad"] else "succeed"
    low, high = (round(-bound * _PEOPLE) for bound in reversed(cut[rival]["label_lead"]))
    change = f"{_change(own, other)} with {title} (95% interval {_people(low)} to {_people(high)})."
    if rival == "with_group" and cut["baseline"]:
        return change
    return (
        f"Of every 1,000 {who}, {own * _PEOPLE:,.0f} {fare} ({label} is {named(setup['positive'])}): {change}"
    )


def _change(own: float, other: float) -> str:
    people = round(own * _PEOPLE) - round(other * _PEOPLE)
    return f"{_people(people)} than" if people else "as many as"


def _people(change: int) -> str:
    return f"{abs(change):,} {'fewer' if change < 0 else 'more'}" if change else "as many"


def what_to_do(data: Data) -> Iterator[str]:
    budget, is_ours = data["budget"], "method" in (data["model_card"] or {})
    if any(warning.startswith(LOOK_REVERSED) for warning in data["warnings"]):
        yield "Check the direction of the score and of the label, and audit again."
    elif budget is not None and budget["collapsed"]:
        yield "Do not rely on these scores. First find some that predict the label better than chance does."
    elif budget is not None and not budget["met"]:
        remedy = (
            "Run tf-fair tune to search for better ones."
            if is_ours
            else "Run tf-fair adjust to correct them."
        )
        if data["search"]:
            remedy = "More trials, more rows or other inputs may give better ones."
        if budget["status"] == "not proven":
            yield " ".join(["Do not call these scores fair yet.", *budget["advice"]])
        else:
            yield " ".join(["Do not rely on these scores as they are.", *(budget["advice"] or [remedy])])
    elif limit := _limit_to_set(data):
        low, command = lowest_flagged(data), "train" if is_ours else "audit"
        fix = " To correct these scores, run tf-fair adjust." if low and not is_ours else ""
        yield f"To hold the ratio where you decide, and prove it, {command} with {limit}.{fix}"
    elif budget is not None:
        proof = "" if budget["proven"] else " To prove it beyond these rows, add --confidence 0.95."
        flagged = "Look into the ratio under four fifths before you rely on these scores. " * bool(
            lowest_flagged(data)
        )
        again = "check new rows with tf-fair monitor" if is_ours else "audit again as they change"
        yield f"{flagged}The verdict holds for people like these, so keep this report and {again}.{proof}"


def _limit_to_set(data: Data) -> str | None:
    """The flags that would limit the ratio which the report leads with, if the budget leaves it free."""
    limited = [one["metric"] for one in (data["budget"] or {}).get("limits", ())]
    if any(metric.startswith(("impact_ratio", "exposure_ratio")) for metric in limited):
        return None
    if chosen_cuts(data):
        return "--min-impact-ratio 0.8"
    if data["first_page"]:
        return f"--k {data['first_page']['k']} --min-exposure-ratio 0.8"
    return "your own cut, as in --top-share 0.1 --min-impact-ratio 0.8" if data["cuts"] else None
