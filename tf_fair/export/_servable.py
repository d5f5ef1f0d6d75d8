"""What an export needs of a model."""

from collections.abc import Mapping, Sequence
from typing import Protocol

import tensorflow as tf

from tf_fair.data import Schema
from tf_fair.layers import TableInput


class Servable(Protocol):
    """Every model of `tf_fair.models` is one."""

    @property
    def method(self) -> str: ...

    @property
    def schema(self) -> Schema: ...

    @property
    def table_input(self) -> TableInput: ...

    @property
    def correction_names(self) -> Sequence[str]: ...

    def serve(self, inputs: Mapping[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        """Raw `[rows]` columns to `score`, `representation` and whatever else the model gives."""
