"""The base of encoders that answer in the user's columns."""

from typing import Any, Self

import keras

from tf_fair.data import Schema
from tf_fair.layers._layout import Layout


class SchemaEncoder(keras.layers.Layer):
    """An encoder that must be fed by a `TableInput` with the same schema and `scaling`."""

    def __init__(self, schema: Schema, scaling: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.schema, self.scaling = schema, scaling
        self.layout = Layout(schema, scaling)

    def compute_output_shape(self, input_shape: Any) -> Any:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"schema": self.schema.to_dict()}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        options = dict(config)
        return cls(Schema.from_dict(options.pop("schema")), **options)
