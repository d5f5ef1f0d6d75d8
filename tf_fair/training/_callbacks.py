"""Callbacks that go with tf_fair's layers and models."""

import math
from collections.abc import Callable
from typing import Any

import keras

from tf_fair import _compat
from tf_fair._checks import check_number
from tf_fair.errors import InputError
from tf_fair.layers import GradientReversal
from tf_fair.training._rows import Rows


class Settle(keras.callbacks.Callback):
    """After an epoch, has the model set what gradients cannot: shifts, cuts and thresholds.

    `fit` adds it, and tells it the epoch's `rows` and whether validation awaits the result.

    Args:
        settle: Takes the rows and whether this is the last time, and returns logs.
        frequency: Every how many epochs it runs, if nothing awaits it. It always runs after the last.
    """

    def __init__(self, settle: Callable[[Rows, bool], dict[str, float]], frequency: int) -> None:
        super().__init__()
        self.settle, self.frequency = settle, frequency
        self.rows: Rows | None = None
        self.is_awaited = False

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        is_last = epoch + 1 == self.params["epochs"] or self.model.stop_training
        if self.rows is not None and (is_last or self.is_awaited or (epoch + 1) % self.frequency == 0):
            logs.update(self.settle(self.rows, is_last))

    def on_train_end(self, logs: Any = None) -> None:
        # A callback that ends the fit may put earlier weights back. A budget still gets its full solve.
        if self.rows is not None and self.model.stop_training:
            self.settle(self.rows, True)


class ReversalSchedule(keras.callbacks.Callback):
    """Sets the strength of every `GradientReversal` in the model at the start of each epoch.

    Args:
        schedule: Maps the epoch, counted from 0, to the strength. `lambda epoch: min(1, epoch / 10)` lets
            the adversary learn before the encoder answers it.
    """

    def __init__(self, schedule: Callable[[int], float]) -> None:
        super().__init__()
        self.schedule = schedule

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        layers = [layer for layer in _compat.nested_layers(self.model) if isinstance(layer, GradientReversal)]
        if not layers:
            raise InputError("`ReversalSchedule` needs a model with a `GradientReversal` layer.")
        strength = self.schedule(epoch)
        check_number("strength", strength)
        for layer in layers:
            layer.strength.assign(float(strength))


class CosineDecay(keras.callbacks.Callback):
    """Lowers the learning rate from `learning_rate` toward zero over the course of a `fit`.

    An adversary pulls against the task, and only settles as the steps shrink.
    """

    def __init__(self, learning_rate: float) -> None:
        super().__init__()
        check_number("learning_rate", learning_rate)
        self.learning_rate = learning_rate

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._epoch = epoch

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        epochs = self._epoch + batch / (self.params["steps"] or math.inf)
        remaining = (1 + math.cos(math.pi * epochs / self.params["epochs"])) / 2
        self.model.optimizer.learning_rate.assign(self.learning_rate * remaining)
