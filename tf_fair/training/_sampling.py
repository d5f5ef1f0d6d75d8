"""Drawing lists of rows inside the graph. Pairs are formed within each list, so they are never listed."""

import math
from typing import NamedTuple

import numpy as np
import tensorflow as tf

_MOST_LABEL_STRATA = 12
_MOST_TICKETS_PER_ROW = 16


class Sampler(NamedTuple):
    """A lottery for each query. A query's tickets start with one for each of its rows.

    A cell is one group at one label level. Rows of small cells get further tickets, so that a cell's share
    follows the square root of its size: small groups and rare labels are then in nearly every batch.
    """

    ticket_rows: tf.Tensor
    ticket_weights: tf.Tensor
    query_starts: tf.Tensor
    query_tickets: tf.Tensor
    query_sizes: tf.Tensor


def make_sampler(labels: np.ndarray, groups: np.ndarray, queries: np.ndarray | None) -> Sampler:
    queries = np.zeros(len(labels), int) if queries is None else np.unique(queries, return_inverse=True)[1]
    levels, strata = np.unique(labels, return_inverse=True)
    if len(levels) > _MOST_LABEL_STRATA:
        strata = np.searchsorted(np.quantile(labels, [0.25, 0.5, 0.75]), labels)
    cells = (queries * (groups.max() + 2) + groups + 1) * _MOST_LABEL_STRATA + strata
    _, cell_of_row, cell_sizes = np.unique(cells, return_inverse=True, return_counts=True)
    sizes, query_sizes = cell_sizes[cell_of_row], np.bincount(queries)
    largest = np.zeros(len(query_sizes), int)
    np.maximum.at(largest, queries, sizes)
    tickets = np.minimum(np.sqrt(largest[queries] / sizes).round().astype(int), _MOST_TICKETS_PER_ROW)
    query_tickets = np.bincount(queries, tickets).astype(int)
    weights = (query_tickets / query_sizes)[queries] / tickets

    rows = np.arange(len(labels))
    ticket_rows = np.concatenate([rows, np.repeat(rows, tickets - 1)])
    ticket_rows = ticket_rows[np.argsort(queries[ticket_rows], kind="stable")]
    return Sampler(
        ticket_rows=tf.constant(ticket_rows, tf.int32),
        ticket_weights=tf.constant(weights[ticket_rows], tf.float32),
        query_starts=tf.constant(np.cumsum(query_tickets) - query_tickets, tf.int32),
        query_tickets=tf.constant(query_tickets, tf.int32),
        query_sizes=tf.constant(query_sizes, tf.int32),
    )


def list_shape(sampler: Sampler, list_size: int, batch_size: int) -> tuple[int, int]:
    """Lists per batch and items per list. Short queries get short lists, so little is padding."""
    longest = int(sampler.query_sizes.numpy().max())
    items = min(list_size, batch_size, max(2, 2 ** math.ceil(math.log2(longest))))
    return batch_size // items, items


def draw_lists(
    sampler: Sampler, lists: int | tf.Tensor, items: int, seed: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Row numbers and importance weights, both `[lists, items]`. A query that fits is taken whole."""
    draws = tf.random.stateless_uniform([lists, items + 1], seed, 0, tf.int32.max, tf.int32)
    query = draws[:, :1] % tf.size(sampler.query_sizes)
    size, place = tf.gather(sampler.query_sizes, query), tf.range(items)[None]
    whole = size <= items
    drawn = draws[:, 1:] % tf.gather(sampler.query_tickets, query)
    ticket = tf.gather(sampler.query_starts, query) + tf.where(whole, tf.minimum(place, size - 1), drawn)
    weights = tf.where(whole, tf.cast(place < size, tf.float32), tf.gather(sampler.ticket_weights, ticket))
    return tf.gather(sampler.ticket_rows, ticket), weights
