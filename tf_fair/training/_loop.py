"""The compiled training loop: one call draws many batches and takes an optimiser step on each."""

import math
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tf_fair import _compat
from tf_fair.training._rows import Rows, Tensors
from tf_fair.training._sampling import Sampler, draw_lists

# Bounds the rows that one call gathers ahead, for very wide tables and large batches.
_MOST_GATHERED_VALUES = 2**24


def any_length(structure: Any) -> Any:
    """A signature for `structure` whose tensors may have any length, so that new rows cause no new trace."""
    return tf.nest.map_structure(
        lambda value: tf.TensorSpec([None, *value.shape[1:]], value.dtype), structure
    )


class CompiledLoop:
    """Trains `model` on batches of `lists` by `items` rows.

    Rows are drawn and gathered outside XLA and the steps run inside it. XLA compiles once per shape, and
    this way it sees the same shapes whatever the table's length.
    """

    def __init__(self, model: Any, rows: Rows, *, lists: int, items: int, most_steps: int, xla: bool) -> None:
        self.model, self.lists, self.items = model, lists, items
        row_width = sum(values.shape[1] for values in rows.prepared)
        self.most_steps = max(1, min(most_steps, _MOST_GATHERED_VALUES // (lists * items * row_width)))
        self.strategy = model.distribute_strategy
        self.replicas = self.strategy.num_replicas_in_sync
        with self.strategy.scope():
            _compat.build_optimizer(model)
            distributed = tf.distribute.has_strategy()
        self._steps_in_xla = tf.function(self._take_steps, jit_compile=xla, autograph=False)
        data = any_length((rows.tensors, rows.sampler(by_query=model.head.uses_queries)))
        signature = (*data, tf.TensorSpec([], tf.int32), tf.TensorSpec([], tf.int64))
        run = self._run_distributed if distributed else self._run_alone
        # Checking nested arguments in Python would cost as much as ten steps in every call.
        self._run = tf.function(
            lambda *flat: run(*tf.nest.pack_sequence_as(signature, flat)), autograph=False
        ).get_concrete_function(*tf.nest.flatten(signature))

    def run(self, rows: Rows, steps: int) -> dict[str, float]:
        """Takes `steps` steps, at most `most_steps`, and returns the mean of each loss.

        The losses are NaN if a weight is no longer finite, which the last step's loss cannot show yet.
        """
        sampler = rows.sampler(by_query=self.model.head.uses_queries)
        arguments = (rows.tensors, sampler, tf.constant(steps), tf.constant(self.model.seed, tf.int64))
        sums = self._run(*tf.nest.flatten(arguments)).numpy()
        _compat.count_training_steps(self.model, steps)
        return dict(zip(self.model._loss_names, (sums / steps).tolist(), strict=True))

    def _draw(
        self, tensors: Tensors, sampler: Sampler, steps: int | tf.Tensor, seed: tf.Tensor
    ) -> tuple[Tensors, tf.Tensor]:
        index, weights = draw_lists(sampler, steps * self.lists, self.items, seed)
        return tensors.take(tf.reshape(index, [-1, self.lists * self.items])), tf.reshape(
            weights, [-1, self.lists, self.items]
        )

    def _seed(self, model_seed: tf.Tensor) -> tf.Tensor:
        """Tied to the optimiser's step count, so that a restored fit goes on as the first would have."""
        return tf.stack([model_seed, tf.cast(self.model.optimizer.iterations, tf.int64)])

    def _run_alone(self, tensors: Tensors, sampler: Sampler, steps: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
        seed = self._seed(seed)
        padded = tf.nest.map_structure(self._padded, self._draw(tensors, sampler, steps, seed))
        return self._steps_in_xla(*padded, steps, seed)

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
            drawn, weights = self._draw(tensors, sampler, 1, own_seed)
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
            (0, tf.zeros(len(self.model._loss_names))),
            parallel_iterations=1,
        )
        variables = map(_compat.tf_variable, self.model.trainable_weights)
        finite = tf.reduce_all([tf.reduce_all(tf.math.is_finite(variable)) for variable in variables])
        return tf.where(finite, sums, math.nan)

    def _step(self, tensors: Tensors, weights: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
        model = self.model
        batch = tensors.as_batch(weights, len(model.schema.groups))
        variables = model.trainable_weights
        with tf.GradientTape() as tape:
            losses = model._batch_losses(tensors.prepared, batch, seed)
            replica_loss = losses[0] / self.replicas
        gradients = tape.gradient(replica_loss, [_compat.tf_variable(weight) for weight in variables])
        model.optimizer.apply_gradients(
            [
                (tf.convert_to_tensor(gradient), weight)
                for gradient, weight in zip(gradients, variables, strict=True)
                if gradient is not None
            ]
        )
        return tf.stack(losses)
