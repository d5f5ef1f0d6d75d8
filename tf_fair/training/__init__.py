"""What `fit` is made of, and the parts of it that users touch."""

from tf_fair.losses import weighted_mean
from tf_fair.training._batch import Batch, Outputs, Step
from tf_fair.training._callbacks import CosineDecay, ReversalSchedule, Settle
from tf_fair.training._clicks import learn_position_bias
from tf_fair.training._compiled import Compiled
from tf_fair.training._fit import run_epochs
from tf_fair.training._inputs import (
    Data,
    as_prepared,
    as_rows,
    read_features,
    read_weights,
    weights_of_classes,
)
from tf_fair.training._loop import CompiledLoop, any_length, with_autograph
from tf_fair.training._padding import MASK, flatten_lists, in_one_form, is_padded, spread_over_items
from tf_fair.training._rows import Columns, Rows, Tensors, class_values
from tf_fair.training._sampling import Drawing, Sampler, draw_lists, list_shape
from tf_fair.training._stream import stream_parquet, training_source
from tf_fair.training._whole_list import Figures, chance_ndcg, or_nan

__all__ = ["Batch", "CosineDecay", "Outputs", "ReversalSchedule", "flatten_lists", "stream_parquet"]
