"""How scores become decisions."""

import math
from dataclasses import dataclass
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from tf_fair._checks import check_count
from tf_fair.audit._population import Population
from tf_fair.data import spell_number
from tf_fair.errors import InputError
from tf_fair.metrics import MOST_CLASSES, as_numbers, chance_of_top, rank


@dataclass(frozen=True)
class Decisions:
    """What was decided for each row of a population.

    Attributes:
        rule: The rule in words. For two classes it completes "rows with ... get the positive decision".
        classes: The names of the classes.
        decided: Each row's class.
        chances: The chance that the row gets that class and not class 0; below 1 for ties at a top k.
        truths: Each row's true class, or -1 if it has none that compares with the decisions.
    """

    rule: str
    classes: tuple[str, ...]
    decided: np.ndarray
    chances: np.ndarray
    truths: np.ndarray

    @property
    def vary(self) -> bool:
        return bool(np.ptp(self.decided * self.chances) > 0)


def check_rule(threshold: float | None, top_k: int | None, has_decisions: bool) -> None:
    """Refuses settings that give no single rule."""
    if (threshold is not None) + (top_k is not None) + has_decisions > 1:
        raise InputError("Give only one of --threshold, --top-k and a classifier's own decisions.")
    if threshold is not None and not (isinstance(threshold, Real) and math.isfinite(threshold)):
        raise InputError(f"`threshold` must be a finite number, not {threshold!r}.")
    if top_k is not None:
        check_count("top_k", top_k)


def cut_scores(
    population: Population, scores: np.ndarray, threshold: float | None, top_k: int | None
) -> Decisions | None:
    """Decides by a threshold or a top k. Scores with just two values are taken as decisions already."""
    if top_k is not None:
        ranking, order = rank(scores, population.queries)
        chances = np.empty(len(scores))
        chances[order] = chance_of_top(ranking, top_k)
        rule = f"a place in the top {top_k:,}" + (" of their list" if population.query_count > 1 else "")
    else:
        if threshold is None:
            if np.ptp(scores) == 0 or not np.isin(scores, (scores.min(), scores.max())).all():
                return None
            threshold = float(scores.max())
        chances, rule = (scores >= threshold).astype(np.float64), f"a score of at least {threshold:.10g}"
    is_binary = population.label is not None and population.label.kind == "binary"
    truths = _as_indices(population.labels, np.arange(2 if is_binary else 0))
    return Decisions(rule, ("negative", "positive"), np.ones(len(scores), dtype=np.int64), chances, truths)


def given_decisions(population: Population, decisions: ArrayLike, name: str) -> Decisions:
    """Takes a classifier's own decisions, which are encoded like the labels."""
    decided, label = as_numbers(population.align(decisions, name), name), population.label
    if label is None:
        values = np.union1d(decided, [0, 1])
        names = tuple(map(spell_number, values))
    else:
        names = tuple(map(str, label.classes))
        by_index = label.kind == "binary" or any(isinstance(value, str) for value in label.classes)
        values = np.arange(len(names)) if by_index else np.array(label.classes)
    indices = _as_indices(decided, values)
    if (indices < 0).any() or (decided % 1).any() or len(values) > MOST_CLASSES:
        raise InputError(
            f"`{name}` must be classes, encoded as `Schema.targets` encodes the label, but they run from "
            f"{spell_number(decided.min())} to {spell_number(decided.max())} in "
            f"{len(np.unique(decided)):,} values."
        )
    rule = f"the predicted class {names[1]}" if len(names) == 2 else "the predicted class"
    return Decisions(rule, names, indices, np.ones(len(decided)), _as_indices(population.labels, values))


def _as_indices(values: np.ndarray, classes: np.ndarray) -> np.ndarray:
    return np.where(np.isin(values, classes), np.searchsorted(classes, values), -1)
