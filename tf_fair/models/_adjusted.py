"""Another system's scores, corrected to meet a budget."""

import dataclasses
import itertools
import math
from typing import Any

import numpy as np
import pandas as pd
import tensorflow as tf

from tf_fair.budgets import Budget
from tf_fair.data import CategoricalColumn, Schema
from tf_fair.data._messages import quote
from tf_fair.data._names import find_columns, name_key
from tf_fair.data.cells._distinct import Distinct
from tf_fair.data.cells._missing import blank
from tf_fair.errors import InputError
from tf_fair.layers._layout import Layout
from tf_fair.layers._schema_encoder import SchemaEncoder
from tf_fair.layers._table_input import Prepared
from tf_fair.layers._weights import add_weight, register
from tf_fair.models._budgeted import BudgetedModel
from tf_fair.models._direct_ranker import DirectRanker
from tf_fair.models._heads import PairwiseHead

# The curve bends at these log-odds of a score's rank, so that it is finest at both ends of the list.
_BENDS = np.linspace(-5.5, 5.5, 12, dtype=np.float32)
_EDGE = 0.0042  # Keeps the log-odds of the lowest and the highest rank within the bends.
_LEAST_SLOPE = 0.05
_UNSEEN = "<a value that no training row has>"
_MOST_COMBINATIONS = 100_000


class ScoreCurve(SchemaEncoder):
    """A learned, strictly rising curve of one column's rank. The scores' own scale thus plays no part."""

    def __init__(self, schema: Schema, score: str, **kwargs: Any) -> None:
        super().__init__(schema, "quantile", **kwargs)
        names = [name_key(column.name) for column in self.layout.numeric]
        if name_key(score) not in names:
            raise InputError(f"The scores must be a feature of numbers, and {quote(score)} is not.")
        self.index = names.index(name_key(score))
        rows = sum(schema.group_sizes)
        self.slopes = add_weight(
            self,
            "slopes",
            np.zeros(len(_BENDS) - 1),
            regularizer=lambda slopes: tf.reduce_sum(tf.square(slopes[1:] - slopes[:-1])) / rows,
        )
        self.built = True

    def call(self, features: tf.Tensor) -> tf.Tensor:
        rank = features[:, self.layout.ranks.start + self.index, None] / 12**0.5 + 0.5
        chance = _EDGE + (1 - 2 * _EDGE) * rank
        passed = tf.minimum(tf.maximum(tf.math.log(chance / (1 - chance)), _BENDS[:-1]), _BENDS[1:])
        rises = passed - np.clip(np.float32(0), _BENDS[:-1], _BENDS[1:])
        curve = tf.reduce_sum(rises * (_LEAST_SLOPE + tf.nn.softplus(self.slopes)), 1, keepdims=True)
        # Scores past the training rows' range share one rank, and must still be told apart.
        column, scaled = self.layout.numeric[self.index], features[:, self.index, None]
        ends = [(end - column.mean) / column.std for end in (column.minimum, column.maximum)]
        return curve + 0.1 * (scaled - tf.clip_by_value(scaled, *ends))

    def compute_output_shape(self, input_shape: Any) -> Any:
        return (input_shape[0], 1)


@register
class AdjustedScores(BudgetedModel):
    """Keeps the order of a column of scores, but for the shifts that a budget needs.

    With a label it learns what each score is worth, so that the shifts cost as little as they can. From all
    columns it learns each person's chance of being in each group, and the shifts follow those chances.

    Args:
        score: The column of scores. Name it to `Schema.infer` too, so that only their order counts.
        budget: Any limits. Those on decisions need `top_share` or `top_k`.
        use_group: The shifts follow the group itself. The schema must come from `reading_groups`. A person
            whose group is unknown gets the mean shift.
        margin: As in `ConstrainedRanker`.
    """

    method = "adjusted"
    least_steps_for_xla = 2000

    def __init__(
        self,
        schema: Schema,
        *,
        score: str,
        budget: Budget,
        use_group: bool = False,
        margin: float = 1.0,
        seed: int = 0,
        **options: Any,
    ) -> None:
        head = PairwiseHead(schema, pair_loss="logistic", list_size=16, seed=seed)
        head.rising = True
        super().__init__(schema, ScoreCurve(schema, score, name="encoder"), head, seed=seed, **options)
        self.use_group = bool(use_group)
        if use_group:
            self._group_columns, self._group_table = _group_table(schema)
        self._hold(budget.rules, margin=margin, regularization=0.0)
        self.record_settings(score=score, budget=budget, use_group=self.use_group, margin=margin)

    @classmethod
    def default_settings(cls, schema: Schema, rows: int) -> dict[str, Any]:
        """Those of `constrained`, which learns the same estimate of the group."""
        return DirectRanker.default_settings(schema, rows)

    @staticmethod
    def reading_groups(schema: Schema, frame: pd.DataFrame) -> Schema:
        """`schema` with the sensitive columns of `frame` as further features."""
        columns = []
        for header in find_columns(frame, schema.task.sensitive):
            cells = Distinct.of(blank(frame[header], schema.task.missing))
            if (lost := (cells.codes < 0) & (schema.group_codes(frame) >= 0)).any():
                raise InputError(
                    f"As an input, {quote(frame[header][lost].iloc[0])} in {quote(header)} would mean a "
                    "missing value. Spell that group's name out to use it with --use-group."
                )
            columns.append(CategoricalColumn(str(header).strip(), tuple(cells.ignoring_case().texts), True))
        return dataclasses.replace(schema, features=(*schema.features, *columns))

    def _group_probabilities(self, prepared: Prepared, features: tf.Tensor) -> tf.Tensor:
        if not self.use_group:
            return super()._group_probabilities(prepared, features)
        slots = tf.gather(prepared.categories, self._group_columns, axis=1)
        return tf.gather_nd(self._group_table, slots + 1)


def _group_table(schema: Schema) -> tuple[np.ndarray, np.ndarray]:
    """The sensitive columns' places among the categorical ones, and each combination's groups.

    The table has one axis for each of them, which runs over an unseen value and then the categories.
    """
    layout = Layout(schema, "quantile")
    names = [name_key(column.name) for column in layout.categorical]
    if not set(map(name_key, schema.task.sensitive)) <= set(names):
        raise InputError("`use_group` needs a schema from `AdjustedScores.reading_groups`.")
    places = [names.index(name_key(name)) for name in schema.task.sensitive]
    values = [[_UNSEEN, *layout.categories[place]] for place in places]
    if math.prod(map(len, values)) > _MOST_COMBINATIONS:
        raise InputError("The sensitive columns have too many values for --use-group. Merge rare ones.")
    codes = schema.group_codes(pd.DataFrame(itertools.product(*values), columns=schema.task.sensitive))
    shares = np.array(schema.group_sizes) / sum(schema.group_sizes)
    table = np.vstack([np.eye(len(shares)), shares])[codes]
    return np.array(places), table.reshape(*map(len, values), -1).astype(np.float32)
