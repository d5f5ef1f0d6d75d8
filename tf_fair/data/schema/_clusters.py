"""Which rows hang together, where there are both lists and persons."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

_LARGEST_SHARE = 0.1


def clusters_of(queries: np.ndarray, persons: np.ndarray) -> np.ndarray | None:
    """Codes that join the lists which share a person, as lists that repeat a query do. Both are codes from 0.

    None if persons run across the lists, and join so many that there is nothing to divide or resample.
    """
    lists = int(queries.max()) + 1
    size = lists + int(persons.max()) + 1
    links = sparse.coo_array((np.ones(len(queries)), (queries, lists + persons)), (size, size))
    clusters = connected_components(links.tocsr(), directed=False)[1][:lists]
    is_divisible = np.bincount(clusters).max() <= max(_LARGEST_SHARE * lists, 1)
    return clusters[queries] if is_divisible else None
