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

    `baseline` is the model's trained twin without fairness, or None if the model is that already. A remedy
    that `is_named` by the user rules out the others, and advice must not point to them.
    """

    budget: Budget
    parts: Parts
    settings: Mapping[str, Any]
    baseline: FairModel | None
    progress: Progress
    is_named: bool = False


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
        solves_in_fit: Whether its methods aim at the limit in `fit`. If not, a search minds relevance alone.
        least_held_out: The least share of the rows that its proof should get.
    """

    name: ClassVar[str]
    sentence: ClassVar[str]
    solves_in_fit: ClassVar[bool] = True
    least_held_out: ClassVar[float] = 0.0

    def default_method(self, schema: Schema, budget: Budget, selection: Selection | None) -> Method:
        raise NotImplementedError

    def allows(self, method: type[FairModel]) -> bool:
        """Whether the remedy can be asked of that method."""
        raise NotImplementedError

    def applies_to(self, model: FairModel, budget: Budget) -> bool:
        """Whether it is the model's remedy when none is named."""
        return self.allows(type(model))

    def settings(self, method: Method, fixed: Mapping[str, Any]) -> dict[str, Any]:
        """What it changes of the method's defaults, given the settings that the user `fixed`."""
        return {}

    def left_out(self, model: object) -> Sequence[str]:
        """The inputs that the model takes, but that have no part in its score."""
        return ()

    def path(self, model: FairModel, aim: Aim) -> Path:
        """`model` has been trained."""
        raise NotImplementedError
