"""Scores with a published version in this process."""

from pathlib import Path

import numpy as np
import pandas as pd
import tensorflow as tf
from google.protobuf.message import DecodeError

from tf_fair.errors import InputError
from tf_fair.serving._layout import is_saved_model, require_versions
from tf_fair.serving._manifest import Manifest, read_manifest
from tf_fair.serving._scorer import Scorer, require_signature
from tf_fair.serving.runtime._session import SignatureSession


class PublishedModel(Scorer):
    """A published version, run the way a server runs it, with the methods of `tf_fair.serving.Client`.

    Args:
        path: A version's folder, or the folder that holds the versions, of which the newest is taken.

    Example:
        `PublishedModel(publish(model, "models/ranker")).score(frame)`
    """

    def __init__(self, path: str | Path) -> None:
        folder = Path(path).expanduser()
        if not is_saved_model(folder):
            versions = require_versions(folder)
            folder = versions[max(versions)]
        self._manifest = read_manifest(folder)
        try:
            self._session = SignatureSession(folder)
        except (OSError, RuntimeError, DecodeError, tf.errors.OpError) as error:
            raise InputError(f"{folder} is damaged or incomplete. Export the model again.") from error

    def _fetch(self, frame: pd.DataFrame, signature: str) -> tuple[dict[str, np.ndarray], Manifest]:
        require_signature(signature, self._session.signatures)
        manifest = self._manifest
        return self._session.run(signature, manifest.inputs(frame), manifest.outputs(signature)), manifest
