"""`train` and `tune`."""

import dataclasses
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tf_fair.cli._options import Cutoff, Data, Limits, Overwrite, Roles, Seed, Spelling, flag, given
from tf_fair.cli._recipe import assignments, is_typed, read_recipe
from tf_fair.cli._terminal import progress_bar, quiet_tensorflow, say
from tf_fair.errors import InputError

if TYPE_CHECKING:
    from tf_fair.runs import Run

_METHODS = (
    "direct-ranker, adversarial, flipped, adversarial-flipped, classifier, deltr, corrections, fairnf, "
    "constrained or quantized. By default adversarial; under a budget, constrained or classifier."
)


@dataclasses.dataclass(frozen=True)
class Features:
    drop: Annotated[list[str] | None, flag("Leave this column out. Repeatable.", metavar="COL")] = None
    numeric: Annotated[list[str] | None, flag("Read this column as numbers. Repeatable.", metavar="COL")] = (
        None
    )
    categorical: Annotated[
        list[str] | None, flag("Read this column as categories. Repeatable.", metavar="COL")
    ] = None
    text: Annotated[list[str] | None, flag("Read this column as free text. Repeatable.", metavar="COL")] = (
        None
    )


@dataclasses.dataclass(frozen=True)
class Settings:
    noise: Annotated[str | None, flag("Put a noise layer first: fixed or fresh.", metavar="MODE")] = None
    fairness_weight: Annotated[
        float | None, flag("The weight of the method's fairness term.", metavar="X")
    ] = None
    steps: Annotated[int | None, flag("Optimiser steps for each model.", metavar="N")] = None
    word_vectors: Annotated[str | None, flag("A word2vec or GloVe text file.", metavar="FILE")] = None


@dataclasses.dataclass(frozen=True)
class Job:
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
    held_out: Annotated[float, flag("The share of rows that only the report sees.", metavar="X")] = 0.2
    k: Cutoff = 500
    seed: Seed = 0


def train(
    context: typer.Context,
    *,
    data: Data,
    roles: Roles,
    method: Annotated[str | None, flag(_METHODS, metavar="NAME")] = None,
    limits: Limits,
    job: Job,
    settings: Settings,
    features: Features,
    spelling: Spelling,
) -> None:
    """Train one model, audit it on held-out rows and export it."""
    arguments = _arguments(context, data, roles, limits, job, settings, features, spelling)
    with quiet_tensorflow():
        with progress_bar() as progress:
            from tf_fair import runs

            run = runs.train(**arguments, method=method and _method_name(method), progress=progress)
        _conclude(run, run.model.method, job, arguments["out"])


def tune(
    context: typer.Context,
    *,
    data: Data,
    roles: Roles,
    method: Annotated[
        list[str] | None, flag(f"{_METHODS} Repeat it to search several.", metavar="NAME")
    ] = None,
    limits: Limits,
    trials: Annotated[int, flag("How many models to try.", metavar="N")] = 30,
    workers: Annotated[int, flag("Run trials in this many processes.", metavar="N")] = 1,
    algorithm: Annotated[str, flag("bayesian, hyperband, random or grid.", metavar="NAME")] = "bayesian",
    space: Annotated[str, flag("default, or thesis for its table 5.1.", metavar="NAME")] = "default",
    vary: Annotated[
        list[str] | None,
        flag(
            "Search only these: fairness_weight=[0.1,1] or steps={low=100,high=900}.", metavar="NAME=VALUES"
        ),
    ] = None,
    objective: Annotated[
        list[str] | None, flag("Weight a part of the objective, as in ndcg=2. Repeatable.", metavar="NAME=X")
    ] = None,
    outer_folds: Annotated[
        int | None, flag("Add a nested cross-validation with N outer folds.", metavar="N")
    ] = None,
    job: Job,
    settings: Settings,
    features: Features,
    spelling: Spelling,
) -> None:
    """Search for the best fair model, audit it on held-out rows and export it.

    If it is interrupted, the same command resumes.
    """
    varied, weights = assignments(context, "vary", vary), assignments(context, "objective", objective)
    if is_typed(context, "space") and not vary:
        varied = {}
    elif varied and space != "default":
        raise InputError("--vary replaces the space, so leave --space out.")
    arguments = _arguments(context, data, roles, limits, job, settings, features, spelling)
    with quiet_tensorflow():
        with progress_bar() as progress:
            from tf_fair import runs

            run = runs.tune(
                **arguments,
                methods=list(map(_method_name, method or ())),
                space=varied or space.lower(),
                weights=weights or None,
                trials=trials,
                algorithm=algorithm.lower(),
                workers=workers,
                outer_folds=outer_folds,
                progress=progress,
            )
        _describe_search(run)
        _conclude(run, "winner", job, arguments["out"])


