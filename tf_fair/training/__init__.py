"""What `fit` is made of, and the parts of it that users touch."""

from tf_fair.training._batch import (
    Batch,
    Outputs,
    differences,
    equal_group_weights,
    pair_weights,
    weighted_mean,
)
from tf_fair.training._callbacks import CosineDecay, ReversalSchedule
from tf_fair.training._fit import run_epochs
from tf_fair.training._inputs import Data, as_prepared, as_rows
from tf_fair.training._loop import CompiledLoop, any_length
from tf_fair.training._rows import Rows, Tensors, class_values
from tf_fair.training._sampling import Sampler, draw_lists, list_shape
from tf_fair.training._stream import stream_parquet, training_source
from tf_fair.training._whole_list import as_metric, measure, or_nan, unfairness

__all__ = ["Batch", "CosineDecay", "Outputs", "ReversalSchedule", "stream_parquet"]
