"""The remedy that shifts each score by an estimate of the person's group, or by the group itself."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from tf_fair.budgets import Budget
from tf_fair.budgets._rows_needed import errors_to_spare
from tf_fair.budgets._selection import Selection
from tf_fair.budgets.solver._other_depths import guard_other_depths
from tf_fair.budgets.solver._problem import TOO_BLIND, Problem
from tf_fair.budgets.solver._shifts import STRENGTHS, Shifts
from tf_fair.budgets.solver._whole_cuts import WholeCut, has_coarse_scores, whole_cuts
from tf_fair.data import Schema
from tf_fair.models import (
    AdjustedScores,
    AdversarialClassifier,
    ConstrainedRanker,
    FairModel,
    QuantizedRanker,
)
from tf_fair.models._budgeted import BudgetedModel
from tf_fair.models._building import Method, default_method
from tf_fair.runs.remedies._remedy import Aim, Path, Remedy

_MOST_CHECKED_ROWS = 30_000
_READ_THE_GROUP = "So would `tf-fair adjust --use-group`, where reading the group is lawful."


class Estimate(Remedy):
    name = "estimate"
    sentence = (
        "To meet its limits, the model estimates each person's group from the inputs and shifts scores by "
        "that estimate. Check that this is lawful for your use."
    )

    def default_method(self, schema: Schema, budget: Budget, selection: Selection | None) -> Method:
        return default_method(schema, budget, selection)

    def allows(self, method: type[FairModel]) -> bool:
        return issubclass(method, ConstrainedRanker | AdversarialClassifier | AdjustedScores)

    def applies_to(self, model: FairModel, budget: Budget) -> bool:
        return isinstance(model, BudgetedModel) and model.adjustment is not None and not model.use_group

    def path(self, model: FairModel, aim: Aim) -> Path:
        if (
            not isinstance(model, BudgetedModel)
            or isinstance(model, QuantizedRanker)
            or model.adjustment is None
        ):
            return Path(model, [f"`{model.method}` does not solve for this budget. Leave --method out."])
        budget, shifts = aim.budget, model.adjustment.read()
        too_blind = TOO_BLIND if aim.is_named else f"{TOO_BLIND} {_READ_THE_GROUP}"
        if model.use_group and len(model.thresholds) == 1:
            problem = model.problem(aim.parts.seen_sample())
            if has_coarse_scores(problem) and (cuts := whole_cuts(problem, shifts)):
                return _WholeCuts(model, cuts)
        if not budget.needs_proof:
            problem = model.problem(aim.parts.seen_sample(_MOST_CHECKED_ROWS))
            is_reachable = problem.is_kept_by(shifts) or problem.is_kept_by(shifts.scaled(0))
            again = "Train again with a higher `margin`, or with --confidence 0.95, and judge it on new rows."
            return Path(model, [again if is_reachable or model.use_group else too_blind])
        problem = model.problem(seen := aim.parts.seen_sample())
        gaps = sum(len(partition.names) - 1 for partition in problem.population.held)
        spare = errors_to_spare(budget.proof_confidence, len(seen), len(aim.parts.test), max(gaps, 1))
        solution = problem.solve(spare=spare, start=shifts)
        path = _ScaledShifts(model, problem, solution.shifts)
        path.advice = [too_blind] if solution.is_too_blind and not model.use_group else []
        return path


class Group(Estimate):
    """`adjust --use-group`."""

    name = "group"
    sentence = (
        "The model reads each person's group when it scores, and shifts the score by it. Check that this is "
        "lawful for your use."
    )

    def applies_to(self, model: FairModel, budget: Budget) -> bool:
        return isinstance(model, BudgetedModel) and model.use_group


class _ScaledShifts(Path):
    model: BudgetedModel

    def __init__(self, model: BudgetedModel, problem: Problem, shifts: Shifts) -> None:
        super().__init__(model)
        self.problem, self.shifts, self.length = problem, shifts, len(STRENGTHS) if shifts.lines.any() else 1

    def move(self, step: int) -> None:
        assert self.model.adjustment is not None
        self.model.adjustment.write(guard_other_depths(self.problem, self.shifts.scaled(STRENGTHS[step])))

    def scorer(self, frame: pd.DataFrame) -> Callable[[int], np.ndarray]:
        if self.model.is_classifier:
            return super().scorer(frame)
        rows = self.model.problem(frame)
        plain, full = (
            self.shifts.scaled(one).apply(rows.logits, rows.group_probabilities)[:, 0] for one in (0, 1)
        )
        return lambda step: (plain + STRENGTHS[step] * (full - plain)).astype(np.float32)


class _WholeCuts(Path):
    model: BudgetedModel

    def __init__(self, model: BudgetedModel, cuts: Sequence[WholeCut]) -> None:
        super().__init__(model)
        self.cuts, self.length, self.thresholds = cuts, len(cuts), [cut.threshold for cut in cuts]

    def move(self, step: int) -> None:
        assert self.model.adjustment is not None
        self.model.adjustment.write(self.cuts[step].shifts)
