"""What one training step hands to a head and to each fairness term."""

from typing import Any, NamedTuple

import tensorflow as tf


class Batch(NamedTuple):
    """Lists of rows. Each list comes from one query, and each field is `[lists, items]` unless it says more.

    Small groups and rare labels are drawn more often than they occur. A mean weighted by `weights`
    undoes that, and estimates the mean over the whole table.
    """

    labels: tf.Tensor  # standardised, if the label's gain is linear
    classes: tf.Tensor  # the label's index among its classes; -1 for a real-valued label
    gains: tf.Tensor  # nDCG's gain, scaled so that the highest is 1
    groups: tf.Tensor  # [lists, items, groups], one-hot; all zeros if unknown
    weights: tf.Tensor  # 0 for the padding of a short query


class Step(NamedTuple):
    """The `x` in a `train_step`'s `(x, y)`. Call the model on it, and pass it on to `compute_loss`."""

    inputs: Any  # lists * items rows: raw columns if `call` is overridden, and otherwise `Prepared`
    batch: Batch | None
    seed: tf.Tensor | None
    propensities: tf.Tensor | None = None  # [lists, items]; for clicks, each row's chance of being seen


class Outputs(NamedTuple):
    """What the model made of a `Batch`."""

    features: tf.Tensor  # [lists * items, features], the encoder's input
    representation: tf.Tensor  # [lists * items, width]
    logits: tf.Tensor  # [lists, items, outputs]; a ranker's one output is its score
    seed: tf.Tensor  # two integers for stateless random ops, new in each step
