"""The first screen's last word: what to do next."""

from collections.abc import Iterator

from tf_fair.report._headline import Data, badge, chosen_cuts, flagged
from tf_fair.report._words import LOOK_REVERSED


def what_to_do(data: Data) -> Iterator[str]:
    budget, method = data["budget"], (data["model_card"] or {}).get("method")
    if any(warning.startswith(LOOK_REVERSED) for warning in data["warnings"]):
        yield "Check the direction of the score and of the label, and audit again."
    elif budget is not None and budget["collapsed"]:
        yield "Do not rely on these scores. First find some that predict the label better than chance does."
    elif budget is not None and budget["status"] == "not proven":
        yield " ".join(["Do not call these scores fair yet.", *budget["advice"]])
    elif budget is not None and not budget["met"]:
        yield " ".join(["Do not rely on these scores as they are.", *(budget["advice"] or [_way_out(data)])])
    elif limit := _limit_to_set(data):
        way_out = f" {_way_out(data)}" if flagged(data) and method is None else ""
        verb = "run" if method else "audit"
        yield f"To hold the ratio where you decide, and prove it, {verb} again with {limit}.{way_out}"
    elif budget is not None:
        unproven = [one for one in budget["limits"] if one["metric"] != "leakage" and not one.get("proven")]
        what = "it" if len(unproven) == len(budget["limits"]) else "the limits on the scores"
        proof = f" To prove {what} beyond these rows, add --confidence 0.95." if unproven else ""
        is_green = (badge(data) or [""])[0] == "met"
        first = "" if is_green else "Weigh these findings before you rely on the scores. "
        again = "check new rows with tf-fair monitor" if method else "audit again as they change"
        yield f"{first}The verdict holds for people like these, so keep this report and {again}.{proof}"


def _way_out(data: Data) -> str:
    method = (data["model_card"] or {}).get("method")
    if data["search"]:
        return "More trials, more rows or other inputs may give better ones."
    if method == "adjusted":
        return "More rows or other inputs may give a better correction."
    if method is not None:
        return "Run tf-fair tune to search for better ones."
    if data["setup"]["label"] is not None and not data["first_page"]:
        return "To search for fairer ones, run tf-fair alternatives on a table that also holds the inputs."
    if data["setup"]["scores_are_decisions"]:
        return "Decisions alone cannot be corrected. That needs the scores behind them, or the outcomes."
    return (
        "tf-fair adjust can correct them, by an estimate of each person's group. Check that you may use one."
    )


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
