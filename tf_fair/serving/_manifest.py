"""What a client must know about a published version: its schema and what its inputs are called."""

import hashlib
import json
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tf_fair.data import Schema
from tf_fair.errors import ServingError

FORMAT_VERSION = 1


def digest(text: str | bytes) -> str:
    """Sent to the `schema` signature, which answers "" if its manifest is still this text."""
    return hashlib.sha256(text.encode() if isinstance(text, str) else text).hexdigest()


@dataclass(frozen=True)
class Manifest:
    """The contents of `assets.extra/schema.json`, which the `schema` signature also returns.

    Attributes:
        schema: The model's schema.
        input_names: For each feature column, the name of its input in the signatures.
        length_input: The input of the `rank` signature that holds each list's length.
        correction_names: The column that each entry of the `corrections` output belongs to.
    """

    schema: Schema
    input_names: dict[str, str]
    length_input: str
    correction_names: tuple[str, ...] = ()

    def inputs(self, frame: pd.DataFrame) -> dict[str, np.ndarray]:
        """The frame's feature columns, as the signatures take them."""
        return {self.input_names[column]: values for column, values in self.schema.inputs(frame).items()}

    def to_json(self) -> str:
        contents = {
            "format_version": FORMAT_VERSION,
            "input_names": self.input_names,
            "length_input": self.length_input,
            "correction_names": self.correction_names,
            "schema": self.schema.to_dict(),
        }
        return json.dumps(contents, allow_nan=False)

    @classmethod
    def from_json(cls, text: str | bytes) -> "Manifest":
        contents = json.loads(text)
        if contents["format_version"] != FORMAT_VERSION:
            raise ServingError(
                f"The model was exported in format {contents['format_version']}, and this tf-fair reads "
                f"format {FORMAT_VERSION}. Upgrade tf-fair."
            )
        return cls(
            Schema.from_dict(contents["schema"]),
            contents["input_names"],
            contents["length_input"],
            tuple(contents["correction_names"]),
        )
