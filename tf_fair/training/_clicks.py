"""Learns from a click log's rows how likely each position is to be seen."""

import hashlib

import numpy as np

from tf_fair.data._messages import notify
from tf_fair.errors import InputError, UndefinedMetricError
from tf_fair.metrics import PositionBias, position_bias
from tf_fair.training._rows import Rows

# Learning takes seconds, and a run asks for the same rows' curve for each trial and for its baseline.
_curves: dict[bytes, PositionBias] = {}
_MOST_CURVES = 32


def learn_position_bias(rows: Rows) -> PositionBias | None:
    """The curve of these rows, over positions from 0. None if they have no positions, or bring their own."""
    targets, prepared = rows.targets, rows.prepared
    if targets.positions is None or targets.propensities is not None:
        return None
    word_counts = np.count_nonzero(prepared.words, axis=1)
    features = np.column_stack([prepared.quantiles, prepared.categories, word_counts]).astype(np.float32)
    digest = hashlib.blake2b()
    for values in (features, targets.labels, targets.positions, targets.queries, targets.weights):
        digest.update(b"none" if values is None else values.tobytes())
    if (key := digest.digest()) not in _curves:
        if len(_curves) >= _MOST_CURVES:
            _curves.clear()
        try:
            _curves[key] = position_bias(
                targets.labels, targets.positions, features, queries=targets.queries, weights=targets.weights
            )
        except UndefinedMetricError as error:
            raise InputError(
                f"{error} Log more clicks, or give each row's chance with --propensity."
            ) from error
    if caution := _curves[key].caution:
        notify(caution)
    return _curves[key]
