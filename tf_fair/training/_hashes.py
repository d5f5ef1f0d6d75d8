"""Recognises rows by their inputs, as a model reads them."""

import numpy as np
import pandas as pd
import tensorflow as tf

from tf_fair.layers._table_input import Prepared


def row_hashes(prepared: Prepared, most: int | None = None) -> np.ndarray:
    """Of all rows, or of about `most` evenly spaced ones."""
    step = 1 if most is None else max(len(prepared.numbers) // most, 1)
    parts = [part.numpy()[::step].astype(np.float32) for part in tf.nest.flatten(prepared)]
    return pd.util.hash_array(np.array([row.tobytes() for row in np.hstack(parts)], object))
