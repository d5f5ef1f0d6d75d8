"""What `train`, `tune` and `adjust` share: their flags, the way to the Python call, and the last words."""

import contextlib
import dataclasses
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import pandas as pd
import typer

from tf_fair._files import RUN_MARKER, check_new_folder, check_writable
from tf_fair.budgets import Budget
from tf_fair.budgets._selection import Selection
from tf_fair.cli._options import Data, Limits, Overwrite, Roles, Seed, Spelling, Top, flag, given
from tf_fair.cli._reading import STANDARD_INPUT, describe_command, known_dataset, name_of, read_for
from tf_fair.cli._recipe import assignments, is_typed, read_recipe
from tf_fair.cli._terminal import progress_bar, quiet_tensorflow, say
from tf_fair.data import Task, read_chunks, usable_rows
from tf_fair.data._messages import listing
from tf_fair.data.files._reading import is_streamed
from tf_fair.errors import InputError

if TYPE_CHECKING:
    from tf_fair.runs import Run


def _columns(help_text: str) -> Any:
    return flag(f"{help_text} Repeatable.", metavar="COL")


@dataclasses.dataclass(frozen=True)
class Features:
    drop: Annotated[list[str] | None, _columns("Leave this column out.")] = None
    numeric: Annotated[list[str] | None, _columns("Read this column as numbers.")] = None
    categorical: Annotated[list[str] | None, _columns("Read this column as categories.")] = None
    text: Annotated[list[str] | None, _columns("Read this column as free text.")] = None
    increasing: Annotated[list[str] | None, _columns("More of this column never lowers a score.")] = None
    decreasing: Annotated[list[str] | None, _columns("More of this column never raises a score.")] = None


@dataclasses.dataclass(frozen=True)
class Settings:
    noise: Annotated[str | None, flag("Put a noise layer first: fixed or fresh.", metavar="MODE")] = None
    fairness_weight: Annotated[
        float | None, flag("The weight of the method's fairness term.", metavar="X")
    ] = None
    steps: Annotated[int | None, flag("Optimiser steps for each model.", metavar="N")] = None
    word_vectors: Annotated[str | None, flag("A word2vec or GloVe text file.", metavar="FILE")] = None


@dataclasses.dataclass(frozen=True)
class Splits:
    held_out: Annotated[
        float | None,
        flag("The share that only the report sees. By default 0.2, or what a proof needs.", metavar="X"),
    ] = None
    validation: Annotated[str | None, flag("Your own validation rows.", metavar="FILE")] = None
    test: Annotated[str | None, flag("Your own held-out rows.", metavar="FILE")] = None
    split_by: Annotated[
        str | None, flag("A date: train on the oldest rows and hold out the newest.", metavar="COL")
    ] = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Job:
    data: Data
    roles: Roles
    top: Top
    limits: Limits
    out: Annotated[
        Path | None, flag("The run's folder. By default runs/ and DATA's name.", metavar="RUN")
    ] = None
    overwrite: Overwrite = False
    publish: Annotated[
        Path | None, flag("Also export the model here if it meets its budget.", metavar="MODELS/NAME")
    ] = None
    config: Annotated[
        Path | None,
        flag("A recipe with any of these flags.", metavar="RECIPE.toml", is_eager=True, callback=read_recipe),
    ] = None
    assigned: Annotated[
        list[str] | None,
        flag("Fix any setting, as in hidden_units=[64,32]. Repeatable.", "--set", metavar="NAME=VALUE"),
    ] = None
    splits: Splits
    k: Annotated[
        int | None, flag("The cut-off of nDCG and of exposure. By default 500.", "--k", metavar="N")
    ] = None
    seed: Seed = 0
    features: Features
    spelling: Spelling

    @property
    def folder(self) -> Path:
        name = "" if self.data == STANDARD_INPUT else Path(self.data).name
        return self.out or Path("runs") / (re.split(r"(?<=.)\.", name)[0] or "run")


def arguments_for(
    context: typer.Context,
    job: Job,
    settings: Settings,
    *,
    like: "Run | None" = None,
    needs_label: bool = True,
    budget: Budget | None = None,
) -> dict[str, Any]:
    """Reads and checks what it can before TensorFlow loads, so that most mistakes show at once."""
    if budget is None:
        budget = job.limits.budget(like.budget if like else None)
    Selection.of(**given(job.top))
    check_new_folder(job.folder, marker=RUN_MARKER, overwrite=job.overwrite)
    if job.publish is not None:
        _check_publishing(job.publish, job.folder)
    own = {name: file for name in ("validation", "test") if (file := getattr(job.splits, name)) is not None}
    if [job.data, *own.values()].count(STANDARD_INPUT) > 1:
        raise InputError("Only one table can come from standard input. Name a file for the others.")

    table, usual = known_dataset(job.data) or (None, None)
    task = _task(job, usual if like is None else like.model.schema.task, table, needs_label)
    if budget is not None:
        budget.check_measurable(task)
    if table is None:
        table = _table(job, task)
    if like is None and isinstance(table, pd.DataFrame):
        usable_rows(table, task, keep_unlabelled=True, separately=budget is not None and budget.separately)
    return {
        "data": table,
        "task": task,
        "out": job.folder,
        "budget": budget,
        **given(job.top),
        "settings": _fixed_settings(context, job, settings),
        **given(job.splits),
        **{name: read_for(task, file, job.spelling) for name, file in own.items()},
        "k": job.k,
        "seed": job.seed,
        "model_card": describe_command(context, job.data)
        | {f"{name}_data": name_of(file) for name, file in own.items()},
        "overwrite": job.overwrite,
    }


