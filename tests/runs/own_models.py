"""A table with every kind of input, and a user's models of it."""

import keras
import numpy as np
import pandas as pd
import tensorflow as tf
from scipy import special

BIG = 2**40  # Identifiers that 32 bits would merge.
REGIONS = ["NA", "na", "EU "]


def table(rows, seed):
    random = np.random.default_rng(seed)
    is_male, region = random.random(rows) < 0.5, random.integers(0, 3, rows)
    skill, network = random.normal(size=rows), random.normal(2 * is_male, 1)
    return pd.DataFrame(
        {
            "skill": skill,
            "network": network,
            "region": np.array(REGIONS, object)[region],
            "school": BIG + random.integers(0, 4, rows),
            "cv": list(random.normal(skill[:, None], 1, (rows, 3)).astype(np.float32)),
            "sex": np.where(is_male, "m", "f"),
            "hired": (random.random(rows) < special.expit(1.5 * skill + 0.6 * network + 0.3 * region - 1))
            * 1,
        }
    )


def tensors(rows):
    return {
        "skill": tf.constant(rows["skill"].to_numpy(np.float32)),
        "network": tf.constant(rows["network"].to_numpy(np.float32)),
        "region": tf.constant(rows["region"].tolist()),
        "school": tf.constant(rows["school"].to_numpy()),
        "cv": tf.constant(np.stack(rows["cv"])),
    }


class Subclassed(keras.Model):
    """Its lookups refuse values that they do not know."""

    def __init__(self):
        super().__init__()
        self.regions = keras.layers.StringLookup(vocabulary=REGIONS, num_oov_indices=0)
        self.schools = keras.layers.IntegerLookup(vocabulary=[BIG + n for n in range(4)], num_oov_indices=0)
        self.dropout, self.head = keras.layers.Dropout(0.1), keras.layers.Dense(1)

    def call(self, inputs, training=None):
        parts = [
            tf.stack([inputs["skill"], inputs["network"]], 1),
            tf.one_hot(self.regions(inputs["region"]), 3),
            tf.one_hot(self.schools(inputs["school"]), 4),
            inputs["cv"],
        ]
        return self.head(self.dropout(tf.concat(parts, 1), training=training))


def compiled(model, rate=0.05):
    model.compile(keras.optimizers.Adam(rate), keras.losses.BinaryCrossentropy(from_logits=True))
    return model


def linear(**weights):
    """A Functional model that is a weighted sum of the named columns."""
    inputs = {name: keras.Input((1,), name=name) for name in weights}
    joined = (
        keras.layers.Concatenate()(list(inputs.values())) if len(inputs) > 1 else inputs[next(iter(inputs))]
    )
    model = keras.Model(inputs, keras.layers.Dense(1, use_bias=False)(joined))
    model.set_weights([np.array(list(weights.values()), np.float32)[:, None]])
    return model
