"""The base of the heads that an encoder works against."""

import keras
import tensorflow as tf

from tf_fair._checks import check_count, check_number
from tf_fair.layers import GradientReversal


class ReversedHead(keras.layers.Layer):
    """Minimises its own loss, while whatever made its input maximises that loss times `fairness_weight`."""

    def __init__(
        self, group_count: int = 2, *, fairness_weight: float = 1.0, seed: int = 0, **options: object
    ) -> None:
        super().__init__(**options)
        check_count("group_count", group_count, least=2)
        check_number("fairness_weight", fairness_weight)
        self.group_count, self.seed = group_count, seed
        self.reversal = GradientReversal(fairness_weight, name="reversal")

    def reversed_view(self, representation: tf.Tensor) -> tf.Tensor:
        """Standardised over the batch, so that the encoder cannot hide the group by shrinking its output."""
        representation = self.reversal(representation)
        mean, variance = tf.nn.moments(representation, list(range(len(representation.shape) - 1)))
        return (representation - mean) * tf.math.rsqrt(variance + 1e-3)

    def get_config(self) -> dict[str, object]:
        return super().get_config() | {
            "group_count": self.group_count,
            "fairness_weight": float(self.reversal.strength.numpy()),
            "seed": self.seed,
        }
