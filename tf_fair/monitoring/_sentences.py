"""The findings in plain words: the verdict, the limits, what changed, the quality and what to do."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from tf_fair.data._messages import listing
from tf_fair.monitoring._drift_sentences import what_changed, when
from tf_fair.report._headline import Data, lowest
from tf_fair.report._words import (
    SELECTED_IS_ADVERSE,
    beside,
    capitalized,
    joined,
    left_out_words,
    metric_words,
    named,
    with_interval,
)

TOPICS = {"limits": "The limits", "changes": "What changed", "quality": "Quality", "next": "What to do"}

_PEOPLE = 1000


def findings(data: Data) -> dict[str, list[str]]:
    """The sentences under each of `TOPICS`."""
    return {
        "limits": [
            *_of_groups(data),
            *(_of_limit(data, entry) for entry in data["limits"]),
            *[SELECTED_IS_ADVERSE] * bool(data["setup"]["high_is_bad"] and data["decisions"]),
        ],
        "changes": list(what_changed(data)),
        "quality": [_of_quality(data, entry) for entry in data["quality"]],
        "next": list(_advice(data)),
    }


def verdict(data: Data) -> tuple[str, str]:
    """The tone and the opening sentence."""
    limits, setup = data["limits"], data["setup"]
    unchecked = [entry for entry in limits if entry["value"] is None]
    alarms = {
        "a limit is broken": [entry for entry in limits if entry["value"] is not None],
        "a limit could not be checked for every group": data["groups"],
        "a limit could not be checked": unchecked,
        "the model picks worse than it did": data["quality"],
        "the rows have drifted from the run's": data["drift"],
    }
    raised = [words for words, entries in alarms.items() if _any_alarm(entries)]
    doubts = [
        f"{_title(entry)} is past its limit{' in the recent rows' if entry['recent'] else ''}"
        for entry in limits
        if not entry["alarm"] and _is_past(entry, entry["recent"] or entry)
    ]
    doubt = f" {capitalized(joined(doubts))}, though not yet beyond doubt." if doubts else ""
    if raised:
        return "missed", f"Alarm: {', and '.join(raised)}.{doubt}"
    if doubt:
        return "unsure", f"No alarm yet.{doubt}"
    if hiding := [named(one["column"]) for one in data["reversals"] if one["hides_a_gap"]]:
        return "unsure", f"No alarm, but there is a wider gap within {joined(hiding, most=3)}."
    if unchecked or not limits:
        what = (
            joined([_title(entry) for entry in unchecked]) + " went unchecked"
            if limits
            else "no limit was checked"
        )
        return "unsure", f"No alarm in these {setup['rows']:,} rows, but {what}."
    return "met", f"No alarm: these {setup['rows']:,} rows show neither a broken limit nor a material drift."


def _any_alarm(entries: list[Data]) -> bool:
    return any(entry["alarm"] for entry in entries)


def _title(entry: Data) -> str:
    return entry["title"] if entry["title"][1:2].isupper() else f"the {entry['title']}"


def _is_past(limit: Data, found: Data) -> bool:
    value = found["value"]
    return value is not None and (value < limit["limit"] if limit["at_least"] else value > limit["limit"])


def _of_groups(data: Data) -> Iterator[str]:
    for entry in data["groups"]:
        column, sentences = named(entry["title"]), []
        if entry["absent"]:
            since = f" in {rows_of(entry['since'])}" if entry["since"] else ""
            sentences.append(
                f"No row{since} has {listing(entry['absent'])} in {column}, so no limit covers them."
            )
        if entry["new_values"]:
            count = f", in {entry['new_rows']:,} rows that no limit covers" if entry["new_rows"] else ""
            sentences.append(
                f"{column} has values that the run never saw: {listing(entry['new_values'])}{count}."
            )
        if sentences:
            yield " ".join(sentences)


def rows_of(span: Data) -> str:
    return (
        span["words"]
        if span["words"].startswith("rows ")
        else f"the {span['rows']:,} rows of {span['words']}"
    )


def _of_limit(data: Data, entry: Data) -> str:
    title, limit, recent = _title(entry), entry["limit"], entry["recent"]
    if entry["value"] is None:
        return f"{capitalized(title)} was not checked. {entry['undefined']}"
    found, within = recent or entry, data["setup"]["within"]
    figure = f"{title}{f' within each {named(within)}' if within and found['is_pooled'] else ''} is "
    figure += with_interval(found["value"], found["interval"], 2, [limit])
    if not recent:
        opening = f"Over {'the rows of known group' if _any_alarm(data['groups']) else 'all rows'}, {figure}"
    else:
        opening = f"{when(entry['since']) if entry['since'] else f'in {rows_of(recent)}'}, {figure}"
        if (before := entry["earlier"]["value"]) is not None:
            change = "up" if found["value"] > before else "down"
            opening += f", {change} from {beside(before, limit, digits=2)} before"
    sentences = [
        f"{capitalized(opening)}.",
        f"It must be at {'least' if entry['at_least'] else 'most'} {limit:g}{_consequence(data, entry)}.",
        _who(data, entry, found),
        _of_stratum(data, entry),
        left_out_words(found["left_out"], [limit]),
    ]
    return " ".join(filter(None, sentences))


def _consequence(data: Data, entry: Data) -> str:
    found, evidence = entry["recent"] or entry, entry["evidence"]
    if not _is_past(entry, found):
        if evidence:
            return f", and is broken in {rows_of(evidence)}"
        return "" if _any_alarm(data["groups"]) else ", so it is within the limit"
    for name, value in found["estimates"].items():
        if not _is_past(entry, {"value": value}):
            doubt = ", and the run's proof rested on both" if evidence else ", so the limit may still hold"
            figure = beside(value, entry["limit"], digits=2)
            return f". That is the worse of two estimates. The {name} one is {figure}{doubt}"
    return ", so the limit is broken" if evidence else ", but luck could still explain this"


def _of_stratum(data: Data, entry: Data) -> str:
    if not (worst := (entry["evidence"] or {}).get("stratum")):
        return ""
    return (
        f"Where {named(data['setup']['within'])} is {named(worst['stratum'])}, it is "
        f"{beside(worst['value'], entry['limit'], digits=2)} for {named(worst['behind'])} against "
        f"{named(worst['ahead'])}."
    )


def _who(data: Data, entry: Data, found: Data) -> str:
    lower, higher = map(named, found["between"]["groups"])
    by = f"By {found['between']['by']}, " if len(data["groups"]) > 1 else ""
    if lower == higher:
        return capitalized(f"{by}it is furthest from even for {lower}.")
    if not entry["at_least"]:
        return capitalized(f"{by}the widest gap is between {lower} and {higher}.")
    # Within strata, the pooled rates can tell another story than the ratio.
    for cut in data["decisions"]["cuts"] if data["decisions"] and not data["setup"]["within"] else ():
        if (worst := lowest(cut | {"baseline": None})) and abs(worst.ratio - found["value"]) < 1e-9:
            return (
                f"{by}{named(worst.own['name'])} is behind: {worst.own['rate']['value']:.1%} are "
                f"{'spared' if data['setup']['high_is_bad'] else 'selected'}, against "
                f"{worst.highest['rate']['value']:.1%} of {named(worst.highest['name'])}."
            )
    return f"{by}{lower} is behind {higher}."


def _of_quality(data: Data, entry: Data) -> str:
    setup, title = data["setup"], metric_words(entry["metric"]).title
    found = entry["recent"] or entry["evidence"] or entry
    if found["value"] is None:
        return f"Too few rows have a label to give the {title}."
    if not (entry["alarm"] or entry["is_comparable"]):
        return (
            f"The {title} is not compared with the run's, since the rows with a label were chosen in "
            "another way."
        )
    now, then = found["value"], entry["in_the_run"]["value"]
    if entry["metric"] == "selected_label" and setup["label_kind"] == "binary":
        fare = "have the outcome that the score warns of" if setup["high_is_bad"] else "succeed"
        words = (
            f"of every 1,000 selected, {now * _PEOPLE:,.0f} {fare}, against {then * _PEOPLE:,.0f} in the run"
        )
    else:
        words = f"the {title} is {now:.3g}, against {then:.3g} in the run"
    if entry["since"] or found.get("rows", setup["rows"]) < setup["rows"]:
        words = f"{when(entry['since']) if entry['since'] else f'in {rows_of(found)}'}, {words}"
    return capitalized(words) + (". That fall is beyond luck." if entry["alarm"] else ".")


def _advice(data: Data) -> Iterator[str]:
    if _any_alarm(data["groups"]):
        yield "Log every group, spelt as in the run's table, and check again."
    elif any(entry["alarm"] and entry["value"] is None for entry in data["limits"]):
        yield "Mend what keeps the limit from being measured, and check again."
    if _any_alarm(data["drift"]):
        yield "Check first how the columns that changed are collected and spelt."
    elif _any_alarm(data["quality"]):
        yield "Check first that each label is joined to the right row."
    if _calls_for_a_new_model(data):
        waits = data["setup"]["label"] and not data["setup"]["has_labels"]
        yield (
            "If the people have changed, make a new run from recent rows"
            f"{', once they have labels' if waits else ''}. "
            "If the trouble began with a new model, roll it back."
        )
        if data["setup"]["is_frozen"]:
            yield "For a new run, fit your model again and give it to tf_fair.prove or tf_fair.adjust."


def _calls_for_a_new_model(data: Data) -> bool:
    return any(entry["evidence"] for entry in (*data["limits"], *data["drift"], *data["quality"]))


def commands(data: Data) -> Iterator[dict[str, str]]:
    """Commands that run as they stand, from the folder that the check ran in."""
    setup = data["setup"]
    if not (setup["run"] and setup["source"] and _calls_for_a_new_model(data)):
        return
    # A path that starts with a dash would be read as a flag.
    run, log = (f"./{path}" if path.startswith("-") else path for path in (setup["run"], setup["source"][0]))
    flags, name = setup["source"][1:], Path(run).name

    def command(purpose: str, *arguments: str) -> dict[str, str]:
        return {"purpose": purpose, "command": shlex.join(["tf-fair", *arguments])}

    out = f"{name}-explained-{setup['date']}.csv"
    yield command("See what each input adds to each score", "explain", run, log, *flags, "--out", out)
    if setup["is_complete"] and not setup["is_frozen"]:
        yield command(
            "Train the same model on this log",
            "train",
            log,
            *flags,
            "--like",
            run,
            "--out",
            f"{run}-{setup['date']}",
        )
