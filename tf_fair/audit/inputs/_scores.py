"""Reads the audited scores, and says what follows from the rows that have none."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal, get_args

import numpy as np
import pandas as pd

from tf_fair.budgets import Budget, Sample
from tf_fair.budgets._proof import ROUNDING
from tf_fair.budgets.samples._decisions import Decisions
from tf_fair.budgets.samples._population import Partition, Population
from tf_fair.data._messages import listing, notify, quote
from tf_fair.data.cells._distinct import Distinct, match_texts, spelling_of
from tf_fair.data.schema._polarity import as_scores
from tf_fair.data.schema._task import Value
from tf_fair.errors import InputError

Unscored = Literal["passed-over", "selected", "left-out"]


def read_scores(column: pd.Series, selected: Sequence[Value]) -> np.ndarray:
    """float64, and NaN where missing. With `selected`, 1 for those codes and 0 for the others."""
    if not selected:
        return as_scores(column)
    cells = Distinct.of(column).ignoring_case()
    found = match_texts(list(map(spelling_of, selected)), cells.texts)
    if absent := [code for code, index in zip(selected, found, strict=True) if index < 0]:
        message = f"--selected {listing(absent)} does not occur in {quote(column.name)}."
        if len(absent) == len(selected):
            raise InputError(f"{message} Choose from {listing(cells.texts)}.")
        notify(f"{message} It holds {listing(cells.texts)}.")
    return cells.per_row(np.isin(np.arange(len(cells.texts)), found), np.nan)


def fill_unscored(scores: np.ndarray, unscored: Unscored | None, threshold: float | None) -> np.ndarray:
    """Puts the rows without a score last or first, if the user says that they went that way."""
    if unscored not in (None, *get_args(Unscored)):
        raise InputError(f"--unscored takes one of {listing(get_args(Unscored))}, not {quote(unscored)}.")
    if unscored not in ("passed-over", "selected"):
        return scores
    known = np.unique(scores[~np.isnan(scores)])
    # Two values are decisions already, and a third would turn them into a ranking.
    are_decisions = threshold is None and len(known) == 2
    ends = known if are_decisions else _beyond(np.append(known, [] if threshold is None else threshold))
    return np.where(np.isnan(scores), ends[int(unscored == "selected")], scores)


def doubt_from_unscored(
    budget: Budget, sample: Sample, everyone: Population, scores: np.ndarray
) -> str | None:
    """Why `sample`, which has only the scored rows of `everyone`, proves nothing. None if it does even so.

    Args:
        budget: What is to be proven.
        sample: The scored rows with their decisions, which stay as they are.
        everyone: All rows.
        scores: Theirs, NaN where missing.
    """
    is_unscored, (last, first) = np.isnan(scores), _beyond(sample.scores)
    for partition in everyone.held:
        for story, is_lifted in _extremes(partition):
            filled = np.where(is_unscored, np.where(is_lifted, first, last), scores)
            cuts = [_extended(cut, everyone, is_unscored, is_lifted) for cut in sample.cuts]
            whole = Sample.of(everyone, filled, k=sample.k).deciding(*cuts)
            for limit, value in budget.rules.items():
                figure = limit.measure(whole, [partition])
                if not limit.excess(figure.at_worst(budget.proof_confidence), value) <= ROUNDING:
                    return (
                        f"{is_unscored.sum():,} rows have no score, and a proof must hold whichever way they "
                        f"went. If {story}, the {limit.title} would be {figure.value:.2f}. Say what became "
                        "of them with --unscored passed-over, selected or left-out."
                    )
    return None


def _beyond(scores: np.ndarray) -> np.ndarray:
    """A score just under all of these, and one just over."""
    step = max(np.ptp(scores) / 100, np.abs(scores).max() * 1e-6) or 1.0
    return np.array([scores.min() - step, scores.max() + step])


def _extremes(partition: Partition) -> Iterator[tuple[str, np.ndarray]]:
    """The ways of the unscored that widen some gap the most, each with the rows that it puts first."""
    yield "all were passed over", np.zeros(len(partition.codes), bool)
    for group, name in enumerate(partition.names):
        is_member = partition.codes == group
        if partition.probabilities is not None:
            is_member = partition.probabilities[:, group] > partition.probabilities[:, group].mean()
        yield f"those of {quote(name)} were passed over and the others selected", ~is_member
        if len(partition.names) > 2:
            yield f"those of {quote(name)} were selected and the others passed over", is_member


def _extended(
    cut: Decisions, everyone: Population, is_unscored: np.ndarray, is_lifted: np.ndarray
) -> Decisions:
    decided, chances = np.full(len(is_lifted), len(cut.classes) - 1), is_lifted.astype(np.float64)
    truths = everyone.yes_or_no.copy()
    decided[~is_unscored], chances[~is_unscored], truths[~is_unscored] = cut.decided, cut.chances, cut.truths
    return replace(cut, decided=decided, chances=chances, truths=truths, baseline=None)
