"""Serve a published model, and call it over REST or gRPC. Importing this does not load TensorFlow."""

from tf_fair.serving._client import Client
from tf_fair.serving._layout import (
    EXTRA_ASSETS,
    SAVED_MODEL_FILE,
    SCHEMA_FILE,
    WARMUP_FILE,
    as_base_path,
    is_saved_model,
    list_versions,
    loadable_path,
    local_path,
    require_versions,
)
from tf_fair.serving._manifest import Manifest, digest, read_manifest
from tf_fair.serving._rollback import original_of, rollback
from tf_fair.serving._scorer import Scorer, require_signature
from tf_fair.serving._serve import serve
from tf_fair.serving._staging import promote, staging_folder, was_issued

__all__ = ["Client", "rollback", "serve"]
