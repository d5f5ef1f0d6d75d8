"""Reports from earlier releases, which lack some entries."""

from typing import Any


def completed(data: dict[str, Any]) -> dict[str, Any]:
    """Fills in what such a report lacks, for showing it. Its figures and sentences stay as they are."""
    absent: tuple[str, ...] = ("first_page", "position_bias", "with_group", "with_group_intervals", "remedy")
    absent += ("non_answers", "missing_labels", "strata", "estimates")
    data = {"cuts": [], "left_out": {}, "cautions": [], **dict.fromkeys(absent), **data}
    data["setup"] = (
        dict.fromkeys(("weight", "position", "propensity", "untested", "scores_are_decisions"))
        | data["setup"]
    )
    verdict = []
    if budget := data["budget"]:
        data["budget"], verdict = (
            {"status": "met" if budget["met"] else "missed"} | budget,
            [budget["verdict"]],
        )
    details = [sentence for sentence in data["summary"] if sentence not in verdict]
    data.setdefault("findings", {"verdict": verdict, "details": details})
    for table in data["impact"]:
        table.setdefault("harm", None)
        for row in table["groups"]:
            row.setdefault("false_negative_rate", complement(row["true_positive_rate"]))
            row.setdefault("baseline", None)
    return data


def complement(rate: dict[str, Any] | None) -> dict[str, Any] | None:
    """1 less a rate, with its interval."""
    if rate is None or rate["value"] is None:
        return rate
    return {
        "value": 1 - rate["value"],
        "interval": rate["interval"] and [1 - end for end in rate["interval"][::-1]],
    }
