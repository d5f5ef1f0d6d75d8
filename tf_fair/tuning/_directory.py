"""Whose a search's directory is, and what it has finished."""

import contextlib
import shutil
import sys
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock
import keras_tuner

from tf_fair._files import read_versioned_json, reading, write_json, writing
from tf_fair.data import Schema
from tf_fair.errors import InputError
from tf_fair.models._storage import FROZEN_MARKER
from tf_fair.tuning._hypermodel import FairHyperModel
from tf_fair.tuning._identity import differences, identity_of
from tf_fair.tuning._objective import is_ratio
from tf_fair.tuning._result import FORMAT_VERSION, finished_trials, read_result, trial_folder
from tf_fair.tuning._spaces import SearchSpace
from tf_fair.tuning._trials import Job

# Each finished trial's record, by its number.
Finished = dict[int, dict[str, Any]]


def space_in_use(directory: Path, hypermodel: FairHyperModel, *, is_grid: bool) -> SearchSpace:
    """A search over the default space keeps the one that it began with, which an upgrade may have changed."""
    stored = _stored_identity(directory) if hypermodel.preset == "default" else None
    if stored and _has_models(directory) and stored.get("methods") == list(hypermodel.methods):
        with reading(directory / "search.json"):
            parts = [one for space in stored.get("space", {}).values() for one in space.values()]
            # The first release did not name its preset, but gave only this one's ranges a first value.
            looks_default = "space" in stored and (is_grid or any(one.get("default") for one in parts))
            if stored["preset"] == "default" if "preset" in stored else looks_default:
                return SearchSpace.from_dict(stored["space"])
    return hypermodel.space.as_grid() if is_grid else hypermodel.space


def claimed(job: Job, **plan: object) -> contextlib.AbstractContextManager[Finished]:
    """`claimed_as`, for a search of our own methods."""
    hypermodel = job.hypermodel
    preset = hypermodel.preset if "space" in plan else None
    return claimed_as(job.directory, identity_of(job, plan), hypermodel.schema, hypermodel.judge.axes, preset)


@contextlib.contextmanager
def claimed_as(
    directory: Path,
    identity: Mapping[str, object],
    schema: Schema,
    axes: tuple[str, str],
    preset: str | None = None,
) -> Iterator[Finished]:
    """Locks the directory, checks that any search in it is this one, and gives its finished trials."""
    marker, stored = directory / "search.json", _stored_identity(directory) or identity
    lock = filelock.FileLock(directory / ".lock", timeout=0)
    with writing(directory):
        try:
            directory.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except filelock.Timeout:
            raise InputError(
                f"Another search is running in {directory}. Wait, or choose another path."
            ) from None
    try:
        with reading(marker):
            changed = differences(stored, identity, schema)
        if changed and _has_models(directory):
            raise InputError(
                f"{directory} holds a search that differs in its {', '.join(changed)}. Repeat its "
                "data and settings to resume it, or delete it to start again."
            )
        # Without a model there is nothing to lose, and this is probably the corrected call.
        for name in ("oracle", "trials") if changed else ():
            shutil.rmtree(directory / name, ignore_errors=True)
        identity = {**identity, "preset": preset}
        version = 2 if is_ratio(axes[1]) else 1  # Format 1 takes the lowest for the fairest.
        with writing(marker):
            write_json(marker, {"format_version": version, "axes": axes, "identity": identity})
        yield _whole_trials(directory)
    finally:
        lock.release()


def _stored_identity(directory: Path) -> dict[str, Any] | None:
    if not any(not path.name.startswith(".") for path in directory.glob("*")):
        return None
    marker = directory / "search.json"
    stored = read_versioned_json(marker, FORMAT_VERSION).get("identity") if marker.exists() else None
    if isinstance(stored, dict) and stored:
        return stored
    if finished_trials(directory):
        raise InputError(
            f"{marker} is damaged or missing, so there is no telling what its trials were trained on. "
            f"Restore it from a copy, or delete {directory} to start again."
        )
    raise InputError(f"{directory} holds files that are not a search. Choose another path.")


def _has_models(directory: Path) -> bool:
    return any(directory.glob("trials/*/model"))


def _whole_trials(directory: Path) -> Finished:
    """A trial whose files are damaged, as a power cut can leave them, is run again."""
    whole = {}
    for number in finished_trials(directory):
        folder = trial_folder(directory, number)
        with contextlib.suppress(InputError):
            result = read_result(directory, number)
            if result["objective"] is None or _is_whole(folder / "model"):
                whole[number] = result if "values" in result else result | _oracles_values(directory, number)
        if number not in whole:
            shutil.rmtree(folder)
    return whole


def _is_whole(model: Path) -> bool:
    if (model / FROZEN_MARKER).exists():
        return bool(read_versioned_json(model / FROZEN_MARKER, sys.maxsize))
    read_versioned_json(model / "model.json", sys.maxsize)
    return zipfile.is_zipfile(model / "weights.npz")


def _oracles_values(directory: Path, number: int) -> dict[str, Any]:
    """The first release kept a trial's values in the oracle's files alone. A search can do without them."""
    for path in directory.glob(f"oracle/trial_*{number}/trial.json"):
        with contextlib.suppress(OSError, AttributeError, LookupError, TypeError, ValueError):
            trial = keras_tuner.engine.trial.Trial.load(str(path))
            if int(trial.trial_id) == number:
                return {"values": trial.hyperparameters.values}
    return {}
