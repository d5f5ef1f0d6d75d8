"""The compiled training loop: one call draws many batches and hands each to the model's `train_step`."""

import math
from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from tf_fair import _compat
from tf_fair.training._rows import Rows, Tensors
from tf_fair.training._sampling import Drawing, Sampler, draw_lists, list_shape

# Bounds the rows that one call gathers ahead, for very wide tables and large batches.
_MOST_GATHERED_VALUES = 2**24
# A loop's shapes are fixed before its body, and so `train_step`, is traced.
_MOST_LOGS = 128

Graph = Callable[..., Any]  # From nested tensors to nested tensors.


def any_length(structure: Any) -> Any:
    """A signature for `structure` whose tensors may have any length, so that new rows cause no new trace."""
    return tf.nest.map_structure(
        lambda value: tf.TensorSpec([None, *value.shape[1:]], value.dtype), structure
    )


def with_autograph(function: Graph) -> Graph:
    """Lets a user's own step say `if` and `for` on tensors, as in stock Keras. It slows tracing down."""

    def call(*arguments: object) -> object:  # AutoGraph takes a plain function, and converts what it calls.
        return function(*arguments)

    return tf.autograph.to_graph(call)


class CompiledLoop:
    """Trains a `FairModel` on batches of the shape that `rows` and `drawing` give.

    Rows are drawn and gathered outside XLA and the steps run inside it. XLA compiles once per shape, and
    this way it sees the same shapes whatever the table's length.

    Args:
        mode: `"xla"`, `"graph"` or `"eager"`.
        autograph: Whether the step holds a user's code.
    """

    def __init__(
        self, model: keras.Model, rows: Rows, drawing: Drawing, *, most_steps: int, mode: str, autograph: bool
    ) -> None:
        self.model, self.in_order = model, drawing.in_order
        tensors, sampler = rows.for_drawing(drawing)
        self.lists, self.items = list_shape(sampler, drawing)
        row_width = sum(math.prod(values.shape[1:]) for values in tf.nest.flatten(tensors.inputs))
        self.most_steps = max(1, min(most_steps, _MOST_GATHERED_VALUES // (drawing.batch_size * row_width)))
        self.strategy = model.distribute_strategy
        with self.strategy.scope():
            _compat.build_optimizer(model)
            distributed = tf.distribute.has_strategy()
        self._log_names: list[str] = []
        self._train_step = (
            with_autograph(model.train_step) if autograph and mode != "eager" else model.train_step
        )
        self._compiled_steps = self._take_steps
        if mode == "xla":
            self._compiled_steps = tf.function(self._take_steps, jit_compile=True, autograph=False)
        signature = (
            *any_length((tensors, sampler)),
            tf.TensorSpec([], tf.int32),
            tf.TensorSpec([], tf.int64),
        )
        run = self._run_distributed if distributed else self._run_alone
        # Checking nested arguments in Python would cost as much as ten steps in every call.
        self._run = lambda *flat: run(*tf.nest.pack_sequence_as(signature, flat))
        if mode != "eager":
            self._run = tf.function(self._run, autograph=False).get_concrete_function(
                *tf.nest.flatten(signature)
            )

    def run(self, tensors: Tensors, sampler: Sampler, steps: int) -> dict[str, float]:
        """Takes `steps` steps, at most `most_steps`, and returns the mean of each of their logs.

        The logs are NaN if a weight is no longer finite, which the last step's loss cannot show yet.
        """
        arguments = (tensors, sampler, tf.constant(steps), tf.constant(self.model.seed, tf.int64))
        sums = self._run(*tf.nest.flatten(arguments)).numpy()
        _compat.count_training_steps(self.model, steps)
        return dict(zip(self._log_names, (sums / steps).tolist(), strict=False))

    def _draw(
        self, tensors: Tensors, sampler: Sampler, steps: int | tf.Tensor, seed: tf.Tensor, turn: tf.Tensor
    ) -> tuple[Tensors, tf.Tensor]:
        first = turn * self.lists if self.in_order else None
        index, weights = draw_lists(sampler, steps * self.lists, self.items, seed, first=first)
        return tensors.take(tf.reshape(index, [-1, self.lists * self.items])), tf.reshape(
            weights, [-1, self.lists, self.items]
        )

    def _seed(self, model_seed: tf.Tensor) -> tf.Tensor:
        """Tied to the optimiser's step count, so that a restored fit goes on as the first would have."""
        return tf.stack([model_seed, tf.cast(_compat.batches_seen(self.model.optimizer), tf.int64)])

    def _run_alone(self, tensors: Tensors, sampler: Sampler, steps: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
        seed = self._seed(seed)
        drawn = self._draw(tensors, sampler, steps, seed, seed[1])
        padded, weights = tf.nest.map_structure(self._padded, drawn)
        return self._compiled_steps(padded, weights, steps, seed)

    def _padded(self, drawn: tf.Tensor) -> tf.Tensor:
        """`[steps, ...]` to `[most_steps, ...]`, so that XLA sees one shape however many steps are due."""
        shape = [self.most_steps, *drawn.shape[1:]]
        missing = self.most_steps - tf.shape(drawn)[0]
        return tf.reshape(tf.concat([drawn, tf.zeros([missing, *shape[1:]], drawn.dtype)], 0), shape)

    def _take_steps(self, drawn: Tensors, weights: tf.Tensor, steps: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
        def step(number: tf.Tensor) -> tf.Tensor:
            step_seed = seed + tf.stack([2**32, tf.cast(number, tf.int64)])
            return self._step(drawn.take(number), tf.gather(weights, number), step_seed)

        return self._summed(step, steps)

    def _run_distributed(
        self, tensors: Tensors, sampler: Sampler, steps: tf.Tensor, seed: tf.Tensor
    ) -> tf.Tensor:
        """Each replica draws its own batch. XLA cannot hold a step whose gradients cross devices."""

        def replica_step(shared_seed: tf.Tensor) -> tf.Tensor:
            replica = tf.cast(tf.distribute.get_replica_context().replica_id_in_sync_group, tf.int64)
            own_seed = shared_seed + tf.stack([replica * 2**33, 0])
            turn = shared_seed[1] * self.strategy.num_replicas_in_sync + replica
            drawn, weights = self._draw(tensors, sampler, 1, own_seed, turn)
            return self._step(drawn.take(0), weights[0], own_seed + tf.constant([2**32, 0], tf.int64))

        def step(_: tf.Tensor) -> tf.Tensor:
            return self.strategy.reduce(
                "MEAN", self.strategy.run(replica_step, (self._seed(seed),)), axis=None
            )

        return self._summed(step, steps)

    def _summed(self, step: Callable[[tf.Tensor], tf.Tensor], steps: tf.Tensor) -> tf.Tensor:
        _, sums = tf.while_loop(
            lambda number, _: number < steps,
            lambda number, sums: (number + 1, sums + step(number)),
            (tf.constant(0), tf.zeros(_MOST_LOGS)),
            parallel_iterations=1,
        )
        variables = map(_compat.tf_variable, self.model.trainable_weights)
        finite = tf.reduce_all([tf.reduce_all(tf.math.is_finite(variable)) for variable in variables])
        return tf.where(finite, sums, math.nan)

    def _step(self, tensors: Tensors, weights: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
        logs = self._train_step(tensors.as_data(weights, len(self.model.schema.groups), seed))
        self._log_names = list(logs)
        values = [tf.reduce_mean(tf.cast(value, tf.float32)) for value in logs.values()]
        return tf.concat([values, tf.zeros(_MOST_LOGS - len(values))], 0)
