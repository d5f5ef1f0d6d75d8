"""What a report opens with, picked out once for the sentences, the page and the terminal."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from tf_fair.report._words import FOUR_FIFTHS

Data = Mapping[str, Any]


class Comparison(NamedTuple):
    """A group's entry in a table of rates, beside that of the group it is compared with."""

    where: str
    table: Data
    own: Data
    highest: Data

    @property
    def ratio(self) -> float:
        return self.own["impact_ratio"]["value"]


def chosen_cuts(data: Data) -> list[Data]:
    """The cuts that the user named, and not those that stand in for them."""
    return [cut for cut in data["cuts"] if cut["is_chosen"]]


def leading_cut(data: Data) -> Data | None:
    """The worst of the user's cuts. Of those that stand in for them, the one that shows a gap most surely."""

    def ratio(cut: Data) -> float:
        found = cut["scores"]["impact_ratio"]
        return found["interval"][1] if found["interval"] and not cut["is_chosen"] else found["value"]

    cuts = [cut for cut in data["cuts"] if cut["scores"]["impact_ratio"]["value"] is not None]
    return min(cuts, key=lambda cut: (ratio(cut), cut["scores"]["impact_ratio"]["value"]), default=None)


def opening_cut(data: Data) -> Data | None:
    """The first page or the cut whose groups stand beside the opening sentences."""
    return data["first_page"] if data["first_page"] and lowest(data["first_page"]) else leading_cut(data)


def judged_comparisons(cut: Data) -> list[Comparison]:
    """Those that a cut's headline ratio rests on, lowest first."""
    judged = (one for one in _comparisons(cut) if one.table["is_held"] and one.own["is_judged"])
    return sorted(judged, key=lambda one: one.ratio)


def lowest(cut: Data) -> Comparison | None:
    return next(iter(judged_comparisons(cut)), None)


def lowest_flagged(data: Data) -> Comparison | None:
    """The lowest ratio under four fifths, in any table of any cut. One that its rows can show comes first."""
    cuts = [*filter(None, [data["first_page"]]), *data["cuts"]]
    if not cuts or (data["cuts"] and not chosen_cuts(data)):
        cuts.append(median_cut(data, "scoring" if data["cuts"] or not _selects(data) else "selection"))
    flagged = (one for cut in cuts for one in _comparisons(cut) if one.own["under_four_fifths"])
    return min(flagged, key=lambda one: (not one.own["is_judged"], one.ratio), default=None)


def median_cut(data: Data, kind: str = "scoring") -> Data:
    """The impact tables' scoring or selection rates in the form of a cut."""
    tables = [
        {
            "title": table["title"],
            "is_held": True,
            "groups": [
                {"name": row["name"], "rows": row["rows"], "is_judged": not row["too_small"], **row[kind]}
                for row in table["groups"]
            ],
        }
        for table in data["impact"]
    ]
    return {"title": "better half" if kind == "scoring" else "decisions", "scores": {"tables": tables}}


def badge(data: Data) -> tuple[str, str] | None:
    """The verdict's tone and text. It is green only if no ratio that the report leads with is low."""
    budget = data["budget"]
    if budget is None:
        return None
    if not budget["met"]:
        return "unsure" if budget["status"] == "not proven" else "missed", f"Budget {budget['status']}"
    if lowest_flagged(data):
        return "unsure", f"Budget {budget['status']}, but a ratio is under four fifths"
    if any(_is_past(group["value"], one) for one in budget["limits"] for group in _left_out(data, one)):
        return "unsure", f"Budget {budget['status']}, but a group too small to judge is past a limit"
    return "met", f"Budget {budget['status']}"


def _left_out(data: Data, limit: Data) -> list[Data]:
    return data["left_out"].get(limit["metric"], [])


def _is_past(value: float | None, limit: Data) -> bool:
    return value is None or (value < limit["limit"] if limit["at_least"] else value > limit["limit"])


def limits_of(data: Data, metric: str) -> list[float]:
    """The values that a metric's figures are held against, so that rounding does not carry one across."""
    limits = [one["limit"] for one in (data["budget"] or {}).get("limits", ()) if one["metric"] == metric]
    return [*limits, FOUR_FIFTHS] if metric.startswith(("impact_ratio", "exposure_ratio@")) else limits


def baseline_title(data: Data) -> str:
    """What the scores are set against. Of a report's data it reads only the `model_card`."""
    is_adjusted = (data["model_card"] or {}).get("method") == "adjusted"
    return "original scores" if is_adjusted else "unconstrained model"


def _selects(data: Data) -> bool:
    return data["impact"][0]["groups"][0]["selection"] is not None


def _comparisons(cut: Data) -> Iterator[Comparison]:
    for table in cut["scores"]["tables"]:
        for highest in (row for row in table["groups"] if row["is_reference"]):
            for own in table["groups"]:
                if own is not highest and own["impact_ratio"]["value"] is not None:
                    yield Comparison(cut["title"], table, own, highest)
