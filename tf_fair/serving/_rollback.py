"""Puts an earlier version back in service, by publishing a copy of it under the next number."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from tf_fair._files import read_versioned_json, reading, write_json, writing
from tf_fair.data._messages import listing, notify
from tf_fair.errors import InputError
from tf_fair.serving._layout import EXTRA_ASSETS, as_base_path, require_versions
from tf_fair.serving._manifest import read_manifest
from tf_fair.serving._staging import next_number, promote, staging_folder

_ROLLBACK_FILE = EXTRA_ASSETS / "rollback.json"


def rollback(base_path: str | Path, *, to: int | None = None) -> Path:
    """Publishes a copy of an earlier version as the newest, and returns the copy's folder.

    A server swaps to it as to any new version, without dropping a request. Nothing is changed or deleted.

    Args:
        base_path: The folder of versions, such as `models/ranker`.
        to: The version to copy. By default the one before the newest or, if the newest is a rollback, the
            one before its original, so that a second rollback goes further back.

    Raises:
        InputError: There is no such version, it is in service already, it does not load, or another
            version was published while it was being checked.
    """
    base_path = as_base_path(base_path)
    # In this order, so that no version can land unseen between the two.
    own_number, versions = next_number(base_path), require_versions(base_path)
    newest = max(versions)
    serving = original_of(versions[newest])
    if to is None:
        to = max((number for number in versions if number < serving), default=None)
        if to is None:
            raise InputError(f"{base_path} has no version before {serving}, so there is none to go back to.")
    if to not in versions:
        raise InputError(f"{base_path} has no version {to}. It has {listing(list(versions)[::-1], 20)}.")
    if (original := original_of(versions[to])) == serving:
        copied = "" if to == newest else f" the same model as {newest}, which is"
        raise InputError(f"Version {to} is{copied} the newest already, so nothing was changed.")
    _notify_changes({number: versions[number] for number in (to, newest)})
    with writing(base_path), staging_folder(base_path) as folder:
        _copy(versions[to], folder)
        _check_loads(to, folder)
        write_json(folder / _ROLLBACK_FILE, {"format_version": 1, "copy_of": original, "replaces": newest})
        return promote(folder, only_as=own_number)


def original_of(version: Path) -> int:
    """The number under which this version's model was first published."""
    if not (record := version / _ROLLBACK_FILE).is_file():
        return int(version.name)
    with reading(record):
        return int(read_versioned_json(record, 1)["copy_of"])


def _copy(source: Path, folder: Path) -> None:
    """Without the permissions, since published versions are often made read-only."""
    (folder / EXTRA_ASSETS).mkdir()
    for entry in sorted(source.rglob("*")):
        target = folder / entry.relative_to(source)
        if entry.is_dir():
            target.mkdir(exist_ok=True)
        else:
            shutil.copyfile(entry, target)


def _check_loads(number: int, folder: Path) -> None:
    """A server would skip a broken copy, and go on serving the version that should have been withdrawn."""
    from tf_fair.serving._model_watcher import LoadedVersion  # Loads TensorFlow.

    try:
        LoadedVersion(number, folder)
    except Exception as error:
        raise InputError(
            f"Version {number} is damaged or incomplete, so nothing was changed. Choose another with --to."
        ) from error


def _notify_changes(versions: Mapping[int, Path]) -> None:
    try:
        earlier, newest = map(read_manifest, versions.values())
    except InputError:
        return  # From elsewhere, or broken, which may be the reason for the rollback.
    changes = sorted(set(earlier.input_names.values()) ^ set(newest.input_names.values()))
    changes += ["selected"] * ((earlier.selection is None) != (newest.selection is None))
    changes += ["rerank"] * (bool(newest.min_shares) and not earlier.min_shares)
    if changes:
        notify(
            "Versions {} and {} differ in ".format(*versions)
            + f"{listing(changes)}. Callers that write their own requests must follow."
        )
    if earlier.group_notice:
        notify(earlier.group_notice)
