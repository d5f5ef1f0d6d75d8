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
    if shares:
        say("`rank` was set with each row's group. `score_rank` is the order of the scores alone.")


def transform(
    files: Files,
    spelling: Spelling,
    seed: Annotated[int | None, flag("Seeds fresh noise. By default a secret one.", metavar="N")] = None,
) -> None:
    """Write each row's representation, in columns z0, z1, ..., to hand to another party."""
    with quiet_tensorflow():
        run = _open(files)
        # One seed for all pieces would give each of them the same noise.
        seeds = itertools.repeat(None) if seed is None else itertools.count(seed)
        _write(
            _results(run, files, spelling, lambda piece: run.transform(piece, seed=next(seeds))), files.out
        )


def explain(
    context: typer.Context,
    files: Files,
    spelling: Spelling,
    reference: Annotated[
        list[str] | None, flag("Change the reference person, as in age=40. Repeatable.", metavar="COL=VALUE")
    ] = None,
) -> None:
    """Write which columns raised or lowered each person's score, against a reference person."""
    from tf_fair.audit.reasons._explain import reference_row

    changes = assignments(context, "reference", reference)
    with quiet_tensorflow():
        run = _open(files)
        person = reference_row(run.model.schema, changes)
        _write(_results(run, files, spelling, lambda piece: run.explain(piece, reference=person)), files.out)
    described = ", ".join(
        f"{name} {spell_number(value) if isinstance(value, float) else value}"
        for name, value in person.iloc[0].items()
    )
    say(f"The reference person has {described}.")


def _open(files: Files) -> "Run":
    source, out = Path(files.data).expanduser(), files.out.expanduser()
    check_writable(out.parent, named=files.out)
    if source.exists() and out.exists() and source.samefile(out):
        raise InputError(f"--out would replace the input, {source}. Choose another file.")
    if source.is_dir() and out.suffix.lower() == ".parquet" and source.resolve() in out.resolve().parents:
        raise InputError(f"--out would become part of the input, {source}. Choose a file outside it.")
    return open_run(files.run, files.trial)


def _results(
    run: "Run", files: Files, spelling: Spelling, compute: Callable[[pd.DataFrame], pd.DataFrame]
) -> Iterator[pd.DataFrame]:
    from tf_fair.runs._scoring import with_columns

    carried = files.carried or []
    for piece in pieces_for(run, files.data, spelling, carried):
        yield with_columns(piece, carried, compute(piece))


def _write(pieces: Iterator[pd.DataFrame], out: Path) -> None:
    counts = []

    def counted() -> Iterator[pd.DataFrame]:
        for piece in pieces:
            counts.append(len(piece))
            yield piece

    write_table(counted(), out)
    say(f"Wrote {sum(counts):,} rows to {out}.")
