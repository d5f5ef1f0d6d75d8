"""Drawing lists of rows inside the graph. Pairs are formed within each list, so they are never listed."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

_MOST_LABEL_STRATA = 12


class Sampler(NamedTuple):
    """Rows sorted by query and then by cell, where a cell is one group at one label level.

    Query `q` owns the interval [q, q + 1). Each of its cells owns a part in proportion to the square root
    of its size, so small groups and rare labels are in nearly every batch without swamping it.
    """

    order: tf.Tensor
    query_starts: tf.Tensor
    query_sizes: tf.Tensor
    cell_starts: tf.Tensor
    cell_sizes: tf.Tensor
    cell_ends: tf.Tensor
    cell_shares: tf.Tensor
    cell_weights: tf.Tensor


def make_sampler(labels: np.ndarray, groups: np.ndarray, queries: np.ndarray | None) -> Sampler:
    queries = np.zeros(len(labels), int) if queries is None else np.unique(queries, return_inverse=True)[1]
    levels, strata = np.unique(labels, return_inverse=True)
    if len(levels) > _MOST_LABEL_STRATA:
        strata = np.searchsorted(np.quantile(labels, [0.25, 0.5, 0.75]), labels)
    cells = (queries * (groups.max() + 2) + groups + 1) * _MOST_LABEL_STRATA + strata
    order = np.argsort(cells, kind="stable")
    _, cell_starts, cell_sizes = np.unique(cells[order], return_index=True, return_counts=True)
    cell_queries = queries[order[cell_starts]]
    query_sizes = np.bincount(queries)
    masses = np.sqrt(cell_sizes)
    shares = masses / np.bincount(cell_queries, masses)[cell_queries]
    return Sampler(
        order=tf.constant(order, tf.int32),
        query_starts=tf.constant(np.cumsum(query_sizes) - query_sizes, tf.int32),
        query_sizes=tf.constant(query_sizes, tf.int32),
        cell_starts=tf.constant(cell_starts, tf.int32),
        cell_sizes=tf.constant(cell_sizes, tf.float64),
        cell_ends=tf.constant(np.cumsum(shares)),
        cell_shares=tf.constant(shares),
        cell_weights=tf.constant(cell_sizes / query_sizes[cell_queries] / shares, tf.float32),
    )


def draw_lists(sampler: Sampler, lists: int, items: int, seed: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Row numbers and importance weights, both `[lists, items]`. A query that fits is taken whole."""
    uniform = tf.random.stateless_uniform([lists, items + 1], seed, dtype=tf.float64)
    query = tf.floor(uniform[:, :1] * tf.cast(tf.size(sampler.query_sizes), tf.float64))
    points = query + uniform[:, 1:]
    found = tf.searchsorted(sampler.cell_ends[:-1], tf.reshape(points, [-1]), side="right")
    cell = tf.reshape(found, [lists, items])
    size = tf.gather(sampler.cell_sizes, cell)
    through = (tf.gather(sampler.cell_ends, cell) - points) / tf.gather(sampler.cell_shares, cell)
    offset = tf.cast(tf.clip_by_value(through * size, 0.0, size - 1), tf.int32)

    query = tf.cast(query, tf.int32)
    query_size, place = tf.gather(sampler.query_sizes, query), tf.range(items)[None]
    whole = query_size <= items
    position = tf.where(
        whole,
        tf.gather(sampler.query_starts, query) + tf.minimum(place, query_size - 1),
        tf.gather(sampler.cell_starts, cell) + offset,
    )
    weights = tf.where(whole, tf.cast(place < query_size, tf.float32), tf.gather(sampler.cell_weights, cell))
    return tf.gather(sampler.order, position), weights
