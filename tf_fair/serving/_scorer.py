"""DataFrames in, scores out, wherever the signatures run."""

from abc import ABC, abstractmethod
from collections.abc import Collection

import numpy as np
import pandas as pd

from tf_fair.data import Ranker, find_column
from tf_fair.errors import InputError
from tf_fair.serving._manifest import Manifest


class Scorer(ABC):
    """The methods that a model on a server and a model in a folder have in common.

    Frames may hold their columns in any order, extra columns, missing values and unseen categories.
    Only the feature columns reach the model.
    """

    @abstractmethod
    def _fetch(self, frame: pd.DataFrame, signature: str, output: str) -> tuple[np.ndarray, Manifest]:
        """One output for all rows, from one version, and that version's manifest."""

    def score(self, frame: pd.DataFrame) -> np.ndarray:
        """One score for each row, in order. A higher score ranks first."""
        return self._fetch(frame, "serving_default", "score")[0]

    def rank(self, frame: pd.DataFrame, *, query: str | None = None) -> pd.DataFrame:
        """The columns `score` and `rank` for each row, in order and under the frame's index.

        The best row of a list has rank 1, and of two equal scores the earlier row comes first.

        Args:
            frame: The rows to rank.
            query: The column that says which list a row is in. By default it is the model's own query
                column if the frame has it; otherwise all rows are one list.
        """
        header = None if query is None else find_column(frame, query)
        scores, manifest = self._fetch(frame, "serving_default", "score")
        ranker = Ranker(header or manifest.schema.task.query)
        ranker.add(frame, scores)
        return pd.DataFrame({"score": scores, "rank": ranker.ranks().astype(np.int64)}, index=frame.index)

    def represent(self, frame: pd.DataFrame) -> np.ndarray:
        """The learned representation, of shape `[rows, width]`."""
        return self._fetch(frame, "represent", "representation")[0]

    def probabilities(self, frame: pd.DataFrame) -> pd.DataFrame:
        """A classifier's probabilities, with one column for each value of the label."""
        values, manifest = self._fetch(frame, "probabilities", "probabilities")
        return pd.DataFrame(values, index=frame.index, columns=list(manifest.schema.label.classes))

    def corrections(self, frame: pd.DataFrame) -> pd.DataFrame:
        """What a correction model adds to each column, in the column's own units."""
        values, manifest = self._fetch(frame, "corrections", "corrections")
        return pd.DataFrame(values, index=frame.index, columns=list(manifest.correction_names))


def require_signature(signature: str, signatures: Collection[str]) -> None:
    if signature not in signatures:
        raise InputError(f"This kind of model gives no {signature}.")
