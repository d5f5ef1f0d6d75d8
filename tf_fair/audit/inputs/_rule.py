"""The rule, or the decisions, that an audit is given."""

import math
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from tf_fair.budgets._rule import Rule
from tf_fair.budgets._selection import Selection
from tf_fair.budgets.samples._decisions import Decisions
from tf_fair.budgets.samples._population import Population
from tf_fair.data._messages import spell_number
from tf_fair.errors import InputError
from tf_fair.metrics._arrays import as_numbers
from tf_fair.metrics._decisions import MOST_CLASSES


def check_rule(threshold: float | None, selection: Selection | None, has_decisions: bool) -> None:
    """Refuses settings that give no single rule."""
    if (threshold is not None) + (selection is not None) + has_decisions > 1:
        raise InputError(
            "Give only one of --threshold, --top-k, --top-share and a classifier's own decisions."
        )
    if threshold is not None and not (isinstance(threshold, Real) and math.isfinite(threshold)):
        raise InputError(f"`threshold` must be a finite number, not {threshold!r}.")


def threshold_rule(scores: np.ndarray, threshold: float | None, stored_as: np.dtype) -> Rule | None:
    """Without a threshold, scores with just two values are taken as decisions already."""
    if threshold is not None:
        return Rule.at(threshold, stored_as)
    has_two_values = np.ptp(scores) > 0 and np.isin(scores, (scores.min(), scores.max())).all()
    return Rule.at(float(scores.max())) if has_two_values else None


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
