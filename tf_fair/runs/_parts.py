"""A table divided into the rows that train, choose and judge a model."""

import dataclasses
import itertools
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tensorflow as tf

from tf_fair.data import Schema, Task, fingerprint, split, usable_rows
from tf_fair.data._limits import MAX_GROUPS
from tf_fair.data._messages import notify
from tf_fair.data._names import find_columns, name_key
from tf_fair.data.files._reading import is_streamed, row_count
from tf_fair.data.schema._repeats import find_repeats
from tf_fair.data.schema._splits import is_labelled
from tf_fair.data.schema._units import units_of
from tf_fair.errors import InputError
from tf_fair.runs._overlap import check_apart, check_no_copy
from tf_fair.runs._tables import Table, load, sample
from tf_fair.training import stream_parquet

USUAL_SHARE = 0.2
MOST_SOLVED_ROWS = 200_000


@dataclasses.dataclass(frozen=True, kw_only=True)
class Splits:
    """How the user wants the rows divided. `train` documents the fields."""

    held_out: float | None = None
    validation: Table | None = None
    test: Table | None = None
    by: str | None = None
    needs_validation: bool = False

    def __post_init__(self) -> None:
        share = self.held_out
        if share is not None and not (isinstance(share, float) and 0 < share < 0.5):
            raise InputError(f"`held_out` must be a share between 0 and 0.5, such as 0.2, not {share!r}.")
        if self.test is not None and not self.draws_validation:
            for name, value in (("--held-out", share), ("--split-by", self.by)):
                if value is not None:
                    raise InputError(f"With --test there is nothing left for {name} to divide. Leave it out.")

    @property
    def is_ours(self) -> bool:
        """Whether the user has left it to us which rows are held out, and none validate."""
        return (
            all(one is None for one in (self.held_out, self.validation, self.test, self.by))
            and not self.needs_validation
        )

    @property
    def draws_validation(self) -> bool:
        return self.needs_validation and self.validation is None


@dataclasses.dataclass(frozen=True)
class Parts:
    """For a streamed file the frames divide a sample, and training reads all of it but the withheld rows.

    Rows without a label are divided in the same shares as the others. They may be different people, such as
    rejected applicants, and so each part stands for the whole table.

    Attributes:
        training: Rows with a label, or all if the task has none.
        validation: Likewise. Empty if nothing is validated.
        unlabelled: The rows without a label that fell to training or validation.
        test: The held-out rows, with and without a label.
        table_rows: How many rows the user's table has.
        withheld: For a streamed file, the numbers of its rows in `validation` and in `test`.
        left_out: The rows without a label, if the job has no use for them.
        is_all_held_out: `test` holds the other parts' rows, which `can_prove_on_all_rows` allows.
    """

    schema: Schema
    training: pd.DataFrame
    validation: pd.DataFrame
    unlabelled: pd.DataFrame
    test: pd.DataFrame
    table_rows: int
    fingerprint: str
    streamed_file: Path | None
    withheld: dict[str, pd.Index]
    left_out: pd.DataFrame | None = None
    is_all_held_out: bool = False

    @property
    def training_rows(self) -> int:
        if self.streamed_file is None:
            return len(self.training)
        return self.table_rows - sum(map(len, self.withheld.values()))

    @property
    def seen(self) -> pd.DataFrame:
        """Every row that is not held out."""
        return pd.concat([self.training, self.validation, self.unlabelled], ignore_index=True)

    def seen_sample(self, most: int = MOST_SOLVED_ROWS) -> pd.DataFrame:
        """`seen`, or about `most` of its rows in whole queries and persons."""
        rows = self.seen
        if len(rows) <= most:
            return rows
        units = units_of(rows, self.schema.task)
        turns = np.random.default_rng(0).permutation(units.max() + 1)[units]
        return rows[turns <= np.partition(turns, most)[most]]

    def training_data(self, seed: int) -> pd.DataFrame | tf.data.Dataset:
        if self.streamed_file is None:
            return self.training
        withheld = pd.Index([], int).append(list(self.withheld.values()))
        return stream_parquet(
            self.streamed_file,
            self.schema,
            keep=lambda piece: withheld.get_indexer(piece.index) < 0,
            seed=seed,
        )

    def without_validation(self) -> "Parts":
        """The validation rows join the training rows, once they have chosen the settings."""
        return dataclasses.replace(
            self,
            training=pd.concat([self.training, self.validation], ignore_index=True),
            validation=self.validation[:0],
            withheld={name: rows for name, rows in self.withheld.items() if name != "validation"},
        )


