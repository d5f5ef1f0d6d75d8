"""What `fit` is made of, and the parts of it that users touch."""

from tf_fair.training._batch import Batch, Outputs, Step
from tf_fair.training._callbacks import CosineDecay, ReversalSchedule
from tf_fair.training._padding import flatten_lists
from tf_fair.training._stream import stream_parquet

__all__ = ["Batch", "CosineDecay", "Outputs", "ReversalSchedule", "Step", "flatten_lists", "stream_parquet"]
