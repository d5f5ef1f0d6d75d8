"""The base of the methods that meet a stated limit."""

from collections.abc import Collection, Mapping

import numpy as np
import tensorflow as tf

from tf_fair._checks import check_number
from tf_fair.budgets import Budget
from tf_fair.layers import Prepared
from tf_fair.models._adjustment import Adjustment
from tf_fair.models._base import FairModel, Space
from tf_fair.models._gauges import DecisionGauge, Gauge, RankingGauge
from tf_fair.training import Rows, any_length

DEFAULT_REGULARIZATION = 2.0
BUDGET_SPACE: Space = {"margin": (0.6, 2.0, 1.0), "regularization": (0.5, 16.0, 2.0)}
_ROUNDS_PER_EPOCH, _ROUNDS_AT_THE_END = 2, 20


def limits_on(budget: Budget | None, metrics: Collection[str]) -> dict[str, float]:
    return {name: limit for name, limit in (budget or Budget()).limits.items() if name in metrics}


class BudgetedModel(FairModel):
    """Trains for relevance alone, and after each epoch solves for the adjustment that meets its limits."""

    def _hold(self, limits: Mapping[str, float], *, margin: float, regularization: float) -> None:
        check_number("regularization", regularization)
        check_number("margin", margin)
        classes = self.head.outputs if self.is_classifier else None
        self.add_term(
            Adjustment(
                self.schema,
                limits,
                margin=margin,
                regularization=regularization,
                feature_count=self.feature_count,
                classes=classes,
                seed=self.seed,
            )
        )

    @property
    def _adjustment(self) -> Adjustment | None:
        return next((term for term in getattr(self, "terms", ()) if isinstance(term, Adjustment)), None)

    def _unadjusted(self, prepared: Prepared) -> tuple[tf.Tensor, tf.Tensor]:
        features, _, logits = FairModel._forward(self, prepared)
        return features, logits

    def _gauge(self, rows: Rows, expected: np.ndarray, metrics: Collection[str]) -> Gauge:
        if self.is_classifier:
            return DecisionGauge(rows, expected, metrics)
        return RankingGauge(rows, expected, metrics, self.k)

    def _forward(
        self, prepared: Prepared, *, training: bool = False, seed: tf.Tensor | None = None
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        features, representation, logits = super()._forward(prepared, training=training, seed=seed)
        if not training and self._adjustment is not None:
            logits = self._adjustment.adjust(features, logits)
        return features, representation, logits

    def settle(self, rows: Rows, *, is_last: bool) -> dict[str, float]:
        logs = super().settle(rows, is_last=is_last)
        adjustment = self._adjustment
        if adjustment is None:
            return logs

        def outputs(prepared: Prepared) -> tuple[tf.Tensor, tf.Tensor]:
            features, logits = self._unadjusted(prepared)
            return logits, adjustment.propensities(features)

        logits, propensities = self._trace("unadjusted", outputs, [any_length(rows.prepared)])(rows.prepared)
        return logs | adjustment.settle(
            logits.numpy(),
            propensities.numpy(),
            rows.gains,
            lambda expected, metrics: self._gauge(rows, expected, metrics),
            rounds=_ROUNDS_AT_THE_END if is_last else _ROUNDS_PER_EPOCH,
        )
