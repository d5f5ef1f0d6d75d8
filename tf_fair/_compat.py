"""Every difference between the two stacks: Keras 2 with TF-Ranking, and Keras 3 with KerasRS."""

from collections import defaultdict
from collections.abc import Iterator
from operator import itemgetter
from typing import Any

import keras
import tensorflow as tf

from tf_fair.errors import InputError

KERAS_3 = not keras.__version__.startswith("2.")


def ndcg_metric(k: int) -> keras.metrics.Metric:
    """The stack's own nDCG@k, fed with gains instead of labels. A negative gain marks padding."""
    if KERAS_3:
        import keras_rs

        return keras_rs.metrics.NDCG(k=k, gain_fn=tf.identity, shuffle_ties=False)
    import tensorflow_ranking

    return tensorflow_ranking.keras.metrics.NDCGMetric(topn=k, gain_fn=tf.identity)


def takes_lists(measure: object) -> bool:
    """Whether a loss or metric is made for `[lists, items]` tensors, with the label -1 for padding."""
    homes = ("tensorflow_ranking.", "keras_rs.")
    return any(kind.__module__.startswith(homes) for kind in type(measure).__mro__)


def takes_item_weights(loss: object) -> bool:
    """TF-Ranking's losses all do. KerasRS's do only if they give a loss for each item."""
    return not KERAS_3 and takes_lists(loss)


def xla_can_compile(loss: object) -> bool:
    """Not TF-Ranking's losses that sample scores, whose shapes depend on a condition."""
    return not hasattr(loss, "_gumbel_sampler")


def takes_logits(measure: object) -> bool:
    """Whether a loss or metric was made with `from_logits=True`, which each kind keeps in its own place."""
    arguments = vars(measure) | getattr(measure, "_fn_kwargs", {})
    return bool(arguments.get("from_logits") or arguments.get("_from_logits"))


def outer_training() -> bool | None:
    """Whether the layer whose `call` is running trains; None outside any. Neither Keras makes it public."""
    if KERAS_3:
        from keras.src.backend.common import global_state

        context = global_state.get_global_attribute("current_call_ctx")
        return None if context is None else bool(getattr(context, "training", False))
    from keras.src.engine import base_layer_utils

    context = base_layer_utils.call_context()
    return context.training is True if context.in_call else None


def deserialized(config: Any) -> Any:
    """Keras objects from their config. TF-Ranking's metrics would keep their gain function as a dict."""

    def with_functions(part: Any) -> Any:
        if isinstance(part, list):
            return list(map(with_functions, part))
        if not isinstance(part, dict):
            return part
        if part.get("class_name") == "MeanMetricWrapper" and part["config"].get("name") == "accuracy":
            function = part["config"].get("fn")  # Keras 2 cannot read back its own function of that name.
            if isinstance(function, dict) and function.get("config") == "accuracy":
                return keras.saving.serialize_keras_object(keras.metrics.Accuracy())
        if part.get("class_name") == "function":
            return keras.utils.get_registered_object(f"tensorflow_ranking>{part['config']}") or part
        return {key: with_functions(value) for key, value in part.items()}

    return keras.saving.deserialize_keras_object(with_functions(config))


def tf_variable(weight: Any) -> tf.Variable:
    """The `tf.Variable` behind a Keras weight."""
    return weight if isinstance(weight, tf.Variable) else weight.value


def tf_variables(layer: keras.layers.Layer) -> list[tf.Variable]:
    """The `tf.Variable`s behind all of a layer's weights."""
    return [tf_variable(weight) for weight in layer.weights]


def named_weights(layer: keras.layers.Layer) -> dict[str, Any]:
    """A layer's weights by a path that is the same on both stacks, which order and name them differently."""
    children = [(child.name, child) for child in layer._flatten_layers(include_self=False, recursive=False)]
    named = {
        f"{name}/{path}": weight
        for name, child in _renumbered(children)
        for path, weight in named_weights(child).items()
    }
    inherited = {id(weight) for weight in named.values()}
    own = [
        (weight.name.split("/")[-1].removesuffix(":0"), weight)
        for weight in layer.weights
        if id(weight) not in inherited
    ]
    return named | dict(_renumbered(own))


