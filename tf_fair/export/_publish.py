"""Writes a model as a checked SavedModel: as the next version under a base path, or at an exact path."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import tensorflow as tf

from tf_fair._files import new_folder
from tf_fair.data._messages import notify, quote
from tf_fair.errors import ExportWriteError, InputError
from tf_fair.export import _gate, _signatures
from tf_fair.export._extra_assets import minimal_model_card, model_card_file, write_extra_assets
from tf_fair.export._probes import make_probes
from tf_fair.export._servable import Servable, describe
from tf_fair.report._words import SELECTED_IS_ADVERSE
from tf_fair.serving._layout import SAVED_MODEL_FILE, as_base_path, list_versions, local_path
from tf_fair.serving._manifest import Manifest, read_manifest
from tf_fair.serving._staging import promote, staging_folder, was_issued

Card = Mapping[str, Any] | str | None


def publish(
    model: Servable,
    base_path: str | Path,
    *,
    model_card: Card = None,
    min_shares: Mapping[Any, float] | None = None,
) -> Path:
    """Exports a model, checks the export as a server would load it, and makes it the next version.

    The version appears whole or not at all, so a server may watch `base_path` and several processes may
    publish to it at once. A number is never given out twice, even if its folder has been removed.

    Args:
        model: Any model of `tf_fair.models`, your own subclass of `FairModel`, or a run's `model`.
        base_path: The folder of versions, such as `models/ranker`. It is created if need be.
        model_card: Facts that JSON can hold, or Markdown text, to ship with the version. By default, a
            card without any figures.
        min_shares: Adds the signature `rerank`, which reads the sensitive columns and ranks as
            `tf_fair.budgets.rerank` does with these shares, such as `{"small": 0.3}`.

    Returns:
        The new version's folder, such as `models/ranker/3`, as an absolute path.

    Raises:
        InputError: `base_path` is not a folder of versions, JSON cannot hold the card, or the shares
            cannot be used.
        ExportError: The export would fail on a server or score differently there, or it could not
            be written. Nothing was published.
    """
    if not hasattr(model, "schema"):
        raise InputError(
            f"`publish` takes a tf-fair model, which knows its columns, and not {type(model).__name__}. Make "
            "a run of your own model with `tf_fair.prove` or `tf_fair.adjust`, and call that run's `export`."
        )
    return publish_while(lambda: None, model, as_base_path(base_path), model_card, min_shares)


def publish_while(
    meanwhile: Callable[[], None],
    model: Servable,
    base_path: Path,
    model_card: Card,
    min_shares: Mapping[Any, float] | None = None,
) -> Path:
    """`publish`, which calls `meanwhile` as another process checks the export."""
    manifest = describe(model, min_shares)
    with _writing_to(base_path), staging_folder(base_path) as folder:
        with _checked(model, manifest, folder, model_card):
            meanwhile()
        if versions := list_versions(base_path):
            _warn_of_new_types(versions[max(versions)], manifest)
        return promote(folder)


def export_to(model: Servable, path: str | Path, *, model_card: Card = None) -> Path:
    """Writes what `publish` does at exactly `path`, and returns that as an absolute path.

    An earlier SavedModel there is replaced, once the new one has passed the checks. Anything else there is
    refused, and so is a version that `publish` has numbered, since a server would never read it again.
    """
    folder = local_path(path)
    if was_issued(folder):
        raise InputError(
            f"{folder.parent} has had a version {folder.name}, and a server never reads a number twice. "
            "Use `tf_fair.export.publish` on that folder, which takes the next number."
        )
    with (
        _writing_to(folder),
        new_folder(folder, marker=SAVED_MODEL_FILE, overwrite=True) as staged,
        _checked(model, describe(model), staged, model_card),
    ):
        return folder


@contextmanager
def _checked(model: Servable, manifest: Manifest, folder: Path, model_card: Card) -> Iterator[None]:
    """Writes the export on entering, and leaves only once it has passed the checks."""
    facts = minimal_model_card(model) if model_card is None else model_card
    if model.schema.task.high_is_bad and not isinstance(facts, str):
        facts = {**facts, "high_is_bad": SELECTED_IS_ADVERSE}
    card = model_card_file(facts)
    with _gate.CleanProcess() as process:
        probes = make_probes(model, manifest)
        _signatures.save(model, manifest, folder)
        write_extra_assets(folder, manifest, probes, card)
        _gate.check_ops(folder)
        served = process.run(folder, probes)
        yield
        _gate.check_outputs(probes, served.result())


def _warn_of_new_types(newest: Path, manifest: Manifest) -> None:
    """A server refuses a tensor of another type, which a retrained model's scores may need."""
    try:
        earlier = {
            column.name: _signatures.InputType.of(column) for column in read_manifest(newest).schema.features
        }
    except InputError:
        return  # Another program's version, or a damaged one, which must not hold up its successor.
    for column in manifest.schema.features:
        if earlier.get(column.name, now := _signatures.InputType.of(column)) != now:
            notify(
                f"The new version takes {quote(column.name)} as {now}, and version {newest.name} as "
                f"{earlier[column.name]}. Callers that build their own tensors, as over gRPC, must follow."
            )


@contextmanager
def _writing_to(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, tf.errors.OpError) as error:
        raise ExportWriteError(f"Could not write to {path}, and nothing was published: {error}") from error
