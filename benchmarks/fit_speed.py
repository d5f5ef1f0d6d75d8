"""Times `fit` on Adult beside stock Keras.

    python benchmarks/fit_speed.py [--methods]

Every rival is run once before the clock starts, so that tracing and compiling are left out. Rivals then
take turns, and each figure is the median of its turns.
"""

import argparse
import json
import math
import statistics
import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any
from unittest import mock

import keras
import numpy as np
import pandas as pd
import tensorflow as tf

from tf_fair.data import Schema, load_dataset, split
from tf_fair.layers import GradientReversal
from tf_fair.metrics import Budget
from tf_fair.models import METHODS, AdversarialRanker, FairModel
from tf_fair.models._terms import _ADVERSARY_GAIN
from tf_fair.training import Batch
from tf_fair.training._batch import equal_group_weights, weighted_mean

BATCH_SIZE = 256
SETTINGS = {"constrained": {"budget": Budget(max_rnd=0.05)}}


def fit_speedup(epochs: int = 20, repeats: int = 3) -> dict[str, float]:
    """The adversarial ranker's `fit` beside a plain `keras.Model` with the same network, loss and batch.

    Ours starts from the DataFrame each time, and Keras is handed ready feature arrays. `fit_speedup` is
    against Keras's defaults, and `speedup_over_tuned` against `jit_compile` and `steps_per_execution`.
    """
    frame, schema = _adult()
    ours = AdversarialRanker(schema)
    rows = ours._rows(frame)
    features = ours.table_input.expand(rows.prepared).numpy()
    targets = [rows.gains.astype(np.float32)[:, None], np.eye(2, dtype=np.float32)[rows.targets.groups]]
    stock, tuned = plain_model(ours), plain_model(ours, jit_compile=True, steps_per_execution=128)
    _check_same_loss(ours, frame, stock, features, targets)

    options = {"batch_size": BATCH_SIZE, "verbose": 0}
    fits = {
        "ours": partial(ours.fit, frame, **options),
        "stock": partial(stock.fit, features, targets, **options),
        "tuned": partial(tuned.fit, features, targets, **options),
    }
    steps = epochs * len(frame) // BATCH_SIZE
    step = {name: seconds / steps * 1e6 for name, seconds in _race(fits, epochs, repeats).items()}
    return {
        "fit_speedup": step["stock"] / step["ours"],
        "speedup_over_tuned": step["tuned"] / step["ours"],
        **{f"{name}_us_per_step": value for name, value in step.items()},
        "steps": steps,
    }


def method_steps(methods: Iterable[str] = METHODS, epochs: int = 4, repeats: int = 3) -> dict[str, dict]:
    """Each method's step in our `fit`, and in stock `fit` calling that same step on one batch at a time.

    Both start from prepared rows. Ours also draws its batches, and Keras is handed drawn ones. Solving for a
    budget after each epoch is no part of a step, so only `with_solving_us_per_step` includes it.
    `direct-ranker` adds the time of its matmuls at large-matmul speed.
    """
    frame, schema = _adult()
    steps, results = len(frame) // BATCH_SIZE, {}
    for method in methods:
        ours, driven = (METHODS[method](schema, **SETTINGS.get(method, {})) for _ in range(2))
        rows = ours._rows(frame)
        fits = {
            "ours": partial(_fit_without_solving, ours, rows),
            "stock": _stock_fit_of_own_step(driven, rows, steps),
        }
        if method in ("constrained", "quantized"):
            fits["with_solving"] = partial(ours.fit, rows, batch_size=BATCH_SIZE, verbose=0)
        seconds = _race(fits, epochs, repeats)
        result = {f"{name}_us_per_step": value / (epochs * steps) * 1e6 for name, value in seconds.items()}
        result["speedup"] = seconds["stock"] / seconds["ours"]
        if method == "direct-ranker":
            result["matmul_gflops"] = _large_matmul_flops() / 1e9
            result["arithmetic_us_per_step"] = _step_flops(ours) / result["matmul_gflops"] / 1e3
        results[method] = result
    return results


