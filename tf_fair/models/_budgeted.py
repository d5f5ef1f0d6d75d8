"""The base of the methods that meet a stated limit."""

from collections.abc import Mapping

import pandas as pd
import tensorflow as tf

from tf_fair._checks import check_number
from tf_fair.budgets import Budget, Limit
from tf_fair.budgets.solver._other_depths import guard_other_depths
from tf_fair.budgets.solver._problem import TOO_BLIND, Problem
from tf_fair.data._messages import notify
from tf_fair.layers import CurveEncoder
from tf_fair.layers._table_input import Prepared
from tf_fair.models._adjustment import Adjustment
from tf_fair.models._base import FairModel, Space
from tf_fair.training._inputs import as_prepared
from tf_fair.training._loop import any_length
from tf_fair.training._rows import Rows

DEFAULT_REGULARIZATION = 2.0
BUDGET_SPACE: Space = {"margin": (0.6, 2.0, 1.0), "regularization": (0.5, 16.0, 2.0)}
_ROUNDS_PER_EPOCH, _ROUNDS_AT_THE_END = 2, 20
_ERRORS_PER_MARGIN = 2.0


def limits_on(budget: Budget | None, *needs: str) -> dict[Limit, float]:
    """The limits that measure the `"ranking"`, the `"decisions"` or both."""
    return {limit: value for limit, value in (budget or Budget()).rules.items() if limit.needs in needs}


class BudgetedModel(FairModel):
    """Trains for relevance alone, and after each epoch solves for the shifts that meet its limits."""

    use_group = False  # Whether `_group_probabilities` reads the group itself.

    def _hold(self, limits: Mapping[Limit, float], *, margin: float, regularization: float) -> None:
        check_number("regularization", regularization)
        check_number("margin", margin)
        self.add_term(
            Adjustment(
                self.schema,
                limits,
                margin=margin,
                regularization=regularization,
                # A shift that followed a monotone column could undo its direction.
                visible=self.table_input.layout.directions(self.feature_count) == 0,
                classes=self.head.outputs if self.is_classifier else None,
                seed=self.seed,
            )
        )

    @property
    def adjustment(self) -> Adjustment | None:
        """None in a baseline, and in a model without a limit of its own."""
        return next((term for term in getattr(self, "terms", ()) if isinstance(term, Adjustment)), None)

    @property
    def only_shifts_its_baseline(self) -> bool:
        """Whether the network learns just what its baseline would. Without curves, the term adds a prior."""
        is_plain = all(
            self.settings.get(name, value) == value for name, value in self.baseline_settings.items()
        )
        return is_plain and list(self.terms) == [self.adjustment] and isinstance(self.encoder, CurveEncoder)

    def problem(self, rows: Rows | pd.DataFrame) -> Problem:
        """What the solver needs of these rows. Those of a table may lack a label."""
        assert self.adjustment is not None
        if isinstance(rows, Rows):
            prepared, targets = rows.prepared, rows.targets
        else:
            prepared, targets = as_prepared(self.table_input, rows), self.schema.targets(rows)
            if self.position_bias is not None and targets.positions is not None:
                targets = targets._replace(propensities=self.position_bias.at(targets.positions))

        def outputs(prepared: Prepared) -> tuple[tf.Tensor, tf.Tensor]:
            features, logits = self._unadjusted(prepared)
            return logits, self._group_probabilities(prepared, features)

        logits, group_probabilities = self._trace("unadjusted", outputs, [any_length(prepared)])(prepared)
        return Problem.of(
            self.schema,
            targets,
            logits.numpy(),
            group_probabilities.numpy(),
            budget=self.budget,
            limits=self.adjustment.rules,
            selection=self.selection,
            k=self.k,
            reads_group=self.use_group,
        )

    def settle(self, rows: Rows, *, is_last: bool) -> dict[str, float]:
        logs, adjustment = super().settle(rows, is_last=is_last), self.adjustment
        if adjustment is None:
            return logs
        problem = self.problem(rows)
        solution = problem.solve(
            spare=_ERRORS_PER_MARGIN * float(adjustment.margin.numpy()),
            start=adjustment.read(),
            rounds=_ROUNDS_AT_THE_END if is_last else _ROUNDS_PER_EPOCH,
        )
        adjustment.write(guard_other_depths(problem, solution.shifts) if is_last else solution.shifts)
        if is_last and solution.is_too_blind and not self.use_group:
            notify(TOO_BLIND)
        return logs | solution.figures

    def _unadjusted(self, prepared: Prepared) -> tuple[tf.Tensor, tf.Tensor]:
        features, _, logits = FairModel._forward(self, prepared)
        return features, logits

    def _group_probabilities(self, prepared: Prepared, features: tf.Tensor) -> tf.Tensor:
        assert self.adjustment is not None
        return self.adjustment.group_probabilities(features)

    def _forward(
        self, prepared: Prepared, *, training: bool = False, seed: tf.Tensor | None = None
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        features, representation, logits = super()._forward(prepared, training=training, seed=seed)
        if not training and self.adjustment is not None:
            logits = self.adjustment.adjust(self._group_probabilities(prepared, features), logits)
        return features, representation, logits
