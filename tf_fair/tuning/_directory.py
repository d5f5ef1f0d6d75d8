"""Whose a search's directory is."""

import contextlib
import json
import shutil
from collections.abc import Iterator
from typing import Any

import filelock

from tf_fair._files import read_versioned_json, write_json
from tf_fair.data import fingerprint
from tf_fair.errors import InputError
from tf_fair.tuning._result import FORMAT_VERSION
from tf_fair.tuning._trials import Job


@contextlib.contextmanager
def claimed(job: Job, **plan: Any) -> Iterator[None]:
    """Locks the directory, and checks that any search in it is this one."""
    directory, identity = job.directory, _identity(job, plan)
    marker = directory / "search.json"
    if marker.exists():
        stored = read_versioned_json(marker, FORMAT_VERSION).get("identity")
    else:
        stored = None if any(not path.name.startswith(".") for path in directory.glob("*")) else identity
    if not isinstance(stored, dict):
        raise InputError(f"{directory} holds files that are not a search. Choose another path.")
    lock = filelock.FileLock(directory / ".lock", timeout=0)
    try:
        directory.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except filelock.Timeout:
        raise InputError(f"Another search is running in {directory}. Wait, or choose another path.") from None
    try:
        if changed := [name for name, value in identity.items() if stored.get(name) != value]:
            if any(directory.glob("trials/*/model")):
                raise InputError(
                    f"{directory} holds a search that differs in its {', '.join(changed)}. Repeat its "
                    "data and settings to resume it, or delete it to start again."
                )
            # No trial gave a model, so there is nothing to lose, and this is probably the corrected call.
            for name in ("oracle", "trials"):
                shutil.rmtree(directory / name, ignore_errors=True)
        axes = job.hypermodel._objective.axes
        write_json(marker, {"format_version": FORMAT_VERSION, "axes": axes, "identity": identity})
        yield
    finally:
        lock.release()


def _identity(job: Job, plan: dict[str, Any]) -> dict[str, Any]:
    identity = {
        "data": [[fingerprint(part) for part in split] for split in job.splits],
        "schema": job.hypermodel.schema.to_dict(),
        **job.hypermodel._description(),
        "callbacks": [type(callback).__name__ for callback in job.callbacks],
        **plan,
    }
    return json.loads(json.dumps(identity, default=_describe))


def _describe(value: Any) -> str:
    """Keras numbers a layer's name through the process, so only its class is the same each time."""
    return type(value).__name__ if hasattr(value, "get_config") else str(value)
