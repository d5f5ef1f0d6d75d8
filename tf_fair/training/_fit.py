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
    first_epoch = _compat.begin_training(model, hooks, initial_epoch, steps_per_epoch or 0)
    logs: dict[str, float] = {}
    unsettled = None
    for epoch in range(first_epoch, epochs):
        hooks.on_epoch_begin(epoch)
        sums: Counter[str] = Counter()
        done, longest = 0, None
        for rows, steps in _calls(source, steps_per_epoch, batch_size, loop.most_steps):
            hooks.on_train_batch_begin(done)
            sums.update({name: mean * steps for name, mean in loop.run(rows, steps).items()})
            done += steps
            logs = {name: total / done for name, total in sums.items()}
            if not math.isfinite(logs["loss"]):
                break
            # A stream's last window may hold a mere handful of rows.
            longest = max(rows, longest or rows, key=len)
            hooks.on_train_batch_end(done - 1, dict(logs))
            if model.stop_training:
                break
        if longest is None or not math.isfinite(logs["loss"]):
            # Other callbacks see neither this batch nor its epoch end, so none saves the broken weights.
            for hook in hooks.callbacks:
                if isinstance(hook, keras.callbacks.TerminateOnNaN):
                    hook.on_batch_end(done - 1, dict(logs))
            if not model.stop_training:
                raise DivergedError(
                    f"Training diverged in epoch {epoch + 1}: the loss or a weight is no longer finite. "
                    "Lower `learning_rate` or `fairness_weight`."
                )
            model.history.on_epoch_end(epoch, logs)
            break
        logs |= model._settle(longest.monitored, is_last=epoch + 1 == epochs or model.stop_training)
        if validation is not None and (epoch + 1) % validation_freq == 0:
            hooks.on_test_begin()
            measured = model._measure(validation)
            hooks.on_test_end(measured)
            logs |= {f"val_{name}": value for name, value in measured.items()}
        hooks.on_epoch_end(epoch, logs)
        if model.stop_training:
            unsettled = longest
            break
    hooks.on_train_end(logs)
    if unsettled is not None:
        # A callback ended the fit, and may have put earlier weights back. A budget still gets its full solve.
        model._settle(unsettled.monitored, is_last=True)
    return model.history


def _calls(
    source: Rows | Windows, steps: int | None, batch_size: int, most_steps: int
) -> Iterator[tuple[Rows, int]]:
    """One epoch, as the rows and the number of steps for each call of the compiled loop."""
    stretches = [(source, steps or 0)] if isinstance(source, Rows) else source.epoch(steps, batch_size)
    for rows, count in stretches:
        for start in range(0, count, most_steps):
            yield rows, min(most_steps, count - start)
