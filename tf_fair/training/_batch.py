"""What one training step hands to the model, its head and each fairness term."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import tensorflow as tf

from tf_fair.layers._table_input import Prepared


class Batch(NamedTuple):
    """Lists of rows. Each list comes from one query, and each field is `[lists, items]` unless it says more.

    Small groups and rare labels are drawn more often than they occur. A mean weighted by `weights`
    undoes that, and estimates the mean over the whole table.
    """

    labels: tf.Tensor  # standardised, if the label's gain is linear
    classes: tf.Tensor  # the label's index among its classes; -1 for a real-valued label
    gains: tf.Tensor  # nDCG's gain, scaled so that the highest is 1
    groups: tf.Tensor  # [lists, items, groups]: one-hot, or estimated probabilities; all zeros if unknown
    weights: tf.Tensor  # 0 for the padding of a short query


@dataclass
class Step:
    """The `x` in a `train_step`'s `(x, y)`. Call the model on it, and pass it on to `compute_loss`."""

    inputs: Prepared | Mapping[str, tf.Tensor]  # lists * items rows; raw columns if `call` is overridden
    batch: Batch | None = None
    seed: tf.Tensor | None = None
    propensities: tf.Tensor | None = None  # [lists, items]; for clicks, each row's chance of being seen
    # The model's call fills in the next two, and `compute_loss` the last.
    training: bool = False
    activations: tuple[tf.Tensor, tf.Tensor, tf.Tensor] | None = None  # features, representation, logits
    penalties: dict[str, tf.Tensor] = field(default_factory=dict)

    @property
    def sample_weight(self) -> tf.Tensor | None:
        """The batch's `weights`, in the shape of `y`."""
        return None if self.batch is None else tf.reshape(self.batch.weights, [-1])


class Outputs(NamedTuple):
    """What the model made of a `Batch`."""

    features: tf.Tensor  # [lists * items, features], the encoder's input
    representation: tf.Tensor  # [lists * items, width]
    logits: tf.Tensor  # [lists, items, outputs]; a ranker's one output is its score
    seed: tf.Tensor  # two integers for stateless random ops, new in each step
