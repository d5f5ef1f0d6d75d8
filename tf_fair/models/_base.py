"""The base of every method: a scoring network, some fairness terms, and Keras's interface to them."""

import dataclasses
import inspect
import json
import os
import warnings
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self, TypedDict

import keras
import numpy as np
import pandas as pd
import tensorflow as tf
from numpy.typing import ArrayLike

from tf_fair import _compat
from tf_fair._checks import check_count
from tf_fair.budgets import Budget
from tf_fair.budgets._rule import Rule
from tf_fair.budgets._selection import Selection
from tf_fair.data import Schema
from tf_fair.data._frames import Frame, as_frame
from tf_fair.errors import InputError
from tf_fair.layers import CorrectionEncoder, NoiseLayer, QuantizedEncoder
from tf_fair.layers._bottleneck import to_codes
from tf_fair.layers._schema_encoder import SchemaEncoder
from tf_fair.layers._table_input import Prepared
from tf_fair.layers._weights import add_weight
from tf_fair.metrics import PositionBias
from tf_fair.models._heads import ClassificationHead, Head
from tf_fair.models._network import input_layer, make_monotone
from tf_fair.models._predictor import Predictor
from tf_fair.models._terms import FairnessTerm
from tf_fair.models._trainer import Trainer
from tf_fair.training._batch import Step
from tf_fair.training._callbacks import Settle
from tf_fair.training._compiled import LONG_NAMES, Compiled, Loss, Metrics
from tf_fair.training._fit import run_epochs
from tf_fair.training._hashes import row_hashes
from tf_fair.training._inputs import Data, as_rows, first_batches, index_of, read_weights, weights_of_classes
from tf_fair.training._loop import Graph, any_length
from tf_fair.training._padding import as_items
from tf_fair.training._rows import Columns, Rows
from tf_fair.training._stream import training_source, with_validation

BATCH_SIZE = 512
_PASSES, _LEAST_STEPS, _MOST_STEPS = 30, 300, 1500

# From a setting to a list of values, or to a range `(low, high)` or `(low, high, first trial's value)`.
Space = dict[str, list[Any] | tuple[float, ...]]

# An overridden `call` hands the inherited one nothing but columns. While it runs, this holds its step.
_overriding_call: ContextVar[tuple["FairModel", Step] | None] = ContextVar("overriding_call", default=None)


class ModelOptions(TypedDict, total=False):
    """The keywords that a method passes on to `FairModel`, which describes them."""

    noise: str | None
    word_vectors: str | os.PathLike[str] | None
    word_dimensions: int
    train_words: bool
    k: int
    top_share: float | Sequence[float] | None
    top_k: int | None
    selection: Selection | None
    name: str | None


