"""What a report opens with, picked out once for the sentences, the page and the terminal."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from tf_fair.report._words import FOUR_FIFTHS, named

Data = Mapping[str, Any]

_GRAVE_GAP = 0.1


class Comparison(NamedTuple):
    """A group's entry in a table of rates, beside that of the group it is compared with.

    `before` is the same group's entry under the baseline, if there is one. If `is_pooled`, the ratio is the
    cut's own, which is compared within strata or estimated, and not that of the two rates.
    """

    cut: Data
    table: Data
    own: Data
    highest: Data
    before: Data | None
    is_pooled: bool = False

    @property
    def ratio(self) -> float:
        return self.own["impact_ratio"]["value"]

    @property
    def at_most(self) -> float:
        return (self.own["impact_ratio"]["interval"] or [self.ratio])[-1]

    @property
    def ratio_before(self) -> float | None:
        return self.before["impact_ratio"]["value"] if self.before else None

    @property
    def has_worsened(self) -> bool:
        return self.ratio_before is not None and self.at_most < self.ratio_before

    @property
    def people(self) -> float:
        """The fewest that the group is short of the highest rate. It grows with a gap's size and sureness."""
        return max(1 - self.at_most, 0) * self.highest["rate"]["value"] * self.own["rows"]


def chosen_cuts(data: Data) -> list[Data]:
    """The cuts that the user named, and not those that stand in for them."""
    return [cut for cut in data["cuts"] if cut["is_chosen"]]


def leading_cut(data: Data) -> Data | None:
    """The worst of the user's cuts. Of those that stand in for them, the one that shows a gap most surely."""

    def ratio(cut: Data) -> float:
        found = cut["scores"]["impact_ratio"]
        return found["interval"][1] if found["interval"] and not cut["is_chosen"] else found["value"]

    cuts = [
        cut for cut in chosen_cuts(data) or data["cuts"] if cut["scores"]["impact_ratio"]["value"] is not None
    ]
    return min(cuts, key=lambda cut: (ratio(cut), cut["scores"]["impact_ratio"]["value"]), default=None)


def table_title(data: Data, cut: Data, table: Data) -> str:
    basis = " over all rows" * bool(data["setup"].get("within")) + ", weighted estimate" * bool(
        data["estimates"]
    )
    return f"{cut['title']}, by {table['title']}{basis}"


def opening_cut(data: Data) -> Data | None:
    """The first page or the cut whose groups stand beside the opening sentences."""
    return data["first_page"] if data["first_page"] and lowest(data["first_page"]) else leading_cut(data)


def other_cuts(data: Data) -> list[Data]:
    """Those whose ratios stand beside the opening sentences: all but a chosen one that these are about."""
    opening = opening_cut(data)
    return [cut for cut in data["cuts"] if not cut["is_chosen"] or cut is not opening]


def judged_comparisons(cut: Data) -> list[Comparison]:
    """Those that a cut's headline ratio rests on, lowest first."""
    judged = (one for one in _comparisons(cut) if one.table["is_held"] and one.own["is_judged"])
    return sorted(judged, key=lambda one: one.ratio)


def lowest(cut: Data) -> Comparison | None:
    return next(iter(judged_comparisons(cut)), None)


def pooled(cut: Data) -> Comparison | None:
    """The cut's own ratio, if strata or estimated groups make it another than those of its tables."""
    found, earlier = cut["scores"], cut["baseline"]
    if not (pair := found.get("between")):
        return None
    table = next(table for table in found["tables"] if table["title"] == pair["title"])
    rows = {row["name"]: row for row in table["groups"]}
    own = rows[pair["behind"]] | {key: found[key] for key in ("impact_ratio", "under_four_fifths")}
    return Comparison(cut, table, own, rows[pair["ahead"]], earlier, is_pooled=True)


def behind(found: Data) -> str | None:
    """The group that a scorer's ratio at some cut is flagged for, if it is."""
    cut = {"scores": found, "baseline": None}
    worst = (pooled(cut) or lowest(cut)) if found["under_four_fifths"] else None
    return worst.own["name"] if worst else None


def gravest(cut: Data) -> Comparison | None:
    """Of the ratios under four fifths, the one that surely costs the most people. Otherwise the lowest."""
    return pooled(cut) or max(
        judged_comparisons(cut), key=lambda one: one.own["under_four_fifths"] * one.people, default=None
    )


def every_cut(data: Data) -> list[Data]:
    """All that the page has tables of rates for. A stratum counts if it is surely under the limit."""
    cuts = [*filter(None, [data["first_page"]]), *data["cuts"]]
    if _selects(data) and not data["cuts"]:
        cuts.append(median_cut(data, "selection"))
    if strata := data["strata"]:
        cuts += [stratum_cut(strata, one) for one in strata["strata"] if one["is_surely_under"]]
    return cuts if data["setup"]["scores_are_decisions"] else [*cuts, median_cut(data)]


def stratum_cut(strata: Data, stratum: Data) -> Data:
    """A stratum's tables in the form of a cut."""
    title = f"{strata['column']} {named(stratum['name'])}"
    return {"title": title, "is_chosen": True, "is_stratum": True, "scores": stratum, "baseline": None}


