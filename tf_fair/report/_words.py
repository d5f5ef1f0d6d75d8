"""How metrics and numbers are written for people."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tf_fair.budgets import LIMITS

FOUR_FIFTHS = 0.8
LOOK_REVERSED = "The scores look reversed"
SELECTED_IS_ADVERSE = (
    'A high score harms the person here, so "selected" means picked for the adverse decision, such as being '
    "declined. The others are spared."
)


class MetricWords(NamedTuple):
    title: str
    meaning: str


_METRICS = {
    "ndcg": MetricWords("nDCG", "How much of the best possible gain the top places hold. 1 is best."),
    "auc": MetricWords("AUC", "How often the row with the higher label scores higher. 1 is best."),
    "accuracy": MetricWords("accuracy", "How often the decision is right. 1 is best."),
    "selected_label": MetricWords(
        "mean label of the selected", "How well those selected do. Higher is better."
    ),
    "exposure_ratio": MetricWords(
        "exposure ratio", "The least seen group against the most seen, over whole lists. 1 is even."
    ),
    "ndkl": MetricWords("NDKL", "Drift from the list's make-up, all groups at once. 0 is even."),
    "leakage": MetricWords(
        "leakage", "The AUC of the strongest fresh probe of a group, on the representation. 0.5 is a guess."
    ),
    "certified_parity_gap": MetricWords(
        "certified parity gap", "A 95% upper bound on the parity gap of any model built on the codes."
    ),
}


def metric_words(key: str) -> MetricWords:
    """The words for a key such as `rnd` or `ndcg@500`. An unknown key stands for itself."""
    name, at, depth = key.partition("@")
    limited = {limit.metric: MetricWords(limit.title, limit.meaning) for limit in LIMITS}
    words = _METRICS.get(key) or limited.get(name) or _METRICS.get(name, MetricWords(name, ""))
    return words._replace(title=words.title + at + depth)


def number(value: float | None, digits: int = 3) -> str:
    return "undefined" if value is None else f"{value:.{digits}f}"


def beside(value: float | None, *limits: float, digits: int = 3) -> str:
    """A figure with enough digits that rounding never takes it onto a limit, or across one."""

    def sides(figure: float) -> list[int]:
        return [(figure > limit + 1e-12) - (figure < limit - 1e-12) for limit in limits]

    while value is not None and digits < 12 and sides(float(number(value, digits))) != sides(float(value)):
        digits += 1
    return number(value, digits)


def with_interval(
    value: float | None, interval: Sequence[float] | None, digits: int = 3, limits: Sequence[float] = ()
) -> str:
    figure = beside(value, *limits, digits=digits)
    if interval is None:
        return figure
    low, high = (number(bound, digits) for bound in interval)
    return f"{figure} (95% interval {low} to {high})"


def limit_words(key: str, limit: float, at_least: bool) -> str:
    """Such as `impact ratio at least 0.8`."""
    return f"{metric_words(key).title} at {'least' if at_least else 'most'} {limit:g}"


def change_words(before: float | None, after: float, title: str, *limits: float, digits: int = 3) -> str:
    """What follows a figure, such as `, up from 0.36 with the original scores`. Empty without a `before`."""
    if before is None:
        return ""
    was = beside(before, *limits, digits=digits)
    if was == beside(after, *limits, digits=digits):
        return f", as with the {title}"
    return f", {'up' if after > before else 'down'} from {was} with the {title}"


def chance(p: float) -> str:
    """A p-value, which rounding never takes across 0.05."""
    return "under 0.0001" if p < 1e-4 else beside(p, 0.05, digits=4)


def counted(value: float) -> str:
    """A number of rows, which ties and weights can make a fraction."""
    return f"{value:,.1f}".removesuffix(".0")


def named(name: object) -> str:
    """A user's name for something, whole and on one line."""
    return '"' + "".join(char if char.isprintable() else " " for char in str(name)) + '"'


def left_out_words(left_out: Sequence[Mapping[str, Any]], limits: Sequence[float]) -> str:
    """Names the groups that a figure passes over, each with its own figure."""
    groups = [
        f"{' against '.join(named(name) for name in (one['name'], one.get('against')) if name is not None)} "
        f"({beside(one['value'], *limits, digits=2)}, on {one['rows']:,} "
        f"{'row' if one['rows'] == 1 else 'rows'})"
        for one in left_out
    ]
    return f"That leaves out {joined(groups, most=20)}: too few to show a gap or rule one out." * bool(groups)


def capitalized(text: str) -> str:
    """Starts a sentence, without spoiling names such as rND."""
    return text if text[1:2].isupper() else text[:1].upper() + text[1:]


def joined(parts: Sequence[str], most: int | None = None) -> str:
    if most is not None and len(parts) > most:
        parts = [*parts[:most], f"{len(parts) - most:,} more"]
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))
