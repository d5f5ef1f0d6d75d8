"""A representation whose leakage can be certified."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Unpack

import numpy as np
import pandas as pd
import tensorflow as tf

from tf_fair._checks import check_count, check_number
from tf_fair.budgets import Gaps, Limit, Sample
from tf_fair.budgets.limits._limit import Reading
from tf_fair.budgets.samples._gaps import group_pairs
from tf_fair.budgets.solver._problem import Problem
from tf_fair.data import Schema
from tf_fair.layers import QuantizedEncoder
from tf_fair.layers._table_input import Prepared
from tf_fair.layers._weights import register
from tf_fair.metrics._arrays import divide
from tf_fair.metrics._decisions import cross_count
from tf_fair.models._base import FairModel, ModelOptions
from tf_fair.models._budgeted import DEFAULT_REGULARIZATION, BudgetedModel
from tf_fair.models._heads import PairwiseHead
from tf_fair.training._loop import any_length
from tf_fair.training._rows import Rows


class _CodeGap(Limit):
    """The total variation distance between two groups' codes, if the ranking is cut into equal cells."""

    metric = "code_gap"

    def __init__(self, code_count: int) -> None:
        self.code_count = code_count

    def gaps(self, sample: Sample) -> list[Gaps]:
        parts, groups = self._read(sample)
        support = sample.group_sizes[groups].min(axis=0)
        return [Gaps(replicates=np.abs(parts).sum(axis=1)[None], groups=groups, support=support)]

    def gauge(self, sample: Sample) -> Callable[[Sample], Reading]:
        return self._read

    def _read(self, sample: Sample) -> Reading:
        codes = np.arange(len(sample.rows)) * self.code_count // len(sample.rows)
        counts = cross_count(codes, self.code_count, sample.groups, sample.group_count, sample.weights)
        shares, groups = divide(counts, counts.sum(axis=0)).T, group_pairs(sample.group_count)
        return (shares[groups[0]] - shares[groups[1]]) / 2, groups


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
        **options: Unpack[ModelOptions],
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
        self._hold({_CodeGap(code_count): code_gap}, margin=0.0, regularization=DEFAULT_REGULARIZATION)
        self.record_settings(code_count=code_count, code_gap=code_gap, hidden_units=hidden_units)

    def _unadjusted(self, prepared: Prepared, seed: tf.Tensor | None = None) -> tuple[tf.Tensor, tf.Tensor]:
        features = FairModel._forward(self, prepared, seed=seed)[0]
        return features, self.encoder.network(features)

    def problem(self, rows: Rows | pd.DataFrame) -> Problem:
        """Codes are cut across all queries, and at every depth."""
        problem = super().problem(rows)
        one_list = dataclasses.replace(problem.population, queries=np.zeros(len(problem.logits), int))
        return dataclasses.replace(problem, population=one_list, selection=None, k=None)

    def _positions(self, prepared: Prepared, seed: tf.Tensor | None = None) -> tuple[tf.Tensor, tf.Tensor]:
        """The features, and the shifted positions that are cut into codes."""
        assert self.adjustment is not None
        features, positions = self._unadjusted(prepared, seed)
        return features, self.adjustment.adjust(self._group_probabilities(prepared, features), positions)

    def _forward(
        self, prepared: Prepared, *, training: bool = False, seed: tf.Tensor | None = None
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """The cuts come after the adjustment, so that the codes are what is even between groups."""
        if training or self.adjustment is None:
            return super()._forward(prepared, training=training, seed=seed)
        features, positions = self._positions(prepared, seed)
        codes = self.encoder.cut(positions)
        return features, codes, codes

    def settle(self, rows: Rows, *, is_last: bool) -> dict[str, float]:
        logs = super().settle(rows, is_last=is_last)
        if self.adjustment is not None:
            positions = self._trace(
                "positions", lambda prepared: self._positions(prepared)[1], [any_length(rows.prepared)]
            )
            self.encoder.place_cuts(positions(rows.prepared).numpy())
        return logs
