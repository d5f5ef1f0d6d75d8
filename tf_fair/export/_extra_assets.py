"""Writes `assets.extra`: warm-up requests, the schema, an example request and the model card."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow_serving.apis import prediction_log_pb2

from tf_fair._version import __version__
from tf_fair.errors import InputError
from tf_fair.export._probes import Probe
from tf_fair.export._servable import Servable
from tf_fair.serving._layout import EXTRA_ASSETS, SCHEMA_FILE, WARMUP_FILE
from tf_fair.serving._manifest import Manifest
from tf_fair.serving.runtime._tensor_protos import fill_tensor


def model_card_file(card: Mapping[str, Any] | str) -> tuple[str, str]:
    """The card's file name and text."""
    if isinstance(card, str):
        return "model_card.md", card
    try:
        return "model_card.json", json.dumps(dict(card), indent=2, ensure_ascii=False, allow_nan=False) + "\n"
    except (TypeError, ValueError) as error:
        raise InputError(
            f"`model_card` must be text, or facts that strict JSON can hold: {error}."
        ) from error


def write_extra_assets(
    folder: Path, manifest: Manifest, probes: Sequence[Probe], card: tuple[str, str]
) -> None:
    (folder / EXTRA_ASSETS).mkdir()
    (folder / SCHEMA_FILE).write_text(manifest.to_json(), encoding="utf-8")
    card_name, card_text = card
    (folder / EXTRA_ASSETS / card_name).write_text(card_text, encoding="utf-8")
    (folder / EXTRA_ASSETS / "example_request.json").write_text(_example_request(probes[0]), encoding="utf-8")
    with tf.io.TFRecordWriter(str(folder / WARMUP_FILE)) as writer:
        for probe in probes:
            log = prediction_log_pb2.PredictionLog()
            log.predict_log.request.model_spec.signature_name = probe.signature
            for name, values in probe.inputs.items():
                fill_tensor(log.predict_log.request.inputs[name], values, typed=True)
            writer.write(log.SerializeToString())


def _example_request(probe: Probe) -> str:
    instances = [{name: values.tolist()[row] for name, values in probe.inputs.items()} for row in range(2)]
    return json.dumps({"instances": instances}, indent=2, allow_nan=False) + "\n"


def minimal_model_card(model: Servable) -> dict[str, Any]:
    """What the model itself can tell, for a caller who brings no card."""
    return {
        "note": "This version was published without figures for relevance or fairness.",
        "method": model.method,
        "label": model.schema.task.label,
        "sensitive": model.schema.task.sensitive,
        "inputs": [feature.name for feature in model.schema.features],
        "versions": {"tf-fair": __version__, "tensorflow": tf.__version__},
    }
