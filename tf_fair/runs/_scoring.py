"""Scores, ranks and who is selected, for a table that may come in pieces."""

import functools
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tf_fair._files import writing
from tf_fair.budgets import rerank
from tf_fair.budgets._rerank import shares_by_group
from tf_fair.budgets._rule import Rule
from tf_fair.budgets._selection import Selection, is_far_from
from tf_fair.data import CategoricalColumn, Schema
from tf_fair.data._messages import notify, quote
from tf_fair.data._names import find_columns, get_column
from tf_fair.data.cells._missing import blank
from tf_fair.data.cells._values import to_scores
from tf_fair.data.schema._columns import notify_unseen
from tf_fair.data.schema._ranks import Ranker
from tf_fair.errors import InputError
from tf_fair.models import FairModel
from tf_fair.models.frozen._model import StoredModel
from tf_fair.monitoring._notices import notify_drift


class Scoring:
    """Keeps of each row only what its place among all rows needs."""

    def __init__(self, model: StoredModel, min_shares: Mapping[Any, float] | None) -> None:
        self._model, self._ranker = model, Ranker(model.schema.task.query)
        self._shares = shares_by_group(model.schema.groups, min_shares) if min_shares else None
        self._scores: list[np.ndarray] = []
        self._groups: list[np.ndarray] = []

    def add(self, piece: pd.DataFrame) -> pd.DataFrame:
        """The piece's output, with room for the columns that `placed` fills."""
        model = self._model
        notify_surprises(model.schema, piece)
        if (given := model.settings.get("score")) is not None:
            _notify_unscored(piece, str(given), model.schema)
        self._scores.append(model.predict(piece))
        self._ranker.add(piece, self._scores[-1])
        scored = pd.DataFrame({"score": self._scores[-1], "rank": 0}, piece.index)
        if model.selection is not None:
            scored["selected"] = False
        if self._shares:
            self._groups.append(model.schema.group_codes(piece))
            scored["score_rank"] = 0
        if not (isinstance(model, FairModel) and model.is_classifier):
            return scored
        probabilities = model.predict_probabilities(piece)
        scored["prediction"] = probabilities.columns[probabilities.to_numpy().argmax(axis=1)]
        return pd.concat([scored, probabilities.add_prefix("probability_")], axis=1)

    def placed(self, scored: pd.DataFrame, start: int) -> pd.DataFrame:
        """Completes a piece that starts at row `start`. Call it once every piece is added."""
        rows = slice(start, start + len(scored))
        return scored.assign(**{name: values[rows] for name, values in self._places.items()})

    @property
    def lists(self) -> np.ndarray:
        """Each row's list, numbered from 0."""
        lists = self._ranker.lists()
        return np.zeros(sum(map(len, self._scores)), int) if lists is None else lists

    def in_chunks(self, chunks: Iterable[pd.DataFrame], carried: Sequence[str]) -> Iterator[pd.DataFrame]:
        with tempfile.TemporaryDirectory() as waiting:
            paths, start = [], 0
            for number, piece in enumerate(chunks):
                paths.append(Path(waiting) / str(number))
                scored = with_columns(piece, carried, self.add(piece))
                with writing(Path(waiting)):
                    scored.to_pickle(paths[-1])
            for scored in map(pd.read_pickle, paths):
                yield self.placed(scored, start)
                start += len(scored)

    @functools.cached_property
    def _places(self) -> dict[str, np.ndarray]:
        model, scores, ranks = self._model, np.concatenate(self._scores), self._ranker.ranks()
        lists, places = self._ranker.lists(), {"rank": ranks}
        if self._shares:
            reranked = rerank(scores, np.concatenate(self._groups), self._shares, lists)
            places = {"rank": reranked, "score_rank": ranks}
        if model.selection is not None:
            rule = Rule.stored(model.selection, model.thresholds)
            places["selected"] = rule.selected(scores, places["rank"], lists)
            if len(scores) and rule.thresholds and model.schema.task.weight is None:
                _notify_other_share(model.selection, places["selected"])
        return places


def _notify_other_share(selection: Selection, selected: np.ndarray) -> None:
    if selection.shares and is_far_from(selection.shares[0], selected.mean(), len(selected)):
        notify(f"The threshold of the {selection.titles[0]} selects {selected.mean():.1%} of these rows.")


def with_columns(frame: pd.DataFrame, names: Sequence[str], result: pd.DataFrame) -> pd.DataFrame:
    """`result`, after a copy of the named columns of `frame`."""
    copied = frame[list(dict.fromkeys(find_columns(frame, names)))]
    if clashes := [name for name in copied if name in result]:
        raise InputError(f"The output has its own column `{clashes[0]}`. Rename yours to carry it with --id.")
    return pd.concat([copied, result], axis=1)


def _notify_unscored(piece: pd.DataFrame, score: str, schema: Schema) -> None:
    if np.isnan(to_scores(blank(get_column(piece, score), schema.task.missing))).any():
        notify(f"Some rows have no {quote(score)}. Each is taken to have the training rows' median.")


def notify_surprises(schema: Schema, frame: pd.DataFrame) -> None:
    """Warns of inputs that are not like those of training."""
    for column, header in zip(
        schema.features, find_columns(frame, [one.name for one in schema.features]), strict=True
    ):
        if isinstance(column, CategoricalColumn):
            notify_unseen(column, frame[header])
    notify_drift(schema, frame)
