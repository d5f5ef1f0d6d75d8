"""Checks and builds the layers of a model's forward pass."""

import os
from pathlib import Path

import keras

from tf_fair.data import Schema
from tf_fair.data._messages import listing
from tf_fair.errors import InputError
from tf_fair.layers import CurveEncoder, TableInput
from tf_fair.layers._schema_encoder import SchemaEncoder
from tf_fair.layers._word_vectors import read_word_vectors
from tf_fair.models._heads import Head


def input_layer(
    schema: Schema,
    encoder: keras.layers.Layer,
    word_vectors: str | os.PathLike[str] | None,
    word_dimensions: int,
    train_words: bool,
    seed: int,
) -> TableInput:
    """Scales as `encoder` needs, and holds any word vectors from a file fixed."""
    vectors = None
    if word_vectors is not None:
        if not (vocabulary := tuple(TableInput(schema).vocabulary)):
            raise InputError("`word_vectors` needs a text column. Name one with `--text`.")
        vectors = read_word_vectors(Path(word_vectors), vocabulary)
    layer = TableInput(
        schema,
        scaling=encoder.scaling if isinstance(encoder, SchemaEncoder) else "quantile",
        word_dimensions=word_dimensions if vectors is None else vectors.shape[1],
        train_words=train_words and vectors is None,
        seed=seed,
        name="table_input",
    )
    if vectors is not None:
        layer.word_vectors.assign(vectors)
    return layer


def make_monotone(method: str, schema: Schema, encoder: keras.layers.Layer, head: Head) -> None:
    """Has the score follow the schema's increasing and decreasing columns, or refuses."""
    has_curves = isinstance(encoder, CurveEncoder) and encoder.schema.directions == schema.directions
    if not has_curves or head.hidden.hidden_units or schema.label.kind == "nominal":
        raise InputError(
            f"`{method}` cannot guarantee that the score follows {listing(schema.directions)} "
            "with these settings. Use `direct-ranker` or `constrained` with hidden layers, an "
            "ordered label and no `noise` or `encoder`, or leave out --increasing and --decreasing."
        )
    head.rising = True