def _check_publishing(base_path: Path, run: Path) -> None:
    from tf_fair.serving._layout import as_base_path

    if as_base_path(base_path) == run.expanduser().resolve():
        raise InputError("--publish and --out name the same folder. Give each its own.")
    check_writable(base_path)


def _task(job: Job, usual: Task | None, table: pd.DataFrame | None, needs_label: bool) -> Task:
    named = _usual_roles(usual, job.roles) | given(job.roles)
    for name, values in (given(job.features) | {"missing": job.spelling.missing or ()}).items():
        named[name] = [*named.get(name, ()), *values]
    needed = ["label"] if needs_label else []
    needed += [] if named.get("group_probability") else ["sensitive"]
    if lacking := [f"--{name}" for name in needed if name not in named]:
        table = next(read_chunks(job.data, rows=1, **given(job.spelling))) if table is None else table
        raise InputError(
            f"Name a column with {' and with '.join(lacking)}. The table has {listing(table.columns, 30)}."
        )
    return Task(named.pop("label", None), **named)


def _usual_roles(usual: Task | None, roles: Roles) -> dict[str, Any]:
    """A known task. A label or sensitive column that a flag replaces stays out of the inputs."""
    if usual is None:
        return {}

    def keys(*names: str | None) -> list[str]:
        return [name.strip().lower() for name in names if name is not None]

    named, sensitive = dataclasses.asdict(usual), roles.sensitive or usual.sensitive
    kept = keys(roles.label or usual.label, *sensitive)
    if keys(roles.label or usual.label) != keys(usual.label):
        named["positive"] = None
    if keys(*sensitive) != keys(*usual.sensitive):
        named["protected"] = None
    unused = filter(None, (*usual.drop, usual.label, *usual.group_columns))
    return named | {"drop": [name for name in unused if keys(name)[0] not in kept]}


def _table(job: Job, task: Task) -> pd.DataFrame | Path:
    path = Path(job.data).expanduser()
    if job.splits.split_by is not None or task.person or task.count or not is_streamed(path):
        return read_for(task, job.data, job.spelling)
    if spelled := [name for name in given(job.spelling) if name != "missing"]:
        raise InputError(
            f"{path} is streamed as it is stored, so --{spelled[0].replace('_', '-')} does not apply."
        )
    return path


def _fixed_settings(context: typer.Context, job: Job, settings: Settings) -> dict[str, Any]:
    """The command line wins over a recipe, whichever way each of them names a setting."""
    named = given(settings)
    typed = {name: value for name, value in named.items() if is_typed(context, name)}
    return named | assignments(context, "set", job.assigned) | typed


@contextlib.contextmanager
def working(if_interrupted: str = "No run was written.") -> Iterator[Callable[[str, int, int], None]]:
    """Gives the `progress` of a Python call."""
    try:
        with quiet_tensorflow(), progress_bar() as progress:
            yield progress
    except KeyboardInterrupt:
        say(f"Interrupted. {if_interrupted}", stderr=True)
        raise


def conclude(run: "Run", heading: str, job: Job) -> None:
    from tf_fair.cli._findings import show_findings

    report = run.report.to_dict()
    say(f"\nOn {report['setup']['rows']:,} held-out rows:")
    show_findings(run.report, heading)
    is_missed = run.report.budget_met is False
    conclude_with(run, job, f"the budget was {report['budget']['status']}" if is_missed else None)


def conclude_with(run: "Run", job: Job, failure: str | None) -> None:
    """Says where things are, and publishes the model unless there is a `failure`."""
    from tf_fair.cli._findings import BUDGET_MISSED

    say(f"Report:     {job.folder / 'report.html'}")
    say(f"SavedModel: {job.folder / 'serving' / '1'}")
    if job.publish is not None and failure:
        say(f"Published:  nothing, because {failure}")
    elif job.publish is not None:
        with quiet_tensorflow():
            say(f"Published:  {run.export(job.publish)}")
    if failure:
        raise typer.Exit(BUDGET_MISSED)
