"""Publishes a model as the next version under a base path."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tensorflow as tf

from tf_fair.errors import ExportError
from tf_fair.export import _gate, _signatures
from tf_fair.export._extra_assets import minimal_model_card, model_card_file, write_extra_assets
from tf_fair.export._probes import make_probes
from tf_fair.export._staging import promote, staging_folder
from tf_fair.models import FairModel
from tf_fair.serving import as_base_path


def publish(
    model: FairModel, base_path: str | Path, *, model_card: Mapping[str, Any] | str | None = None
) -> Path:
    """Exports a model, checks the export as a server would load it, and makes it the next version.

    The version appears whole or not at all, so a server may watch `base_path` and several processes may
    publish to it at once.

    Args:
        model: Any model of `tf_fair.models`, or your own subclass of `FairModel`.
        base_path: The folder of versions, such as `models/ranker`. It is created if need be.
        model_card: Facts that JSON can hold, or Markdown text, to ship with the version. By default, a
            card without any figures.

    Returns:
        The new version's folder, such as `models/ranker/3`, as an absolute path.

    Raises:
        InputError: `base_path` is not a folder of versions, or JSON cannot hold the card.
        ExportError: The export would fail on a server or score differently there, or it could not
            be written. Nothing was published.
    """
    base_path = as_base_path(base_path)
    manifest = _signatures.describe(model)
    card = model_card_file(minimal_model_card(model) if model_card is None else model_card)
    probes = make_probes(model, manifest)
    try:
        with staging_folder(base_path) as folder:
            _signatures.save(model, manifest, folder)
            write_extra_assets(folder, manifest, probes, card)
            _gate.check_ops(folder)
            _gate.check_outputs(folder, probes)
            return promote(folder)
    except (OSError, tf.errors.OpError) as error:
        raise ExportError(f"Could not write to {base_path}, and nothing was published: {error}") from error
