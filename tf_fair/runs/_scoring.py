"""Scores, ranks and who is selected, for a table that may come in pieces."""

import functools
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from tf_fair._files import writing
from tf_fair.data import CategoricalColumn, Ranker, Schema, find_columns, notify_unseen
from tf_fair.errors import InputError
from tf_fair.models import FairModel


class Scoring:
    """Keeps of each row only what its place among all rows needs."""

    def __init__(self, model: FairModel) -> None:
        self._model, self._ranker = model, Ranker(model.schema.task.query)

    def add(self, piece: pd.DataFrame) -> pd.DataFrame:
        """The piece's output, with room for the columns that `placed` fills."""
        model = self._model
        notify_surprises(model.schema, piece)
        scored = pd.DataFrame({"score": model.predict(piece), "rank": 0}, piece.index)
        self._ranker.add(piece, scored["score"].to_numpy())
        if not model.is_classifier:
            return scored
        probabilities = model.predict_probabilities(piece)
        scored["prediction"] = probabilities.columns[probabilities.to_numpy().argmax(axis=1)]
        return pd.concat([scored, probabilities.add_prefix("probability_")], axis=1)

    def placed(self, scored: pd.DataFrame, start: int) -> pd.DataFrame:
        """Completes a piece that starts at row `start`. Call it once every piece is added."""
        rows = slice(start, start + len(scored))
        return scored.assign(**{name: values[rows] for name, values in self._places.items()})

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
        return {"rank": self._ranker.ranks()}


def with_columns(frame: pd.DataFrame, names: Sequence[str], result: pd.DataFrame) -> pd.DataFrame:
    """`result`, after a copy of the named columns of `frame`."""
    copied = frame[list(dict.fromkeys(find_columns(frame, names)))]
    if clashes := [name for name in copied if name in result]:
        raise InputError(f"The output has its own column `{clashes[0]}`. Rename yours to carry it with --id.")
    return pd.concat([copied, result], axis=1)


def notify_surprises(schema: Schema, frame: pd.DataFrame) -> None:
    """Warns of inputs that are not like those of training."""
    for column, header in zip(
        schema.features, find_columns(frame, [one.name for one in schema.features]), strict=True
    ):
        if isinstance(column, CategoricalColumn):
            notify_unseen(column, frame[header])