class FairModel(keras.Model):
    """An encoder, a task head and some fairness terms. Every method is a short subclass that chooses them.

    A model is built as soon as it is created. The sensitive columns train it and measure it, but are never
    its input. Every method takes these arguments beside its own:

    Args:
        schema: From `Schema.infer` on the training rows.
        noise: `"fixed"` or `"fresh"` puts a `NoiseLayer` before the encoder.
        word_vectors: A word2vec or GloVe text file for the text columns. Its vectors are not trained.
        word_dimensions: Without such a file, the length of the word vectors.
        train_words: Without such a file, whether the word vectors are trained.
        k: The cut-off of the nDCG in the logs.
        top_share: The share of rows that is selected, or several. Without queries the model stores a
            threshold for each, and `serve` says who passes the first. With queries each list is cut.
        top_k: In its place, how many are selected: of the training rows, or of each list.
        selection: Those two, if they are parsed already.
        seed: Seeds the starting weights, the batches and the noise. One seed gives one result.

    Attributes:
        method: The name in runs and reports.
        budget: The limits whose figures the logs hold. Only a method that takes `budget` trains to meet it.
        position_bias: For a task with `position`, the curve that `fit` learned, over positions from 0.
        has_bottleneck: Whether the representation is nothing but the head's output, rounded to a few codes.
        baseline_settings: What the baseline changes. It is the same class, with its terms dropped.
        least_steps_for_xla: A job's fit with fewer steps would not earn the time of compiling back.
        variable_settings: The settings that live in weights, so that trials can share one compiled graph.
    """

    method: ClassVar[str] = "custom"
    baseline_settings: ClassVar[dict[str, object]] = {"noise": None, "max_leakage": None}
    least_steps_for_xla: ClassVar[int] = 0
    variable_settings: ClassVar[tuple[str, ...]] = (
        "seed",
        "fairness_weight",
        "margin",
        "leakage_margin",
        "regularization",
    )
    has_bottleneck = False

    def __init__(
        self,
        schema: Schema,
        encoder: keras.layers.Layer,
        head: Head,
        *,
        noise: str | None = None,
        word_vectors: str | os.PathLike[str] | None = None,
        word_dimensions: int = 16,
        train_words: bool = True,
        k: int = 500,
        top_share: float | Sequence[float] | None = None,
        top_k: int | None = None,
        selection: Selection | None = None,
        seed: int = 0,
        name: str | None = None,
    ) -> None:
        super().__init__(name=name or self.method.replace("-", "_"), autocast=False)
        check_count("k", k)
        if self.compute_dtype != "float32":
            raise InputError("This model computes in 32 bits. Create it under the dtype policy `float32`.")
        if noise and isinstance(encoder, SchemaEncoder):
            raise InputError("Corrections and flows answer in your columns' units, which `noise` would undo.")
        if schema.directions:
            make_monotone(self.method, schema, encoder, head)
        self.schema, self.k, self.seed, self.run_eagerly = schema, k, seed, None
        self.selection = selection or Selection.of(top_share, top_k)
        self.position_bias: PositionBias | None = None
        self.budget: Budget | None = None

        self.table_input = input_layer(schema, encoder, word_vectors, word_dimensions, train_words, seed)
        self.noise_layer = None if noise is None else NoiseLayer(noise, seed=seed, name="noise")
        self.encoder, self.head = encoder, head
        self.terms: list[FairnessTerm] = []
        features, representation, _ = self._forward(self.table_input.blank_row())
        self.feature_count, self.representation_width = int(features.shape[1]), int(representation.shape[1])
        self.built, self._thresholds = True, None
        if self.selection is not None and self.is_classifier:
            raise InputError("A classifier makes its own decisions. Leave out --top-share and --top-k.")
        if self.selection is not None and schema.task.query is None:
            self._thresholds = add_weight(
                self, "thresholds", np.zeros(len(self.selection.titles)), trainable=False
            )

        _compat.untracked(self, "_predictor", Predictor(self, self._results))
        _compat.untracked(self, "_trainer", Trainer(self, self._predictor, Compiled()))
        _compat.untracked(self, "_settings", {})
        _compat.untracked(self, "fitted_hashes", None)  # Of some rows of the latest `fit`. It is never saved.
        self.record_settings(noise=noise, k=k, seed=seed)
        if cuts := self.selection:
            self.record_settings(**{"top_k": cuts.top_k} if cuts.top_k else {"top_share": cuts.shares})
        if (words := self.table_input).layout.text:
            self.record_settings(word_dimensions=words.word_dimensions, train_words=words.train_words)

    # What a method defines.

    @classmethod
    def default_settings(cls, schema: Schema, rows: int) -> dict[str, Any]:
        """What `train` and `tune` start from: the fit's three settings, and any arguments of the class."""
        steps = min(max(_PASSES * rows // BATCH_SIZE, _LEAST_STEPS), _MOST_STEPS)
        return {"learning_rate": 0.01, "steps": steps, "batch_size": BATCH_SIZE}

    @classmethod
    def search_space(cls, schema: Schema, budget: Budget | None) -> Space:
        """What `tune` varies. Settings that the class does not take are passed over."""
        return {
            "learning_rate": (0.003, 0.03, 0.01),
            "steps": (150, 2500, 1000),
            "hidden_units": [[32, 16], [64, 32]],
        }

    @classmethod
    def classifies(cls, settings: Mapping[str, object]) -> bool:
        """Whether a model with these settings is a classifier."""
        return False

    def add_term(self, term: FairnessTerm) -> None:
        """Adds a fairness term to the training loss. A subclass calls this in `__init__`."""
        if term.name in [other.name for other in self.terms]:
            raise InputError(f"The model already has a term called `{term.name}`. Give this one a `name`.")
        if self._has_optimizer and term.trainable_weights:
            raise InputError("The optimiser would not know this term's weights. Add it before `compile`.")
        term.built = True
        self.terms.append(term)

    def drop_terms(self) -> None:
        """Makes this untrained model its own baseline: the same network, trained for relevance alone."""
        _compat.forget_layers(self, "terms")
        self.record_settings(without_terms=True)

    def settle(self, rows: Rows, *, is_last: bool) -> dict[str, float]:
        """After an epoch, sets what gradients cannot, such as a quantiser's cuts. Returns logs."""
        if isinstance(self.encoder, QuantizedEncoder):
            signature = [any_length(rows.prepared)]
            features = self._trace("features", lambda prepared: self._forward(prepared)[0], signature)
            self.encoder.adapt(features(rows.prepared))
        return {}

    def overrides(self, *methods: str) -> bool:
        """Whether this model's class has its own form of any of these methods."""
        return any(getattr(type(self), name) is not getattr(FairModel, name) for name in methods)

    # The forward pass.

    def __call__(
        self, inputs: Step | Prepared | Mapping[str, tf.Tensor], *args: object, **kwargs: object
    ) -> tf.Tensor:
        """Scores raw columns or a `Step`, in which it notes what the loss will need."""
        step = self._trainer.latest_step = inputs if isinstance(inputs, Step) else Step(inputs)
        training = args[0] if args else kwargs.get("training")
        step.training = bool(_compat.outer_training() if training is None else training)
        step.activations = None
        if step.training and step.batch is None:
            self._check_training_outside_fit()
            step.training = self.trainable
        if isinstance(step.inputs, Prepared):  # Keras's wrapping would double the time to trace this.
            return self._score(step.inputs, step, step.training)
        token = _overriding_call.set((self, step))
        try:
            scores = super().__call__(step.inputs, *args, **kwargs)
        finally:
            _overriding_call.reset(token)
        if step.activations is None and step is inputs:  # An override that does without the inherited `call`.
            self._score(step.inputs, step, step.training)
        return scores

    def call(self, inputs: Mapping[str, tf.Tensor], training: bool | None = None) -> tf.Tensor:
        """Raw columns, as `schema.inputs` gives them, to scores: `[rows]`, or `[lists, items]` for such.

        An override is used by training, `predict`, `serve` and the export, and gets `[rows]` columns.
        """
        model, step = _overriding_call.get() or (None, None)
        if model is not self or step is None:
            step = Step(inputs)
        return self._score(inputs, step, step.training if training is None else training and self.trainable)

    @tf.autograph.experimental.do_not_convert
    def _score(self, inputs: Prepared | Mapping[str, tf.Tensor], step: Step, training: bool) -> tf.Tensor:
        is_item = None
        if not isinstance(inputs, Prepared):
            columns, is_item = as_items(self.schema, inputs)
            inputs = self.table_input.prepare(columns)
        step.activations = self._forward(inputs, training=training, seed=step.seed)
        scores = self.head.results(step.activations[2])["score"]
        return scores if is_item is None else tf.where(is_item, tf.reshape(scores, tf.shape(is_item)), 0.0)

    def _forward(
        self, prepared: Prepared, *, training: bool = False, seed: tf.Tensor | None = None
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """The encoder's input, the representation and the logits."""
        features = self.table_input.expand(prepared)
        if self.noise_layer is not None:
            features = self.noise_layer(features, training=training, seed=seed)
        representation = self.encoder(features, training=training)
        logits = self.head(representation)
        if not self.has_bottleneck:
            return features, representation, logits
        # Only their differences count among a classifier's logits.
        codes = to_codes(logits[:, 1:] - logits[:, :1] if self.is_classifier else logits, training)
        return features, codes, tf.pad(codes, [[0, 0], [1, 0]]) if self.is_classifier else codes

    def _results(self, step: Step) -> Columns:
        scores = tf.reshape(self(step, training=False), [-1])
        assert step.activations is not None
        features, representation, logits = step.activations
        results = self.head.results(logits) | {"score": scores, "representation": representation}
        if self._thresholds is not None:
            results["selected"] = scores >= self._thresholds[0]
        if self.correction_names:
            results["corrections"] = self.encoder.corrections(features)
        return results

    def _check_training_outside_fit(self) -> None:
        if not (self.terms and self.trainable):
            return
        problem = (
            f"`{type(self).__name__}` can only apply its fairness terms in its own `fit`, which draws "
            "the groups and lists that they need."
        )
        if _compat.outer_training() is not None:
            raise InputError(
                f"{problem} Nested in another model, it would train without fairness. Fit it first and "
                "set `trainable = False`, or give your model the terms of `tf_fair.losses`."
            )
        warnings.warn(f"{problem} Gradients of this call hold no fairness.", stacklevel=3)

    # Keras's steps. Override any of them as in stock Keras.

    def train_step(self, data: tuple[Step, tf.Tensor]) -> dict[str, tf.Tensor]:
        """One step on `(x, y)`: a `Step` to call the model on, and the label of each of its rows."""
        x, y = data
        with tf.GradientTape() as tape:
            scores = self(x, training=True)
            loss = self._loss_of(x, y, scores, training=True)
        _compat.minimize(self.optimizer, loss, self.trainable_weights, tape)
        replicas = self.distribute_strategy.num_replicas_in_sync
        return {"loss": loss * replicas, **self.compute_metrics(x, y, scores, x.sample_weight)}

    def test_step(self, data: tuple[Step, tf.Tensor]) -> dict[str, tf.Tensor]:
        """The task's loss on one large batch, for `evaluate`."""
        x, y = data
        return {"loss": self._loss_of(x, y, self(x, training=False), training=False)}

    def predict_step(self, data: Prepared | Columns) -> tf.Tensor:
        return self(data, training=False)

    @tf.autograph.experimental.do_not_convert
    def compute_loss(
        self,
        x: Step | None = None,
        y: tf.Tensor | None = None,
        y_pred: tf.Tensor | None = None,
        sample_weight: tf.Tensor | None = None,
        training: bool | None = None,
    ) -> tf.Tensor:
        """The task's loss and, if the model was called on `x` with `training=True`, every term's.

        `sample_weight` weighs the task's loss, and is by default `x.sample_weight`. As in Keras, each
        replica of a strategy gets its share of the loss.
        """
        return self._trainer.loss(self._trainer.step_of(x), y, y_pred, sample_weight)

    def compute_metrics(
        self, x: Step | None, y: tf.Tensor, y_pred: tf.Tensor, sample_weight: tf.Tensor | None = None
    ) -> dict[str, tf.Tensor]:
        """Each term's part of the loss. Metrics need whole lists, so they wait for the epoch's end."""
        return dict(self._trainer.step_of(x).penalties)

    def _loss_of(self, x: Step, y: tf.Tensor, scores: tf.Tensor, *, training: bool) -> tf.Tensor:
        if "training" in inspect.signature(self.compute_loss).parameters:  # Keras 3's signature
            return self.compute_loss(x, y, scores, x.sample_weight, training=training)
        return self.compute_loss(x, y, scores, x.sample_weight)

    # Training and measuring, which the `Trainer` does.

    def compile(
        self,
        optimizer: keras.optimizers.Optimizer | str | None = None,
        loss: Loss | None = None,
        *,
        loss_weights: float | Sequence[float] | None = None,
        metrics: Metrics | None = None,
        weighted_metrics: Metrics | None = None,
        run_eagerly: bool | None = None,
        steps_per_execution: int | None = None,
        jit_compile: bool | str | None = None,
        auto_scale_loss: bool = True,
    ) -> None:
        """Chooses the optimiser. `fit` calls this with its defaults if you have not.

        Args:
            optimizer: Any Keras optimiser; by default Adam at a learning rate of 0.01.
            loss: Replaces the method's task loss; its fairness terms stay. Keras's own losses get rows.
                Any other, such as TF-Ranking's, gets `[lists, items]` with the label -1 for padding.
            loss_weights: A number that multiplies the task's loss, and not the terms.
            metrics: More metrics for the logs. TF-Ranking's and KerasRS's get whole lists.
            weighted_metrics: Likewise, with the rows' weights.
            run_eagerly: Runs each step as plain Python, for debugging.
            steps_per_execution: How many steps one compiled call takes; by default 128. Callbacks' batch
                hooks run once per call.
            jit_compile: `False` trains without XLA.
            auto_scale_loss: Changes nothing, as the model computes in 32 bits.
        """
        label = self.schema.label if self.is_classifier else None
        steps, uses_xla = (
            128 if steps_per_execution is None else steps_per_execution,
            jit_compile is not False,
        )
        compiled = Compiled(label, loss, loss_weights, metrics, weighted_metrics, steps, uses_xla)
        with self.distribute_strategy.scope():
            optimizer = keras.optimizers.Adam(0.01) if optimizer is None else optimizer
            super().compile(optimizer=optimizer, run_eagerly=run_eagerly)
            _compat.build_optimizer(self)
        _compat.untracked(self, "_trainer", Trainer(self, self._predictor, compiled))
        self._predictor.graphs.clear()

    def fit(
        self,
        x: Data | Rows,
        y: ArrayLike | None = None,
        batch_size: int | None = None,
        epochs: int = 1,
        verbose: int | str = "auto",
        callbacks: Iterable[keras.callbacks.Callback] | None = None,
        validation_split: float = 0.0,
        validation_data: Data | Rows | Sequence[object] | None = None,
        shuffle: bool = True,
        class_weight: Mapping[Hashable, float] | None = None,
        sample_weight: ArrayLike | None = None,
        initial_epoch: int = 0,
        steps_per_epoch: int | None = None,
        validation_steps: int | None = None,
        validation_batch_size: int | None = None,
        validation_freq: int | Collection[int] = 1,
        *,
        settle_freq: int = 1,
    ) -> keras.callbacks.History:
        """Trains as Keras does, on lists of rows drawn at random, many steps to one XLA call.

        Args:
            x: A DataFrame or dict with the feature, label, sensitive and query columns; a dict's may be
                padded `[lists, items]`. Or a `tf.data.Dataset` of such dicts, of `(columns, label)` or of
                triples. The third part is a weight if the columns hold the group, and else the group.
            y: The labels, if `x` lacks them.
            batch_size: Rows per step and replica; by default 512.
            validation_split: Validates on this share of the rows: the last ones, in whole queries or persons.
            validation_data: Like `x`, or `(x, y)` or `(x, y, sample_weight)`. The logs gain `val_loss`
                (the task's loss alone) and `val_` forms of `evaluate`'s metrics.
            shuffle: `False` takes queries and rows in their order.
            class_weight: By label, or by its index. It weighs the training loss alone.
            sample_weight: How much each row counts, in the loss and under a budget, like `Task(weight=)`.
            steps_per_epoch: By default as many rows as the table holds, and at least 50 steps.
            settle_freq: Sets shifts, cuts and thresholds every so many epochs, before each validation
                and at the end.

        Raises:
            DivergedError: If the loss stops being finite, unless `TerminateOnNaN` ends the fit first.
        """
        batch_size = BATCH_SIZE if batch_size is None else batch_size
        check_count("batch_size", batch_size, least=2, most=2**20)
        check_count("epochs", epochs, least=0)
        check_count("initial_epoch", initial_epoch, least=0)
        if not self._has_optimizer:
            self.compile(run_eagerly=self.run_eagerly)
        source = training_source(self.table_input, x, y, sample_weight)
        source, held_out = with_validation(
            self.table_input, source, validation_data, validation_split, validation_steps
        )
        if isinstance(source, Rows):
            _compat.untracked(self, "fitted_hashes", row_hashes(source.prepared, most=4096))
        drawing = self._trainer.drawing(batch_size)._replace(
            in_order=not shuffle, class_weights=weights_of_classes(self.schema, class_weight)
        )
        validate = None
        if held_out is not None:
            validate = partial(self.evaluate, held_out, batch_size=validation_batch_size, return_dict=True)
        history = run_epochs(
            *self._trainer.prepare(source, drawing),
            epochs=range(initial_epoch, epochs),
            steps_per_epoch=steps_per_epoch,
            settle=Settle(self._after_epoch, settle_freq),
            validate=validate,
            validation_freq=validation_freq,
            callbacks=callbacks or (),
            verbose=verbose,
        )
        if history.epoch:
            self._trainer.warn_if_terms_were_skipped()
        return history

    def evaluate(
        self,
        x: Data | Rows,
        y: ArrayLike | None = None,
        batch_size: int | None = None,
        verbose: int | str = 0,
        sample_weight: ArrayLike | None = None,
        steps: int | None = None,
        callbacks: Iterable[keras.callbacks.Callback] | None = None,
        return_dict: bool = False,
    ) -> Any:
        """The task's loss, nDCG, AUC, rND and GPA over whole lists, with NaN for an undefined one.

        A classifier adds `accuracy`, `statistical_parity` and `equalized_odds`, and a budget or a selection
        adds its figures. As in Keras, the result is a list in the order of `metrics_names` unless
        `return_dict` is set.
        """
        rows = self.rows(first_batches(x, steps), y, sample_weight)
        logs = self._trainer.evaluate(rows, batch_size, verbose, callbacks or ())
        repeated = {one for name in LONG_NAMES.values() for one in (name, f"weighted_{name}")} - {
            *self.metrics_names
        }
        return logs if return_dict else [value for name, value in logs.items() if name not in repeated]

    @property
    def metrics_names(self) -> list[str]:
        """The names of what `evaluate` returns."""
        return self._trainer.metrics_names

    def train_on_batch(self, *args: object, **kwargs: object) -> None:
        raise InputError("A step draws its own lists of rows. Use `fit` with `steps_per_epoch=1`.")

    def test_on_batch(
        self,
        x: Data,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        return_dict: bool = False,
    ) -> Any:
        if isinstance(sample_weight, bool):  # The first release took `return_dict` third.
            return self.evaluate(x, y, return_dict=sample_weight)
        return self.evaluate(x, y, sample_weight=sample_weight, return_dict=return_dict)

    def rows(
        self, x: Data | Rows, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Rows:
        """`x` made ready once, for any number of calls of `fit` and `evaluate`."""
        return as_rows(self.table_input, x, y, sample_weight)

    @property
    def has_finite_weights(self) -> bool:
        return all(np.isfinite(weight.numpy()).all() for weight in self.weights)

    @property
    def _has_optimizer(self) -> bool:
        return getattr(self, "optimizer", None) is not None

    def _after_epoch(self, rows: Rows, is_last: bool) -> dict[str, float]:
        logs, trainer = self.settle(rows.monitored, is_last=is_last), self._trainer
        if len(self.thresholds):
            self._place_thresholds(trainer.predictions(rows)[0], rows.targets.weights)
        if trainer.compiled.named_metrics:
            logs = logs | trainer.compiled.measure(rows.monitored, *trainer.predictions(rows.monitored))
        return logs

    # Scoring, which the `Predictor` does.

    @property
    def is_classifier(self) -> bool:
        return isinstance(self.head, ClassificationHead)

    @property
    def thresholds(self) -> np.ndarray:
        """For each cut, the score from which a row is selected. Empty without cuts, and with queries."""
        return np.zeros(0, np.float32) if self._thresholds is None else self._thresholds.numpy()

    @thresholds.setter
    def thresholds(self, values: Sequence[float]) -> None:
        if self._thresholds is None:
            raise InputError("Only a model with `top_share` or `top_k`, and without queries, has thresholds.")
        self._thresholds.assign(np.array(values, np.float32))

    def set_thresholds(self, x: Data) -> None:
        """Places each threshold so that its share of `x` is selected. `fit` does so for the training rows.

        `x` needs no labels. A table's weights and counts are used, if the task names them.
        """
        if self._thresholds is None:
            raise InputError("Only a model with `top_share` or `top_k`, and without queries, has thresholds.")
        self._place_thresholds(self._predictor.output("score", x), read_weights(self.schema, x))

    def _place_thresholds(self, scores: np.ndarray, weights: np.ndarray | None) -> None:
        if not len(scores):
            raise InputError("Thresholds cannot be set from a table without rows.")
        if self.selection is not None and self._thresholds is not None:
            self.thresholds = Rule.fit(self.selection, scores, weights).thresholds

    @property
    def lookup_tables(self) -> list[tf.lookup.StaticHashTable]:
        """The tables that a SavedModel of `serve` must track."""
        return self.table_input.lookup_tables

    @property
    def closed_columns(self) -> tuple[str, ...]:
        """None: every column has a place for a value that training never saw."""
        return ()

    def serve(self, inputs: Mapping[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        """An export's `score`, `representation`, and any `selected`, `probabilities` and `corrections`."""
        return self._results(Step(self._predictor.inputs_for(dict(inputs))))

    def predict(
        self,
        x: Data,
        batch_size: int | None = None,
        verbose: int | str = 0,
        steps: int | None = None,
        callbacks: Iterable[keras.callbacks.Callback] | None = None,
    ) -> np.ndarray:
        """One score per row; a higher score ranks earlier. `x` needs the feature columns alone.

        Padded lists give `[lists, items]`, with 0 for padding. `steps` limits a dataset's batches.
        """
        return self._predictor.predict(first_batches(x, steps), batch_size, verbose, callbacks or ())

    def predict_on_batch(self, x: Data) -> np.ndarray:
        return self.predict(x)

    def compare(self, first: Data, second: Data) -> np.ndarray:
        """The verdict on each pair of rows, from -1 to 1: positive if the first ranks higher."""
        scores = self.predict(first), self.predict(second)
        if len(scores[0]) != len(scores[1]):
            raise InputError(
                f"`compare` pairs rows by position, but got {len(scores[0]):,} and {len(scores[1]):,} rows."
            )
        return np.tanh(scores[0] - scores[1])

    def represent(self, x: Data, *, seed: int | None = None) -> np.ndarray:
        """The encoder's output, `[rows, representation_width]`. Fresh noise is sampled, from `seed`."""
        if seed is not None:
            check_count("seed", seed, least=0)
        return self._predictor.output("representation", x, noise_seed=self.seed if seed is None else seed)

    def predict_probabilities(self, x: Data) -> pd.DataFrame:
        """A classifier's probabilities, with one column for each of the user's own labels."""
        if not self.is_classifier:
            raise InputError(
                f"`{type(self).__name__}` ranks and has no classes. Use `predict` for its scores."
            )
        columns = list(self.schema.label.classes)
        return pd.DataFrame(self._predictor.output("probabilities", x), index=index_of(x), columns=columns)

    def predict_labels(self, x: Data) -> pd.Series:
        """A classifier's most probable label for each row, as the user's table spells it."""
        probabilities = self.predict_probabilities(x)
        labels = probabilities.columns[probabilities.to_numpy().argmax(axis=1)]
        return pd.Series(labels, probabilities.index, name=self.schema.label.name)

    @property
    def correction_names(self) -> list[str]:
        """What `corrections` applies to; empty unless the encoder is a `CorrectionEncoder`."""
        return self.encoder.correction_names if isinstance(self.encoder, CorrectionEncoder) else []

    def corrections(self, x: Data) -> pd.DataFrame:
        """What was added to each row: in a numeric column's own units, or to a category's 0/1 indicator."""
        if not self.correction_names:
            raise InputError("This model makes no corrections: its encoder is not a `CorrectionEncoder`.")
        return pd.DataFrame(
            self._predictor.output("corrections", x), index=index_of(x), columns=self.correction_names
        )

    def mean_corrections(self, frame: Frame) -> pd.DataFrame:
        """Each group's mean correction. `frame` needs the sensitive columns too."""
        frame = as_frame(frame)
        codes = self.schema.group_codes(frame)
        means = self.corrections(frame)[codes >= 0].groupby(codes[codes >= 0]).mean()
        return means.rename(index=dict(enumerate(self.schema.groups))).rename_axis("group")

    def _trace(self, key: Hashable, function: Graph, signature: list[object]) -> Graph:
        return self._predictor.trace(key, function, signature)

    # Saving.

    def export(
        self, filepath: str | Path, format: str = "tf_saved_model", verbose: bool | None = None
    ) -> Path:
        """Writes the checked SavedModel that `tf_fair.export.publish` writes, at exactly this path."""
        from tf_fair.export._publish import export_to

        if format != "tf_saved_model":
            raise InputError(f"Only the format `tf_saved_model` can read raw columns, not {format!r}.")
        return export_to(self, filepath)

    def record_settings(self, **settings: object) -> None:
        """Notes the arguments that rebuild this model on loading. A subclass calls this in `__init__`."""
        self._settings.update(json.loads(json.dumps(settings, default=_as_plain)))
        if isinstance(budget := settings.get("budget"), Budget):
            self.budget = budget

    @property
    def settings(self) -> dict[str, Any]:
        """The arguments that this model was created with, as plain JSON values."""
        return dict(self._settings)

    def get_config(self) -> dict[str, Any]:
        config = {"schema": self.schema.to_dict(), **self._settings}
        if self.position_bias is not None:
            config["position_bias"] = self.position_bias.to_dict()
        if self.selection is not None and self.selection.is_of_rows and self.schema.task.weight:
            config["share_is_of_rows"] = True
        return config

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: object = None) -> Self:
        arguments: dict[str, Any] = config | {"schema": Schema.from_dict(config["schema"])}
        if arguments.get("budget") is not None:
            arguments["budget"] = Budget(**arguments["budget"])
        if arguments.get("encoder") is not None:
            arguments["encoder"] = keras.saving.deserialize_keras_object(arguments["encoder"])
        state = ("without_terms", "position_bias", "share_is_of_rows")
        model = cls(**{name: value for name, value in arguments.items() if name not in state})
        if config.get("without_terms"):
            model.drop_terms()
        if config.get("position_bias"):
            model.position_bias = PositionBias.from_dict(config["position_bias"])
        if config.get("share_is_of_rows") and model.selection is not None:
            model.selection = dataclasses.replace(model.selection, is_of_rows=True)
        return model

    def get_compile_config(self) -> dict[str, object] | None:
        if not self._has_optimizer:
            return None
        others = {"optimizer": self.optimizer, "run_eagerly": bool(self.run_eagerly)}
        return keras.saving.serialize_keras_object(self._trainer.compiled.arguments | others)

    def compile_from_config(self, config: dict[str, object]) -> None:
        self.compile(**_compat.deserialized(config))

    def get_build_config(self) -> dict[str, object]:
        return {}

    def build_from_config(self, config: object) -> None:
        """Nothing is left to build after `__init__`."""


def _as_plain(value: Any) -> object:
    if isinstance(value, Budget):
        return value.to_dict()
    if isinstance(value, keras.layers.Layer):
        return keras.saving.serialize_keras_object(value)
    return np.asarray(value).item() if np.isscalar(value) else list(value)
