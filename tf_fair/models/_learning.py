"""The half of a model that learns: Keras's `compile`, `fit` and `evaluate`, and the steps behind them."""

import dataclasses
import math
from collections.abc import Iterable, Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tf_fair import _compat
from tf_fair._checks import check_count
from tf_fair.budgets import Budget
from tf_fair.errors import InputError
from tf_fair.layers import QuantizedEncoder
from tf_fair.metrics import PositionBias
from tf_fair.models._scoring import first_batches
from tf_fair.models._steps import SteppingModel
from tf_fair.training._callbacks import Settle
from tf_fair.training._clicks import learn_position_bias
from tf_fair.training._compiled import Compiled
from tf_fair.training._fit import run_epochs
from tf_fair.training._inputs import Data, as_rows, weights_of_classes
from tf_fair.training._loop import CompiledLoop, any_length
from tf_fair.training._rows import Rows, Tensors
from tf_fair.training._sampling import Drawing, Sampler, draw_lists, list_shape
from tf_fair.training._stream import training_source
from tf_fair.training._whole_list import Figures

_ROWS_FOR_VALIDATION_LOSS = 8192


class LearningModel(SteppingModel):
    """Drives the steps over a user's data. `FairModel` documents the arguments."""

    def __init__(self, *network: Any, k: int, **options: Any) -> None:
        check_count("k", k)
        super().__init__(*network, **options)
        self.k = k
        self.position_bias: PositionBias | None = None
        self.budget: Budget | None = None
        _compat.untracked(self, "_loops", {})
        _compat.untracked(self, "_step_names", ("loss",))

    def compile(
        self,
        optimizer: Any = None,
        loss: Any = None,
        *,
        metrics: Any = None,
        weighted_metrics: Any = None,
        run_eagerly: bool | None = None,
        steps_per_execution: int | None = None,
        jit_compile: bool | str | None = None,
    ) -> None:
        """Chooses the optimiser. `fit` calls this with its defaults if you have not.

        Args:
            optimizer: Any Keras optimiser; by default Adam at a learning rate of 0.01.
            loss: Replaces the method's task loss; its fairness terms stay. Keras's own losses get rows.
                Any other, such as TF-Ranking's, gets `[lists, items]` with the label -1 for padding.
            metrics: More metrics for the logs. TF-Ranking's and KerasRS's get whole lists.
            weighted_metrics: Likewise, with the rows' weights.
            run_eagerly: Runs each step as plain Python, for debugging.
            steps_per_execution: How many steps one compiled call takes; by default 128. Callbacks' batch
                hooks run once per call.
            jit_compile: `False` trains without XLA.
        """
        steps = 128 if steps_per_execution is None else steps_per_execution
        options = Compiled(loss, metrics or [], weighted_metrics or [], steps, jit_compile is not False)
        with self.distribute_strategy.scope():
            optimizer = keras.optimizers.Adam(0.01) if optimizer is None else optimizer
            super().compile(optimizer=optimizer, run_eagerly=run_eagerly)
            _compat.build_optimizer(self)
        _compat.untracked(self, "_options", options)
        self._loops.clear()
        self._traced.clear()

    def get_compile_config(self) -> dict[str, Any] | None:
        if self._options is None:
            return None
        options = {field.name: getattr(self._options, field.name) for field in dataclasses.fields(Compiled)}
        others = {"optimizer": self.optimizer, "run_eagerly": bool(self.run_eagerly)}
        return keras.saving.serialize_keras_object(options | others)

    def compile_from_config(self, config: dict[str, Any]) -> None:
        self.compile(**_compat.deserialized(config))

    def fit(
        self,
        x: Data,
        y: Any = None,
        batch_size: int | None = None,
        epochs: int = 1,
        verbose: Any = "auto",
        callbacks: Iterable[keras.callbacks.Callback] | None = None,
        validation_split: float = 0.0,
        validation_data: Any = None,
        shuffle: bool = True,
        class_weight: Mapping[Any, float] | None = None,
        sample_weight: Any = None,
        initial_epoch: int = 0,
        steps_per_epoch: int | None = None,
        validation_steps: int | None = None,
        validation_batch_size: int | None = None,
        validation_freq: int = 1,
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
            validation_split: Validates on this share of the rows: the last ones, in whole queries.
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
        batch_size = 512 if batch_size is None else batch_size
        check_count("batch_size", batch_size, least=2, most=2**20)
        check_count("epochs", epochs, least=0)
        check_count("validation_freq", validation_freq)
        check_count("settle_freq", settle_freq)
        if steps_per_epoch is not None:
            check_count("steps_per_epoch", steps_per_epoch)
        if self._options is None:
            self.compile(run_eagerly=self.run_eagerly)
        source, validation = training_source(self.table_input, x, y, sample_weight), None
        if validation_data is not None:
            given = validation_data if isinstance(validation_data, tuple | list) else [validation_data]
            validation = self.rows(first_batches(given[0], validation_steps), *given[1:])
        elif validation_split:
            if not isinstance(source, Rows):
                raise InputError("`validation_split` needs all rows in memory. Pass `validation_data`.")
            source, validation = source.split(validation_split)
        first = source if isinstance(source, Rows) else source.first
        if first is source:
            first.check_learnable(by_query=self.head.uses_queries)
        elif len(self.thresholds) and self.selection and self.selection.top_k:
            raise InputError("A stream's rows are not counted, so give `top_share` in place of `top_k`.")
        if self.terms:
            first.check_groups()
        self.position_bias = learn_position_bias(first) or self.position_bias
        source, first = source.seen_by(self.position_bias), first.seen_by(self.position_bias)
        drawing = self._drawing(batch_size)._replace(
            class_weights=weights_of_classes(self.schema, class_weight)
        )
        if not shuffle:
            drawing = drawing._replace(in_order=True, favours_small_cells=False)
        history = run_epochs(
            self._loop(first, drawing),
            source,
            drawing,
            epochs=range(initial_epoch, epochs),
            steps_per_epoch=steps_per_epoch,
            settle=Settle(self._after_epoch, settle_freq),
            validate=None
            if validation is None
            else lambda: self.evaluate(validation, batch_size=validation_batch_size, return_dict=True),
            validation_freq=validation_freq,
            callbacks=callbacks or (),
            verbose=1 if verbose == "auto" else int(verbose),
        )
        if history.epoch:
            self._warn_if_terms_were_skipped()
        return history

    def evaluate(
        self,
        x: Data,
        y: Any = None,
        batch_size: int | None = None,
        verbose: Any = 0,
        sample_weight: Any = None,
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
        rows = rows.seen_by(self.position_bias or learn_position_bias(rows))
        hooks = keras.callbacks.CallbackList(list(callbacks or ()), model=self, verbose=0)
        hooks.on_test_begin()
        scores, probabilities = self._predictions(rows, batch_size)
        measured = self._test(rows) | self._figures.measure(rows, scores, probabilities, self.thresholds)
        if self._options is not None:
            measured |= self._options.measure(rows, scores, probabilities)
        hooks.on_test_end(measured)
        return measured if return_dict else list(measured.values())

    @property
    def metrics_names(self) -> list[str]:
        """The names of what `evaluate` returns."""
        compiled = () if self._options is None else self._options.named_metrics
        return list(dict.fromkeys([*self._step_names, *self._figures.names, *compiled]))

    @property
    def _figures(self) -> Figures:
        return Figures(self.schema, self.k, self.is_classifier, self.budget, self.selection)

    def train_on_batch(self, *args: Any, **kwargs: Any) -> Any:
        raise InputError("A step draws its own lists of rows. Use `fit` with `steps_per_epoch=1`.")

    def test_on_batch(
        self, x: Data, y: Any = None, sample_weight: Any = None, return_dict: bool = False
    ) -> Any:
        if isinstance(sample_weight, bool):  # Programs may pass `return_dict` third.
            sample_weight, return_dict = None, sample_weight
        return self.evaluate(x, y, sample_weight=sample_weight, return_dict=return_dict)

    def rows(self, x: Any, y: Any = None, sample_weight: Any = None) -> Rows:
        """`x` made ready once, for any number of calls of `fit` and `evaluate`."""
        return as_rows(self.table_input, x, y, sample_weight)

    @property
    def has_finite_weights(self) -> bool:
        return all(np.isfinite(weight.numpy()).all() for weight in self.weights)

    def settle(self, rows: Rows, *, is_last: bool) -> dict[str, float]:
        """After an epoch, sets what gradients cannot, such as a quantiser's cuts. Returns logs."""
        if isinstance(self.encoder, QuantizedEncoder):
            signature = [any_length(rows.prepared)]
            features = self._trace("features", lambda prepared: self._forward(prepared)[0], signature)
            self.encoder.adapt(features(rows.prepared))
        return {}

    def _after_epoch(self, rows: Rows, is_last: bool) -> dict[str, float]:
        logs = self.settle(rows.monitored, is_last=is_last)
        if len(self.thresholds):
            self._place_thresholds(self._predictions(rows)[0], rows.targets.weights)
        if self._options is not None and self._options.named_metrics:
            logs = logs | self._options.measure(rows.monitored, *self._predictions(rows.monitored))
        return logs

    def _predictions(self, rows: Rows, batch_size: int | None = None) -> tuple[np.ndarray, np.ndarray | None]:
        inputs = rows.columns if self._overrides("call") else rows.prepared
        results = self._run(("score", *["probabilities"] * self.is_classifier), inputs, batch_size=batch_size)
        return results["score"], results.get("probabilities")

    def _drawing(self, batch_size: int) -> Drawing:
        return Drawing(
            batch_size,
            self.head.list_size,
            self.head.uses_queries,
            favours_small_cells=self._options is None or self._options.loss is None,
            raw_columns=self._overrides("call"),
        )

    def _loop(self, rows: Rows, drawing: Drawing) -> CompiledLoop:
        assert self._options is not None
        # XLA cannot compile the strings among raw columns.
        uses_xla = self._options.jit_compile and not drawing.raw_columns
        mode = "eager" if self.run_eagerly else "xla" if uses_xla else "graph"
        shape = list_shape(rows.for_drawing(drawing)[1], drawing)
        key = (
            shape,
            mode,
            drawing.in_order,
            rows.targets.propensities is None,
            len(self.terms),
            *map(id, self.trainable_weights),
        )
        if key not in self._loops:
            is_own = self._overrides("call", "train_step", "compute_loss", "compute_metrics")
            self._loops[key] = CompiledLoop(
                self, rows, drawing, most_steps=self._options.steps_per_execution, mode=mode, autograph=is_own
            )
        return self._loops[key]

    def _test(self, rows: Rows) -> dict[str, float]:
        """`test_step`, on the same lists every time, so that epochs can be compared."""
        drawing = self._drawing(_ROWS_FOR_VALIDATION_LOSS)
        arguments = rows.for_drawing(drawing)
        lists, items = list_shape(arguments[1], drawing)

        def test(tensors: Tensors, sampler: Sampler) -> dict[str, tf.Tensor]:
            index, weights = draw_lists(sampler, lists, items, tf.constant([0, 0], tf.int64))
            drawn = tensors.take(tf.reshape(index, [-1]))
            return self.test_step(drawn.as_data(weights, len(self.schema.groups), None))

        if self._overrides("test_step"):
            self.reset_metrics()
        logs = self._trace(
            ("test", items, rows.targets.propensities is None), test, list(any_length(arguments))
        )(*arguments)
        measured = {"loss": math.nan} | {name: float(np.mean(value)) for name, value in logs.items()}
        _compat.untracked(self, "_step_names", tuple(measured))
        return measured if self.is_classifier or rows.has_order else measured | {"loss": math.nan}
