"""What a client must know about a published version: its schema and what its inputs are called."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tf_fair._files import check_format_version
from tf_fair.data import Schema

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
        return cls.from_dict(json.loads(text))

    @classmethod
    def from_dict(cls, contents: dict[str, Any]) -> "Manifest":
        check_format_version(contents, FORMAT_VERSION, source="The published model")
        return cls(
            Schema.from_dict(contents["schema"]),
            contents["input_names"],
            contents["length_input"],
            tuple(contents["correction_names"]),
        )
