"""Tables: reading and writing them, their schema, splits and the named data sets. Needs no TensorFlow."""

from tf_fair.data._cells import MISSING_TOKENS, Distinct, blank, blank_table, to_days, to_moments, to_numbers
from tf_fair.data._columns import CategoricalColumn, Column, NumericColumn, TextColumn, notify_unseen
from tf_fair.data._datasets import DATASET_NAMES, load_dataset
from tf_fair.data._fingerprint import fingerprint
from tf_fair.data._groups import Membership, encode_groups, match_groups
from tf_fair.data._inference import describe_column
from tf_fair.data._label import Label, encode_label
from tf_fair.data._messages import listing, notify, quote, spell_number
from tf_fair.data._names import find_column, find_columns, get_column
from tf_fair.data._ranks import Ranker
from tf_fair.data._reading import is_streamed, read_chunks, read_table
from tf_fair.data._schema import Schema
from tf_fair.data._splits import folds, is_labelled, split, usable_rows
from tf_fair.data._targets import (
    Targets,
    encode_positions,
    encode_propensities,
    encode_queries,
    encode_weights,
    first_position,
)
from tf_fair.data._task import Gain, Task, Value, as_names
from tf_fair.data._writing import write_table

__all__ = [
    "DATASET_NAMES",
    "CategoricalColumn",
    "Label",
    "NumericColumn",
    "Schema",
    "Targets",
    "Task",
    "TextColumn",
    "fingerprint",
    "folds",
    "load_dataset",
    "read_chunks",
    "read_table",
    "split",
    "usable_rows",
    "write_table",
]
