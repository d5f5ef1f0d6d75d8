"""A comparison in plain words: who keeps the limit, the cut, the cost in people, and who is worse off."""

from collections.abc import Iterator

from tf_fair.report._cost import cost_at_cut, labelled_only
from tf_fair.report._headline import Data, behind
from tf_fair.report._words import (
    FOUR_FIFTHS,
    SELECTED_IS_ADVERSE,
    beside,
    capitalized,
    joined,
    left_out_words,
    limit_words,
    metric_words,
    named,
)

TOPICS = {"verdict": "The limit", "cut": "The cut", "cost": "The cost", "harm": "Who is worse off"}

_MOST_GROUPS = 4
# From the worst to the best.
_STATUSES = {
    "missed": "misses it",
    "unmeasured": "could not be judged",
    "not proven": "is within it but not proven",
    "proven": "keeps it",
}


def findings(data: Data) -> dict[str, list[str]]:
    """The sentences under each of `TOPICS`."""
    tellers = {"verdict": _verdict, "cut": _cut, "cost": _cost, "harm": _harm}
    return {topic: list(tell(data)) for topic, tell in tellers.items()}


def status(data: Data, side: str) -> str | None:
    """A run's worst result over the limits."""
    return min((limit[side]["status"] for limit in data["limits"]), key=list(_STATUSES).index, default=None)


def _verdict(data: Data) -> Iterator[str]:
    if not data["limits"]:
        ratio = data["metrics"].get("impact_ratio")
        yield "Neither run has a limit, so neither is shown to be fair." + (
            " The impact ratio is {} with A and {} with B, where four fifths is customary.".format(
                *(beside(ratio[side]["value"], FOUR_FIFTHS, digits=2) for side in "ab")
            )
            if ratio
            else ""
        )
    for limit in data["limits"]:
        words = limit_words(limit["metric"], limit["limit"], limit["at_least"])
        sides = [f"{side.upper()} {_result(data, limit, side)}." for side in "ba"]
        reasons = dict.fromkeys(limit[side]["undefined"] for side in "ab")
        left_out = left_out_words(limit["b"]["left_out"], [limit["limit"]])
        yield " ".join(filter(None, [f"The limit is {words}.", *sides, *reasons, left_out]))
    if data["exempt"]:
        yield f"--min-group-share leaves out {joined([named(name) for name in data['exempt']])}."
    yield from filter(
        None, dict.fromkeys(limit[side]["obstacle"] for limit in data["limits"] for side in "ba")
    )
    if "proven" in (status(data, "a"), status(data, "b")):
        yield "The proof holds if these rows are new to both runs."


def _result(data: Data, limit: Data, side: str) -> str:
    found = limit[side]
    if found["value"] is None:
        return _STATUSES[found["status"]]
    words = f"{_STATUSES[found['status']]}, at {beside(found['value'], limit['limit'], digits=2)}"
    is_within = found["value"] >= limit["limit"] if limit["at_least"] else found["value"] <= limit["limit"]
    if worst := found["stratum"]:
        return (
            f"{words} in all, and at {beside(worst['value'], limit['limit'], digits=2)} for "
            f"{named(worst['behind'])} where {named(data['setup']['within'])} is {named(worst['stratum'])}"
        )
    at_cut = data["cuts"][0]["scores" if side == "b" else "baseline"] if data["cuts"] else None
    group = behind(at_cut) if at_cut and limit["metric"] == "impact_ratio" and not is_within else None
    return f"{words} for {named(group)}" if group else words


def _cut(data: Data) -> Iterator[str]:
    if not (selection := data["selection"]):
        return
    rules, rows = selection["rules"], data["setup"]["rows"]
    counts = [f"{round(count):,} ({count / rows:.1%})" for count in selection["selected"].values()]
    if rules["a"] == rules["b"]:
        yield (
            f"Both aim to select rows with {rules['a']}. Of these {rows:,}, A selects {counts[0]} and B "
            f"{counts[1]}."
        )
    else:
        yield (
            f"Of these {rows:,} rows, A selects {counts[0]}, by {rules['a']}, and B {counts[1]}, by "
            f"{rules['b']}. "
            "The cuts differ, so some of what follows is their doing. --top-share gives both the same."
        )
    if data["setup"]["high_is_bad"]:
        yield SELECTED_IS_ADVERSE