def _method_name(typed: str) -> str:
    return typed.strip().lower().replace("_", "-")


def _arguments(
    context: typer.Context,
    data: str,
    roles: Roles,
    limits: Limits,
    job: Job,
    settings: Settings,
    features: Features,
    spelling: Spelling,
) -> dict[str, Any]:
    """Reads and checks what it can before TensorFlow loads, so that most mistakes show at once."""
    from tf_fair._files import RUN_MARKER, check_replaceable
    from tf_fair.budgets import Budget
    from tf_fair.cli._reading import whole_table
    from tf_fair.data import Task, is_streamed, usable_rows

    budget, path = Budget(**given(limits)), Path(data).expanduser()
    out = job.out or Path("runs") / (re.split(r"(?<=.)\.", path.name)[0] or "run")
    check_replaceable(out.expanduser(), marker=RUN_MARKER, overwrite=job.overwrite)
    table: Any = path
    known = None
    if not is_streamed(path):
        table, known = whole_table(data, spelling, [*(features.categorical or ()), *(features.text or ())])
    elif given(spelling):
        raise InputError(f"{path} is streamed as it is stored, so flags such as --missing do not apply.")
    named = _usual_roles(known, roles) | given(roles)
    for name, columns in given(features).items():
        named[name] = [*named.get(name, ()), *columns]
    if lacking := [f"--{name}" for name in ("label", "sensitive") if name not in named]:
        columns = (
            "" if table is path else f" The table has the columns {', '.join(map(str, table.columns[:30]))}."
        )
        raise InputError(f"Name a column with {' and with '.join(lacking)}.{columns}")
    task = Task(**named)
    if table is not path:
        usable_rows(table, task)
    return {
        "data": table,
        "task": task,
        "out": out,
        "budget": budget or None,
        "settings": _fixed_settings(context, job, settings),
        "held_out": job.held_out,
        "k": job.k,
        "seed": job.seed,
        "overwrite": job.overwrite,
    }


def _fixed_settings(context: typer.Context, job: Job, settings: Settings) -> dict[str, Any]:
    """The command line wins over a recipe, whichever way each of them names a setting."""
    named = given(settings)
    typed = {name: value for name, value in named.items() if is_typed(context, name)}
    return named | assignments(context, "set", job.assigned) | typed


def _usual_roles(known: Any, roles: Roles) -> dict[str, Any]:
    """A known data set's task. A label or sensitive column that a flag replaces stays out of the inputs."""
    if known is None:
        return {}
    usual = dataclasses.asdict(known)
    kept = {
        name.strip().lower() for name in (roles.label or known.label, *(roles.sensitive or known.sensitive))
    }
    replaced = [name for name in (known.label, *known.sensitive) if name.lower() not in kept]
    if known.label in replaced:
        usual["positive"] = None
    if roles.sensitive and [name.strip().lower() for name in roles.sensitive] != [
        name.lower() for name in known.sensitive
    ]:
        usual["protected"] = None
    return usual | {"drop": [*(name for name in known.drop if name.lower() not in kept), *replaced]}


def _describe_search(run: "Run") -> None:
    assert run.search is not None
    trials, final = run.search.trials, run.report.to_dict()["model_card"]["settings"]
    shown = {name: final[name] for name in run.search.settings() if name in final}
    chosen = ", ".join(
        f"{name} {value:.3g}" if isinstance(value, float) else f"{name} {value}"
        for name, value in shown.items()
    )
    say(f"\nThe winner of {len(trials)} trials is number {run.search.winner}, {run.model.method}: {chosen}.")
    if run.report.budget_met is not None and trials["objective"].max() < 0:
        say("No trial met the budget on the validation rows, so the winner is the nearest miss.")
    if failed := int((trials["status"] != "completed").sum()):
        say(f"{failed} of the trials diverged or crashed.")
    for name, found in (run.report.to_dict()["cross_validation"] or {}).items():
        if found["std"] is not None:
            say(f"Cross-validated {name}: {found['mean']:.3f} ± {found['std']:.3f}")


def _conclude(run: "Run", heading: str, job: Job, out: Path) -> None:
    from tf_fair.cli._findings import exit_if_missed, show_findings

    say(f"\nOn {run.report.to_dict()['setup']['rows']:,} held-out rows:")
    show_findings(run.report, heading)
    say(f"Report:     {out / 'report.html'}")
    say(f"SavedModel: {out / 'serving' / '1'}")
    if job.publish is not None:
        missed = run.report.budget_met is False
        say(f"Published:  {'nothing, because the budget was missed' if missed else run.export(job.publish)}")
    exit_if_missed(run.report)
