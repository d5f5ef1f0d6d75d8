"""How many rows a run's proof needs, and the choice of its final model on them."""

import dataclasses
import functools
import math

import numpy as np
import pandas as pd

from tf_fair.audit.inputs._rule import given_decisions
from tf_fair.budgets import Budget, Sample
from tf_fair.budgets._proof import Candidates, Scored, is_proven
from tf_fair.budgets._rows_needed import even_scores, rows_needed
from tf_fair.budgets._rule import Rule
from tf_fair.budgets._selection import Selection
from tf_fair.budgets.samples._decisions import Decisions
from tf_fair.budgets.samples._population import Population
from tf_fair.budgets.samples._reading import read_population
from tf_fair.data import Task
from tf_fair.data._messages import notify, quote
from tf_fair.data._names import get_column
from tf_fair.data.cells._missing import blank
from tf_fair.data.cells._values import to_scores
from tf_fair.models import FairModel
from tf_fair.runs._parts import USUAL_SHARE, Parts, as_far_as_in
from tf_fair.runs._plan import Plan
from tf_fair.runs.remedies._remedy import Path

_LARGEST_SHARE = 0.4
# The proof is sized for a model that uses this share of what each limit allows.
_SHARE_OF_LIMIT = 0.25
_HOPELESS = 3.0
# Testing a path from both ends takes about this share of the rows that one fixed, even scorer would.
_GAIN_OF_A_PATH = 0.75
_MOST_CHECKED_ROWS = 30_000
_NEGLIGIBLE_TIE = 0.01  # Of those selected.
_NEAR_MISS = (
    "The same rows chose this model among others, which takes a somewhat stricter bound than one model alone "
    "would, and it falls just short of that. More rows would help."
)


def can_prove_on_all_rows(frame: pd.DataFrame, plan: Plan) -> bool:
    """Whether `adjust --use-group` only cuts each of two groups at an order statistic of its own scores.

    Whatever the scores, the rates above such cuts have Beta distributions, which are those of the bounds. So
    no row need be held out.
    """
    budget, selection, task = plan.budget, plan.selection, plan.task
    if not (budget and selection and plan.settings.get("use_group")) or len(selection.titles) > 1:
        return False
    people = _population(frame, task, budget)
    scores = to_scores(blank(get_column(frame, plan.settings["score"]), task.missing))
    largest_tie = np.unique(scores, return_counts=True)[1].max()
    return bool(
        set(budget.limits) <= {"impact_ratio", "statistical_parity"}
        and not any((task.query, task.weight, task.person, task.count, task.within, task.group_probability))
        and len(people.groups.names) == 2
        and not (people.columns or people.groups.sizes[-1])
        and largest_tie <= max(_NEGLIGIBLE_TIE * selection.as_shares(len(frame))[0] * len(frame), 1)
    )


def held_out_share(frame: pd.DataFrame, plan: Plan, *, may_use_all: bool = False) -> float:
    """The share of the rows that a proof needs, which is 1 if all must do both jobs.

    Says so if no model is likely to be proven.
    """
    task, budget, selection = plan.task, plan.budget, plan.selection
    if budget is None or not budget.needs_proof:
        return USUAL_SHARE
    if selection is not None and task.query is None:
        selection = selection.among(len(frame))
    people = _population(frame, task, budget)
    sample = Sample.of(people, even_scores(people), k=plan.k, resamples=30)
    # A classifier's own rate is not known yet. That of the positive label stands in for it.
    positive = float(np.clip(np.mean(sample.population.yes_or_no == 1), 0.05, 0.5))
    sample = Rule(selection or Selection((positive,))).cut(sample)
    usual, least = (rows_needed(budget, sample, share_of_limit=share) for share in (_SHARE_OF_LIMIT, 0))
    if usual is None or least is None:
        return USUAL_SHARE
    rows, most = len(people.labels), _LARGEST_SHARE
    if may_use_all and usual.rows > most * rows and can_prove_on_all_rows(frame, plan):
        most = 1.0
    if _GAIN_OF_A_PATH * least.rows > most * rows:
        needed = (
            f"{_GAIN_OF_A_PATH * least.rows:,.0f} to {least.rows:,.0f}"
            if math.isfinite(least.rows)
            else "any number of"
        )
        larger = "a larger --top-k" if plan.selection and plan.selection.top_k else "a larger share selected"
        more = (
            ""
            if plan.selection and plan.selection.top_k and not task.query
            else "more rows, with or without a label, "
        )
        notify(
            f"A proof is unlikely: for this limit, so few of {quote(least.group)} are selected that a model "
            f"which treats all groups alike would need {needed} held-out rows, and at most "
            f"{most * rows:,.0f} are held out. What would help: {more}{larger}, merging small groups, "
            "--min-group-share, --separately, or a looser limit."
        )
    if least.rows > _HOPELESS * most * rows:
        return USUAL_SHARE  # The rows are then of more use to training.
    return most if most == 1 else round(float(np.clip(usual.rows / rows, USUAL_SHARE, most)), 2)


