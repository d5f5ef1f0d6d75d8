"""Files and folders that appear whole or not at all, and JSON files with a format version."""

import contextlib
import glob
import json
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock

from tf_fair.errors import InputError

RUN_MARKER = "run.json"


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turns a failed write into an `InputError` that names `path`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns a missing key or a value of the wrong type into an `InputError` that calls `path` damaged."""
    try:
        yield
    except InputError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged or incomplete ({error!r}). Restore it from a copy.") from error


def check_writable(path: Path, *, named: Path | None = None) -> None:
    """Tries to make the folder `path` and to write in it, and leaves nothing behind.

    Permissions do not tell of a full disk, a read-only mount or a name that is too long. The message
    speaks of `named`, if that is what the user asked for.
    """
    with writing(named or path):
        path = path.expanduser().resolve()
        nearest = next(folder for folder in (path, *path.parents) if folder.exists())
        with tempfile.TemporaryDirectory(prefix=".", dir=nearest) as scratch:
            folder = scratch / path.relative_to(nearest)
            folder.mkdir(parents=True, exist_ok=True)
            (folder / "trial").write_bytes(b"0")


def check_replaceable(path: Path, *, marker: str, overwrite: bool) -> None:
    """Passes if nothing is at `path` or, with `overwrite`, if it is a folder that holds the file `marker`."""
    if not path.exists() or (path.is_dir() and not any(path.iterdir())):
        return
    if not (path / marker).is_file():
        raise InputError(f"{path} exists and has no {marker}, so it is never replaced. Choose another path.")
    if not overwrite:
        raise InputError(f"{path} already exists. Choose another path, or replace it with `--overwrite`.")


def check_new_folder(path: Path, *, marker: str, overwrite: bool) -> None:
    """Finds now, before any long work, what would stop `new_folder` later."""
    with writing(path):
        resolved = path.expanduser().resolve()
        if os.path.ismount(resolved):
            raise InputError(f"{path} is a mount point, which cannot be replaced. Name a folder inside it.")
        check_writable(_lock_of(_staged_name(resolved)), named=path)
        _clear_leftovers(resolved)
        check_replaceable(path.expanduser(), marker=marker, overwrite=overwrite)


@contextlib.contextmanager
def new_folder(path: Path, *, marker: str, overwrite: bool) -> Iterator[Path]:
    """Gives a hidden folder to fill, and renames it to `path` if the block ends without an error."""
    _clear_leftovers(path.resolve())
    check_replaceable(path, marker=marker, overwrite=overwrite)
    path = path.resolve()
    staged = _staged_name(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with _owning(staged, path):
        staged.mkdir()
        yield staged
        check_replaceable(path, marker=marker, overwrite=overwrite)
        if path.exists():
            path.rename(_replaced_by(staged))
        staged.rename(path)


def _staged_name(path: Path) -> Path:
    return path.with_name(f".{path.name}.new-{uuid.uuid4().hex[:8]}")


def _replaced_by(staged: Path) -> Path:
    return staged.with_suffix(staged.suffix.replace("new", "old"))


def _lock_of(staged: Path) -> Path:
    return staged.with_name(f"{staged.name}.lock")


@contextlib.contextmanager
def _owning(staged: Path, path: Path) -> Iterator[None]:
    """Marks `staged` as in use, and tidies up after it. The system lifts the mark when its process dies."""
    with filelock.FileLock(_lock_of(staged), timeout=0):
        try:
            yield
        finally:
            replaced = _replaced_by(staged)
            if replaced.exists() and not path.exists():
                replaced.rename(path)
            for leftover in (staged, replaced):
                shutil.rmtree(leftover, ignore_errors=True)
            with contextlib.suppress(OSError):
                _lock_of(staged).unlink()


def _clear_leftovers(path: Path) -> None:
    """Removes what killed writers of `path` left, and puts back a folder that one had moved aside."""
    for leftover in list(path.parent.glob(f".{glob.escape(path.name)}.new-{'[0-9a-f]' * 8}*")):
        staged = leftover.with_name(leftover.name.removesuffix(".lock"))
        if staged.stem != f".{path.name}":
            continue
        with contextlib.suppress(filelock.Timeout, OSError), _owning(staged, path):
            # Renamed first: where locks do not reach across hosts, a living owner then fails instead of
            # finishing with half of its files.
            shutil.rmtree(staged.rename(_staged_name(path)))


@contextlib.contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    """Gives a file to write, which replaces `path` in one step, so that a failure leaves the old one."""
    staged = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}")
    try:
        yield staged
        staged.replace(path)
    finally:
        staged.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    with _replacing(path) as staged:
        staged.write_bytes(content)


def short_path(path: Path) -> str:
    """From the working folder, if the path lies within it."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def write_text(path: Path, text: str) -> None:
    with _replacing(path) as staged:
        staged.write_text(text, encoding="utf-8", errors="replace")


def write_json(path: Path, content: object) -> None:
    """Strict JSON, replaced in one step."""
    write_text(path, json.dumps(content, indent=1, allow_nan=False) + "\n")


def read_versioned_json(path: Path, newest_version: int) -> dict[str, Any]:
    try:
        content = json.loads(path.read_text(encoding="utf-8"))
    except (FileNotFoundError, NotADirectoryError) as error:
        raise InputError(f"{path} is missing. Check the path, or restore the folder from a copy.") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged or truncated. Restore it from a copy.") from error
    check_format_version(content, newest_version, source=str(path))
    return content


def check_format_version(content: Any, newest_version: int, *, source: str) -> None:
    """Passes if `content` is a mapping whose `format_version` this tf-fair can read."""
    version = content.get("format_version") if isinstance(content, Mapping) else None
    if not isinstance(version, int) or version < 1:
        raise InputError(f"{source} is damaged or not from tf-fair: it has no valid `format_version`.")
    if version > newest_version:
        raise InputError(
            f"{source} has format version {version}, and this tf-fair reads up to {newest_version}. "
            "Upgrade tf-fair to open it."
        )
