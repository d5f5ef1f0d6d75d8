"""What the command line names: DATA, which is a file or a known data set, a run, and a report's folder."""

import datetime
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import typer

from tf_fair._files import RUN_MARKER, check_writable
from tf_fair.cli._options import People, Roles, Spelling, given
from tf_fair.data import DATASET_NAMES, NumericColumn, Task, load_dataset, read_chunks, read_table
from tf_fair.data._messages import listing
from tf_fair.errors import InputError

if TYPE_CHECKING:
    from tf_fair.runs import Run

STANDARD_INPUT = "-"


def known_dataset(data: str) -> tuple[pd.DataFrame, Task] | None:
    """A file, or a folder of Parquet files, of the same name wins."""
    path = Path(data).expanduser()
    if data == STANDARD_INPUT or path.is_file() or any(path.glob("*.parquet")):
        return None
    if data.lower() in DATASET_NAMES:
        return load_dataset(data.lower())
    if not path.exists() and not path.suffix:
        raise InputError(
            f"There is no file {path}, and the known data sets are {listing(DATASET_NAMES, 20)}."
        )
    return None


def read_for(roles: Task | Roles, file: str, spelling: Spelling) -> pd.DataFrame:
    """A file, read for a job on these columns."""
    return read_table(file, **_options(roles, spelling, ()))


def table_for(run: "Run", data: str, spelling: Spelling, as_text: Sequence[str] = ()) -> pd.DataFrame:
    """DATA, read as the run's own table was."""
    known = known_dataset(data)
    return known[0] if known else read_table(data, **_options_of(run, spelling, as_text))


def pieces_for(run: "Run", data: str, spelling: Spelling, as_text: Sequence[str]) -> Iterator[pd.DataFrame]:
    known = known_dataset(data)
    return iter([known[0]]) if known else read_chunks(data, **_options_of(run, spelling, as_text))


def _options_of(run: "Run", spelling: Spelling, as_text: Sequence[str]) -> dict[str, Any]:
    schema = run.model.schema
    worded = [column.name for column in schema.features if not isinstance(column, NumericColumn)]
    return _options(schema.task, spelling, [*worded, *as_text])


def _options(roles: Task | Roles, spelling: Spelling, as_text: Sequence[str]) -> dict[str, Any]:
    """Queries and groups are names, so 1.1 and 1.10 stay apart."""
    identifiers = [*(roles.sensitive or ()), *filter(None, [roles.query, roles.person])]
    options = given(spelling) | {"as_text": list(as_text), "identifiers": identifiers}
    if isinstance(roles, Task):
        options["as_text"] += [*roles.categorical, *roles.text]
        options["missing"] = [*roles.missing, *(spelling.missing or ())]
    return options


def names_in(people: People) -> list[str]:
    """The columns among these flags whose cells are names, and so are read as text."""
    return list(filter(None, [people.person]))


def name_of(data: str) -> str:
    return "Standard input" if data == STANDARD_INPUT else Path(data).absolute().name


def describe_command(context: typer.Context, data: str) -> dict[str, str]:
    """The first entries of a model card."""
    return {
        "data": name_of(data),
        "date": datetime.date.today().isoformat(),
        "command": context.meta["command"],
    }


def open_run(path: Path, trial: int | None = None) -> "Run":
    """Loads TensorFlow, but only once the path is known to be a run."""
    if not (path.expanduser() / RUN_MARKER).exists():
        raise InputError(
            f"{path} is not a run: it has no {RUN_MARKER}. Name the --out of `train`, `tune` or `adjust`."
        )
    from tf_fair.runs import load_run

    return load_run(path, trial=trial)


def report_folder(out: Path, overwrite: bool, files: Sequence[str] = ("report.json", "report.html")) -> Path:
    """`out`, once it is clear that `files` may be written there."""
    folder = out.expanduser()
    check_writable(out)
    if (folder / RUN_MARKER).exists():
        raise InputError(f"{out} is a run, whose own report is never replaced. Choose another --out.")
    if not overwrite and any((folder / name).exists() for name in files):
        raise InputError(
            f"{out} already holds a report. Choose another --out, or replace it with `--overwrite`."
        )
    return folder
