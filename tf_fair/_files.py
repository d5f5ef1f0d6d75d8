"""Files and folders that appear whole or not at all, and JSON files with a format version."""

import contextlib
import json
import shutil
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from tf_fair.errors import InputError

RUN_MARKER = "run.json"


def check_replaceable(path: Path, *, marker: str, overwrite: bool) -> None:
    """Passes if nothing is at `path` or, with `overwrite`, if it is a folder that holds the file `marker`."""
    if not path.exists() or (path.is_dir() and not any(path.iterdir())):
        return
    if not (path / marker).is_file():
        raise InputError(f"{path} exists and has no {marker}, so it is never replaced. Choose another path.")
    if not overwrite:
        raise InputError(f"{path} already exists. Choose another path, or replace it with `--overwrite`.")


@contextlib.contextmanager
def new_folder(path: Path, *, marker: str, overwrite: bool) -> Iterator[Path]:
    """Gives a hidden folder to fill, and renames it to `path` if the block ends without an error."""
    check_replaceable(path, marker=marker, overwrite=overwrite)
    path = path.resolve()
    staged, replaced = (
        path.with_name(f".{path.name}.{kind}-{uuid.uuid4().hex[:8]}") for kind in ("new", "old")
    )
    staged.mkdir(parents=True)
    try:
        yield staged
        check_replaceable(path, marker=marker, overwrite=overwrite)
        if path.exists():
            path.rename(replaced)
        staged.rename(path)
    finally:
        if replaced.exists() and not path.exists():
            replaced.rename(path)
        for leftover in (staged, replaced):
            shutil.rmtree(leftover, ignore_errors=True)


def write_text(path: Path, text: str) -> None:
    """Replaces the file in one step, so that a failure leaves the old one."""
    staged = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}")
    try:
        staged.write_text(text, encoding="utf-8", errors="replace")
        staged.replace(path)
    finally:
        staged.unlink(missing_ok=True)


def write_json(path: Path, content: Any) -> None:
    """Strict JSON, replaced in one step."""
    write_text(path, json.dumps(content, indent=1, allow_nan=False) + "\n")


def read_versioned_json(path: Path, newest_version: int) -> dict[str, Any]:
    try:
        content = json.loads(path.read_text(encoding="utf-8"))
    except (FileNotFoundError, NotADirectoryError) as error:
        raise InputError(f"{path} is missing. Check the path, or restore the folder from a copy.") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except ValueError as error:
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
