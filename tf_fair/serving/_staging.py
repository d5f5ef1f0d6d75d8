"""Makes a finished folder the next version in one step."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from tf_fair.errors import InputError
from tf_fair.serving._layout import list_versions

_PREFIX = ".staging-"
# Holds an empty file for each number given out, so that a number outlives its version's folder.
_ISSUED = ".issued"


@contextmanager
def staging_folder(base_path: Path) -> Iterator[Path]:
    """A folder beside the versions, under a name that the server skips. Removed unless promoted."""
    base_path.mkdir(parents=True, exist_ok=True)
    _remove_abandoned(base_path)
    folder = _new_name(base_path)
    with _owning(folder):
        try:
            folder.mkdir()
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def next_number(base_path: Path) -> int:
    return max([0, *list_versions(base_path), *list_versions(base_path / _ISSUED)]) + 1


def promote(folder: Path, *, only_as: int | None = None) -> Path:
    """Renames the folder to the next version number, unless that is no longer `only_as`."""
    for file in filter(Path.is_file, folder.rglob("*")):
        with file.open("rb+") as stream:
            os.fsync(stream.fileno())
    base_path, issued = folder.parent, folder.with_name(_ISSUED)
    issued.mkdir(exist_ok=True)
    while True:
        number = next_number(base_path)
        if only_as not in (None, number):
            raise InputError(
                f"Version {number - 1} was published meanwhile, and this would have replaced it, so nothing "
                "was changed. If it should go too, roll back again and name the version with --to."
            )
        # Only one can create the file, so the loser of a race takes the next number.
        with suppress(FileExistsError):
            (issued / str(number)).touch(exist_ok=False)
            return folder.rename(base_path / str(number))


def was_issued(folder: Path) -> bool:
    """Whether the folder's name is a number that has been given out, or passed over, beside it."""
    highest = max(list_versions(folder.with_name(_ISSUED)), default=-1)
    return folder.name.isdecimal() and int(folder.name) <= highest


def _new_name(base_path: Path) -> Path:
    return base_path / f"{_PREFIX}{uuid.uuid4().hex}"


@contextmanager
def _owning(folder: Path) -> Iterator[None]:
    """Marks a staging folder as in use. The system lifts the mark when its process dies."""
    lock_file = folder.with_name(f"{folder.name}.lock")
    with FileLock(lock_file, timeout=0):
        try:
            yield
        finally:
            with suppress(OSError):
                lock_file.unlink()


def _remove_abandoned(base_path: Path) -> None:
    for folder in filter(Path.is_dir, list(base_path.glob(f"{_PREFIX}*"))):
        with suppress(Timeout, OSError), _owning(folder):
            # Renamed first: where locks do not reach across hosts, a living owner then fails
            # instead of publishing what is left.
            shutil.rmtree(folder.rename(_new_name(base_path)))
