"""What blindness costs: the unconstrained scores, made as fair as the model by shifts that read the group."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tf_fair.budgets import Budget
from tf_fair.budgets.solver._problem import Problem
from tf_fair.models import FairModel, QuantizedRanker
from tf_fair.models._budgeted import BudgetedModel
from tf_fair.runs._parts import Parts

_MOST_ROWS = 30_000


def rival_with_group(model: FairModel, baseline: FairModel, parts: Parts, budget: Budget) -> dict[str, Any]:
    """The rival's part of a `ModelEvidence`. It is solved for on the rows that the model has seen."""
    schema, decides = model.schema, model.is_classifier or model.selection is not None
    limits = {
        limit: value
        for limit, value in budget.rules.items()
        if (decides if limit.needs == "decisions" else not model.is_classifier)
    }
    shifted = model if isinstance(model, BudgetedModel) and model.adjustment is not None else None
    if not limits or isinstance(model, QuantizedRanker) or (shifted is not None and shifted.use_group):
        return {}

    def problem_of(frame: pd.DataFrame) -> Problem:
        targets, shares = schema.targets(frame), np.array(schema.group_sizes) / sum(schema.group_sizes)
        membership = np.vstack([np.eye(len(shares)), shares])[targets.groups]  # -1 takes the last row.
        unshifted = _outputs(baseline, frame) if shifted is None else shifted.problem(frame).logits
        aims = {"limits": limits, "selection": model.selection, "k": model.k, "reads_group": True}
        return Problem.of(schema, targets, unshifted, membership, budget=budget, **aims)

    seen = parts.seen_sample(_MOST_ROWS)
    problem, held_out = problem_of(seen), problem_of(parts.test)
    reached = problem.figures(_outputs(model, seen))
    as_fair = {
        limit: reached[limit] if limit.excess(reached[limit], value) < 0 else value
        for limit, value in limits.items()
    }
    shifts = replace(problem, limits=as_fair).solve().shifts
    outputs = shifts.apply(held_out.logits, held_out.group_probabilities)
    if not model.is_classifier:
        return {"with_group_scores": outputs[:, 0]}
    values = schema.label.encode(pd.Series(schema.label.classes))
    chances = np.exp(outputs - np.logaddexp.reduce(outputs, axis=1, keepdims=True))
    return {"with_group_scores": chances @ values, "with_group_decisions": values[outputs.argmax(axis=1)]}


def _outputs(model: FairModel, frame: pd.DataFrame) -> np.ndarray:
    if model.is_classifier:
        return np.log(np.maximum(model.predict_probabilities(frame).to_numpy(np.float64), 1e-30))
    return model.predict(frame).astype(np.float64)[:, None]
