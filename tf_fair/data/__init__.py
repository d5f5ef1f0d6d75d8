"""Tables: reading and writing them, their schema, splits and the named data sets. Needs no TensorFlow."""

from tf_fair.data._messages import listing, notify, quote, spell_number
from tf_fair.data._names import as_names, find_column, find_columns, get_column, name_key
from tf_fair.data.cells import MISSING_TOKENS, Distinct, blank, blank_table, to_days, to_moments, to_numbers
from tf_fair.data.datasets import DATASET_NAMES, load_dataset
from tf_fair.data.files import (
    files_of,
    fingerprint,
    is_streamed,
    read_chunks,
    read_table,
    row_count,
    write_table,
)
from tf_fair.data.schema import (
    CategoricalColumn,
    Column,
    Gain,
    Label,
    Membership,
    NumericColumn,
    Ranker,
    Schema,
    Targets,
    Task,
    TextColumn,
    Value,
    as_scores,
    describe_column,
    encode_groups,
    encode_label,
    encode_positions,
    encode_propensities,
    encode_queries,
    encode_weights,
    first_position,
    folds,
    is_labelled,
    match_groups,
    notify_unseen,
    query_names,
    split,
    usable_rows,
)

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
