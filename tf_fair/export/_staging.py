"""Makes a finished folder the next version in one step."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from tf_fair.serving import list_versions

_PREFIX = ".staging-"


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


def promote(folder: Path) -> Path:
    """Renames the folder to the next version number."""
    for file in filter(Path.is_file, folder.rglob("*")):
        with file.open("rb+") as stream:
            os.fsync(stream.fileno())
    while True:
        version = folder.with_name(str(max(list_versions(folder.parent), default=0) + 1))
        try:
            return folder.rename(version)
        except OSError:
            # A rename never replaces a folder with contents, so the loser of a race takes the next number.
            if not version.exists():
                raise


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
