"""Moves a fitted model along a remedy's path, judged by the training rows alone."""

from collections.abc import Mapping

import pandas as pd

from tf_fair.budgets import Budget
from tf_fair.budgets._proof import ROUNDING
from tf_fair.data._messages import notify
from tf_fair.models import FairModel
from tf_fair.models._building import build_baseline, fit_options
from tf_fair.models._storage import copy_of
from tf_fair.runs._parts import Parts
from tf_fair.runs._proving import candidates_of, ship
from tf_fair.runs.remedies._remedy import Aim, Remedy


def apply_remedy(
    remedy: Remedy, model: FairModel, budget: Budget, table: pd.DataFrame, settings: Mapping[str, object]
) -> None:
    """Takes the mildest candidate that keeps the budget with some room, or else the nearest, and says so."""
    baseline = None if remedy.solves_in_fit else build_baseline(model, settings)
    if baseline is not None:
        baseline.fit(table, **fit_options(baseline, settings, ()))
    parts = Parts(
        schema=model.schema,
        training=table,
        validation=table[:0],
        unlabelled=table[:0],
        test=table,
        table_rows=len(table),
        fingerprint="",
        streamed_file=None,
        withheld={},
    )
    aim = Aim(budget, parts, settings, baseline or copy_of(model), lambda *_: None, is_named=True)
    path = remedy.path(model, aim)
    candidates = candidates_of(path, parts.seen_sample(), budget)
    step = candidates.choose()
    sample = candidates.sample(step, candidates.seen)
    ship(path, candidates, step)
    if any(
        limit.excess(limit.measure(sample).value, most) > ROUNDING for limit, most in budget.rules.items()
    ):
        notify(" ".join(["The model misses its budget on the training rows.", *path.advice]))
