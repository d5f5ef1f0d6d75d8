"""Finds the files of the named data sets: in the package, in a local folder, or by a checked download."""

import hashlib
import lzma
import os
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

from tf_fair.errors import InputError

FOLDER_VARIABLE = "TF_FAIR_DATA"
BUNDLED = Path(__file__).parents[1] / "bundled"


@dataclass(frozen=True)
class Source:
    """A published file.

    Attributes:
        path: Its place below the data folder.
        url: Where it is published.
        sha256: The checksum of its contents, after unpacking.
        member: Its name inside the archive, if `url` is a zip file.
    """

    path: str
    url: str
    sha256: str
    member: str | None = None


def data_folder() -> Path:
    """The folder that TF_FAIR_DATA names, else the user's download cache."""
    import pooch  # Slow to import, and needless for the bundled sets.

    return Path(os.environ.get(FOLDER_VARIABLE) or pooch.os_cache("tf-fair")).expanduser()


def sha256_of(path: Path) -> str:
    """The checksum of a file's unpacked contents."""
    try:
        with lzma.open(path) if path.suffix == ".xz" else path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except (OSError, EOFError, lzma.LZMAError) as error:
        raise InputError(f"Cannot read {path} ({error}). Save it again.") from error


def _download(source: Source, target: Path) -> None:
    import pooch

    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        file = Path(scratch, "download")
        pooch.HTTPDownloader(timeout=30)(source.url, str(file), None)
        if source.member is not None:
            with zipfile.ZipFile(file) as archive:
                file = Path(archive.extract(source.member, scratch))
        if sha256_of(file) != source.sha256:
            raise ValueError("its checksum differs from the published file's")
        file.replace(target)


def fetch(source: Source) -> Path:
    """The checked local copy of a file. With TF_FAIR_DATA set, nothing is downloaded."""
    target = data_folder() / source.path
    if target.is_file() and sha256_of(target) == source.sha256:
        return target
    origin = source.url if source.member is None else f"{source.member} from {source.url}"
    if os.environ.get(FOLDER_VARIABLE):
        problem = "differs from the published file" if target.exists() else "is missing"
        raise InputError(
            f"{target} {problem}. Save {origin} there (SHA-256 {source.sha256}), "
            f"or unset {FOLDER_VARIABLE} to download it."
        )
    try:
        _download(source, target)
    except (OSError, ValueError, KeyError, zipfile.BadZipFile) as error:
        cause = "no connection" if type(error).__name__ == "ConnectionError" else error
        raise InputError(
            f"Could not download {target.name} ({cause}). Save {origin} as {target}, "
            f"or set {FOLDER_VARIABLE} to a folder that holds {source.path}."
        ) from error
    return target
