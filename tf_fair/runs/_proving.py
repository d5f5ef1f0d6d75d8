"""How many rows a run's proof needs, and the choice of its final shifts on them."""

import math

import numpy as np
import pandas as pd

from tf_fair.audit.inputs._population import Audited, read_population
from tf_fair.audit.inputs._rule import given_decisions
from tf_fair.budgets import Budget, Sample
from tf_fair.budgets._proof import errors_to_spare, is_proven, least_proven_strength, rows_needed
from tf_fair.budgets._rule import Rule
from tf_fair.budgets._selection import Selection
from tf_fair.budgets.solver._problem import TOO_BLIND
from tf_fair.data import Task
from tf_fair.data._messages import notify, quote
from tf_fair.data._names import get_column
from tf_fair.data.cells._missing import blank_table
from tf_fair.data.schema._targets import encode_queries
from tf_fair.models import FairModel, QuantizedRanker
from tf_fair.models._budgeted import BudgetedModel
from tf_fair.runs._parts import USUAL_SHARE, Parts, as_far_as_in

_LARGEST_SHARE = 0.4
# The proof is sized for a model that uses this share of what each limit allows.
_SHARE_OF_LIMIT = 0.25
_HOPELESS = 3.0
_MOST_SOLVED_ROWS, _MOST_CHECKED_ROWS = 200_000, 30_000


def held_out_share(
    frame: pd.DataFrame, task: Task, budget: Budget, selection: Selection | None, k: int
) -> float:
    """The share of the rows that a proof needs. Says so if no model is likely to be proven."""
    if selection is not None and task.query is None:
        selection = Selection(selection.as_shares(len(frame)))
    lottery = np.random.default_rng(0).random(len(frame))
    sample = Sample.of(_population(frame, task, budget), lottery, k=k, resamples=30)
    # A classifier's own rate is not known yet. That of the positive label stands in for it.
    positive = float(np.clip(np.mean(sample.population.yes_or_no == 1), 0.05, 0.5))
    sample = Rule(selection or Selection((positive,))).cut(sample)
    usual, least = (rows_needed(budget, sample, share_of_limit=share) for share in (_SHARE_OF_LIMIT, 0))
    if usual is None or least is None:
        return USUAL_SHARE
    if least.rows > _LARGEST_SHARE * len(frame):
        needed = f"about {least.rows:,.0f}" if math.isfinite(least.rows) else "any number of"
        notify(
            f"A proof is unlikely: the group {quote(least.group)} is so small that even a model which treats "
            f"all groups alike would need {needed} held-out rows, and at most "
            f"{_LARGEST_SHARE * len(frame):,.0f} are held out. What would help: more rows, with or without a "
            "label, merging small groups, --separately, a larger share selected, or a looser limit."
        )
    if least.rows > _HOPELESS * _LARGEST_SHARE * len(frame):
        return USUAL_SHARE  # The rows are then of more use to training.
    return round(float(np.clip(usual.rows / len(frame), USUAL_SHARE, _LARGEST_SHARE)), 2)


def prove(model: FairModel, parts: Parts, budget: Budget) -> list[str]:
    """Sets the final shifts and thresholds, and returns advice for the case that the budget does not hold.

    The shifts are solved for on every row that is not held out. The held-out rows only choose their strength.
    """
    seen = seen_rows(parts, _MOST_SOLVED_ROWS if budget.needs_proof else _MOST_CHECKED_ROWS)
    if not isinstance(model, BudgetedModel) or isinstance(model, QuantizedRanker) or model.adjustment is None:
        return [
            f"`{model.method}` is judged by the budget but does not solve for it. Try `--method constrained`."
        ]
    adjustment, problem = model.adjustment, model.problem(seen)
    if not budget.needs_proof:
        return [
            "Train again with a higher `margin`, or with --confidence 0.95, and judge it on new rows."
            if problem.is_kept_by(adjustment.read()) or model.use_group
            else TOO_BLIND
        ]

    gaps = sum(len(partition.names) - 1 for partition in problem.population.held)
    spare = errors_to_spare(budget.proof_confidence, len(seen), len(parts.test), gaps)
    solution = problem.solve(spare=spare, start=adjustment.read())
    population = _population(parts.test, model.schema.task, budget, model)

    def passes(strength: float) -> bool:
        adjustment.write(shifts := solution.shifts.scaled(strength))
        if len(model.thresholds):
            model.set_thresholds(seen)
        if strength < 1 and not problem.is_kept_by(shifts):
            return False  # Held-out rows that pass here would most likely be lucky.
        scores = model.predict(parts.test)[population.usable].astype(np.float64)
        sample = Sample.of(population, scores, k=model.k, seed=model.seed).as_served()
        if model.is_classifier:
            classes = model.schema.label.encode(model.predict_labels(parts.test))
            sample = sample.deciding(given_decisions(population, classes, "decisions"))
        elif model.selection is not None:
            sample = Rule.stored(model.selection, model.thresholds).cut(sample)
        return is_proven(budget, sample)

    passes(least_proven_strength(passes))  # Leaves the model at that strength.
    return [TOO_BLIND] * (solution.is_too_blind and not model.use_group)


def seen_rows(parts: Parts, most: int) -> pd.DataFrame:
    """The rows that are not held out, or about `most` of them in whole queries."""
    rows = parts.seen
    query = parts.schema.task.query
    if len(rows) <= most:
        return rows
    units = np.arange(len(rows)) if query is None else encode_queries(get_column(rows, query))
    turns = np.random.default_rng(0).permutation(units.max() + 1)[units]
    return rows[turns <= np.partition(turns, most)[most]]


def _population(frame: pd.DataFrame, task: Task, budget: Budget, model: FairModel | None = None) -> Audited:
    """The rows as the audit will read them, so that its verdict is that of the last test."""
    score, task = "score" + "'" * max(len(str(name)) for name in frame.columns), as_far_as_in(frame, task)
    roles = ["sensitive", "label", "query", "weight", "protected", "positive", "high_is_bad"]
    roles += [] if model is None else ["position", "propensity"]
    return read_population(
        blank_table(frame, task.missing).assign(**{score: 0.0}),
        score=score,
        **{name: getattr(task, name) for name in roles},
        separately=budget.separately,
        schema=None if model is None else model.schema,
        position_bias=None if model is None or not task.position else model.position_bias,
    )
