"""Weights with given starting values, so that one seed gives one start on both stacks."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

register = keras.utils.register_keras_serializable(package="tf_fair")


def add_weight(
    layer: keras.layers.Layer, name: str, start: ArrayLike, *, trainable: bool = True, **options: Any
) -> Any:
    values = np.asarray(start, np.float32)
    return layer.add_weight(
        name=name,
        shape=values.shape,
        initializer=lambda shape, dtype=None: tf.constant(values),
        trainable=trainable,
        **options,
    )
