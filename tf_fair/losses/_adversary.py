"""A network that predicts the group, behind a reversed gradient (thesis sections 5.1 and 5.2)."""

from collections.abc import Sequence

import tensorflow as tf

from tf_fair.layers import MLP
from tf_fair.layers._weights import register
from tf_fair.losses._lists import equal_group_weights, weighted_mean
from tf_fair.losses._reversed import ReversedHead
from tf_fair.losses._targets import GroupLoss

# An adversary must learn faster than the encoder, but Adam ignores a gradient's scale. Larger outputs
# make each of its steps count for more.
_GAIN = 3.0


@register
class AdversaryHead(ReversedHead):
    """Maps a representation `[..., width]` to the logits of the groups. Train it with `AdversaryLoss`.

    Args:
        group_count: The number of groups.
        fairness_weight: The strength of the reversed gradient. At 0 the encoder ignores this head.
        hidden_units: Its hidden layers.
        seed: Seeds the starting weights.
    """

    def __init__(
        self,
        group_count: int = 2,
        *,
        hidden_units: Sequence[int] = (16,),
        fairness_weight: float = 1.0,
        seed: int = 0,
        **options: object,
    ) -> None:
        super().__init__(group_count, fairness_weight=fairness_weight, seed=seed, **options)
        self.network = MLP(hidden_units, output_units=group_count, seed=self.seed + 201, name="network")

    def build(self, input_shape: Sequence[int | None]) -> None:
        self.network.build(input_shape)
        self.built = True

    def call(self, representation: tf.Tensor) -> tf.Tensor:
        return _GAIN * self.network(self.reversed_view(representation))

    def compute_output_shape(self, input_shape: Sequence[int | None]) -> tuple[int | None, ...]:
        return (*input_shape[:-1], self.group_count)

    def get_config(self) -> dict[str, object]:
        return super().get_config() | {"hidden_units": list(self.network.hidden_units)}


def adversary_loss(logits: tf.Tensor, groups: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    return -weighted_mean(tf.nn.log_softmax(logits), equal_group_weights(groups, weights))


@register
class AdversaryLoss(GroupLoss):
    """The cross-entropy of an `AdversaryHead`'s output, in which every group counts the same."""

    def __init__(self, group_count: int = 2, *, name: str = "adversary", **options: object) -> None:
        super().__init__(group_count, name=name, **options)

    def of_batch(self, outputs: tf.Tensor, groups: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
        return adversary_loss(outputs, groups, weights)
