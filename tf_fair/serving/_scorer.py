"""DataFrames in, scores out, wherever the signatures run."""

from abc import ABC, abstractmethod
from collections.abc import Collection

import numpy as np
import pandas as pd

from tf_fair.budgets import rerank
from tf_fair.budgets._rerank import shares_by_group
from tf_fair.budgets._rule import Rule
from tf_fair.data._frames import Frame, as_frame
from tf_fair.data._names import find_column
from tf_fair.data.schema._ranks import Ranker
from tf_fair.errors import InputError
from tf_fair.serving._manifest import Manifest
from tf_fair.serving._transport import Arrays


class Scorer(ABC):
    """The methods that a model on a server and a model in a folder have in common.

    Frames may hold their columns in any order, extra columns, missing values and unseen categories.
    Only the feature columns reach the model.
    """

    @abstractmethod
    def _fetch(self, frame: pd.DataFrame, signature: str) -> tuple[Arrays, Manifest]:
        """The outputs for all rows, from one version, and that version's manifest."""

    def score(self, frame: Frame) -> np.ndarray:
        """One score for each row, in order. A higher score ranks first."""
        return self._fetch(as_frame(frame), "serving_default")[0]["score"]

    def rank(self, frame: Frame, *, query: str | None = None) -> pd.DataFrame:
        """The columns `score` and `rank` for each row, in order and under the frame's index.

        The best row of a list has rank 1, and of two equal scores the earlier row comes first. A model that
        was trained with `top_share` or `top_k` adds `selected`.

        Args:
            frame: The rows to rank.
            query: The column that says which list a row is in. By default it is the model's own query
                column if the frame has it; otherwise all rows are one list.
        """
        return self._ranked(frame, query, holding_shares=False)

    def rerank(self, frame: Frame, *, query: str | None = None) -> pd.DataFrame:
        """As `rank`, but holding the `min_shares` that the model was exported with.

        `score_rank` is the rank by score alone. The frame needs the sensitive columns, which are not sent.
        """
        return self._ranked(frame, query, holding_shares=True)

    def _ranked(self, frame: Frame, query: str | None, *, holding_shares: bool) -> pd.DataFrame:
        frame = as_frame(frame)
        header = None if query is None else find_column(frame, query)
        outputs, manifest = self._fetch(frame, "serving_default")
        schema, scores = manifest.schema, outputs["score"]
        ranker = Ranker(header or schema.task.query)
        ranker.add(frame, scores)
        columns, lists = {"score": scores, "rank": ranker.ranks().astype(np.int64)}, ranker.lists()
        if holding_shares:
            if not manifest.min_shares:
                raise InputError("This version has no minimum shares. Export it again with --min-share.")
            shares = shares_by_group(schema.groups, manifest.min_shares)
            ranks = rerank(scores, schema.group_codes(frame), shares, lists)
            columns |= {"rank": ranks, "score_rank": columns["rank"]}
        if "selected" in outputs:
            columns["selected"] = outputs["selected"]
        elif manifest.selection:
            columns["selected"] = Rule(manifest.selection).selected(scores, columns["rank"], lists)
        return pd.DataFrame(columns, index=frame.index)

    def represent(self, frame: Frame) -> np.ndarray:
        """The learned representation, of shape `[rows, width]`."""
        return self._fetch(as_frame(frame), "represent")[0]["representation"]

    def probabilities(self, frame: Frame) -> pd.DataFrame:
        """A classifier's probabilities, with one column for each value of the label."""
        frame = as_frame(frame)
        outputs, manifest = self._fetch(frame, "probabilities")
        return pd.DataFrame(outputs["probabilities"], frame.index, list(manifest.schema.label.classes))

    def corrections(self, frame: Frame) -> pd.DataFrame:
        """What a correction model adds to each column, in the column's own units."""
        frame = as_frame(frame)
        outputs, manifest = self._fetch(frame, "corrections")
        return pd.DataFrame(outputs["corrections"], frame.index, list(manifest.correction_names))


def require_signature(signature: str, signatures: Collection[str]) -> None:
    if signature not in signatures:
        raise InputError(f"This kind of model gives no {signature}.")
