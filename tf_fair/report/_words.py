"""How metrics and numbers are written for people."""

from collections.abc import Sequence
from typing import NamedTuple


class MetricWords(NamedTuple):
    title: str
    meaning: str


_METRICS = {
    "ndcg": MetricWords("nDCG", "How much of the best possible gain the top places hold. 1 is best."),
    "auc": MetricWords("AUC", "How often the row with the higher label scores higher. 1 is best."),
    "accuracy": MetricWords("accuracy", "How often the decision is right. 1 is best."),
    "rnd": MetricWords("rND", "How far the top drifts from the make-up of the list. 0 is even."),
    "gpa": MetricWords("GPA", "How much more often ranking errors fall on one group. 0 is even."),
    "exposure_ratio": MetricWords("exposure ratio", "The least seen group against the most seen. 1 is even."),
    "ndkl": MetricWords("NDKL", "Drift from the list's make-up, all groups at once. 0 is even."),
    "statistical_parity": MetricWords(
        "parity gap", "The widest gap in how often groups get a decision. 0 is even."
    ),
    "equalized_odds": MetricWords("equalised odds gap", "The widest gap in groups' error rates. 0 is even."),
    "certified_parity_gap": MetricWords(
        "certified parity gap", "A 95% upper bound on the parity gap of any model built on the codes."
    ),
}


def metric_words(key: str) -> MetricWords:
    """The words for a key such as `rnd` or `ndcg@500`. An unknown key stands for itself."""
    name, at, depth = key.partition("@")
    words = _METRICS.get(name, MetricWords(name, ""))
    return words._replace(title=words.title + at + depth)


def number(value: float | None, digits: int = 3) -> str:
    return "undefined" if value is None else f"{value:.{digits}f}"


def with_interval(value: float | None, interval: Sequence[float] | None, digits: int = 3) -> str:
    if interval is None:
        return number(value, digits)
    low, high = (number(bound, digits) for bound in interval)
    return f"{number(value, digits)} (95% interval {low} to {high})"


def capitalized(text: str) -> str:
    """Starts a sentence, without spoiling names such as rND."""
    return text if text[1:2].isupper() else text[:1].upper() + text[1:]


def joined(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


FEWEST_ROWS_TO_JUDGE = 30
