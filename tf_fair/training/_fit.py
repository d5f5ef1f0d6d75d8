"""Epochs, logs and callbacks around the compiled loop."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator

import keras

from tf_fair import _compat
from tf_fair._checks import check_count
from tf_fair.errors import DivergedError
from tf_fair.training._callbacks import Settle, as_list, callback_list
from tf_fair.training._loop import CompiledLoop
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
    validation_freq: int | Collection[int],
    callbacks: Iterable[keras.callbacks.Callback],
    verbose: int | str,
) -> keras.callbacks.History:
    """The body of `FairModel.fit`."""
    model = loop.model
    logs: dict[str, float] = {}
    if steps_per_epoch is not None:
        check_count("steps_per_epoch", steps_per_epoch)
    elif isinstance(source, Rows):
        steps_per_epoch = max(math.ceil(len(source) / drawing.batch_size), _LEAST_STEPS_PER_EPOCH)
    if not isinstance(validation_freq, Collection):
        check_count("validation_freq", validation_freq)
        validation_freq = range(0, epochs.stop + 1, validation_freq)
    ordered = []
    for callback in as_list(callbacks):
        ordered += [callback, settle] if _compat.swaps_weights(callback) else [callback]
    hooks = callback_list(
        model, ordered, verbose, add_history=True, epochs=epochs.stop, steps=steps_per_epoch
    )
    settle.set_model(model)
    model.stop_training = False
    for epoch in range(_compat.begin_training(model, hooks, epochs.start, steps_per_epoch or 0), epochs.stop):
        model.reset_metrics()
        hooks.on_epoch_begin(epoch)
        calls = _calls(source, steps_per_epoch, drawing, loop.most_steps)
        logs, settle.rows = _train_epoch(loop, calls, drawing, hooks)
        if settle.rows is None:
            _end_diverged(model, hooks, epoch, logs)
            break
        is_last = epoch + 1 == epochs.stop or model.stop_training
        is_validated = validate is not None and epoch + 1 in validation_freq
        if is_last or is_validated or (epoch + 1) % settle.frequency == 0:
            logs |= settle.run(is_last=is_last)
        if validate is not None and is_validated:
            hooks.on_test_begin()
            measured = validate()
            hooks.on_test_end(measured)
            logs |= {f"val_{name}": value for name, value in measured.items()}
        hooks.on_epoch_end(epoch, logs)
        if model.stop_training:
            break
    if settle.rows is not None:
        model.optimizer.finalize_variable_values(model.trainable_weights)  # The averages, with `use_ema`.
        settle.refresh(is_last=not model.stop_training)
    hooks.on_train_end(logs)
    settle.refresh(is_last=True)  # A callback may have put earlier weights back.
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
    model: keras.Model, hooks: keras.callbacks.CallbackList, epoch: int, logs: dict[str, float]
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
