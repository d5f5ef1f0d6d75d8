"""Keras layers that work in any model."""

from tf_fair.layers._corrections import CorrectionEncoder
from tf_fair.layers._curves import CurveEncoder
from tf_fair.layers._flows import FlowEncoder
from tf_fair.layers._gradient_reversal import GradientReversal
from tf_fair.layers._mlp import MLP
from tf_fair.layers._noise import NoiseLayer
from tf_fair.layers._quantized import QuantizedEncoder
from tf_fair.layers._table_input import TableInput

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
