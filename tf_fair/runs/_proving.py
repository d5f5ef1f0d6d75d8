"""How many rows a run's proof needs, and the choice of its final model on them."""

import dataclasses
import functools
import math

import numpy as np
import pandas as pd

from tf_fair.audit.inputs._rule import given_decisions
from tf_fair.budgets import Budget, Sample
from tf_fair.budgets._proof import PROOF_RESAMPLES, Candidates, Scored, is_proven
from tf_fair.budgets._rows_needed import even_scores, rows_needed
from tf_fair.budgets._rule import Rule
from tf_fair.budgets._selection import Selection
from tf_fair.budgets.samples._decisions import Decisions
from tf_fair.budgets.samples._population import Population
from tf_fair.budgets.samples._reading import read_population
from tf_fair.data import Task
from tf_fair.data._messages import notify, quote
from tf_fair.models import FairModel
from tf_fair.runs._parts import USUAL_SHARE, Parts, as_far_as_in
from tf_fair.runs.remedies._remedy import Path

_LARGEST_SHARE = 0.4
# The proof is sized for a model that uses this share of what each limit allows.
_SHARE_OF_LIMIT = 0.25
_HOPELESS = 3.0
# Testing a path from both ends takes about this share of the rows that one fixed, even scorer would.
_GAIN_OF_A_PATH = 0.75
_MOST_CHECKED_ROWS = 30_000
_NEAR_MISS = (
    "The same rows chose this model among others, which takes a somewhat stricter bound than one model alone "
    "would, and it falls just short of that. More rows would help."
)


def held_out_share(
    frame: pd.DataFrame, task: Task, budget: Budget, selection: Selection | None, k: int
) -> float:
    """The share of the rows that a proof needs. Says so if no model is likely to be proven."""
    if selection is not None and task.query is None:
        selection = selection.among(len(frame))
    people = _population(frame, task, budget)
    sample = Sample.of(people, even_scores(people), k=k, resamples=30)
    # A classifier's own rate is not known yet. That of the positive label stands in for it.
    positive = float(np.clip(np.mean(sample.population.yes_or_no == 1), 0.05, 0.5))
    sample = Rule(selection or Selection((positive,))).cut(sample)
    usual, least = (rows_needed(budget, sample, share_of_limit=share) for share in (_SHARE_OF_LIMIT, 0))
    if usual is None or least is None:
        return USUAL_SHARE
    if _GAIN_OF_A_PATH * least.rows > _LARGEST_SHARE * len(frame):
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


def settle_on(path: Path, parts: Parts, budget: Budget, selection: Selection | None) -> str | None:
    """Moves the model to the step that is shipped. Returns any reason why its own bounds are no proof.

    The audit then judges the stored model's own scores, as the last check.
    """
    model = path.model
    seen = parts.seen_sample() if budget.needs_proof else parts.seen_sample(_MOST_CHECKED_ROWS)
    if path.length == 1:
        _ship(path, 0, parts.seen)
        return None
    candidates = Candidates(
        budget=budget,
        length=path.length,
        seen=_scored(path, seen, budget),
        selection=selection,
        k=model.k,
        seed=model.seed,
    )
    if not budget.needs_proof:
        _ship(path, candidates.choose(), parts.seen)
        return None
    held_out = _scored(path, parts.test, budget)
    step, is_shown = candidates.prove(held_out)
    # A little laxer than the audit, so that rounding cannot let its verdict pass where this one fails.
    laxer = dataclasses.replace(budget, confidence=max(1 - 1.2 * (1 - budget.proof_confidence), 0.5))
    is_near_miss = not is_shown and is_proven(laxer, candidates.sample(step, held_out, PROOF_RESAMPLES))
    _ship(path, step, seen)
    return _NEAR_MISS if is_near_miss else None


def _ship(path: Path, step: int, seen: pd.DataFrame) -> None:
    path.move(step)
    if len(path.model.thresholds):
        path.model.set_thresholds(seen)


def _scored(path: Path, frame: pd.DataFrame, budget: Budget) -> Scored:
    model, scorer = path.model, path.scorer(frame)
    people = _population(frame, model.schema.task, budget, model)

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
