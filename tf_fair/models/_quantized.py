"""A representation whose leakage can be certified."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tf_fair._checks import check_count, check_number
from tf_fair.data import Schema
from tf_fair.layers import Prepared, QuantizedEncoder, register
from tf_fair.models._base import FairModel
from tf_fair.models._budgeted import DEFAULT_REGULARIZATION, BudgetedModel
from tf_fair.models._gauges import CodeGauge, Gauge
from tf_fair.models._heads import PairwiseHead
from tf_fair.training import Rows, any_length


@register
class QuantizedRanker(BudgetedModel):
    """Gives each person one of a few ordered codes, trained to keep the label and lose the group.

    With finitely many codes, counts on untouched rows bound the statistical parity gap of any model built
    on them: see `tf_fair.metrics.certified_parity_gap`. `represent` returns the code.

    Args:
        code_count: The number of codes. More keep more of the label and loosen the certificate.
        code_gap: The total variation distance between groups' codes at which the training rows are held.
        hidden_units: The encoder's layers.
    """

    method = "quantized"
    variable_settings = (*FairModel.variable_settings, "code_gap")

    def __init__(
        self,
        schema: Schema,
        *,
        code_count: int = 8,
        code_gap: float = 0.05,
        hidden_units: Sequence[int] = (32, 16),
        seed: int = 0,
        **options: Any,
    ) -> None:
        check_count("seed", seed, least=0)
        check_number("code_gap", code_gap, most=1.0)
        super().__init__(
            schema,
            QuantizedEncoder(code_count, hidden_units=hidden_units, seed=seed, name="encoder"),
            PairwiseHead(schema, pair_loss="logistic", list_size=16, seed=seed),
            seed=seed,
            **options,
        )
        # Held fixed, so that a higher code is always the better one.
        self.head.kernel.assign([[1.0]])
        self.head.trainable = False
        self._hold({"code_gap": code_gap}, margin=0.0, regularization=DEFAULT_REGULARIZATION)
        self.record_settings(code_count=code_count, code_gap=code_gap, hidden_units=hidden_units)

    def _unadjusted(self, prepared: Prepared, seed: tf.Tensor | None = None) -> tuple[tf.Tensor, tf.Tensor]:
        features = FairModel._forward(self, prepared, seed=seed)[0]
        return features, self.encoder.network(features)

    def _gauge(self, rows: Rows, expected: np.ndarray, metrics: Collection[str]) -> Gauge:
        return CodeGauge(rows, expected, self.encoder.code_count)

    def _forward(
        self, prepared: Prepared, *, training: bool = False, seed: tf.Tensor | None = None
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """The cuts come after the adjustment, so that the codes are what is even between groups."""
        if training or self._adjustment is None:
            return super()._forward(prepared, training=training, seed=seed)
        features, positions = self._unadjusted(prepared, seed)
        codes = self.encoder.cut(self._adjustment.adjust(features, positions))
        return features, codes, codes

    def settle(self, rows: Rows, *, is_last: bool) -> dict[str, float]:
        logs, adjustment = super().settle(rows, is_last=is_last), self._adjustment
        if adjustment is None:
            return logs

        def positions(prepared: Prepared) -> tf.Tensor:
            return adjustment.adjust(*self._unadjusted(prepared))

        adjusted = self._trace("positions", positions, [any_length(rows.prepared)])(rows.prepared)
        self.encoder.place_cuts(adjusted.numpy())
        return logs
