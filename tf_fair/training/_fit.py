"""Epochs, logs and callbacks around the compiled loop."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

import keras

from tf_fair import _compat
from tf_fair.errors import DivergedError
from tf_fair.training._callbacks import Settle
from tf_fair.training._loop import CompiledLoop, Trainable
from tf_fair.training._rows import Rows
from tf_fair.training._sampling import Drawing
from tf_fair.training._stream import Windows

# Without a floor, an epoch of a small table would be a step or two.
_LEAST_STEPS_PER_EPOCH = 50


def run_epochs(
    loop: CompiledLoop,
    source: Rows | Windows,
    drawing: Drawing,
    *,
    epochs: range,
    steps_per_epoch: int | None,
    settle: Settle,
    validate: Callable[[], dict[str, float]] | None,
    validation_freq: int,
    callbacks: Iterable[keras.callbacks.Callback],
    verbose: int,
) -> keras.callbacks.History:
    """The body of `FairModel.fit`. `settle` runs before validation, and once more after all others."""
    model = loop.model
    if isinstance(source, Rows) and steps_per_epoch is None:
        steps_per_epoch = max(math.ceil(len(source) / drawing.batch_size), _LEAST_STEPS_PER_EPOCH)
    params = {"model": model, "verbose": verbose, "epochs": epochs.stop, "steps": steps_per_epoch}
    hooks = keras.callbacks.CallbackList(list(callbacks), add_history=True, add_progbar=verbose > 0, **params)
    settle.set_model(model)
    settle.set_params({"epochs": epochs.stop})
    model.stop_training = False
    logs: dict[str, float] = {}
    for epoch in range(_compat.begin_training(model, hooks, epochs.start, steps_per_epoch or 0), epochs.stop):
        model.reset_metrics()
        hooks.on_epoch_begin(epoch)
        logs, rows = _train_epoch(
            loop, _calls(source, steps_per_epoch, drawing, loop.most_steps), drawing, hooks
        )
        if rows is None:
            _end_diverged(model, hooks, epoch, logs)
            settle.rows = None
            break
        is_validated = validate is not None and (epoch + 1) % validation_freq == 0
        settle.rows, settle.is_awaited = rows, is_validated
        settle.on_epoch_end(epoch, logs)
        if validate is not None and is_validated:
            hooks.on_test_begin()
            measured = validate()
            hooks.on_test_end(measured)
            logs |= {f"val_{name}": value for name, value in measured.items()}
        hooks.on_epoch_end(epoch, logs)
        if model.stop_training:
            break
    hooks.on_train_end(logs)
    settle.on_train_end(logs)
    return model.history


def _train_epoch(
    loop: CompiledLoop,
    calls: Iterable[tuple[Rows, int]],
    drawing: Drawing,
    hooks: keras.callbacks.CallbackList,
) -> tuple[dict[str, float], Rows | None]:
    """The epoch's logs, and the most rows that it held at once; or None for them if it diverged."""
    sums: Counter[str] = Counter()
    done, longest, logs = 0, None, {}
    for rows, steps in calls:
        hooks.on_train_batch_begin(done)
        sums.update(
            {name: mean * steps for name, mean in loop.run(*rows.for_drawing(drawing), steps).items()}
        )
        done += steps
        logs = {name: total / done for name, total in sums.items()}
        if not math.isfinite(logs.get("loss", sum(logs.values()))):
            return logs, None
        # A stream's last window may hold a mere handful of rows.
        longest = max(rows, longest or rows, key=len)
        hooks.on_train_batch_end(done - 1, dict(logs))
        if loop.model.stop_training:
            break
    # A Keras metric that a user's `train_step` updates does its own averaging.
    for metric in loop.model.metrics:
        if metric.name in logs and any(variable.numpy().any() for variable in metric.variables):
            logs[metric.name] = float(metric.result())
    return logs, longest


def _end_diverged(
    model: Trainable, hooks: keras.callbacks.CallbackList, epoch: int, logs: dict[str, float]
) -> None:
    """Other callbacks see neither the last batch nor its epoch's end, so none saves the broken weights."""
    for hook in hooks.callbacks:
        if isinstance(hook, keras.callbacks.TerminateOnNaN):
            hook.on_batch_end(0, dict(logs))
    if not model.stop_training:
        raise DivergedError(
            f"Training diverged in epoch {epoch + 1}: the loss or a weight is no longer finite. "
            "Lower `learning_rate` or `fairness_weight`."
        )
    model.history.on_epoch_end(epoch, logs)


def _calls(
    source: Rows | Windows, steps: int | None, drawing: Drawing, most_steps: int
) -> Iterator[tuple[Rows, int]]:
    """One epoch, as the rows and the number of steps for each call of the compiled loop."""
    stretches = (
        [(source, steps or 0)] if isinstance(source, Rows) else source.epoch(steps, drawing.batch_size)
    )
    for rows, count in stretches:
        for start in range(0, count, most_steps):
            yield rows, min(most_steps, count - start)
