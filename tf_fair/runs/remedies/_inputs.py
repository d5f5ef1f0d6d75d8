"""The remedy that leaves inputs out or weighs them down, alike for everyone."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from tf_fair.budgets import Budget
from tf_fair.budgets._selection import Selection
from tf_fair.budgets.solver._input_weights import solve_weights
from tf_fair.data import Schema
from tf_fair.errors import InputError
from tf_fair.models import AdditiveRanker, FairModel
from tf_fair.models._building import Method
from tf_fair.runs.remedies._remedy import Aim, Path, Remedy
from tf_fair.runs.remedies._steps import between, shortfall

_ROOMS = (1.0, 0.85, 0.7, 0.55, 0.4, 0.2, 0.0)
_STEPS_PER_STOP = 4
_MOST_ROWS = 50_000


class Inputs(Remedy):
    name = "inputs"
    sentence = (
        "The group was used only to choose which inputs to leave out or weigh down, alike for everyone. What "
        "each input's values are worth was learned from the outcome alone."
    )
    # Curves need few rows, and each bit of room that a proof asks for costs much.
    least_held_out = 0.4

    def default_method(self, schema: Schema, budget: Budget, selection: Selection | None) -> Method:
        if schema.label.kind == "nominal":
            raise InputError(
                "--remedy inputs ranks, but the label's values have no order. Name the best with --positive."
            )
        return AdditiveRanker

    def allows(self, method: type[FairModel]) -> bool:
        return issubclass(method, AdditiveRanker)

    def applies_to(self, model: FairModel, budget: Budget) -> bool:
        return bool(budget) and isinstance(model, AdditiveRanker)

    def left_out(self, model: object) -> list[str]:
        assert isinstance(model, AdditiveRanker)
        return [name for name, weight in model.input_weights.items() if not weight]

    def path(self, model: FairModel, aim: Aim) -> Path:
        assert isinstance(model, AdditiveRanker)
        aim.progress("Weighing the inputs", 0, 1)
        seen = aim.parts.seen_sample(_MOST_ROWS)
        curves = model.curves(seen)
        problem = model.problem(curves, model.schema.targets(seen), aim.budget)
        stops = solve_weights(problem, curves, _ROOMS)
        if len(stops) > 3:
            # New rows are less even than those that set the weights, so the path goes on as it came.
            onward = np.maximum(2 * stops[-1] - stops[-3], stops[-1] / 4)
            stops = np.vstack([stops, onward / onward.max()])
        path = _Weights(model, between(stops, [_STEPS_PER_STOP] * (len(stops) - 1)))
        figures = [problem.figures(curves @ weights[:, None]) for weights in stops]
        path.advice = shortfall("Weighing inputs down", figures, aim.budget)
        return path


class _Weights(Path):
    model: AdditiveRanker

    def __init__(self, model: AdditiveRanker, weights: np.ndarray) -> None:
        super().__init__(model)
        self.weights, self.length = weights.astype(np.float32), len(weights)

    def move(self, step: int) -> None:
        self.model.encoder.input_weights.assign(self.weights[step])

    def scorer(self, frame: pd.DataFrame) -> Callable[[int], np.ndarray]:
        curves = self.model.curves(frame).astype(np.float32)
        return lambda step: (curves * self.weights[step]).sum(axis=1)
