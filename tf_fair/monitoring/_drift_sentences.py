"""What changed in the inputs and the scores, in their own units and by group."""

from collections.abc import Iterator

import numpy as np

from tf_fair.data._messages import listing
from tf_fair.report._headline import Data
from tf_fair.report._words import capitalized, joined, named

_MOST_SENTENCES = 6
_MOST_GROUPS = 3


def what_changed(data: Data) -> Iterator[str]:
    """Inputs come before the scores that follow from them, and alarms before the rest."""
    alarms = {(entry["column"], entry["aspect"]): entry for entry in data["drift"] if entry["alarm"]}
    changes = {(entry["column"], entry["aspect"]): entry for entry in data["changes"]}
    found = sorted(changes | alarms, key=lambda key: (key[0] is None, key not in alarms))
    for key in found[:_MOST_SENTENCES]:
        yield _of_change(data, changes[key]) if key in changes else _of_drift(alarms[key])
    if more := len(found[_MOST_SENTENCES:]):
        yield f"The report has {more:,} more such findings."
    told = {None, *(column for column, _ in found)}
    allowed = data["setup"]["max_drift"]
    unsure = [
        one["column"]
        for one in data["drift"]
        if one["column"] not in told and (one["distance"] or 0) > allowed
    ]
    if unsure:
        yield f"Some inputs look changed, but on too few rows to be sure: {listing(dict.fromkeys(unsure))}."


def when(since: Data, *, with_range: bool = True) -> str:
    if since["earliest"] == since["latest"]:
        return f"from {since['words']} on"
    return f"from about {since['words']} on" + f" (it began in {since['range_words']})" * with_range


def in_units(value: float, change: Data, kind: str | None, step: float) -> str:
    """A figure of this change, with the digits that it takes to show a `step`."""
    if change["kind"] == "share":
        return f"{value:.0%}"
    if kind == "date" and change["kind"] == "mean":
        return str(np.datetime64(round(value), "D"))
    digits = max(1 - int(np.floor(np.log10(abs(step) or 1))), 0)
    return f"{value:z,.{digits}f}" + " days" * (kind == "date")


def subject(change: Data, kind: str | None) -> str:
    """What the figures of this change are."""
    name = "the scores" if change["column"] is None else named(change["column"])
    if change["aspect"] == "missing":
        return f"the share of rows without {name}"
    if change["aspect"] == "unseen":
        examples = f", such as {listing(change['new_values'])}," if change["new_values"] else ""
        return f"the share of {name} with values that the run never saw{examples}"
    if change["kind"] == "share":
        return f"the share of {named(change['category'])} in {name}"
    if kind == "vector":
        name = f"{name}'s distance from the run's mean vector"
    return (
        f"the mean of {name}" if change["kind"] == "mean" else f"the spread of {name} around the run's median"
    )


def _of_change(data: Data, change: Data) -> str:
    kind = data["setup"]["kinds"].get(change["column"])
    moved, steady = _groups_to_tell(change["groups"])
    step = min(abs(one["after"] - one["before"]) for one in moved)

    def figure(group: Data, side: str) -> str:
        return in_units(group[side], change, kind, step)

    def whose(group: Data) -> str:
        return "" if group["name"] is None else f" for {named(group['name'])}"

    moves = [
        f"{'rose' if one['after'] > one['before'] else 'fell'} from {figure(one, 'before')} to "
        f"{figure(one, 'after')}{whose(one)}"
        for one in moved[:_MOST_GROUPS]
    ]
    more = [f"moved for {len(moved) - _MOST_GROUPS} more groups"] * (len(moved) > _MOST_GROUPS)
    is_told = any(limit["since"] == change["since"] for limit in data["limits"])
    since = when(change["since"], with_range=not is_told) if change["since"] else "since the run was made"
    sentence = f"{capitalized(since)}, {subject(change, kind)} {joined(moves + more)}."
    if len(steady) != 1:
        return sentence
    before, after = (figure(steady[0], side) for side in ("before", "after"))
    move = f"stayed at {after}" if before == after else f"went from {before} to {after}"
    return f"{sentence} It {move}{whose(steady[0])}."


def _groups_to_tell(groups: list[Data]) -> tuple[list[Data], list[Data]]:
    """Those that moved and those that did not, in the division that shows the change most clearly."""
    clearest = next((one for one in groups if one["changed"] and one["by"]), None)
    everyone = [one for one in groups if one["by"] is None and one["changed"]]
    if clearest is None:
        return everyone, []
    division = [one for one in groups if one["by"] == clearest["by"]]
    move = clearest["after"] - clearest["before"]
    # A small group that moved as far as the others is not singled out for its few rows.
    alike = [one for one in division if one["changed"] or (one["after"] - one["before"]) / move > 0.5]
    if len(alike) == len(division) > _MOST_GROUPS and everyone:
        return everyone, []
    return alike, [one for one in division if one not in alike]


def _of_drift(entry: Data) -> str:
    """For a drift that moved no mean, or a run that recorded none."""
    evidence = entry["evidence"]
    name = "The scores have" if entry["column"] is None else f"{named(entry['column'])} has"
    where = evidence["words"] if evidence["words"].startswith("rows ") else f"the rows of {evidence['words']}"
    if entry["aspect"] == "values":
        return f"{name} drifted: in {where}, {evidence['distance']:.0%} are not spread as in the run."
    if entry["aspect"] == "unseen":
        return f"{name} values that the run never saw, in {evidence['share']:.0%} of {where}."
    return (
        f"{name} no value in {evidence['share']:.0%} of {where}, against {entry['training_share']:.0%} in "
        "the run."
    )
