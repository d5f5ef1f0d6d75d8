"""Tables: reading and writing them, their schema, splits and the named data sets. Needs no TensorFlow."""

from tf_fair.data._columns import CategoricalColumn, NumericColumn, TextColumn
from tf_fair.data._datasets import DATASET_NAMES, load_dataset
from tf_fair.data._fingerprint import fingerprint
from tf_fair.data._reading import read_chunks, read_table
from tf_fair.data._schema import Schema
from tf_fair.data._splits import folds, split, usable_rows
from tf_fair.data._targets import Label, Targets
from tf_fair.data._task import Task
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
