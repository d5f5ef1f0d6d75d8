"""The papers' fairness terms, each added to the task loss with a weight."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import keras
import numpy as np
import tensorflow as tf

from tf_fair import losses
from tf_fair._checks import check_number
from tf_fair.layers._weights import add_weight
from tf_fair.losses._adversary import adversary_loss
from tf_fair.losses._exposure import exposure_gaps
from tf_fair.losses._flipped import flipped_loss
from tf_fair.training import Batch, Outputs

if TYPE_CHECKING:
    from tf_fair.models._base import FairModel


class FairnessTerm(keras.layers.Layer):
    """A part of the training loss. Subclass it, and hand it to `FairModel.add_term`.

    Create weights in `__init__`. `fit` logs the term as `<name>_loss`; the name of a `ScoreGap` is
    `score_gap` unless you give another.
    """

    def __init__(self, name: str | None = None, **kwargs: Any) -> None:
        # Keras would number the name, and the log's key would change from one model to the next.
        default = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", type(self).__name__).lower().strip("_")
        super().__init__(name=name or default, **kwargs)

    def penalty(self, batch: Batch, outputs: Outputs, model: "FairModel") -> tf.Tensor:
        """The scalar to add to this step's loss. It runs inside XLA."""
        raise NotImplementedError


class WeightedTerm(FairnessTerm):
    """Keeps its weight in a variable, so that one compiled graph serves every value."""

    def __init__(self, fairness_weight: float, name: str) -> None:
        super().__init__(name=name)
        check_number("fairness_weight", fairness_weight)
        self.fairness_weight = add_weight(self, "fairness_weight", fairness_weight, trainable=False)


class Adversary(FairnessTerm, losses.AdversaryHead):
    """A network that predicts the group from the representation. Every group counts the same."""

    def __init__(self, width: int, group_count: int, **options: Any) -> None:
        super().__init__("adversary", group_count=group_count, **options)
        self.build((None, width))

    def penalty(self, batch: Batch, outputs: Outputs, model: "FairModel") -> tf.Tensor:
        logits = tf.reshape(self.call(outputs.representation), batch.groups.shape)
        return adversary_loss(logits, batch.groups, batch.weights)


class FlippedHead(FairnessTerm, losses.FlippedHead):
    """A second DirectRanker output that orders a pair by group."""

    def __init__(self, width: int, group_count: int, **options: Any) -> None:
        super().__init__("flipped", group_count=group_count, **options)
        self.build((None, width))

    def penalty(self, batch: Batch, outputs: Outputs, model: "FairModel") -> tf.Tensor:
        leanings = tf.reshape(self.call(outputs.representation), [*batch.weights.shape, -1])
        return flipped_loss(leanings, batch.groups, batch.weights)


class Exposure(WeightedTerm):
    """DELTR's penalty on each list in which one of `groups` gets less exposure than the rest."""

    def __init__(self, groups: Sequence[int], *, fairness_weight: float) -> None:
        super().__init__(fairness_weight, "exposure")
        self.guarded = np.array(groups)

    def penalty(self, batch: Batch, outputs: Outputs, model: "FairModel") -> tf.Tensor:
        gaps = exposure_gaps(outputs.logits[..., 0], batch.groups, batch.weights, self.guarded.tolist())
        return tf.reduce_mean(gaps) * self.fairness_weight
