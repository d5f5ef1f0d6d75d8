"""Made-up rows and requests, for the gate, the warm-up file and the example. None is a real person's."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import tensorflow as tf

from tf_fair.budgets import rerank
from tf_fair.budgets._rerank import shares_by_group
from tf_fair.data import CategoricalColumn, NumericColumn, Schema, VectorColumn
from tf_fair.data.schema._columns import Column
from tf_fair.export._servable import Servable
from tf_fair.serving._manifest import Manifest

# The smallest batch limit that a server is likely to have must still admit the warm-up requests.
_ROWS = 16

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Probe:
    """A request to one signature, and the outputs that it must give.

    Attributes:
        expected: What the trained model gives.
        decided: What follows from the served outputs, since rounding may turn a near tie the other way.
    """

    signature: str
    inputs: Arrays
    expected: Arrays
    decided: Callable[[Arrays], Arrays] = lambda outputs: {}


def _made_up_rows(schema: Schema) -> pd.DataFrame:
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
    if isinstance(feature, VectorColumn):
        return [*random.normal(feature.mean, feature.std, (_ROWS - 1, feature.length)), None]
    if isinstance(feature, CategoricalColumn):
        values, unseen = list(feature.categories[:_ROWS]), "an unseen category"
    else:
        values, unseen = ["A made-up text.", *feature.vocabulary[:_ROWS]], "Ünseen wörds"
    return [*random.choice(values or [unseen], _ROWS - 2).tolist(), unseen, ""]


def make_probes(model: Servable, manifest: Manifest) -> list[Probe]:
    """At least one request for each signature."""
    typical = manifest.schema.reference_row().iloc[0]
    frame = _made_up_rows(manifest.schema).assign(**{name: typical[name] for name in model.closed_columns})
    columns = manifest.schema.inputs(frame)
    # The gate runs on the CPU, and a GPU may round differently.
    with tf.device("/CPU:0"):
        outputs = model.serve({name: tf.constant(values) for name, values in columns.items()})
    expected = {name: values.numpy() for name, values in outputs.items()}
    inputs, scores = {manifest.input_names[name]: one for name, one in columns.items()}, expected["score"]

    def selected(outputs: Arrays) -> Arrays:
        if "selected" not in expected:
            return {}
        return {"selected": np.where(outputs["score"] == scores, expected["selected"], outputs["selected"])}

    probes = [
        Probe("serving_default", inputs, {"score": scores}, selected),
        # Alone, a row must score as it does among others, or batching would change results.
        Probe(
            "serving_default", {name: values[:1] for name, values in inputs.items()}, {"score": scores[:1]}
        ),
        *_list_probes(inputs, scores, manifest),
        Probe("score_examples", {"examples": _serialised_examples(columns)}, {"score": scores}),
        Probe(
            "schema",
            {"known_digest": np.array([""], object)},
            {"schema": np.array([manifest.to_json()], object)},
        ),
    ]
    optional = {"represent": "representation", "probabilities": "probabilities", "corrections": "corrections"}
    return probes + [
        Probe(signature, inputs, {name: expected[name]})
        for signature, name in optional.items()
        if name in expected
    ]


def _list_probes(inputs: Arrays, scores: np.ndarray, manifest: Manifest) -> list[Probe]:
    items = _ROWS // 2
    lengths = np.array([items - 3, items], np.int32)
    mask = np.arange(items) < lengths[:, None]
    lists = {name: values.reshape(2, items, *values.shape[1:]) for name, values in inputs.items()}
    expected = {"score": np.where(mask, scores.reshape(2, items), np.float32(0))}
    probes = [
        Probe("rank", {**lists, manifest.length_input: lengths}, expected),
        Probe("rank_masked", {**lists, str(manifest.mask_input): mask}, expected),
    ]
    if not manifest.min_shares:
        return probes
    schema = manifest.schema
    # Without stored values, as beside a protected group, a name may not be one value for each column.
    values = schema.group_values or [name.split(" & ") for name in schema.groups]
    people = pd.DataFrame([values[row % len(values)] for row in range(_ROWS)], dtype=object)
    people = people.reindex(columns=range(len(schema.task.sensitive))).fillna("")
    people.columns = list(schema.task.sensitive)
    groups = {
        name: people[column].to_numpy(object).reshape(2, items)
        for column, name in manifest.group_inputs.items()
    }

    def reranked(outputs: Arrays) -> Arrays:
        codes, shares = schema.group_codes(people), shares_by_group(schema.groups, manifest.min_shares)
        ranks = np.zeros(mask.shape, int)
        ranks[mask] = rerank(outputs["score"][mask], codes[mask.ravel()], shares, np.nonzero(mask)[0])
        return {"rank": ranks}

    return [*probes, Probe("rerank", {**probes[0].inputs, **groups}, expected, reranked)]


def _serialised_examples(columns: dict[str, np.ndarray]) -> np.ndarray:
    examples = [tf.train.Example() for _ in range(_ROWS)]
    for name, values in columns.items():
        for example, value in zip(examples, values.tolist(), strict=True):
            if values.dtype != np.float32:
                example.features.feature[name].bytes_list.value.append(str(value).encode())
            elif not np.isnan(value).all():
                example.features.feature[name].float_list.value.extend(np.ravel(value))
    return np.array([example.SerializeToString() for example in examples], object)
