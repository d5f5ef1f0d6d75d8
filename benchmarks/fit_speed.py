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

from tf_fair.budgets import Budget
from tf_fair.data import Schema, load_dataset, split
from tf_fair.losses import AdversaryHead
from tf_fair.losses._adversary import adversary_loss
from tf_fair.models import METHODS, AdversarialRanker, FairModel
from tf_fair.training import Batch

BATCH_SIZE = 256
SEED = tf.constant([0, 0], tf.int64)
SETTINGS = {"constrained": {"budget": Budget(max_rnd=0.05)}}


def fit_speedup(epochs: int = 20, repeats: int = 3) -> dict[str, float]:
    """The adversarial ranker's `fit` beside a plain `keras.Model` with the same network, loss and batch.

    Ours starts from the DataFrame each time, and Keras is handed ready feature arrays. `fit_speedup` is
    against Keras's defaults, and `speedup_over_tuned` against `jit_compile` and `steps_per_execution`.
    """
    frame, schema = _adult()
    ours = AdversarialRanker(schema)
    rows = ours.rows(frame)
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


def step_ratios() -> dict[str, float]:
    steps = method_steps(["direct-ranker", "fairnf", "constrained"], stock=False)
    ours = {method: found["ours_us_per_step"] for method, found in steps.items()}
    return {
        "solving_over_not": steps["constrained"]["with_solving_us_per_step"] / ours["constrained"],
        "fairnf_over_direct_ranker": ours["fairnf"] / ours["direct-ranker"],
    }


def method_steps(
    methods: Iterable[str] = METHODS, epochs: int = 4, repeats: int = 3, *, stock: bool = True
) -> dict[str, dict]:
    """Each method's step in our `fit`, and in stock `fit` calling that same step on one batch at a time.

    Both start from prepared rows. Ours also draws its batches, and Keras is handed drawn ones. Solving for a
    budget after each epoch is no part of a step, so only `with_solving_us_per_step` includes it.
    """
    frame, schema = _adult()
    steps, results = len(frame) // BATCH_SIZE, {}
    for method in methods:
        make = partial(METHODS[method], schema, **SETTINGS.get(method, {}))
        ours = make()
        rows = ours.rows(frame)
        fits: dict[str, Callable[..., Any]] = {"ours": partial(_fit_without_solving, ours, rows)}
        if stock:
            fits["stock"] = _stock_fit_of_own_step(make(), rows, steps)
        if method in ("constrained", "quantized"):
            fits["with_solving"] = partial(ours.fit, rows, batch_size=BATCH_SIZE, verbose=0)
        seconds = _race(fits, epochs, repeats)
        result = {f"{name}_us_per_step": value / (epochs * steps) * 1e6 for name, value in seconds.items()}
        if stock:
            result["speedup"] = seconds["stock"] / seconds["ours"]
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
    """`ours` rebuilt from `Dense` layers and an `AdversaryHead`, with its starting weights and its losses."""

    def dense(inputs: Any, activation: str | None, *weights: Any) -> Any:
        layer = keras.layers.Dense(weights[0].shape[1], activation, use_bias=len(weights) == 2)
        outputs = layer(inputs)
        layer.set_weights([weight.numpy() for weight in weights])
        return outputs

    def pair_loss(gains: tf.Tensor, scores: tf.Tensor) -> tf.Tensor:
        gains = tf.reshape(gains, [-1, ours.head.list_size])
        batch = Batch(gains, None, gains, None, tf.ones_like(gains))
        return ours.head.task_loss(batch, tf.reshape(scores, [-1, ours.head.list_size, 1]))

    def group_loss(groups: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
        return adversary_loss(logits[None], groups[None], tf.ones_like(groups[None, :, 0]))

    hidden = inputs = keras.Input((ours.encoder.kernels[0].shape[0],))
    for weights in zip(ours.encoder.kernels, ours.encoder.biases, strict=True):
        hidden = dense(hidden, "tanh", *weights)
    adversary = AdversaryHead(seed=ours.seed, name="adversary")
    guess = adversary(hidden)
    model = keras.Model(inputs, [dense(hidden, None, ours.head.kernel), guess])
    model.compile(keras.optimizers.Adam(0.01), [pair_loss, group_loss], **compile_options)
    return model


def _check_same_loss(
    ours: FairModel, frame: pd.DataFrame, plain: keras.Model, features: np.ndarray, targets: list[np.ndarray]
) -> None:
    weights = tf.ones([BATCH_SIZE // ours.head.list_size, ours.head.list_size])
    x, y = ours.rows(frame[:BATCH_SIZE]).tensors.as_data(weights, 2, SEED)
    our_loss = float(ours.compute_loss(x, y, ours(x, training=True)))
    first = [values[:BATCH_SIZE] for values in targets]
    plain_loss = float(plain.test_on_batch(features[:BATCH_SIZE], first, return_dict=True)["loss"])
    if not math.isclose(our_loss, plain_loss, rel_tol=1e-4):
        raise RuntimeError(f"The rival computes another loss: {plain_loss} against our {our_loss}.")


def _fit_without_solving(model: FairModel, rows: Any, epochs: int) -> None:
    with mock.patch.object(type(model), "settle", return_value={}):
        model.fit(rows, batch_size=BATCH_SIZE, epochs=epochs, verbose=0)


def _stock_fit_of_own_step(model: FairModel, rows: Any, steps: int) -> Callable[..., Any]:
    model.compile()
    list_size = min(model.head.list_size, BATCH_SIZE)
    weights = np.ones([BATCH_SIZE // list_size, list_size], np.float32)

    class Driver(keras.Model):
        def train_step(self, data: Any) -> dict[str, tf.Tensor]:
            tensors = tf.nest.pack_sequence_as(rows.tensors, list(data))
            return {"loss": model.train_step(tensors.as_data(tf.constant(weights), 2, SEED))["loss"]}

    driver = Driver()
    driver.compile()
    drawn = rows.tensors.take(np.random.default_rng(0).integers(0, len(rows), (steps, BATCH_SIZE)))
    batches = tf.data.Dataset.from_tensor_slices(tuple(tf.nest.flatten(drawn)))
    return partial(driver.fit, batches.cache(), shuffle=False, verbose=0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--methods", action="store_true", help="time every method's step instead")
    print(json.dumps(method_steps() if parser.parse_args().methods else fit_speedup(), indent=2))
