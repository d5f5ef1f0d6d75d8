"""The first screen's last word: what to do next."""

from collections.abc import Iterator

from tf_fair.report._headline import Data, badge, chosen_cuts, flagged
from tf_fair.report._words import LOOK_REVERSED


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
        low, command = flagged(data), "train" if is_ours else "audit"
        fix = " To correct these scores, run tf-fair adjust." if low and not is_ours else ""
        yield f"To hold the ratio where you decide, and prove it, {command} with {limit}.{fix}"
    elif budget is not None:
        proof = "" if budget["proven"] else " To prove it beyond these rows, add --confidence 0.95."
        is_green = (badge(data) or [""])[0] == "met"
        first = "" if is_green else "Weigh the findings above before you rely on these scores. "
        again = "check new rows with tf-fair monitor" if is_ours else "audit again as they change"
        yield f"{first}The verdict holds for people like these, so keep this report and {again}.{proof}"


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
