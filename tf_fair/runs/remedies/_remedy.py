"""What a remedy is."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from tf_fair.budgets import Budget
from tf_fair.budgets._selection import Selection
from tf_fair.data import Schema
from tf_fair.models import FairModel
from tf_fair.models._building import Method
from tf_fair.runs._parts import Parts
from tf_fair.tuning._search import Progress


class Aim(NamedTuple):
    """What a remedy works with. Of `parts.test` it may know the length alone.

    `baseline` is the model's trained twin without fairness, or None if the model is that already.
    """

    budget: Budget
    parts: Parts
    settings: Mapping[str, Any]
    baseline: FairModel | None
    progress: Progress


class Path:
    """Candidates for one model's weights, from the plain ones at step 0 to past even treatment.

    The proof chooses the step. This base has one: the model as it is. `advice` is shown if the budget does
    not hold.
    """

    length = 1
    thresholds: Sequence[float] = ()  # For each step, if not those that select the share asked for.

    def __init__(self, model: FairModel, advice: Sequence[str] = ()) -> None:
        self.model, self.advice = model, advice

    def move(self, step: int) -> None:
        """Gives the model that step's weights."""

    def scorer(self, frame: pd.DataFrame) -> Callable[[int], np.ndarray]:
        """Each step's scores for these rows. It may leave the model at any step."""

        def scores(step: int) -> np.ndarray:
            self.move(step)
            return self.model.predict(frame)

        return scores


class Remedy:
    """One way to use the group. A subclass in `REMEDIES` gets `--remedy`, `alternatives` and the proof.

    Attributes:
        name: The value of `--remedy`.
        sentence: What it does with the group, for the report's first screen and the model card.
    """

    name: ClassVar[str]
    sentence: ClassVar[str]

    def default_method(self, schema: Schema, budget: Budget, selection: Selection | None) -> Method:
        raise NotImplementedError

    def allows(self, method: type[FairModel]) -> bool:
        """Whether the remedy can be asked of that method."""
        raise NotImplementedError

    def applies_to(self, model: FairModel, budget: Budget) -> bool:
        """Whether it is the model's remedy when none is named."""
        return self.allows(type(model))

    def path(self, model: FairModel, aim: Aim) -> Path:
        """`model` has been trained."""
        raise NotImplementedError
