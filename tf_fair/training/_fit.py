"""Epochs, logs and callbacks around the compiled loop."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import keras

from tf_fair import _compat
from tf_fair.errors import DivergedError
from tf_fair.training._rows import Rows
from tf_fair.training._stream import Windows

# Without a floor, an epoch of a small table would be a step or two.
_LEAST_STEPS_PER_EPOCH = 50


def run_epochs(
    model: Any,
    source: Rows | Windows,
    *,
    validation: Rows | None,
    batch_size: int,
    epochs: int,
    initial_epoch: int,
    steps_per_epoch: int | None,
    validation_freq: int,
    callbacks: Iterable[keras.callbacks.Callback],
    verbose: int,
) -> keras.callbacks.History:
    """The body of `FairModel.fit`."""
    if isinstance(source, Rows):
        steps_per_epoch = steps_per_epoch or max(math.ceil(len(source) / batch_size), _LEAST_STEPS_PER_EPOCH)
    hooks = keras.callbacks.CallbackList(
        list(callbacks),
        add_history=True,
        add_progbar=verbose > 0,
        model=model,
        verbose=verbose,
        epochs=epochs,
        steps=steps_per_epoch,
    )
    loop = model._compiled_loop(source if isinstance(source, Rows) else source.first, batch_size)
    model.stop_training = False
    hooks.on_train_begin()
    logs: dict[str, float] = {}
    for epoch in range(_compat.restored_epoch(model, initial_epoch, steps_per_epoch or 0), epochs):
        hooks.on_epoch_begin(epoch)
        sums: Counter[str] = Counter()
        done = 0
        for rows, steps in _calls(source, steps_per_epoch, batch_size, loop.most_steps):
            hooks.on_train_batch_begin(done)
            sums.update({name: mean * steps for name, mean in loop.run(rows, steps).items()})
            done += steps
            logs = {name: total / done for name, total in sums.items()}
            diverged = not math.isfinite(logs["loss"])
            if not diverged:
                logs |= model._steer(rows.monitored)
            hooks.on_train_batch_end(done - 1, dict(logs))
            if model.stop_training or diverged:
                break
        if diverged or not model._has_finite_weights():
            # Other callbacks do not see this epoch end, so none of them saves the broken weights.
            if not model.stop_training:
                raise DivergedError(
                    f"Training diverged in epoch {epoch + 1}: the loss or a weight is no longer finite. "
                    "Lower `learning_rate` or `fairness_weight`."
                )
            model.history.on_epoch_end(epoch, logs)
            break
        if validation is not None and (epoch + 1) % validation_freq == 0:
            hooks.on_test_begin()
            measured = model._measure(validation)
            hooks.on_test_end(measured)
            logs |= {f"val_{name}": value for name, value in measured.items()}
        hooks.on_epoch_end(epoch, logs)
        if model.stop_training:
            break
    hooks.on_train_end(logs)
    return model.history


def _calls(
    source: Rows | Windows, steps: int | None, batch_size: int, most_steps: int
) -> Iterator[tuple[Rows, int]]:
    """One epoch, as the rows and the number of steps for each call of the compiled loop."""
    stretches = [(source, steps or 0)] if isinstance(source, Rows) else source.epoch(steps, batch_size)
    for rows, count in stretches:
        for start in range(0, count, most_steps):
            yield rows, min(most_steps, count - start)
