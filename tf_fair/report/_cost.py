"""What fairness costs, in people where the labels allow it."""

from collections.abc import Iterator

from tf_fair.report._headline import Data, baseline_title, chosen_cuts
from tf_fair.report._words import capitalized, joined, named

_PEOPLE = 1000


def what_it_costs(data: Data) -> Iterator[str]:
    rivals = {"baseline": f"the {baseline_title(data)}", "with_group": "a model that reads the group"}
    costs = [cost for rival, title in rivals.items() if data[rival] and (cost := _cost(data, rival, title))]
    yield from costs
    if data["missing_labels"] and (costs or data["missing_labels"]["differs_in"]):
        yield labelled_only(data["missing_labels"])


def labelled_only(missing: Data) -> str:
    rests = (
        f"figures of success and of mistakes leave out the {missing['rows']:,} "
        f"{'row' if missing['rows'] == 1 else 'rows'} without a label"
    )
    if not missing["differs_in"]:
        return f"{capitalized(rests)}. That assumes that they are like the rest."
    return (
        f"The labelled rows differ from the rest in {joined(missing['differs_in'])}, so the truth for "
        f"everyone can be far off: {rests}."
    )


def _cost(data: Data, rival: str, title: str) -> str | None:
    setup = data["setup"]
    cut = next(iter(chosen_cuts(data) or [cut for cut in data["cuts"] if cut["title"] == "top 10%"]), None)
    if cut and cut[rival] and cut[rival]["label_lead"] and not (setup["classifier"] or data["first_page"]):
        return cost_at_cut(setup, cut, rival, title)
    key = "accuracy" if setup["classifier"] else f"ndcg@{setup['k']}"
    own, other = data["metrics"][key], data[rival][key]
    if None in (own, other):
        return None
    if setup["classifier"]:
        return (
            f"Of every 1,000 decisions, {own * _PEOPLE:,.0f} are right: {_change(own, other)} with {title}."
        )
    if rival == "with_group" and data["baseline"] and data["baseline"][key] is not None:
        return f"With {title} they would hold {other:.1%}."
    return (
        f"The first {setup['k']:,} places hold {own:.1%} of the value that the best order would put there, "
        f"against {other:.1%} with {title}."
    )


def cost_at_cut(setup: Data, cut: Data, rival: str, title: str) -> str:
    own, other, label = cut["scores"]["selected_label"], cut[rival]["selected_label"], named(setup["label"])
    who = "selected" if cut["is_chosen"] and not setup["high_is_bad"] else f"with {cut['rule']}"
    if setup["label_kind"] != "binary":
        own, other = (f"{mean:,.0f}" if abs(mean) >= 1000 else f"{mean:.4g}" for mean in (own, other))
        return f"Those {who} average {own} in {label}, against {other} with {title}."
    fare = "have the outcome that the score warns of" if setup["high_is_bad"] else "succeed"
    low, high = (round(-bound * _PEOPLE) for bound in reversed(cut[rival]["label_lead"]))
    interval = f" (95% interval {_people(low)} to {_people(high)})" if low < high else ""
    change = f"{_change(own, other)} with {title}{interval}."
    if rival == "with_group" and cut["baseline"]:
        return f"Those {own * _PEOPLE:,.0f} are {change}"
    return (
        f"Of every 1,000 {who}, {own * _PEOPLE:,.0f} {fare} ({label} is {named(setup['positive'])}): {change}"
    )


def _change(own: float, other: float) -> str:
    people = round(own * _PEOPLE) - round(other * _PEOPLE)
    return f"{_people(people)} than" if people else "as many as"


def _people(change: int) -> str:
    return f"{abs(change):,} {'fewer' if change < 0 else 'more'}" if change else "as many"