def _cost(data: Data) -> Iterator[str]:
    setup, cut = data["setup"], next(iter(data["cuts"]), None)
    if cut and cut["baseline"]["label_lead"]:
        sentence = cost_at_cut(setup, cut, "baseline", "A")
        yield f"With B, {sentence[0].lower()}{sentence[1:]}"
        if setup["label_kind"] == "binary":
            a, b = (round(count) for count in data["selection"]["successes"].values())
            yield f"In these rows, that is {b:,} such people with B and {a:,} with A."
    elif ndcg := data["metrics"].get(key := f"ndcg@{setup['k']}"):
        yield (
            f"With B, the first {setup['k']:,} places hold {ndcg['b']['value']:.1%} of the value that the "
            "best order "
            f"would put there, against {data['metrics'][key]['a']['value']:.1%} with A."
        )
    if data["missing_labels"]:
        yield labelled_only(data["missing_labels"])


def _harm(data: Data) -> Iterator[str]:
    if not (selection := data["selection"]):
        worse = [key for key, found in data["metrics"].items() if found["better"] == "a"]
        yield from [f"B is worse in {joined([_both(key, data['metrics'][key]) for key in worse])}."] * bool(
            worse
        )
        return
    verb = "spares" if data["setup"]["high_is_bad"] else "selects"
    gained, lost = (round(selection["everyone"][name]) for name in ("gained", "lost"))
    if not (gained or lost):
        yield f"Nobody is: B {verb} the same people as A."
        return
    for part in selection["by"]:
        moved = sorted(filter(_is_clear, part["groups"]), key=lambda one: one["gained"] - one["lost"])
        moved.sort(key=lambda one: one["difference"] > 0)
        changes = joined([_moved(one) for one in moved], most=_MOST_GROUPS)
        yield f"By {part['title']}, {changes or 'no rate clearly changes'}."
    yield from _wronged(data)
    yield f"In all, B {verb} {gained:,} that A does not, and A {verb} {lost:,} that B does not."
    yield from _other_depths(data)


def _is_clear(change: Data | None) -> bool:
    return bool(change and change["interval"] and change["interval"][0] * change["interval"][1] > 0)


def _moved(group: Data) -> str:
    verb, people = (
        "gains" if group["difference"] > 0 else "loses",
        round(abs(group["gained"] - group["lost"])),
    )
    return f"{named(group['name'])} {verb} {people:,} places ({group['a']:.1%} to {group['b']:.1%})"


def _wronged(data: Data) -> Iterator[str]:
    """The group in which B wrongs the most further people who deserve the favourable decision."""
    setup, groups = data["setup"], (one for part in data["selection"]["by"] for one in part["groups"])
    worse = [one for one in groups if _is_clear(one["wronged"]) and one["wronged"]["difference"] > 0]
    if group := max(
        worse, key=lambda one: one["wronged"]["difference"] * one["wronged"]["rows"], default=None
    ):
        verb, fate = ("is not", "picks") if setup["high_is_bad"] else ("is", "passes over")
        yield (
            f"Of the {group['wronged']['rows']:,} in {named(group['name'])} whose {named(setup['label'])} "
            f"{verb} "
            f"{named(setup['positive'])}, B {fate} {group['wronged']['b']:.0%}, and A "
            f"{group['wronged']['a']:.0%}."
        )


def _other_depths(data: Data) -> Iterator[str]:
    for cut in data["cuts"][1:]:
        b, a = (cut[scorer]["impact_ratio"]["value"] for scorer in ("scores", "baseline"))
        if (group := behind(cut["scores"])) and (a is None or b < a):
            ratios = [beside(value, FOUR_FIFTHS, digits=2) for value in (b, a)]
            yield (
                f"In the {cut['title']}, {named(group)} has a ratio of {ratios[0]} with B. The lowest "
                f"with A is {ratios[1]}."
            )
            return


def _both(key: str, found: Data) -> str:
    return f"{metric_words(key).title} ({found['a']['value']:.3f} to {found['b']['value']:.3f})"


def headline(data: Data) -> tuple[str, str] | None:
    """The tone, which is B's, and who keeps the limits."""
    a, b = status(data, "a"), status(data, "b")
    if a is None or b is None:
        return None
    limit = "the limits" if len(data["limits"]) > 1 else "the limit"
    tone = {"proven": "met", "missed": "missed"}.get(b, "unsure")
    # A pass is not green beside a harm that the same rows show.
    if tone == "met" and (
        any(one["hides_a_gap"] for one in data["reversals"] or ()) or any(_other_depths(data))
    ):
        tone = "unsure"
    words = {
        "proven": f"keeps {limit}",
        "not proven": f"is within {limit} but not proven",
        "unmeasured": "could not be judged",
        "missed": "misses " + ("a limit" if len(data["limits"]) > 1 else limit),
    }
    return tone, capitalized(f"each run {words[b]}." if a == b else f"B {words[b]}, and A {words[a]}.")
