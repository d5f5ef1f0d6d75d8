"""Folders that appear whole or not at all, and JSON files with a format version."""

import contextlib
import json
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tf_fair.errors import InputError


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


def write_json(path: Path, content: Any) -> None:
    """Strict JSON, replaced in one step."""
    staged = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}")
    staged.write_text(json.dumps(content, indent=1, allow_nan=False), encoding="utf-8")
    staged.replace(path)


def read_versioned_json(path: Path, newest_version: int) -> dict[str, Any]:
    try:
        content = json.loads(path.read_text(encoding="utf-8"))
        is_newer = content["format_version"] > newest_version
    except (FileNotFoundError, NotADirectoryError) as error:
        raise InputError(f"{path} is missing. Check the path, or restore the folder from a copy.") from error
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged or truncated. Restore it from a copy.") from error
    if is_newer:
        raise InputError(
            f"{path} has format version {content['format_version']}, and this tf-fair reads up to "
            f"{newest_version}. Upgrade tf-fair to open it."
        )
    return content
