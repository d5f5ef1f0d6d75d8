"""`score`, `transform` and `explain`: one output row for each input row, in order."""

import dataclasses
import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import pandas as pd
import typer

from tf_fair._files import check_writable
from tf_fair.cli._options import Data, RunFolder, Spelling, Trial, flag
from tf_fair.cli._reading import open_run, pieces_for
from tf_fair.cli._recipe import assignments, group_shares
from tf_fair.cli._terminal import quiet_tensorflow, say
from tf_fair.data import write_table
from tf_fair.data._messages import spell_number
from tf_fair.errors import InputError
from tf_fair.report._words import SELECTED_IS_ADVERSE

if TYPE_CHECKING:
    from tf_fair.runs import Run


@dataclasses.dataclass(frozen=True)
class Files:
    run: RunFolder
    data: Data
    out: Annotated[Path, flag("A .csv, .tsv, .jsonl, .parquet or .xlsx file.", metavar="FILE")]
    carried: Annotated[
        list[str] | None, flag("Copy this column through unchanged. Repeatable.", "--id", metavar="COL")
    ] = None
    trial: Trial = None


def score(
    files: Files,
    spelling: Spelling,
    min_share: Annotated[
        list[str] | None,
        flag(
            "Re-rank so that every top of every list holds this share. It reads the group. Repeatable.",
            metavar="GROUP=X",
        ),
    ] = None,
) -> None:
    """Write each row's score and rank, and whether it is selected or a classifier's prediction."""
    shares = group_shares(min_share)
    with quiet_tensorflow():
        run, carried = _open(files), files.carried or []
        pieces = pieces_for(run, files.data, spelling, carried)
        _write(run.score_chunks(pieces, carry=carried, min_shares=shares), files.out)
    if run.model.selection is not None and run.model.schema.task.high_is_bad:
        say(SELECTED_IS_ADVERSE)
    if shares:
        say("`rank` was set with each row's group. `score_rank` is the order of the scores alone.")


def transform(
    files: Files,
    spelling: Spelling,
    seed: Annotated[int | None, flag("Seeds fresh noise. By default a secret one.", metavar="N")] = None,
) -> None:
    """Write each row's representation, in columns z0, z1, ..., to hand to another party."""
    with quiet_tensorflow():
        run, carried = _open(files), files.carried or []
        pieces = pieces_for(run, files.data, spelling, carried)
        # One seed for all pieces would give each of them the same noise.
        seeds = itertools.repeat(None) if seed is None else itertools.count(seed)
        _write(_results(pieces, carried, lambda piece: run.transform(piece, seed=next(seeds))), files.out)


def explain(
    context: typer.Context,
    files: Files,
    spelling: Spelling,
    reference: Annotated[
        list[str] | None, flag("Change the reference person, as in age=40. Repeatable.", metavar="COL=VALUE")
    ] = None,
    peers: Annotated[
        str | None, flag("Real people, to compare with those just past the threshold.", metavar="FILE")
    ] = None,
) -> None:
    """Write what raised or lowered each person's score, and the reasons for an adverse decision."""
    from tf_fair.audit.reasons._explain import reference_row

    changes, carried = assignments(context, "reference", reference), files.carried or []
    with quiet_tensorflow():
        run = _open(files)
        from tf_fair.runs._explaining import OPTIONAL_COLUMNS, describe_columns

        person = reference_row(run.model.schema, changes)
        real = None if peers is None else pd.concat(pieces_for(run, peers, spelling, []))
        pieces = pieces_for(run, files.data, spelling, carried)
        if run.model.selection is not None and run.model.schema.task.query is not None:
            pieces = iter([pd.concat(pieces)])  # A list's cut needs all of its rows.
        # A user's column that has the name of an optional one takes its place.
        replaced = [name for name in carried if name in OPTIONAL_COLUMNS]

        def explained(piece: pd.DataFrame) -> pd.DataFrame:
            return run.explain(piece, reference=person, peers=real).drop(columns=replaced, errors="ignore")

        _write(_results(pieces, carried, explained), files.out)
    described = ", ".join(f"{name} {_spell(value)}" for name, value in person.iloc[0].items())
    say(f"The reference person has {described}.")
    for sentence in describe_columns(run.model):
        say(sentence)


def _spell(value: object) -> str:
    if pd.api.types.is_list_like(value):
        return "at its mean"
    return spell_number(value) if isinstance(value, float) else str(value)


def _open(files: Files) -> "Run":
    source, out = Path(files.data).expanduser(), files.out.expanduser()
    check_writable(out.parent, named=files.out)
    if source.exists() and out.exists() and source.samefile(out):
        raise InputError(f"--out would replace the input, {source}. Choose another file.")
    if source.is_dir() and out.suffix.lower() == ".parquet" and source.resolve() in out.resolve().parents:
        raise InputError(f"--out would become part of the input, {source}. Choose a file outside it.")
    return open_run(files.run, files.trial)


def _results(
    pieces: Iterator[pd.DataFrame], carried: list[str], compute: Callable[[pd.DataFrame], pd.DataFrame]
) -> Iterator[pd.DataFrame]:
    from tf_fair.runs._scoring import with_columns

    return (with_columns(piece, carried, compute(piece)) for piece in pieces)


def _write(pieces: Iterator[pd.DataFrame], out: Path) -> None:
    counts = []

    def counted() -> Iterator[pd.DataFrame]:
        for piece in pieces:
            counts.append(len(piece))
            yield piece

    write_table(counted(), out)
    say(f"Wrote {sum(counts):,} rows to {out}.")
