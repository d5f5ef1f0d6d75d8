"""Where TensorFlow Serving looks for things under a model's base path."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tf_fair.errors import InputError

SAVED_MODEL_FILE = "saved_model.pb"
EXTRA_ASSETS = Path("assets.extra")
WARMUP_FILE = EXTRA_ASSETS / "tf_serving_warmup_requests"
SCHEMA_FILE = EXTRA_ASSETS / "schema.json"


def local_path(path: str | Path) -> Path:
    if "://" in str(path):
        raise InputError(f"{path} is an address. Use a local folder, and copy its versions there afterwards.")
    return Path(path).expanduser().resolve()


def as_base_path(path: str | Path) -> Path:
    """The absolute folder that holds, or will hold, a model's numbered versions."""
    base_path = local_path(path)
    if base_path.is_file():
        raise InputError(f"{path} is a file. Name the folder that holds the model's versions.")
    if is_saved_model(base_path):
        raise InputError(f"{path} is one version. Name the folder that holds it: {base_path.parent}.")
    return base_path


def is_saved_model(folder: Path) -> bool:
    return (folder / SAVED_MODEL_FILE).is_file()


@contextmanager
def loadable_path(folder: Path) -> Iterator[str]:
    """TensorFlow's loader reads a path as a pattern, so a folder such as `run [2]` is given a link."""
    if not re.search(r"[\[\\]", folder.as_posix()):
        yield str(folder)
        return
    with tempfile.TemporaryDirectory() as scratch:
        link = Path(scratch, "model")
        link.symlink_to(folder.resolve(), target_is_directory=True)
        yield str(link)


def list_versions(base_path: Path) -> dict[int, Path]:
    """Every entry that the server takes for a version, whatever it holds, from oldest to newest."""
    entries = base_path.iterdir() if base_path.is_dir() else ()
    numbered = [(int(entry.name), entry) for entry in entries if re.fullmatch(r"[0-9]+", entry.name)]
    return dict(sorted(numbered))


def require_versions(base_path: Path) -> dict[int, Path]:
    versions = list_versions(base_path)
    if versions:
        return versions
    inside = [child for child in sorted(base_path.glob("*")) if list_versions(child)]
    fix = f"Did you mean {inside[0]}?" if inside else "Publish one with `tf-fair export RUN --to FOLDER`."
    raise InputError(f"{base_path} holds no model version (a folder named 1, 2, ...). {fix}")
