"""A fitted model as a run keeps it: a SavedModel, which opens without the model's Python."""

import dataclasses
import functools
import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
import tensorflow as tf
from google.protobuf.message import DecodeError

from tf_fair._files import new_folder, read_versioned_json, reading, write_json
from tf_fair._version import __version__
from tf_fair.budgets._selection import Selection
from tf_fair.data import NumericColumn, Schema, Task, VectorColumn
from tf_fair.data._frames import Frame
from tf_fair.data._names import name_key
from tf_fair.data.schema._columns import Column
from tf_fair.errors import DivergedError, InputError
from tf_fair.metrics import PositionBias
from tf_fair.models._base import FairModel
from tf_fair.models._storage import FROZEN_MARKER, load_model, save_model
from tf_fair.models.frozen._columns import read_columns

FORMAT_VERSION = 1
_ROWS_PER_CALL = 4096
_ROUNDING = 1e-4  # Of float32 sums in another order, as a share of the largest score.

Rows: TypeAlias = Frame | Mapping[str, np.ndarray]


class NotFiniteError(InputError, DivergedError):
    """Bad input to `prove` and `adjust`, and a failed trial in a search."""


class ScoringGraph:
    """A SavedModel whose function `score` takes a list of raw columns.

    It works on a copy of `source`, since vocabulary files are read again when it is exported.

    Attributes:
        columns: Those, in that order.
        closed_columns: Those in which a value that the model does not know is an error.
    """

    def __init__(self, source: Path, columns: Sequence[Column], closed_columns: Sequence[str] = ()) -> None:
        self.columns, self.closed_columns = tuple(columns), tuple(closed_columns)
        self._copy = tempfile.TemporaryDirectory()
        self.folder = Path(self._copy.name) / "graph"
        try:
            shutil.copytree(source, self.folder)
            self._loaded = tf.saved_model.load(str(self.folder))
        except (OSError, RuntimeError, ValueError, LookupError, DecodeError, tf.errors.OpError) as error:
            raise InputError(
                f"TensorFlow {tf.__version__} cannot open {source}. It needs an op that this one lacks, or "
                f"it is incomplete: {error}"
            ) from error

    def __call__(self, inputs: Mapping[str, tf.Tensor]) -> tf.Tensor:
        specs = specs_of(self.columns)
        return self._loaded.score([tf.cast(inputs[name], spec.dtype) for name, spec in specs.items()])

    def scores(self, frame: pd.DataFrame, task: Task) -> np.ndarray:
        """A score that is not finite is refused, since no rule could say who is selected."""
        scores = score_in_chunks(self, read_columns(self.columns, frame, task))
        if scores.shape != (len(frame),):
            raise InputError(
                f"The model must give one score for each row, but gave {len(scores):,} for {len(frame):,}."
            )
        if wrong := np.count_nonzero(~np.isfinite(scores)):
            raise NotFiniteError(
                f"The model gives NaN or infinity for {wrong:,} of {len(frame):,} rows, so there is no "
                "telling whom it selects. Its training may have diverged."
            )
        alone = score_in_chunks(self, read_columns(self.columns, frame[:1], task))
        if not np.allclose(alone, scores[:1], rtol=0, atol=_ROUNDING * np.abs(scores).max(initial=0)):
            raise InputError(
                "The model's score for a row depends on the other rows of its batch, so a server would not "
                "give the scores that are judged here."
            )
        return scores

    @property
    def lookup_tables(self) -> list[tf.saved_model.experimental.TrackableResource]:
        return resources_of(self._loaded)


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class FrozenModel:
    """The `model` of a run that was made from a fitted model. It scores, and cannot be trained.

    Attributes:
        graph: The fitted model.
        schema: Every column that scoring reads.
        adjusted: The correction of the graph's scores, if there is one.
        selection: Who is selected.
        thresholds: For each cut, the score from which a row is selected. Empty with queries.
    """

    graph: ScoringGraph
    schema: Schema
    adjusted: FairModel | None = None
    selection: Selection | None = None
    thresholds: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(0))
    k: int = 500
    seed: int = 0

    is_classifier = False
    correction_names = ()

    @property
    def method(self) -> str:
        return "frozen" if self.adjusted is None else "adjusted"

    @property
    def settings(self) -> dict[str, object]:
        settings = {} if self.adjusted is None else self.adjusted.settings
        read = {name_key(column.name) for column in self.schema.features}
        use_group = not read.isdisjoint(map(name_key, self.schema.task.group_columns))
        return {name: value for name, value in settings.items() if name != "score"} | {"use_group": use_group}

    @property
    def position_bias(self) -> PositionBias | None:
        return None if self.adjusted is None else self.adjusted.position_bias

    @property
    def closed_columns(self) -> tuple[str, ...]:
        return self.graph.closed_columns

    @property
    def lookup_tables(self) -> list[tf.saved_model.experimental.TrackableResource]:
        return [*self.graph.lookup_tables, *(self.adjusted.lookup_tables if self.adjusted else ())]

    def serve(self, inputs: Mapping[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        """An export's `score` and any `selected`, from raw `[rows]` columns."""
        scores = self.graph(inputs)
        if self.adjusted is not None:
            given = {**inputs, self.adjusted.settings["score"]: scores}
            read = {column.name: given[column.name] for column in self.adjusted.schema.features}
            scores = self.adjusted.serve(read)["score"]
        if not len(self.thresholds):
            return {"score": scores}
        return {"score": scores, "selected": tf.cast(scores, tf.float64) >= float(self.thresholds[0])}

    def predict(self, x: Rows) -> np.ndarray:
        """One score for each row of a table, or of what `schema.inputs` gives."""
        return self._in_chunks(self._traced, x)

    def original_scores(self, x: Rows) -> np.ndarray:
        """The fitted model's own scores, before any correction."""
        return self._in_chunks(self.graph, x)

    @functools.cached_property
    def _traced(self) -> Callable[[Mapping[str, tf.Tensor]], tf.Tensor]:
        specs = specs_of(self.schema.features)
        function = tf.function(
            lambda values: self.serve(dict(zip(specs, values, strict=True)))["score"], autograph=False
        )
        concrete = function.get_concrete_function(list(specs.values()))
        return lambda inputs: concrete([tf.cast(inputs[name], spec.dtype) for name, spec in specs.items()])

    def _in_chunks(self, score: Callable[[Mapping[str, tf.Tensor]], tf.Tensor], x: Rows) -> np.ndarray:
        inputs = x if isinstance(x, Mapping) else self.schema.inputs(x)
        return score_in_chunks(score, inputs)

    def save(self, folder: Path) -> None:
        description = {
            "format_version": FORMAT_VERSION,
            "tf_fair_version": __version__,
            "schema": self.schema.to_dict(),
            "columns": [column.name for column in self.graph.columns],
            "closed_columns": self.graph.closed_columns,
            "is_adjusted": self.adjusted is not None,
            "selection": self.selection and dataclasses.asdict(self.selection),
            "thresholds": self.thresholds.tolist(),
            "k": self.k,
            "seed": self.seed,
        }
        with new_folder(folder, marker=FROZEN_MARKER, overwrite=True) as staged:
            shutil.copytree(self.graph.folder, staged / "graph")
            if self.adjusted is not None:
                save_model(self.adjusted, staged / "adjusted")
            write_json(staged / FROZEN_MARKER, description)

    @classmethod
    def load(cls, folder: Path) -> "FrozenModel":
        stored = read_versioned_json(folder / FROZEN_MARKER, FORMAT_VERSION)
        with reading(folder / FROZEN_MARKER):
            cuts, schema = stored["selection"], Schema.from_dict(stored["schema"])
            by_name = {column.name: column for column in schema.features}
            columns = [by_name[name] for name in stored["columns"]]
            return cls(
                graph=ScoringGraph(folder / "graph", columns, stored["closed_columns"]),
                schema=schema,
                adjusted=load_model(folder / "adjusted") if stored["is_adjusted"] else None,
                selection=cuts and Selection(**cuts | {"shares": tuple(cuts["shares"])}),
                thresholds=np.array(stored["thresholds"], np.float64),
                k=int(stored["k"]),
                seed=int(stored["seed"]),
            )


StoredModel: TypeAlias = FairModel | FrozenModel


def open_stored(folder: Path) -> StoredModel:
    return FrozenModel.load(folder) if (folder / FROZEN_MARKER).exists() else load_model(folder)


def store(model: StoredModel, folder: Path) -> None:
    if isinstance(model, FrozenModel):
        model.save(folder)
    else:
        save_model(model, folder, overwrite=True)


def specs_of(columns: Sequence[Column]) -> dict[str, tf.TensorSpec]:
    """Of what `Schema.inputs` gives."""

    def spec(column: Column) -> tf.TensorSpec:
        if isinstance(column, VectorColumn):
            return tf.TensorSpec([None, column.length])
        if isinstance(column, NumericColumn) and not column.is_date:
            return tf.TensorSpec([None], column.dtype)
        return tf.TensorSpec([None], tf.string)

    return {column.name: spec(column) for column in columns}


def resources_of(root: object) -> list[tf.saved_model.experimental.TrackableResource]:
    """The lookup tables that `root` holds, at any depth."""
    parts = tf.train.TrackableView(root).descendants()
    return [part for part in parts if isinstance(part, tf.saved_model.experimental.TrackableResource)]


def score_in_chunks(
    score: Callable[[Mapping[str, tf.Tensor]], tf.Tensor], inputs: Mapping[str, np.ndarray]
) -> np.ndarray:
    count, chunks = len(next(iter(inputs.values()))), []
    if not count:
        return np.zeros(0, np.float32)
    for start in range(0, count, _ROWS_PER_CALL):
        chunk = {name: tf.constant(values[start : start + _ROWS_PER_CALL]) for name, values in inputs.items()}
        try:
            chunks.append(score(chunk).numpy())
        except tf.errors.InvalidArgumentError as error:
            cause = error.message.strip().splitlines()[-2:]
            raise InputError(f"The model cannot score some of these rows: {' '.join(cause)}") from error
    return np.concatenate(chunks)
