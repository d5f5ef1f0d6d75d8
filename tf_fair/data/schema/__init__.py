"""What a table means: its task, features, label, groups and splits."""

from tf_fair.data.schema._columns import CategoricalColumn, Column, NumericColumn, TextColumn, notify_unseen
from tf_fair.data.schema._groups import Membership, encode_groups, match_groups
from tf_fair.data.schema._inference import describe_column
from tf_fair.data.schema._label import Label, encode_label
from tf_fair.data.schema._polarity import as_scores
from tf_fair.data.schema._ranks import Ranker
from tf_fair.data.schema._schema import Schema
from tf_fair.data.schema._splits import folds, is_labelled, split, usable_rows
from tf_fair.data.schema._targets import (
    Targets,
    encode_positions,
    encode_propensities,
    encode_queries,
    encode_weights,
    first_position,
    query_names,
)
from tf_fair.data.schema._task import Gain, Task, Value
