"""Made-up rows and requests, for the gate, the warm-up file and the example. None is a real person's."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import tensorflow as tf

from tf_fair.data import CategoricalColumn, Column, NumericColumn, Schema
from tf_fair.export._servable import Servable
from tf_fair.serving import Manifest

# The smallest batch limit that a server is likely to have must still admit the warm-up requests.
_ROWS = 16


@dataclass(frozen=True)
class Probe:
    """A request to one signature, and the outputs that the trained model says it must give."""

    signature: str
    inputs: dict[str, np.ndarray]
    expected: dict[str, np.ndarray]


def made_up_rows(schema: Schema) -> pd.DataFrame:
    """Rows drawn column by column from the schema. The last has every value missing."""
    random = np.random.default_rng(0)
    return pd.DataFrame({feature.name: _made_up_values(feature, random) for feature in schema.features})


def _made_up_values(feature: Column, random: np.random.Generator) -> list[Any]:
    values: list[Any]
    if isinstance(feature, NumericColumn):
        # Between the inner quantiles: an extreme value could point at the one person who has it.
        quantiles = np.array(feature.quantiles)
        levels = np.linspace(0, 1, len(quantiles))
        numbers = np.interp(random.uniform(0.1, 0.9, _ROWS - 1), levels, quantiles)
        if feature.is_date:
            return [*(str(np.datetime64(int(day), "D")) for day in numbers), ""]
        return [*(numbers.round() if feature.whole else numbers), np.nan]
    if isinstance(feature, CategoricalColumn):
        values, unseen = list(feature.categories[:_ROWS]), "an unseen category"
    else:
        values, unseen = ["A made-up text.", *feature.vocabulary[:_ROWS]], "Ünseen wörds"
    return [*random.choice(values or [unseen], _ROWS - 2).tolist(), unseen, ""]


def make_probes(model: Servable, manifest: Manifest) -> list[Probe]:
    """At least one request for each signature."""
    frame = made_up_rows(manifest.schema)
    columns = manifest.schema.inputs(frame)
    # The gate runs on the CPU, and a GPU may round differently.
    with tf.device("/CPU:0"):
        outputs = model.serve({name: tf.constant(values) for name, values in columns.items()})
    expected = {name: values.numpy() for name, values in outputs.items()}
    inputs, scores = manifest.inputs(frame), expected["score"]
    probes = [
        Probe("serving_default", inputs, {"score": scores}),
        # Alone, a row must score as it does among others, or batching would change results.
        Probe(
            "serving_default", {name: values[:1] for name, values in inputs.items()}, {"score": scores[:1]}
        ),
        Probe("represent", inputs, {"representation": expected["representation"]}),
        _rank_probe(inputs, scores, manifest.length_input),
        Probe("score_examples", {"examples": _serialised_examples(columns)}, {"score": scores}),
        Probe(
            "schema",
            {"known_digest": np.array([""], object)},
            {"schema": np.array([manifest.to_json()], object)},
        ),
    ]
    optional = [name for name in ("probabilities", "corrections") if name in expected]
    return probes + [Probe(name, inputs, {name: expected[name]}) for name in optional]


def _rank_probe(inputs: dict[str, np.ndarray], scores: np.ndarray, length_input: str) -> Probe:
    items = _ROWS // 2
    lengths = np.array([items - 3, items], np.int32)
    lists = {name: values.reshape(2, items) for name, values in inputs.items()}
    masked = np.where(np.arange(items) < lengths[:, None], scores.reshape(2, items), np.float32(0))
    return Probe("rank", {**lists, length_input: lengths}, {"score": masked})


def _serialised_examples(columns: dict[str, np.ndarray]) -> np.ndarray:
    examples = [tf.train.Example() for _ in range(_ROWS)]
    for name, values in columns.items():
        for example, value in zip(examples, values.tolist(), strict=True):
            if isinstance(value, str):
                example.features.feature[name].bytes_list.value.append(value.encode())
            elif not np.isnan(value):
                example.features.feature[name].float_list.value.append(value)
    return np.array([example.SerializeToString() for example in examples], object)