def _renumbered(parts: list[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    """Counts `dense`, `dense_1`, ... among these parts alone. Keras counts through the whole process."""
    by_stem = defaultdict(list)
    for name, part in parts:
        stem, _, number = name.rpartition("_")
        if not number.isdecimal():
            stem, number = name, "-1"
        by_stem[stem].append((int(number), part))
    for stem, numbered in by_stem.items():
        for index, (_, part) in enumerate(sorted(numbered, key=itemgetter(0))):
            yield f"{stem}_{index}" if index else stem, part


def build_optimizer(model: keras.Model) -> None:
    """Creates the optimiser's slots, which cannot be created inside a compiled loop."""
    if not isinstance(model.optimizer, keras.optimizers.Optimizer):
        raise InputError("Use one optimiser from `keras.optimizers`, and not from its `legacy` module.")
    if not (KERAS_3 and model.optimizer.built):
        model.optimizer.build(model.trainable_weights)


def minimize(
    optimizer: keras.optimizers.Optimizer, loss: tf.Tensor, weights: list[tf.Variable], tape: tf.GradientTape
) -> None:
    """One update of the weights that `loss` depends on, with any loss scaling that the optimiser asks for."""
    if KERAS_3:
        with tape:
            loss = optimizer.scale_loss(loss)
        pairs = zip(tape.gradient(loss, list(map(tf_variable, weights))), weights, strict=True)
    else:
        pairs = optimizer.compute_gradients(loss, weights, tape)
    # Word vectors have sparse gradients, which XLA's updates cannot take.
    optimizer.apply_gradients(
        [(tf.convert_to_tensor(one), weight) for one, weight in pairs if one is not None]
    )


def batches_seen(optimizer: keras.optimizers.Optimizer) -> tf.Variable:
    """Keras 3's `iterations` counts updates, of which gradient accumulation makes fewer than batches."""
    return getattr(optimizer, "inner_optimizer", optimizer)._iterations if KERAS_3 else optimizer.iterations


def swaps_weights(callback: keras.callbacks.Callback) -> bool:
    return KERAS_3 and isinstance(callback, keras.callbacks.SwapEMAWeights)


def begin_training(
    model: keras.Model, hooks: keras.callbacks.CallbackList, initial_epoch: int, steps_per_epoch: int
) -> int:
    """Calls `on_train_begin` and returns the first epoch, which `BackupAndRestore` may have moved."""
    setattr(model, "_initial_epoch" if KERAS_3 else "_training_state", None)  # Left over from the last fit.
    hooks.on_train_begin()
    if KERAS_3:
        return model._initial_epoch or initial_epoch
    return int(model._maybe_load_initial_counters_from_ckpt(steps_per_epoch, initial_epoch)[0])


def count_training_steps(model: keras.Model, steps: int) -> None:
    """Keeps the step counter that Keras 2's `TensorBoard` and `BackupAndRestore` read."""
    if not KERAS_3:
        model._train_counter.assign_add(steps)


def untracked(model: keras.layers.Layer, name: str, value: object) -> None:
    """Sets an attribute that Keras neither wraps nor saves."""
    object.__setattr__(model, name, value)


def forget_layers(model: keras.layers.Layer, name: str) -> None:
    """Empties a list of layers. Keras 3 only notices that in place, and Keras 2 only saves a new list."""
    if KERAS_3:
        getattr(model, name).clear()
    else:
        setattr(model, name, [])


def nested_layers(model: keras.layers.Layer) -> list[keras.layers.Layer]:
    """Every layer inside `model`, at any depth. Neither Keras has a public way to list them."""
    return list(model._flatten_layers(include_self=False))
