"""Keras layers that work in any model."""

from tf_fair.layers._corrections import CorrectionEncoder
from tf_fair.layers._curves import CurveEncoder
from tf_fair.layers._flows import FlowEncoder
from tf_fair.layers._gradient_reversal import GradientReversal
from tf_fair.layers._layout import Layout
from tf_fair.layers._mlp import MLP
from tf_fair.layers._noise import NoiseLayer
from tf_fair.layers._quantized import QuantizedEncoder
from tf_fair.layers._raw_columns import GroupReader
from tf_fair.layers._schema_encoder import SchemaEncoder
from tf_fair.layers._table_input import MAX_WORDS, Prepared, TableInput
from tf_fair.layers._weights import add_weight, register
from tf_fair.layers._word_vectors import read_word_vectors

__all__ = [
    "MLP",
    "CorrectionEncoder",
    "CurveEncoder",
    "FlowEncoder",
    "GradientReversal",
    "NoiseLayer",
    "QuantizedEncoder",
    "TableInput",
]
