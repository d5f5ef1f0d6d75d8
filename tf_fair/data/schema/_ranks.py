"""Ranks for a table that may come in pieces."""

import numpy as np
import pandas as pd

from tf_fair.data._messages import notify, quote
from tf_fair.data._names import get_column, name_key
from tf_fair.data.schema._targets import query_names


class Ranker:
    """Keeps only each row's score and list. A table without the `query` column is one list."""

    def __init__(self, query: str | None) -> None:
        self._query = query
        self._scores: list[np.ndarray] = []
        self._lists: list[np.ndarray] = []
        self._numbers: dict[str, int] = {}

    def add(self, piece: pd.DataFrame, scores: np.ndarray) -> None:
        self._scores.append(-scores)
        if self._query is None:
            return
        if name_key(self._query) not in map(name_key, piece.columns):
            notify(f"The table has no query column {quote(self._query)}, so all its rows rank as one list.")
            return
        queries = query_names(get_column(piece, self._query))
        if (queries.codes < 0).any():
            notify(f"The rows without a {quote(self._query)} rank as one list of their own.")
        numbers = [self._numbers.setdefault(text, len(self._numbers)) for text in queries.texts]
        self._lists.append(queries.per_row(numbers, -1).astype(np.int32))

    def lists(self) -> np.ndarray | None:
        """Each row's list, numbered from 0. Rows without a query come last. None without a query column."""
        if not self._lists:
            return None
        lists = np.concatenate(self._lists)
        return np.where(lists < 0, len(self._numbers), lists)

    def ranks(self) -> np.ndarray:
        """From 1 for the best of each list. Of two equal scores the earlier row comes first."""
        scores, lists = np.concatenate(self._scores), self.lists()
        order = np.argsort(scores, kind="stable") if lists is None else np.lexsort((scores, lists))
        places = np.arange(1, len(order) + 1, dtype=np.int32)
        if lists is not None and len(lists):
            sizes = np.bincount(lists)
            places -= np.repeat((np.cumsum(sizes) - sizes).astype(np.int32), sizes)
        ranks = np.empty_like(places)
        ranks[order] = places
        return ranks
