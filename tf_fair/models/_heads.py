"""Task heads: from a representation to scores, and the loss that makes them relevant."""

from collections.abc import Callable, Sequence

import keras
import numpy as np
import tensorflow as tf

from tf_fair._checks import check_choice, check_count
from tf_fair.data import Schema
from tf_fair.data._messages import spell_number
from tf_fair.errors import InputError
from tf_fair.layers import MLP
from tf_fair.layers._weights import add_weight
from tf_fair.losses._lists import differences, log_top_one, pair_weights, weighted_mean
from tf_fair.training import Batch
from tf_fair.training._rows import class_values

_HALF_ATTENTION_DEPTH = 0.03
_CLICK_LOG_ODDS = -1.0


class Head(keras.layers.Layer):
    """Maps `[rows, width]` to `[rows, outputs]` logits, and knows the loss that makes them relevant.

    Args:
        list_size: How many rows of one query train together.
        hidden_units: Layers before the output.
        seed: Seeds the starting weights.
    """

    uses_queries = True
    # Whether the score rises with every entry of the representation, for monotone columns.
    rising = False
    signs: float | np.ndarray | None = 1.0

    def __init__(
        self, *, outputs: int = 1, hidden_units: Sequence[int] = (), list_size: int = 16, seed: int = 0
    ) -> None:
        super().__init__(name="head")
        check_count("list_size", list_size, least=2, most=4096)
        self.outputs, self.list_size, self.seed = outputs, list_size, seed
        self.hidden = MLP(hidden_units, seed=seed + 101, name="hidden")

    def build(self, input_shape: Sequence[int]) -> None:
        self.hidden.build(input_shape)
        width = self.hidden.compute_output_shape(input_shape)[-1]
        start = np.random.default_rng(self.seed + 102).normal(0, 0.5 / width**0.5, (width, self.outputs))
        self.kernel = add_weight(self, "kernel", start)
        self.built = True

    def call(self, representation: tf.Tensor) -> tf.Tensor:
        kernel = tf.abs(self.kernel[:, :1]) * self.signs if self.rising else self.kernel
        return tf.matmul(self.hidden(representation), kernel)

    def results(self, logits: tf.Tensor) -> dict[str, tf.Tensor]:
        return {"score": logits[:, 0]}

    def logits_behind(self, scores: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
        """The logits to train on, given the scores of `call`, which an override may have changed."""
        return tf.reshape(scores, [-1, 1])

    def task_loss(self, batch: Batch, logits: tf.Tensor) -> tf.Tensor:
        raise NotImplementedError


class RankingHead(Head):
    """One linear output, so that a difference of scores is antisymmetric by construction.

    For clicks it has a bias, and is the log-odds that a row is clicked if it is seen.
    """

    def __init__(
        self, schema: Schema, *, list_size: int = 512, seed: int = 0, hidden_units: Sequence[int] = ()
    ) -> None:
        if schema.label.kind == "nominal":
            raise InputError(
                f"The label `{schema.label.name}` has {len(schema.label.classes)} values without an order, "
                "so there is nothing to rank by. Name the best one with `--positive`, or use "
                "`--method classifier`."
            )
        super().__init__(outputs=1, hidden_units=hidden_units, list_size=list_size, seed=seed)
        self.bias = add_weight(self, "bias", [_CLICK_LOG_ODDS]) if _learns_from_clicks(schema) else None

    def call(self, representation: tf.Tensor) -> tf.Tensor:
        logits = super().call(representation)
        return logits if self.bias is None else logits + self.bias


def _learns_from_clicks(schema: Schema) -> bool:
    return bool(schema.task.position or schema.task.propensity)


def click_loss(batch: Batch, logits: tf.Tensor, propensities: tf.Tensor) -> tf.Tensor:
    """The cross-entropy of `P(click) = P(seen) * P(relevant)`.

    Inverse propensity weights are unbiased too, but let a few deep clicks outweigh the rest.
    """
    clicked = propensities * tf.sigmoid(logits[..., 0]) * (1 - 2e-6) + 1e-6
    log_likelihood = batch.gains * tf.math.log(clicked) + (1 - batch.gains) * tf.math.log(1 - clicked)
    # Relative to the chance of being seen, the loss is about as large as a ranking loss is beside the terms.
    return -weighted_mean(log_likelihood, batch.weights) / weighted_mean(propensities, batch.weights)


class PairwiseHead(RankingHead):
    """The DirectRanker's output, trained on every pair of unequal labels within each list."""

    def __init__(
        self,
        schema: Schema,
        *,
        pair_loss: str = "logistic",
        list_size: int = 16,
        seed: int = 0,
        hidden_units: Sequence[int] = (),
    ) -> None:
        check_choice("pair_loss", pair_loss, ("logistic", "lambda", "squared"))
        check_count("list_size", list_size, least=2, most=128)
        super().__init__(schema, list_size=list_size, seed=seed, hidden_units=hidden_units)
        self.pair_loss = pair_loss

    def task_loss(self, batch: Batch, logits: tf.Tensor) -> tf.Tensor:
        lead = differences(batch.labels if self.pair_loss == "squared" else batch.gains)
        margins = tf.sign(lead) * differences(logits[..., 0])
        if self.pair_loss == "squared":
            importance, losses = tf.abs(tf.sign(lead)), tf.square(1 - tf.tanh(margins))
        else:
            importance, losses = tf.abs(lead), _logistic_loss(margins)
        if self.pair_loss == "lambda":
            importance *= tf.abs(differences(_attention(logits[..., 0], batch.weights)))
        return weighted_mean(losses, importance * pair_weights(batch.weights))


def _attention(scores: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    """Falls with the share of its list that outscores an item, so it suits a sample of a longer list."""
    above = tf.cast(scores[:, None, :] > scores[:, :, None], tf.float32)
    depth = tf.reduce_sum(above * weights[:, None, :], 2) / tf.reduce_sum(weights, 1, keepdims=True)
    return _HALF_ATTENTION_DEPTH / (_HALF_ATTENTION_DEPTH + depth)


@tf.custom_gradient
def _logistic_loss(margins: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]:
    """`-log((1 + tanh(margin)) / 2)`. Unlike `softplus`, these ops are vectorised in XLA on a CPU."""
    verdicts = tf.tanh(margins)
    losses = 2 * tf.nn.relu(-margins) - tf.math.log((1 + tf.abs(verdicts)) / 2)
    return losses, lambda upstream: upstream * (verdicts - 1)


class ListwiseHead(RankingHead):
    """ListNet: the cross-entropy between each list's top-one probabilities by label and by score."""

    def task_loss(self, batch: Batch, logits: tf.Tensor) -> tf.Tensor:
        target = tf.exp(log_top_one(batch.labels, batch.weights)) * batch.weights
        return -tf.reduce_mean(tf.reduce_sum(target * log_top_one(logits[..., 0], batch.weights), 1))


class ClassificationHead(Head):
    """A softmax over the label's classes."""

    uses_queries = False

    def __init__(self, schema: Schema, *, seed: int = 0, hidden_units: Sequence[int] = ()) -> None:
        label = schema.label
        if _learns_from_clicks(schema):
            raise InputError(
                "A classifier cannot correct for --position or --propensity. Use a ranking method."
            )
        if label.kind == "real":
            raise InputError(
                f"A classifier needs classes, but the label `{label.name}` is a number from "
                f"{spell_number(label.minimum)} to {spell_number(label.maximum)}. Use a ranking method, "
                "or cut it into classes."
            )
        super().__init__(outputs=len(label.classes), hidden_units=hidden_units, list_size=16, seed=seed)
        self.values = None if label.kind == "nominal" else class_values(schema).astype(np.float32)
        self.signs = self.values
        self.bias = add_weight(self, "bias", np.zeros(self.outputs))

    def call(self, representation: tf.Tensor) -> tf.Tensor:
        return super().call(representation) + self.bias

    def results(self, logits: tf.Tensor) -> dict[str, tf.Tensor]:
        """The score is the expected label or, for classes without an order, the highest probability."""
        probabilities = tf.nn.softmax(logits)
        if self.values is None:
            return {"score": tf.reduce_max(probabilities, 1), "probabilities": probabilities}
        return {"score": tf.reduce_sum(probabilities * self.values, 1), "probabilities": probabilities}

    def logits_behind(self, scores: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
        return logits  # One score cannot say what each class's logit should be.

    def task_loss(self, batch: Batch, logits: tf.Tensor) -> tf.Tensor:
        log_likelihood = tf.reduce_sum(
            tf.one_hot(batch.classes, self.outputs) * tf.nn.log_softmax(logits), -1
        )
        return -weighted_mean(log_likelihood, batch.weights)