def flagged(data: Data) -> list[Comparison]:
    """Every ratio that the page marks as under four fifths: the user's own cuts first, and the gravest."""
    found = (one for cut in every_cut(data) for one in (pooled(cut), *_comparisons(cut)))
    return sorted(
        (one for one in found if one and one.own["under_four_fifths"]),
        key=lambda one: (not one.cut.get("is_chosen", True), not one.is_pooled, -one.people, one.ratio),
    )


def leading_harm(data: Data) -> tuple[Data, Data, Data] | None:
    """The gravest `harm` of the impact tables, with the rows of the group that is worse off and the other."""
    tables = [table for table in data["impact"] if table["harm"]]
    if not tables:
        return None
    table = max(tables, key=lambda one: (bool(one["harm"]["has_widened"]), one["harm"]["people"]))
    rows, harm = {row["name"]: row for row in table["groups"]}, table["harm"]
    return harm, rows[harm["worse"]], rows[harm["better"]]


def entries(table: Data, kind: str) -> list[Data]:
    """An impact table's `scoring` or `selection` rates, as a cut's table holds them."""
    return [
        {
            "name": row["name"],
            "rows": row["rows"],
            "is_judged": not row["too_small"],
            "too_small": row["too_small"],
        }
        | row[kind]
        for row in table["groups"]
    ]


def median_cut(data: Data, kind: str = "scoring") -> Data:
    """The impact tables' scoring or selection rates in the form of a cut."""
    tables = [
        {"title": one["title"], "is_held": True, "groups": entries(one, kind)} for one in data["impact"]
    ]
    title = "better half" if kind == "scoring" else "decisions"
    return {"title": title, "is_chosen": kind != "scoring", "scores": {"tables": tables}, "baseline": None}


def badge(data: Data) -> tuple[str, str] | None:
    """The verdict's tone and text. It is green only if the page shows nothing that speaks against it."""
    budget = data["budget"]
    if budget is None:
        return None
    text = f"Budget {budget['status']}"
    if not budget["met"]:
        return "unsure" if budget["status"] == "not proven" else "missed", text
    doubt = next(_doubts(data), None)
    return ("unsure", f"{text}, but {doubt}") if doubt else ("met", text)


def _doubts(data: Data) -> Iterator[str]:
    low, limits = flagged(data), data["budget"]["limits"]
    reversals = [one for one in data.get("reversals", ()) if one["hides_a_gap"]]
    yield from (f"not within {one['column']}" for one in reversals if not one["is_input"])
    if data.get("repeats"):
        yield "rows repeat"
    if low and low[0].cut.get("is_chosen", True):
        yield "a ratio is under four fifths"
    if any(_is_past(group["value"], one) for one in limits for group in _left_out(data, one)):
        yield "a group too small to judge is past a limit"
    if (probed := data["leakage"]["representation"]) and any(
        probed["auc"] > limit for limit in limits_of(data, "leakage")
    ):
        yield "a small probe is past the limit on leakage"
    for harm in (table["harm"] for table in data["impact"] if table["harm"]):
        if harm["gap"] >= _GRAVE_GAP and harm["has_widened"] is not False:
            yield "one group bears more of the mistakes"
    if low:
        yield "a ratio at another depth is under four fifths"
    yield from (f"not within {one['column']}" for one in reversals)


def _left_out(data: Data, limit: Data) -> list[Data]:
    return data["left_out"].get(limit["metric"], [])


def _is_past(value: float | None, limit: Data) -> bool:
    return value is None or (value < limit["limit"] if limit["at_least"] else value > limit["limit"])


def is_limited(data: Data, metric: str) -> bool:
    return any(one["metric"] == metric for one in (data["budget"] or {}).get("limits", ()))


def limits_of(data: Data, metric: str) -> list[float]:
    """The values that a metric's figures are held against, so that rounding does not carry one across."""
    limits = [one["limit"] for one in (data["budget"] or {}).get("limits", ()) if one["metric"] == metric]
    return [*limits, FOUR_FIFTHS] if metric.startswith(("impact_ratio", "exposure_ratio@")) else limits


def pooling(data: Data) -> str:
    """How a pooled ratio comes about."""
    ways = [f"within each {named(data['setup']['within'])}"] if data["setup"].get("within") else []
    return ", ".join([*ways, *(["by the worst estimate"] if data["estimates"] else [])])


def own_title(data: Data) -> str:
    return "this model" if data["baseline"] else "these scores"


def baseline_title(data: Data) -> str:
    """What the scores are set against. Of a report's data it reads only the `model_card`."""
    if "incumbent" in (data["model_card"] or {}):
        return "incumbent"
    is_adjusted = (data["model_card"] or {}).get("method") == "adjusted"
    return "original scores" if is_adjusted else "unconstrained model"


def _selects(data: Data) -> bool:
    return data["impact"][0]["groups"][0]["selection"] is not None


def _comparisons(cut: Data) -> Iterator[Comparison]:
    for index, table in enumerate(cut["scores"]["tables"]):
        earlier = cut["baseline"]["tables"][index]["groups"] if cut["baseline"] else None
        for highest in (row for row in table["groups"] if row["is_reference"]):
            for place, own in enumerate(table["groups"]):
                if own is not highest and own["impact_ratio"]["value"] is not None:
                    yield Comparison(cut, table, own, highest, earlier[place] if earlier else None)
