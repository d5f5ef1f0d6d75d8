"""Callbacks that go with tf_fair's layers and models."""

import math
from collections.abc import Callable, Iterable

import keras
import numpy as np

from tf_fair import _compat
from tf_fair._checks import check_count, check_number
from tf_fair.errors import InputError
from tf_fair.layers import GradientReversal
from tf_fair.training._rows import Rows


def callback_list(
    model: keras.Model, callbacks: Iterable[keras.callbacks.Callback], verbose: int | str, **params: object
) -> keras.callbacks.CallbackList:
    verbose = 1 if verbose == "auto" else int(verbose)
    params = {"epochs": 1, "verbose": verbose} | params
    return keras.callbacks.CallbackList(as_list(callbacks), add_progbar=verbose > 0, model=model, **params)


def as_list(callbacks: Iterable[keras.callbacks.Callback]) -> list[keras.callbacks.Callback]:
    """Keras also takes a `CallbackList`, and a single callback."""
    given = getattr(callbacks, "callbacks", callbacks)
    return list(given) if isinstance(given, Iterable) else [given]


class Settle(keras.callbacks.Callback):
    """Has the model set what gradients cannot, so that shifts, cuts and thresholds suit its weights.

    `fit` runs it after an epoch. As a callback, it follows one that swaps the weights for others.

    Args:
        settle: Takes the rows and whether this is the last time, and returns logs.
        frequency: Every how many epochs it runs, besides before validation and after the last.
    """

    def __init__(self, settle: Callable[[Rows, bool], dict[str, float]], frequency: int) -> None:
        super().__init__()
        check_count("settle_freq", frequency)
        self.settle, self.frequency = settle, frequency
        self.rows: Rows | None = None  # The latest epoch's; None if it diverged.
        self._weights: list[np.ndarray] = []
        self._was_last = False

    def run(self, *, is_last: bool) -> dict[str, float]:
        logs = {} if self.rows is None else self.settle(self.rows, is_last)
        self._weights, self._was_last = [weight.numpy() for weight in self.model.trainable_weights], is_last
        return logs

    def refresh(self, *, is_last: bool = False) -> None:
        """Runs again if the weights have changed since, or if the last run's full solve is still due."""
        pairs = zip(self._weights, self.model.trainable_weights, strict=False)
        if (is_last and not self._was_last) or not all(
            np.array_equal(old, new.numpy()) for old, new in pairs
        ):
            self.run(is_last=is_last)

    def on_test_begin(self, logs: object = None) -> None:
        self.refresh()

    def on_test_end(self, logs: object = None) -> None:
        self.refresh()

    def on_epoch_end(self, epoch: int, logs: object = None) -> None:
        self.refresh()


class ReversalSchedule(keras.callbacks.Callback):
    """Sets the strength of every `GradientReversal` in the model at the start of each epoch.

    Args:
        schedule: Maps the epoch, counted from 0, to the strength. `lambda epoch: min(1, epoch / 10)` lets
            the adversary learn before the encoder answers it.
    """

    def __init__(self, schedule: Callable[[int], float]) -> None:
        super().__init__()
        self.schedule = schedule

    def on_epoch_begin(self, epoch: int, logs: object = None) -> None:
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

    def on_train_begin(self, logs: object = None) -> None:
        optimizer = getattr(self.model.optimizer, "inner_optimizer", self.model.optimizer)
        if isinstance(optimizer.get_config().get("learning_rate"), dict):
            raise InputError("The optimiser has a schedule of its own, so leave `CosineDecay` out.")

    def on_epoch_begin(self, epoch: int, logs: object = None) -> None:
        self._epoch = epoch

    def on_train_batch_begin(self, batch: int, logs: object = None) -> None:
        epochs = self._epoch + batch / (self.params["steps"] or math.inf)
        remaining = (1 + math.cos(math.pi * epochs / self.params["epochs"])) / 2
        self.model.optimizer.learning_rate.assign(self.learning_rate * remaining)