def _adult() -> tuple[pd.DataFrame, Schema]:
    """The training rows, cut to whole batches so that every rival takes the same steps."""
    frame, task = load_dataset("adult")
    train = split(frame, task)[0]
    return train[: len(train) // BATCH_SIZE * BATCH_SIZE], Schema.infer(train, task)


def _race(fits: dict[str, Callable[..., Any]], epochs: int, repeats: int) -> dict[str, float]:
    for fit in fits.values():
        fit(epochs=1)
    seconds: dict[str, list[float]] = {name: [] for name in fits}
    for _ in range(repeats):
        for name, fit in fits.items():
            start = time.perf_counter()
            fit(epochs=epochs)
            seconds[name].append(time.perf_counter() - start)
    return {name: statistics.median(turns) for name, turns in seconds.items()}


def plain_model(ours: FairModel, **compile_options: Any) -> keras.Model:
    """`ours` rebuilt from `Dense` layers, with its weights and its loss functions."""

    def dense(inputs: Any, activation: str | None, *weights: Any) -> Any:
        layer = keras.layers.Dense(weights[0].shape[1], activation, use_bias=len(weights) == 2)
        outputs = layer(inputs)
        layer.set_weights([weight.numpy() for weight in weights])
        return outputs

    def standardise(values: tf.Tensor) -> tf.Tensor:
        mean, variance = tf.nn.moments(values, [0])
        return (values - mean) * tf.math.rsqrt(variance + 1e-3)

    def pair_loss(gains: tf.Tensor, scores: tf.Tensor) -> tf.Tensor:
        gains = tf.reshape(gains, [-1, ours.head.list_size])
        batch = Batch(gains, None, gains, None, tf.ones_like(gains))
        return ours.head.task_loss(batch, tf.reshape(scores, [-1, ours.head.list_size, 1]))

    def group_loss(groups: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
        likelihood = tf.reduce_sum(groups * tf.nn.log_softmax(_ADVERSARY_GAIN * logits), -1)[None]
        batch = Batch(None, None, None, groups[None], tf.ones_like(likelihood))
        return -weighted_mean(likelihood, equal_group_weights(batch))

    hidden = inputs = keras.Input((ours.encoder.kernels[0].shape[0],))
    for weights in zip(ours.encoder.kernels, ours.encoder.biases, strict=True):
        hidden = dense(hidden, "tanh", *weights)
    adversary = ours.terms[0].network
    guess = keras.layers.Lambda(standardise)(GradientReversal()(hidden))
    for activation, *weights in zip(("tanh", None), adversary.kernels, adversary.biases, strict=True):
        guess = dense(guess, activation, *weights)
    model = keras.Model(inputs, [dense(hidden, None, ours.head.kernel), guess])
    model.compile(keras.optimizers.Adam(0.01), [pair_loss, group_loss], **compile_options)
    return model


def _check_same_loss(
    ours: FairModel, frame: pd.DataFrame, plain: keras.Model, features: np.ndarray, targets: list[np.ndarray]
) -> None:
    rows, items = ours._rows(frame[:BATCH_SIZE]), ours.head.list_size
    batch = rows.tensors.as_batch(tf.ones([BATCH_SIZE // items, items]), 2)
    our_loss = float(ours._batch_losses(rows.prepared, batch, tf.constant([0, 0]))[0])
    first = [values[:BATCH_SIZE] for values in targets]
    plain_loss = float(plain.test_on_batch(features[:BATCH_SIZE], first, return_dict=True)["loss"])
    if not math.isclose(our_loss, plain_loss, rel_tol=1e-4):
        raise RuntimeError(f"The rival computes another loss: {plain_loss} against our {our_loss}.")


def _fit_without_solving(model: FairModel, rows: Any, epochs: int) -> None:
    with mock.patch.object(type(model), "_settle", return_value={}):
        model.fit(rows, batch_size=BATCH_SIZE, epochs=epochs, verbose=0)


def _stock_fit_of_own_step(model: FairModel, rows: Any, steps: int) -> Callable[..., Any]:
    model.compile()
    loop, seed = model._compiled_loop(rows, BATCH_SIZE), tf.constant([0, 0], tf.int64)

    class Driver(keras.Model):
        def train_step(self, data: Any) -> dict[str, tf.Tensor]:
            return {"loss": loop._step(*data, seed)[0]}

    driver = Driver()
    driver.compile()
    batches = tf.data.Dataset.from_tensor_slices(loop._draw(rows.tensors, model._sampler(rows), steps, seed))
    return partial(driver.fit, batches.cache(), shuffle=False, verbose=0)


def _step_flops(model: FairModel) -> int:
    """Each kernel is used three times a step, except the first, whose input needs no gradient."""
    sizes = [math.prod(kernel.shape) for kernel in (*model.encoder.kernels, model.head.kernel)]
    return 2 * BATCH_SIZE * (3 * sum(sizes) - sizes[0])


def _large_matmul_flops(size: int = 2048) -> float:
    matrix, seconds = tf.random.uniform([size, size]), []
    for _ in range(5):
        start = time.perf_counter()
        tf.matmul(matrix, matrix)[0, 0].numpy()
        seconds.append(time.perf_counter() - start)
    return 2 * size**3 / min(seconds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--methods", action="store_true", help="time every method's step instead")
    print(json.dumps(method_steps() if parser.parse_args().methods else fit_speedup(), indent=2))
