"""Drawing lists of rows inside the graph. Pairs are formed within each list, so they are never listed."""

import math
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tf_fair.metrics._arrays import divide

_MOST_LABEL_STRATA = 12
_MOST_COPIES = 16
_QUERY_POOL_FACTOR = 16


class Drawing(NamedTuple):
    """How a model wants its batches."""

    batch_size: int
    list_size: int
    by_query: bool
    oversamples: bool = True  # small groups and rare labels, for a loss that minds the weights which undo it
    in_order: bool = False
    class_weights: tuple[float, ...] = ()
    raw_columns: bool = False


class Sampler(NamedTuple):
    """Weighted sampling by uniform draws from a pool: each query's rows, and then copies of some.

    A cell is one group at one label level. Rows of small cells get copies, so that a cell's share follows
    the square root of its size: small groups and rare labels are then in nearly every batch.
    """

    pool_rows: tf.Tensor
    pool_weights: tf.Tensor  # importance weights, which undo the copies
    row_weights: tf.Tensor  # the user's, with a mean of 1 in each query
    query_pool: tf.Tensor  # each query's number, as often as its rows' mean weight asks
    pool_starts: tf.Tensor
    pool_sizes: tf.Tensor
    query_sizes: tf.Tensor


def make_sampler(
    labels: np.ndarray,
    groups: np.ndarray,
    queries: np.ndarray | None,
    row_weights: np.ndarray | None = None,
    *,
    oversamples: bool = True,
) -> Sampler:
    queries = np.zeros(len(labels), int) if queries is None else np.unique(queries, return_inverse=True)[1]
    levels, strata = np.unique(labels, return_inverse=True)
    if len(levels) > _MOST_LABEL_STRATA:
        strata = np.searchsorted(np.quantile(labels, [0.25, 0.5, 0.75]), labels)
    cells = (queries * (groups.max() + 2) + groups + 1) * _MOST_LABEL_STRATA + strata
    _, cell_of_row, cell_sizes = np.unique(cells, return_inverse=True, return_counts=True)
    sizes, query_sizes = cell_sizes[cell_of_row], np.bincount(queries)
    largest = np.zeros(len(query_sizes), int)
    np.maximum.at(largest, queries, sizes)
    most_copies = _MOST_COPIES if oversamples else 1
    copies = np.minimum(np.sqrt(largest[queries] / sizes).round().astype(int), most_copies)
    pool_sizes = np.bincount(queries, copies).astype(int)
    weights = (pool_sizes / query_sizes)[queries] / copies

    row_weights = np.ones(len(labels)) if row_weights is None else row_weights
    query_weights = np.bincount(queries, row_weights) / query_sizes
    query_pool = np.arange(len(query_sizes))
    if np.ptp(query_weights):
        marks = (np.arange(_QUERY_POOL_FACTOR * len(query_pool)) + 0.5) / (
            _QUERY_POOL_FACTOR * len(query_pool)
        )
        query_pool = np.searchsorted(np.cumsum(query_weights) / query_weights.sum(), marks)

    rows = np.arange(len(labels))
    pool_rows = np.concatenate([rows, np.repeat(rows, copies - 1)])
    pool_rows = pool_rows[np.argsort(queries[pool_rows], kind="stable")]
    return Sampler(
        pool_rows=tf.constant(pool_rows, tf.int32),
        pool_weights=tf.constant(weights[pool_rows], tf.float32),
        row_weights=tf.constant(np.nan_to_num(divide(row_weights, query_weights[queries])), tf.float32),
        query_pool=tf.constant(query_pool, tf.int32),
        pool_starts=tf.constant(np.cumsum(pool_sizes) - pool_sizes, tf.int32),
        pool_sizes=tf.constant(pool_sizes, tf.int32),
        query_sizes=tf.constant(query_sizes, tf.int32),
    )


def list_shape(sampler: Sampler, drawing: Drawing) -> tuple[int, int]:
    """Lists per batch and items per list. Short queries get short lists, so little is padding."""
    longest = int(sampler.query_sizes.numpy().max())
    items = min(drawing.list_size, drawing.batch_size, max(2, 2 ** math.ceil(math.log2(longest))))
    return drawing.batch_size // items, items


def draw_lists(
    sampler: Sampler, lists: int | tf.Tensor, items: int, seed: tf.Tensor, *, first: tf.Tensor | None = None
) -> tuple[tf.Tensor, tf.Tensor]:
    """Row numbers and weights, both `[lists, items]`. A query that fits is taken whole.

    Given how many lists came `first`, it takes the queries in turn, and each one's rows in their order.
    """
    place, queries = tf.range(items)[None], tf.size(sampler.query_pool)
    if first is None:
        draws = tf.random.stateless_uniform([lists, items + 1], seed, 0, tf.int32.max, tf.int32)
        query = tf.gather(sampler.query_pool, draws[:, :1] % queries)
        size = tf.gather(sampler.query_sizes, query)
        drawn = draws[:, 1:] % tf.gather(sampler.pool_sizes, query)
    else:
        turn = first + tf.range(tf.cast(lists, tf.int64))[:, None]
        query = tf.gather(sampler.query_pool, turn % tf.cast(queries, tf.int64))
        size = tf.gather(sampler.query_sizes, query)
        start = turn // tf.cast(queries, tf.int64) * items % tf.cast(size, tf.int64)
        drawn = (tf.cast(start, tf.int32) + place) % size
    whole = size <= items
    entry = tf.gather(sampler.pool_starts, query) + tf.where(whole, tf.minimum(place, size - 1), drawn)
    weights = tf.where(whole, tf.cast(place < size, tf.float32), tf.gather(sampler.pool_weights, entry))
    rows = tf.gather(sampler.pool_rows, entry)
    return rows, weights * tf.gather(sampler.row_weights, rows)
