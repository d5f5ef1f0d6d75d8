"""The base of every method: a scoring network, some fairness terms, and one way to train them."""

import math
import os
from collections.abc import Iterable
from typing import Any, ClassVar, Self

import keras
import numpy as np
import tensorflow as tf

from tf_fair import _compat
from tf_fair._checks import check_count
from tf_fair.data import Schema
from tf_fair.errors import InputError
from tf_fair.layers import CorrectionEncoder, Prepared, QuantizedEncoder
from tf_fair.models._heads import Head
from tf_fair.models._network import ScoringModel
from tf_fair.models._settings import from_plain, to_plain
from tf_fair.models._terms import FairnessTerm
from tf_fair.training import (
    Batch,
    CompiledLoop,
    Data,
    Outputs,
    Rows,
    Sampler,
    Tensors,
    any_length,
    as_metric,
    as_rows,
    draw_lists,
    list_shape,
    measure,
    run_epochs,
    training_source,
)

_ROWS_FOR_VALIDATION_LOSS = 8192


class FairModel(ScoringModel):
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
        seed: Seeds the starting weights, the batches and the noise. One seed gives one result.
    """

    method: ClassVar[str] = "custom"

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
        seed: int = 0,
        name: str | None = None,
    ) -> None:
        check_count("k", k)
        super().__init__(
            schema,
            encoder,
            head,
            noise=noise,
            word_vectors=word_vectors,
            word_dimensions=word_dimensions,
            train_words=train_words,
            seed=seed,
            name=name or self.method.replace("-", "_"),
        )
        self.k = k
        self.terms: list[FairnessTerm] = []
        for attribute in ("_settings", "_loops", "_compile_options"):
            _compat.untracked(self, attribute, {})
        words = self.table_input
        self.record_settings(noise=noise, k=k, seed=seed)
        if words.layout.text:
            self.record_settings(word_dimensions=words.word_dimensions, train_words=words.train_words)

    def add_term(self, term: FairnessTerm) -> None:
        """Adds a fairness term to the training loss. A subclass calls this in `__init__`."""
        if term.name in [other.name for other in self.terms]:
            raise InputError(f"The model already has a term called `{term.name}`. Give this one a `name`.")
        if self._compile_options and term.trainable_weights:
            raise InputError("The optimiser would not know this term's weights. Add it before `compile`.")
        term.built = True
        self.terms.append(term)
        self._loops.clear()

    def record_settings(self, **settings: Any) -> None:
        """Notes the arguments that rebuild this model on loading. A subclass calls this in `__init__`."""
        self._settings.update(to_plain(settings))

    @property
    def settings(self) -> dict[str, Any]:
        """The arguments that this model was created with, as plain JSON values."""
        return dict(self._settings)

    def get_config(self) -> dict[str, Any]:
        return {"schema": self.schema.to_dict(), **self._settings}

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        return cls(**from_plain(config))

    def get_build_config(self) -> dict[str, Any]:
        return {}

    def build_from_config(self, config: Any) -> None:
        """Nothing is left to build after `__init__`."""

    def compile(
        self,
        optimizer: Any = None,
        *,
        metrics: Iterable[Any] | None = None,
        steps_per_execution: int | None = None,
        jit_compile: bool | None = None,
        loss: None = None,
    ) -> None:
        """Chooses the optimiser. `fit` calls this with its defaults if you have not.

        Args:
            optimizer: Any Keras optimiser; by default Adam at a learning rate of 0.01.
            metrics: More Keras metrics for validation. Each gets all labels and all scores at once.
            steps_per_execution: How many steps one compiled call takes; by default 128. Callbacks' batch
                hooks run once per call.
            jit_compile: `False` trains without XLA.
            loss: Must stay unset, because each method brings its own.
        """
        if loss is not None:
            raise InputError(f"`{type(self).__name__}` brings its own loss, so `compile` takes none.")
        steps = 128 if steps_per_execution is None else steps_per_execution
        check_count("steps_per_execution", steps)
        with self.distribute_strategy.scope():
            super().compile(optimizer=keras.optimizers.Adam(0.01) if optimizer is None else optimizer)
            _compat.build_optimizer(self)
        extra_metrics = [as_metric(metric) for metric in metrics or ()]
        self._compile_options.update(most_steps=steps, xla=jit_compile is not False, metrics=extra_metrics)
        self._loops.clear()

    def get_compile_config(self) -> dict[str, Any] | None:
        if not self._compile_options:
            return None
        options = self._compile_options
        return keras.saving.serialize_keras_object(
            {
                "optimizer": self.optimizer,
                "metrics": options["metrics"],
                "steps_per_execution": options["most_steps"],
                "jit_compile": options["xla"],
            }
        )

    def compile_from_config(self, config: dict[str, Any]) -> None:
        self.compile(**keras.saving.deserialize_keras_object(config))

    def fit(
        self,
        x: Data,
        y: Any = None,
        *,
        batch_size: int | None = None,
        epochs: int = 1,
        verbose: Any = "auto",
        callbacks: Iterable[keras.callbacks.Callback] | None = None,
        validation_data: Any = None,
        initial_epoch: int = 0,
        steps_per_epoch: int | None = None,
        validation_freq: int = 1,
    ) -> keras.callbacks.History:
        """Trains as Keras does, on lists of rows drawn at random, many steps to one XLA call.

        Args:
            x: A DataFrame or dict with the feature, label, sensitive and query columns. Or a
                `tf.data.Dataset` of such dicts, of `(columns, label)` or of `(columns, label, group)`.
            y: The labels, if `x` lacks them.
            batch_size: Rows per step and replica; by default 512.
            validation_data: Like `x`, or `(x, y)`. The logs gain `val_loss` (the task's loss alone) and
                `val_` forms of `evaluate`'s metrics.
            steps_per_epoch: By default as many rows as the table holds, and at least 50 steps.

        Raises:
            DivergedError: If the loss stops being finite, unless `TerminateOnNaN` ends the fit first.
        """
        batch_size = 512 if batch_size is None else batch_size
        check_count("batch_size", batch_size, least=2, most=2**20)
        check_count("epochs", epochs, least=0)
        check_count("validation_freq", validation_freq)
        if steps_per_epoch is not None:
            check_count("steps_per_epoch", steps_per_epoch)
        if not self._compile_options:
            self.compile()
        source = training_source(self.table_input, x, y)
        if isinstance(source, Rows):
            source.check_learnable(by_query=self.head.uses_queries)
        if validation_data is not None and not isinstance(validation_data, tuple):
            validation_data = (validation_data,)
        if len(validation_data or ()) > 2:
            raise InputError("`validation_data` is `x` or `(x, y)`. Sample weights are not supported.")
        return run_epochs(
            self,
            source,
            validation=None if validation_data is None else self._rows(*validation_data),
            batch_size=batch_size,
            epochs=epochs,
            initial_epoch=initial_epoch,
            steps_per_epoch=steps_per_epoch,
            validation_freq=validation_freq,
            callbacks=callbacks or (),
            verbose=1 if verbose == "auto" else int(verbose),
        )

    def evaluate(
        self,
        x: Data,
        y: Any = None,
        *,
        batch_size: int | None = None,
        verbose: Any = 0,
        return_dict: bool = False,
    ) -> Any:
        """The task's loss, nDCG, AUC, rND and GPA over whole lists, with NaN for an undefined one.

        A classifier adds `accuracy`, `statistical_parity` and `equalized_odds`. As in Keras, the result is a
        list of the values unless `return_dict` is set.
        """
        measured = self._measure(self._rows(x, y), batch_size)
        return measured if return_dict else list(measured.values())

    def train_on_batch(self, *args: Any, **kwargs: Any) -> Any:
        raise InputError("A step draws its own lists of rows. Use `fit` with `steps_per_epoch=1`.")

    def test_on_batch(self, x: Data, y: Any = None, return_dict: bool = False) -> Any:
        return self.evaluate(x, y, return_dict=return_dict)

    def _rows(self, x: Any, y: Any = None) -> Rows:
        return as_rows(self.table_input, x, y)

    def _has_finite_weights(self) -> bool:
        return all(np.isfinite(weight.numpy()).all() for weight in self.weights)

    @property
    def _loss_names(self) -> list[str]:
        return ["loss", *(f"{term.name}_loss" for term in self.terms)]

    def _batch_losses(self, prepared: Prepared, batch: Batch, seed: tf.Tensor) -> list[tf.Tensor]:
        """The whole loss, and then each term's part of it."""
        features, representation, logits = self._forward(prepared, training=True, seed=seed)
        outputs = Outputs(features, representation, tf.reshape(logits, [*batch.weights.shape, -1]), seed)
        penalties = [term.penalty(batch, outputs, self) for term in self.terms]
        own = [self.head.task_loss(batch, outputs.logits), *self.encoder.losses]
        if isinstance(self.encoder, CorrectionEncoder):
            own.append(self.encoder.shared_shift(representation - features, tf.reshape(batch.weights, [-1])))
        return [tf.add_n([*own, *penalties]), *penalties]

    def _sampler(self, rows: Rows) -> Sampler:
        return rows.sampler(by_query=self.head.uses_queries)

    def _compiled_loop(self, rows: Rows, batch_size: int) -> CompiledLoop:
        lists, items = list_shape(self._sampler(rows), self.head.list_size, batch_size)
        key = (lists, items, *map(id, self.trainable_weights))
        if key not in self._loops:
            most_steps, xla = self._compile_options["most_steps"], self._compile_options["xla"]
            self._loops[key] = CompiledLoop(
                self, rows, lists=lists, items=items, most_steps=most_steps, xla=xla
            )
        return self._loops[key]

    def _settle(self, rows: Rows, *, is_last: bool) -> dict[str, float]:
        """After each epoch, sets what gradients cannot, such as a quantiser's cuts. Returns logs."""
        if isinstance(self.encoder, QuantizedEncoder):
            signature = [any_length(rows.prepared)]
            features = self._trace("features", lambda prepared: self._forward(prepared)[0], signature)
            self.encoder.adapt(features(rows.prepared))
        return {}

    def _measure(self, rows: Rows, batch_size: int | None = None) -> dict[str, float]:
        outputs = ("score", "logits", *["probabilities"] * self.is_classifier)
        results = self._run(outputs, rows.prepared, batch_size=batch_size)
        has_loss = self.is_classifier or rows.has_order
        measured = {"loss": self._task_loss(rows, results["logits"]) if has_loss else math.nan}
        measured |= measure(rows, results["score"], results.get("probabilities"), self.k)
        for metric in self._compile_options.get("metrics", ()):
            metric.reset_state()
            metric.update_state(rows.targets.labels.astype(np.float32), results["score"])
            measured[metric.name] = float(metric.result())
        return measured

    def _task_loss(self, rows: Rows, logits: np.ndarray) -> float:
        """On the same lists every time, so that epochs can be compared."""
        lists, items = list_shape(self._sampler(rows), self.head.list_size, _ROWS_FOR_VALIDATION_LOSS)

        def loss(tensors: Tensors, sampler: Sampler, all_logits: tf.Tensor) -> tf.Tensor:
            index, weights = draw_lists(sampler, lists, items, tf.constant([0, 0], tf.int64))
            batch = tensors.take(index).as_batch(weights, len(self.schema.groups))
            return self.head.task_loss(batch, tf.gather(all_logits, index))

        arguments = (rows.tensors, self._sampler(rows), tf.constant(logits))
        return float(self._trace(("loss", items), loss, list(any_length(arguments)))(*arguments))
