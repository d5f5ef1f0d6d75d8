"""Ranks, selects and re-ranks padded `[lists, items]` tensors, each list by itself."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np
import tensorflow as tf

from tf_fair.budgets._selection import Selection


def mask_of(lengths: tf.Tensor, lists: tf.Tensor, items: tf.Tensor) -> tf.Tensor:
    """True for the first `lengths[i]` items of each list."""
    one_each = tf.Assert(
        tf.reduce_all(tf.shape(tf.raw_ops.PlaceholderWithDefault(input=lengths, shape=None)) == [lists]),
        ["Wrong shape: there must be one length for each of this many lists:", lists],
    )
    in_range = tf.Assert(
        tf.reduce_all((lengths >= 0) & (lengths <= items)),
        ["A list's length must lie between 0 and the number of items sent:", items],
    )
    with tf.control_dependencies([one_each, in_range]):
        return tf.range(items) < tf.reshape(lengths, [lists, 1])


def rank(scores: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    """From 1, with equal scores in the order sent and padding last."""
    return _ascending(_ascending(tf.where(mask, -scores, np.inf))) + 1


def _ascending(values: tf.Tensor) -> tf.Tensor:
    """A stable sort's indices. Sorting a permutation inverts it."""
    return tf.math.top_k(-values, k=tf.shape(values)[1]).indices


def select(ranks: tf.Tensor, mask: tf.Tensor, selection: Selection) -> tf.Tensor:
    """The top of each list, as many as `Selection.places` gives for the first cut."""
    if selection.top_k is not None:
        return ranks <= selection.top_k
    sizes = tf.reduce_sum(tf.cast(mask, tf.float64), 1, keepdims=True)
    return tf.cast(ranks - 1, tf.float64) < tf.round(sizes * selection.shares[0] * 1e6) / 1e6


def rerank(ranks: tf.Tensor, groups: tf.Tensor, shares: Sequence[Fraction]) -> tf.Tensor:
    """The ranks that `tf_fair.budgets.rerank` gives. `shares` has one for each group, and padding's is -1.

    Places are filled from the last. Each takes the worst item left that the places before it can spare.
    """
    lists, items = tf.shape(ranks)[0], tf.shape(ranks)[1]
    # One queue for each group, and a first one for unknown groups and padding, each from best to worst.
    numerators, denominators = np.array([(0, 1), *(share.as_integer_ratio() for share in shares)]).T
    best_first = _ascending(ranks)
    queue_of = tf.gather(groups + 1, best_first, batch_dims=1)
    queued = _ascending(queue_of)
    sizes = tf.reduce_sum(tf.one_hot(queue_of, len(numerators), dtype=tf.int32), 1)
    before = tf.cumsum(sizes, 1, exclusive=True) - 1

    def fill(place: tf.Tensor, left: tf.Tensor, placed: tf.TensorArray) -> tuple:
        needed = tf.cast(tf.cast(place, tf.int64) * numerators // denominators, tf.int32)
        last = tf.where(left > needed, tf.gather(queued, tf.maximum(before + left, 0), batch_dims=1), -1)
        taken = tf.reduce_max(last, 1, keepdims=True)
        return place - 1, left - tf.cast(last == taken, tf.int32), placed.write(place, taken[:, 0])

    empty = tf.TensorArray(tf.int32, items + 1, element_shape=[None]).write(items, tf.fill([lists], items))
    _, _, placed = tf.while_loop(lambda place, *_: place >= 0, fill, (items - 1, sizes, empty))
    return tf.gather(_ascending(tf.transpose(placed.stack())), ranks - 1, batch_dims=1) + 1
