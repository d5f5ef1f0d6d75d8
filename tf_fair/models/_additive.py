"""A ranker that meets a budget by weighing its inputs down."""

from collections.abc import Iterator
from typing import Any, ClassVar, Unpack

import numpy as np
import pandas as pd
import tensorflow as tf

from tf_fair.budgets import Budget
from tf_fair.budgets.solver._input_weights import solve_weights
from tf_fair.budgets.solver._problem import Problem
from tf_fair.data import CategoricalColumn, NumericColumn, Schema, Targets, TextColumn
from tf_fair.data._messages import notify
from tf_fair.errors import InputError
from tf_fair.layers._additive import AdditiveEncoder
from tf_fair.layers._table_input import Prepared
from tf_fair.layers._weights import register
from tf_fair.models._base import FairModel, ModelOptions, Space
from tf_fair.models._budgeted import limits_on
from tf_fair.models._heads import PairwiseHead
from tf_fair.models._screening import Trial, screen_curves
from tf_fair.training._inputs import Data, as_prepared
from tf_fair.training._loop import any_length
from tf_fair.training._rows import Rows

_ERRORS_TO_SPARE = 2.0
_PRIOR_FOR_ONE_ROW = 100_000
_WORDS_TRIED = (10, 100)


class _SumHead(PairwiseHead):
    def build(self, input_shape: Any) -> None:
        self.built = True

    def call(self, representation: tf.Tensor) -> tf.Tensor:
        total = tf.reduce_sum(representation, 1, keepdims=True)
        return total if self.bias is None else total + self.bias


@register
class AdditiveRanker(FairModel):
    """A sum of one curve for each input, each times a weight from 0 to 1.

    The curves are learned from the outcome alone, and one that predicts no more than luck would is dropped.
    The group only chooses the weights, at the end of `fit`. `represent` gives what each input adds.

    Args:
        budget: The limits that the weights are to keep, as far as they can. Without one they are all 1.
        regularization: As in `CurveEncoder`.
    """

    method = "additive"
    baseline_settings: ClassVar[dict[str, Any]] = {"budget": None}

    def __init__(
        self,
        schema: Schema,
        *,
        budget: Budget | None = None,
        regularization: float = 4.0,
        **options: Unpack[ModelOptions],
    ) -> None:
        encoder = AdditiveEncoder(schema, regularization=regularization, name="encoder")
        super().__init__(schema, encoder, _SumHead(schema), **options)
        if self.selection is None and (on_decisions := limits_on(budget, "decisions")):
            raise InputError(
                f"`{next(iter(on_decisions)).flag}` needs to know who is selected. Give `--top-share` or "
                "`--top-k`."
            )
        self.record_settings(budget=budget, regularization=regularization)

    @classmethod
    def default_settings(cls, schema: Schema, rows: int) -> dict[str, Any]:
        """On few rows a curve's many knots need a stronger prior."""
        regularization = float(np.clip(round(_PRIOR_FOR_ONE_ROW / max(rows, 1)), 4, 32))
        return super().default_settings(schema, rows) | {"regularization": regularization}

    @classmethod
    def search_space(cls, schema: Schema, budget: Budget | None) -> Space:
        return {
            "learning_rate": (0.005, 0.03, 0.01),
            "steps": (500, 2000, 1000),
            "regularization": (2.0, 64.0, 8.0),
        }

    @property
    def input_weights(self) -> pd.Series:
        """Each input's weight. It is 0 for one that is left out, or that predicts nothing."""
        weights = self.encoder.input_weights.numpy() * (self.encoder.scales.numpy() > 0)
        return pd.Series(weights, [column.name for column in self.schema.features], name="weight")

    def curves(self, x: Data | Prepared) -> np.ndarray:
        """`[rows, inputs]`: what each input would add to the score at a weight of 1."""
        prepared = x if isinstance(x, Prepared) else as_prepared(self.table_input, x)
        return self._unweighted(prepared) * self.encoder.scales.numpy()

    def problem(self, curves: np.ndarray, targets: Targets, budget: Budget) -> Problem:
        """What the solver needs of some rows."""
        if self.position_bias is not None and targets.positions is not None:
            targets = targets._replace(propensities=self.position_bias.at(targets.positions))
        return Problem.of(
            self.schema,
            targets,
            curves.sum(axis=1, keepdims=True),
            np.zeros((len(curves), 0)),
            budget=budget,
            limits=budget.rules,
            selection=self.selection,
            k=self.k,
        )

    def settle(self, rows: Rows, *, is_last: bool) -> dict[str, float]:
        self.encoder.input_weights.assign(np.ones(len(self.schema.features), np.float32))
        learned = self._unweighted(rows.prepared)
        scales = screen_curves(learned, list(self._trials(rows.prepared, learned)), rows.gains, rows.targets)
        if not scales.any():
            scales[learned.std(axis=0).argmax()] = 1
            if is_last:
                name = self.schema.features[scales.argmax()].name
                notify(f"No input predicts the outcome beyond luck. Only `{name}` ranks, and by chance.")
        self.encoder.scales.assign(scales.astype(np.float32))
        if is_last and self.budget:
            rows.check_groups()
            problem = self.problem(curves := learned * scales, rows.targets, self.budget)
            self.encoder.input_weights.assign(
                solve_weights(problem, curves, [1], _ERRORS_TO_SPARE)[-1].astype(np.float32)
            )
        return {}

    def _unweighted(self, prepared: Prepared) -> np.ndarray:
        def curves(rows: Prepared) -> tf.Tensor:
            return self.encoder.unweighted(self.table_input.expand(rows))

        return self._trace("curves", curves, [any_length(prepared)])(prepared).numpy().astype(np.float64)

    def _trials(self, prepared: Prepared, learned: np.ndarray) -> Iterator[list[Trial]]:
        """Each input's learned curve and, since few numbers are easier to show, its plainer forms."""
        layout, words = self.table_input.layout, self.table_input.vocabulary
        for index, column in enumerate(self.schema.features):
            freedom, plainer = int(np.sum(self.encoder.owners == index)), []
            if isinstance(column, NumericColumn):
                place = [one.name for one in layout.numeric].index(column.name)
                freedom += len(layout.knots[place]) - 3
                rank = prepared.quantiles.numpy()[:, place, None] - 0.5
                plainer = [rank ** np.arange(1, degree + 1) for degree in (1, 3) if degree < freedom]
            elif isinstance(column, CategoricalColumn):
                freedom -= 1
            elif isinstance(column, TextColumn):
                ids = prepared.words.numpy().reshape(len(learned), len(layout.text), -1)[
                    :, layout.text.index(column)
                ]
                common = [
                    (ids == words.index(word) + 1).any(axis=1)
                    for word in column.vocabulary[: max(_WORDS_TRIED)]
                ]
                freedom, plainer = (
                    len(column.vocabulary),
                    [np.transpose(common[:count]) for count in _WORDS_TRIED if common],
                )
            yield [
                Trial(learned[:, [index]], max(freedom, 1)),
                *(Trial(one, one.shape[1]) for one in plainer),
            ]