def settle_on(path: Path, parts: Parts, budget: Budget) -> str | None:
    """Moves the model to the step that is shipped. Returns any reason why its own bounds are no proof.

    The audit then judges the stored model's own scores, as the last check.
    """
    model = path.model
    if path.length == 1 and not parts.is_all_held_out:
        path.move(0)
        if len(model.thresholds):
            model.set_thresholds(parts.seen)
        return None
    seen = parts.seen_sample() if budget.needs_proof else parts.seen_sample(_MOST_CHECKED_ROWS)
    candidates = candidates_of(path, seen, budget)
    if not budget.needs_proof:
        ship(path, candidates, candidates.choose())
        return None
    held_out = candidates.seen if parts.is_all_held_out else scored(path, parts.test, budget)
    step, is_shown = candidates.prove(held_out)
    # A little laxer than the audit, so that rounding cannot let its verdict pass where this one fails.
    laxer = dataclasses.replace(budget, confidence=max(1 - 1.2 * (1 - budget.proof_confidence), 0.5))
    is_near_miss = not is_shown and is_proven(laxer, candidates.sample(step, held_out, candidates.resamples))
    ship(path, candidates, step)
    return _NEAR_MISS if is_near_miss else None


def candidates_of(
    path: Path, seen: pd.DataFrame, budget: Budget, people: Population | None = None
) -> Candidates:
    model = path.model
    return Candidates(
        budget=budget,
        length=path.length,
        seen=scored(path, seen, budget, people),
        selection=model.selection,
        k=model.k,
        seed=model.seed,
        thresholds=path.thresholds,
    )


def ship(path: Path, candidates: Candidates, step: int) -> None:
    """Gives the model that step's weights, and the very thresholds that were tested."""
    thresholds = candidates.rule(step).thresholds if len(path.model.thresholds) else ()
    path.move(step)
    if thresholds:
        path.model.thresholds = thresholds


def scored(path: Path, frame: pd.DataFrame, budget: Budget, people: Population | None = None) -> Scored:
    """`people` are the frame's, if they have been read."""
    model, scorer = path.model, path.scorer(frame)
    people = people or _population(frame, model.schema.task, budget, model)

    def decisions(step: int) -> Decisions:
        path.move(step)
        return given_decisions(people, model.schema.label.encode(model.predict_labels(frame)), "decisions")

    scores = functools.cache(lambda step: people.align(scorer(step), "scores"))
    return Scored(people, scores, decisions if model.is_classifier else None)


def _population(
    frame: pd.DataFrame, task: Task, budget: Budget, model: FairModel | None = None
) -> Population:
    """The rows as the audit will read them, so that its verdict is that of the last test."""
    task = as_far_as_in(frame, task)
    if model is None:
        return read_population(frame, task, budget=budget)
    return read_population(frame, task, budget=budget, schema=model.schema, position_bias=model.position_bias)
