"""Tables: reading and writing them, their schema, splits and the named data sets. Needs no TensorFlow."""

from tf_fair.data.datasets._named import DATASET_NAMES, load_dataset
from tf_fair.data.files._fingerprint import fingerprint
from tf_fair.data.files._reading import read_chunks, read_table
from tf_fair.data.files._writing import write_table
from tf_fair.data.schema._columns import CategoricalColumn, NumericColumn, TextColumn, VectorColumn
from tf_fair.data.schema._label import Label
from tf_fair.data.schema._schema import Schema
from tf_fair.data.schema._scores import ScoreColumn
from tf_fair.data.schema._splits import folds, split, usable_rows
from tf_fair.data.schema._targets import Targets
from tf_fair.data.schema._task import Task

__all__ = [
    "DATASET_NAMES",
    "CategoricalColumn",
    "Label",
    "NumericColumn",
    "Schema",
    "ScoreColumn",
    "Targets",
    "Task",
    "TextColumn",
    "VectorColumn",
    "fingerprint",
    "folds",
    "load_dataset",
    "read_chunks",
    "read_table",
    "split",
    "usable_rows",
    "write_table",
]
