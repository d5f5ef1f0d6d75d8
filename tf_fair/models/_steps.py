"""One batch's way from `train_step` through `call` to `compute_loss`."""

import inspect
import warnings
from typing import Any

import tensorflow as tf

from tf_fair import _compat
from tf_fair.errors import InputError
from tf_fair.layers import CorrectionEncoder
from tf_fair.models._heads import click_loss
from tf_fair.models._scoring import ScoringModel
from tf_fair.models._terms import FairnessTerm
from tf_fair.training import Batch, Outputs
from tf_fair.training._batch import Step
from tf_fair.training._compiled import Compiled


class SteppingModel(ScoringModel):
    """Keras's steps, with the fairness terms in the loss. Override any of them as in stock Keras."""

    _options: Compiled | None = None
    _has_traced_terms = False

    def __init__(self, *network: Any, **options: Any) -> None:
        super().__init__(*network, **options)
        self.terms: list[FairnessTerm] = []

    def add_term(self, term: FairnessTerm) -> None:
        """Adds a fairness term to the training loss. A subclass calls this in `__init__`."""
        if term.name in [other.name for other in self.terms]:
            raise InputError(f"The model already has a term called `{term.name}`. Give this one a `name`.")
        if self._options is not None and term.trainable_weights:
            raise InputError("The optimiser would not know this term's weights. Add it before `compile`.")
        term.built = True
        self.terms.append(term)

    def train_step(self, data: tuple[Step, tf.Tensor]) -> dict[str, tf.Tensor]:
        """One step on `(x, y)`: a `Step` to call the model on, and the label of each of its rows."""
        x, y = data
        variables = self.trainable_weights
        with tf.GradientTape() as tape:
            scores = self(x, training=True)
            loss = self._loss_of(x, y, scores, training=True)
        gradients = tape.gradient(loss, [_compat.tf_variable(weight) for weight in variables])
        self.optimizer.apply_gradients(
            [
                (tf.convert_to_tensor(gradient), weight)
                for gradient, weight in zip(gradients, variables, strict=True)
                if gradient is not None
            ]
        )
        return {"loss": loss * self._replicas(), **self.compute_metrics(x, y, scores, None)}

    def test_step(self, data: tuple[Step, tf.Tensor]) -> dict[str, tf.Tensor]:
        """The task's loss on one large batch, for `evaluate`."""
        x, y = data
        return {"loss": self._loss_of(x, y, self(x, training=False), training=False)}

    def compute_loss(
        self,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        training: Any = None,
    ) -> tf.Tensor:
        """The loss of the latest call's batch: the task's and, if that call trained, every term's.

        As in Keras, each replica of a strategy gets its share of it.
        """
        return self._total_loss(y, y_pred, sample_weight)

    def compute_metrics(self, x: Any, y: Any, y_pred: Any, sample_weight: Any = None) -> dict[str, tf.Tensor]:
        """Each term's part of the latest loss. Metrics need whole lists, so they wait for the epoch's end."""
        return dict(self._pass.penalties)

    def _loss_of(self, x: Step, y: tf.Tensor, scores: tf.Tensor, *, training: bool) -> tf.Tensor:
        # An override has Keras 2's signature or Keras 3's.
        takes_training = "training" in inspect.signature(self.compute_loss).parameters
        return self.compute_loss(x, y, scores, None, *[training] * takes_training)

    @tf.autograph.experimental.do_not_convert
    def _total_loss(self, labels: Any, scores: tf.Tensor, sample_weight: Any) -> tf.Tensor:
        current = self._pass
        if (batch := current.step.batch) is None:
            raise InputError(
                "`compute_loss` needs the lists and groups that `fit` draws. Override `train_step`, and call "
                "the model on the `x` that it is given."
            )
        shape = batch.weights.shape
        if sample_weight is not None:
            batch = batch._replace(weights=batch.weights * tf.reshape(sample_weight, shape))
        features, representation, logits = self._latest_parts()
        logits = tf.reshape(self.head.logits_behind(scores, logits), [*shape, -1])
        loss, current.penalties = self._task_loss(batch, labels, scores, logits), {}
        if not current.training:
            return loss
        outputs = Outputs(features, representation, logits, current.step.seed)
        current.penalties = {f"{term.name}_loss": term.penalty(batch, outputs, self) for term in self.terms}
        _compat.untracked(self, "_has_traced_terms", True)
        own = [loss, *map(tf.reduce_sum, self.losses)]
        if isinstance(self.encoder, CorrectionEncoder):
            own.append(self.encoder.shared_shift(representation - features, tf.reshape(batch.weights, [-1])))
        return tf.add_n([*own, *current.penalties.values()]) / self._replicas()

    def _task_loss(self, batch: Batch, labels: Any, scores: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
        seen = self._pass.step.propensities
        if self._options is None or self._options.loss is None:
            return self.head.task_loss(batch, logits) if seen is None else click_loss(batch, logits, seen)
        labels, scores = (tf.reshape(values, batch.weights.shape) for values in (labels, scores))
        classified = (batch.classes, tf.nn.softmax(logits)) if self.is_classifier else None
        return self._options.task_loss(labels, scores, batch.weights, seen, classified)

    def _replicas(self) -> int:
        return self.distribute_strategy.num_replicas_in_sync if self._pass.training else 1

    def _may_train_from_outside(self, *, is_nested: bool) -> bool:
        if self.terms and self.trainable:
            problem = (
                f"`{type(self).__name__}` can only apply its fairness terms in its own `fit`, which draws "
                "the groups and lists that they need."
            )
            if is_nested:
                raise InputError(
                    f"{problem} Nested in another model, it would train without fairness. Fit it first and "
                    "set `trainable = False`, or give your model the terms of `tf_fair.losses`."
                )
            warnings.warn(f"{problem} Gradients of this call hold no fairness.", stacklevel=2)
        return self.trainable

    def _warn_if_terms_were_skipped(self) -> None:
        if self.terms and not self._has_traced_terms:
            warnings.warn(
                f"`{type(self).__name__}` trained without its fairness terms. Have your step call the model "
                "with `training=True`, and take the loss from the inherited `compute_loss`.",
                stacklevel=3,
            )
