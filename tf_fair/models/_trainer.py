"""What a model's `fit`, `evaluate` and `compute_loss` do, given the arguments of `compile`."""

import math
import warnings
from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING

import keras
import numpy as np
import tensorflow as tf

from tf_fair import _compat
from tf_fair.errors import InputError
from tf_fair.layers import CorrectionEncoder
from tf_fair.models._heads import click_loss
from tf_fair.models._predictor import Predictor
from tf_fair.training._batch import Outputs, Step
from tf_fair.training._callbacks import callback_list
from tf_fair.training._clicks import learn_position_bias
from tf_fair.training._compiled import Compiled
from tf_fair.training._loop import CompiledLoop, any_length
from tf_fair.training._rows import Rows, Tensors
from tf_fair.training._sampling import Drawing, Sampler, draw_lists, list_shape
from tf_fair.training._stream import Windows
from tf_fair.training._whole_list import Figures

if TYPE_CHECKING:
    from tf_fair.models._base import FairModel

_ROWS_FOR_VALIDATION_LOSS = 8192


class Trainer:
    """Keeps a model's training loops, and measures it on labelled rows. Each `compile` makes a new one."""

    def __init__(self, model: "FairModel", predictor: Predictor, compiled: Compiled) -> None:
        self.model, self.predictor, self.compiled = model, predictor, compiled
        self.latest_step = Step({})
        self._loops: dict[Hashable, CompiledLoop] = {}
        self._test_logs = ["loss"]
        self._steps_with_our_loss: set[str] = set()

    @property
    def metrics_names(self) -> list[str]:
        return list(dict.fromkeys([*self._test_logs, *self._figures.names, *self.compiled.named_metrics]))

    def step_of(self, x: object) -> Step:
        """Keras lets a step leave `x` out of `compute_loss`. It then means the model's latest call."""
        return x if isinstance(x, Step) else self.latest_step

    def prepare(
        self, source: Rows | Windows, drawing: Drawing
    ) -> tuple[CompiledLoop, Rows | Windows, Drawing]:
        """Checks the rows and learns their position bias. Returns the loop, and what it is to draw."""
        model, first = self.model, source if isinstance(source, Rows) else source.first
        if first is source:
            first.check_learnable(by_query=model.head.uses_queries)
        elif len(model.thresholds) and model.selection and model.selection.top_k:
            raise InputError("A stream's rows are not counted, so give `top_share` in place of `top_k`.")
        if model.terms:
            first.check_groups()
        model.position_bias = learn_position_bias(first) or model.position_bias
        loop = self._loop(first.seen_by(model.position_bias), drawing)
        oversamples = not drawing.in_order and self._undoes_oversampling("train_step")
        return loop, source.seen_by(model.position_bias), drawing._replace(oversamples=oversamples)

    def drawing(self, batch_size: int) -> Drawing:
        head = self.model.head
        return Drawing(
            batch_size, head.list_size, head.uses_queries, raw_columns=self.model.overrides("call")
        )

    def loss(
        self, step: Step, labels: tf.Tensor, scores: tf.Tensor, sample_weight: tf.Tensor | None
    ) -> tf.Tensor:
        """The task's loss and, in training, this replica's share of it and of every term's."""
        if step.batch is None or step.activations is None:
            raise InputError(
                "`compute_loss` needs the lists and groups that `fit` draws. Override `train_step`, and call "
                "the model on the `x` that it is given."
            )
        self._steps_with_our_loss.add("train_step" if step.training else "test_step")
        model, batch, (features, representation, logits) = self.model, step.batch, step.activations
        logits = tf.reshape(model.head.logits_behind(scores, logits), [*batch.weights.shape, -1])
        if sample_weight is not None:
            given = tf.reshape(tf.cast(sample_weight, tf.float32), batch.weights.shape)
            batch = batch._replace(weights=tf.where(batch.weights > 0, given, 0.0))
        if self.compiled.loss is not None:
            loss = self.compiled.task_loss(step, batch.weights, labels, scores, logits)
        elif step.propensities is not None:
            loss = click_loss(batch, logits, step.propensities)
        else:
            loss = model.head.task_loss(batch, logits)
        if self.compiled.loss_weights is not None:
            loss *= self.compiled.loss_weights
        if not step.training:
            return loss
        outputs = Outputs(features, representation, logits, step.seed)
        step.penalties = {
            f"{term.name}_loss": term.penalty(step.batch, outputs, model) for term in model.terms
        }
        parts = [loss, *map(tf.reduce_sum, model.losses)]
        if isinstance(model.encoder, CorrectionEncoder):
            parts.append(model.encoder.shared_shift(representation - features, step.sample_weight))
        return tf.add_n([*parts, *step.penalties.values()]) / model.distribute_strategy.num_replicas_in_sync

    def warn_if_terms_were_skipped(self) -> None:
        if self.model.terms and "train_step" not in self._steps_with_our_loss:
            warnings.warn(
                f"`{type(self.model).__name__}` trained without its fairness terms. Have your step call the "
                "model with `training=True`, and take the loss from the inherited `compute_loss`.",
                stacklevel=3,
            )

    def evaluate(
        self,
        rows: Rows,
        batch_size: int | None,
        verbose: int | str,
        callbacks: Iterable[keras.callbacks.Callback],
    ) -> dict[str, float]:
        """To callbacks, all the rows are one batch."""
        rows = rows.seen_by(self.model.position_bias or learn_position_bias(rows))
        hooks = callback_list(self.model, callbacks, verbose, steps=1)
        hooks.on_test_begin()
        hooks.on_test_batch_begin(0)
        scores, probabilities = self.predictions(rows, batch_size)
        logs = self._test(rows) | self._figures.measure(rows, scores, probabilities, self.model.thresholds)
        logs |= self.compiled.measure(rows, scores, probabilities)
        hooks.on_test_batch_end(0, logs)
        hooks.on_test_end(logs)
        return logs

    def predictions(self, rows: Rows, batch_size: int | None = None) -> tuple[np.ndarray, np.ndarray | None]:
        """The scores, and a classifier's probabilities."""
        names = ("score", "probabilities") if self.model.is_classifier else ("score",)
        inputs = rows.columns if self.model.overrides("call") else rows.prepared
        results = self.predictor.outputs(names, inputs, batch_size=batch_size)
        return results["score"], results.get("probabilities")

    @property
    def _figures(self) -> Figures:
        model = self.model
        return Figures(model.schema, model.k, model.is_classifier, model.budget, model.selection)

    def _undoes_oversampling(self, step: str) -> bool:
        """Only our own loss surely minds the weights. Tracing shows whether an override calls it."""
        is_ours = step in self._steps_with_our_loss or not self.model.overrides(step, "compute_loss")
        return is_ours and self.compiled.loss is None

    def _loop(self, rows: Rows, drawing: Drawing) -> CompiledLoop:
        model = self.model
        uses_xla = self.compiled.jit_compile and _compat.xla_can_compile(self.compiled.loss)
        uses_xla &= not drawing.raw_columns  # XLA cannot compile strings.
        mode = "eager" if model.run_eagerly else "xla" if uses_xla else "graph"
        tensors, sampler = rows.for_drawing(drawing)
        shapes = list_shape(sampler, drawing), str(any_length(tensors))
        key = (shapes, mode, drawing.in_order, len(model.terms), *map(id, model.trainable_weights))
        if key not in self._loops:
            autograph = model.overrides("call", "train_step", "compute_loss", "compute_metrics")
            self._loops[key] = CompiledLoop(
                model,
                rows,
                drawing,
                most_steps=self.compiled.steps_per_execution,
                mode=mode,
                autograph=autograph,
            )
        return self._loops[key]

    def _test(self, rows: Rows) -> dict[str, float]:
        """`test_step`, on the same lists every time, so that epochs can be compared."""
        model, drawing = self.model, self.drawing(_ROWS_FOR_VALIDATION_LOSS)
        arguments = rows.for_drawing(drawing)
        lists, items = list_shape(arguments[1], drawing)

        def test(tensors: Tensors, sampler: Sampler) -> dict[str, tf.Tensor]:
            index, weights = draw_lists(sampler, lists, items, tf.constant([0, 0], tf.int64))
            drawn = tensors.take(tf.reshape(index, [-1]))
            return model.test_step(drawn.as_data(weights, len(model.schema.groups), None))

        if model.overrides("test_step"):
            model.reset_metrics()
        signature = any_length(arguments)
        graph = self.predictor.trace(("test", items, str(signature)), test, signature)
        logs = graph(*rows.for_drawing(drawing._replace(oversamples=self._undoes_oversampling("test_step"))))
        measured = {"loss": math.nan} | {name: float(np.mean(value)) for name, value in logs.items()}
        self._test_logs = list(measured)
        return measured if model.is_classifier or rows.has_order else measured | {"loss": math.nan}