def divide(
    data: Table,
    task: Task,
    splits: Splits,
    seed: int,
    *,
    inputs: Sequence[str] | None = None,
    score: str | None = None,
    keep_unlabelled: bool = False,
    separately: bool = False,
    carried: Sequence[str] = (),
    share_for: Callable[[pd.DataFrame], float] = lambda _: USUAL_SHARE,
) -> Parts:
    """Reads and divides the table.

    Args:
        inputs: If given, the only columns that may be features, beside any that the task declares.
        score: The feature that holds another system's scores, if any does.
        keep_unlabelled: Keeps the rows without a label, for thresholds and the proof.
        separately: No limit is held for the crossing of the sensitive columns, so it may be large.
        share_for: Sizes the held-out part from the usable rows, unless the user has. 1 is all.
        carried: Dropped columns that a user's own parts must keep.
    """
    streamed_file = _streamed_file(data) if splits.by is None and can_stream(task) else None
    frame = load(data, task, "data") if streamed_file is None else sample(streamed_file, task, seed)
    if inputs is not None:
        task = _limited_to(inputs, frame, task)
    if splits.by is not None:
        task = dataclasses.replace(task, drop=(*task.drop, splits.by))
    rows = usable_rows(frame, task, keep_unlabelled=keep_unlabelled, separately=separately)
    if repeats := find_repeats(rows, task):
        notify(f"{repeats.finding} {repeats.advice}")

    shares = {}
    if splits.draws_validation:
        shares["validation"] = splits.held_out or USUAL_SHARE
    if splits.test is None:
        shares["test"] = splits.held_out or share_for(rows)
    if is_all_held_out := shares.get("test") == 1:
        shares = {}
    fractions = (1 - sum(shares.values()), *shares.values())
    divided = split(rows, task, fractions=fractions, seed=seed, by=splits.by) if shares else (rows,)
    frames = dict(zip(("training", *shares), divided, strict=True))
    schema = Schema.infer(
        frames["training"][_teaches(frames["training"], task)], task, score=score, separately=separately
    )

    own = {name: getattr(splits, name) for name in ("validation", "test") if name not in shares}
    for name, table in own.items():
        frames[name] = (
            rows[:0] if table is None else _own_part(table, name, rows, schema, keep_unlabelled, carried)
        )
    if is_all_held_out:
        frames["test"] = rows
    for seen, new in itertools.combinations(("training", "validation", "test"), 2):
        if any(own.get(name) is not None for name in (seen, new)) and len(frames[seen]) and len(frames[new]):
            check_apart(schema, frames[seen], frames[new], seen, new)

    fitted = [(frames[name], _teaches(frames[name], task)) for name in ("training", "validation")]
    training, validation = (part[labelled] for part, labelled in fitted)
    return Parts(
        schema=schema,
        training=training,
        validation=validation,
        unlabelled=pd.concat([part[~labelled] for part, labelled in fitted], ignore_index=True),
        test=frames["test"],
        table_rows=len(frame) if streamed_file is None else row_count(streamed_file),
        fingerprint=fingerprint(frame),
        streamed_file=streamed_file,
        withheld={name: frames[name].index for name in shares},
        left_out=None if keep_unlabelled else frame[~_teaches(frame, task)],
        is_all_held_out=is_all_held_out,
    )


def _limited_to(inputs: Sequence[str], frame: pd.DataFrame, task: Task) -> Task:
    """A log of a model's use holds more than its inputs: its scores, say, or what happened next."""
    dropped = set(map(name_key, task.drop))
    wanted = [name for name in inputs if name_key(name) not in dropped]
    declared = (*task.numeric, *task.categorical, *task.text, *task.increasing, *task.decreasing)
    used = set(
        find_columns(frame, [*wanted, *declared, *task.single_role_columns, *filter(None, [task.person])])
    )
    return dataclasses.replace(task, drop=tuple(header for header in frame.columns if header not in used))


def _teaches(frame: pd.DataFrame, task: Task) -> np.ndarray:
    return np.ones(len(frame), bool) if task.label is None else is_labelled(frame, task)


def can_stream(task: Task) -> bool:
    """A sample of a file would part a person's rows, and cannot write counts out."""
    return task.person is None and task.count is None


def _streamed_file(data: Table) -> Path | None:
    path = Path(data).expanduser() if isinstance(data, str | os.PathLike) else None
    return path if path is not None and is_streamed(path) else None


def as_far_as_in(frame: pd.DataFrame, task: Task) -> Task:
    """Test rows may hold judged labels, which were never shown and so have no position or propensity."""
    headers = set(map(name_key, frame.columns))
    absent = [role for role in ("position", "propensity") if name_key(getattr(task, role)) not in headers]
    unset: dict[str, Any] = dict.fromkeys(absent)
    return dataclasses.replace(task, **unset)


def _own_part(
    table: Table, name: str, main: pd.DataFrame, schema: Schema, keep_unlabelled: bool, carried: Sequence[str]
) -> pd.DataFrame:
    """The columns that the job reads, under the main table's headers."""
    frame, task = load(table, schema.task, name), schema.task
    check_no_copy(main, frame, name)
    if name == "test":
        task = as_far_as_in(frame, task)
    names = list(
        dict.fromkeys([*(column.name for column in schema.features), *task.target_columns, *carried])
    )
    try:
        frame = frame[find_columns(frame, names)].set_axis(find_columns(main, names), axis=1)
        roles = dataclasses.replace(
            task, drop=(), numeric=(), categorical=(), text=(), increasing=(), decreasing=()
        )
        rows = usable_rows(
            frame, roles, keep_unlabelled=keep_unlabelled, separately=len(schema.groups) > MAX_GROUPS
        )
        schema.inputs(rows), schema.targets(rows)  # Refuses now what scoring would refuse after training.
    except InputError as error:
        raise InputError(f"Cannot use the {name} rows. {error}") from None
    return rows
