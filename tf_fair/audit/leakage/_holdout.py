"""Chooses the rows that probes learn from and the rows that they are tested on."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tf_fair.errors import UndefinedMetricError

MOST_PROBE_ROWS = 6000
_TRAINING_SHARE = 0.6
_FEWEST_QUERIES = 10
_FEWEST_ROWS_PER_SIDE = 4
_MOST_PROBED_GROUPS = 20


@dataclass(frozen=True)
class Holdout:
    """A division of some rows.

    Attributes:
        rows: The chosen rows' indices in the whole table. All other arrays hold only them.
        is_training: Marks the rows to learn from.
        groups: Each row's index in `probed`, or -1 if its group is unknown or not probed.
        probed: The groups with enough rows on both sides, at most the 20 largest.
    """

    rows: np.ndarray
    is_training: np.ndarray
    groups: np.ndarray
    probed: np.ndarray

    @classmethod
    def draw(
        cls, groups: np.ndarray, group_count: int, queries: np.ndarray, most_rows: int, seed: int
    ) -> "Holdout":
        """Draws each group in proportion. With enough queries, none lies on both sides."""
        rng = np.random.default_rng(seed)
        within_group = pd.Series(rng.random(len(groups))).groupby(groups).rank().to_numpy()
        turns = (within_group - 0.5) / np.bincount(groups)[groups]
        query_sizes = np.bincount(queries)
        if len(query_sizes) >= _FEWEST_QUERIES:
            # Long queries are thinned, so that enough of them fit under the cap.
            turns = pd.Series(turns).groupby(queries).rank(method="first").to_numpy()
            query_turns = rng.permutation(len(query_sizes))[queries]
            order = np.lexsort((turns, query_turns))
            if len(order) > most_rows:
                order = order[turns[order] <= most_rows // _FEWEST_QUERIES]
            rows = order[:most_rows]
            is_training = query_turns[rows] < query_turns[rows[int(len(rows) * _TRAINING_SHARE)]]
        else:
            rows = np.argsort(turns, kind="stable")[:most_rows]
            is_training = np.arange(len(rows)) < len(rows) * _TRAINING_SHARE

        sides = [
            np.bincount(groups[rows[side]], minlength=group_count + 1) for side in (is_training, ~is_training)
        ]
        sizes = np.minimum(*sides)[:-1]
        largest = np.argsort(-sizes, kind="stable")[:_MOST_PROBED_GROUPS]
        probed = np.sort(largest[sizes[largest] >= _FEWEST_ROWS_PER_SIDE])
        if len(probed) < 2:
            raise UndefinedMetricError(
                f"Probes need two groups with {_FEWEST_ROWS_PER_SIDE} rows to learn from and "
                f"{_FEWEST_ROWS_PER_SIDE} to be tested on, and there are too few."
            )
        return cls(rows, is_training, pd.Index(probed).get_indexer(groups[rows]), probed)

    def sides(self, usable: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Masks of the training and the test rows among the `usable` ones."""
        return usable & self.is_training, usable & ~self.is_training
