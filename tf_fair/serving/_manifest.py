"""What a client must know about a published version: its schema and what its inputs are called."""

import hashlib
import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tf_fair._files import check_format_version, read_versioned_json, reading
from tf_fair.budgets._selection import Selection
from tf_fair.data import Schema, ScoreColumn
from tf_fair.data._messages import listing
from tf_fair.errors import InputError
from tf_fair.serving._layout import SCHEMA_FILE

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
        mask_input: The input of `rank_masked` that tells items from padding. Early exports have none.
        selection: Who the output `selected` is true for, if there is one.
        min_shares: The share that the signature `rerank` holds for each group, if there is one.
        group_inputs: For each sensitive column, the name of its input in `rerank`.
    """

    schema: Schema
    input_names: dict[str, str]
    length_input: str
    correction_names: tuple[str, ...] = ()
    mask_input: str | None = None
    selection: Selection | None = None
    min_shares: dict[str, float] = field(default_factory=dict)
    group_inputs: dict[str, str] = field(default_factory=dict)

    @property
    def group_notice(self) -> str | None:
        """Says so if any signature reads a sensitive column."""
        sensitive = {name.strip().lower() for name in self.schema.task.sensitive}
        notices = []
        if read := [column for column in self.input_names if column.strip().lower() in sensitive]:
            notices.append(f"This model reads the group: its scores depend on {listing(read)}.")
        if self.min_shares:
            notices.append(
                f"The signature `rerank` reads the group, from {listing(list(self.group_inputs))}."
            )
        return " ".join([*notices, "Use it only where that is lawful."]) if notices else None

    def inputs(self, frame: pd.DataFrame) -> dict[str, np.ndarray]:
        """The frame's feature columns, as the signatures take them."""
        return {self.input_names[column]: values for column, values in self.schema.inputs(frame).items()}

    def outputs(self, signature: str) -> list[str]:
        """What a client fetches from a signature that takes rows."""
        if signature != "serving_default":
            return ["representation" if signature == "represent" else signature]
        return ["score", "selected"] if self.selection and self.schema.task.query is None else ["score"]

    def to_json(self) -> str:
        cuts = self.selection
        contents = {
            "format_version": FORMAT_VERSION,
            "reads_group": self.group_notice is not None,
            "notice": self.group_notice,
            "input_names": self.input_names,
            "length_input": self.length_input,
            "correction_names": self.correction_names,
            "mask_input": self.mask_input,
            "selection": cuts and {"top_share": cuts.shares, "top_k": cuts.top_k},
            "min_shares": self.min_shares,
            "group_inputs": self.group_inputs,
            "schema": _without_knots(self.schema).to_dict(),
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
            contents.get("mask_input"),
            Selection.of(**contents.get("selection") or {}),
            contents.get("min_shares", {}),
            contents.get("group_inputs", {}),
        )


def _without_knots(schema: Schema) -> Schema:
    """To a client a score is a number like any other, which a client of any release can send."""
    features = [
        column.as_numeric() if isinstance(column, ScoreColumn) else column for column in schema.features
    ]
    return replace(schema, features=tuple(features))


def read_manifest(version: Path) -> Manifest:
    if not (path := version / SCHEMA_FILE).is_file():
        raise InputError(f"{version} was not published by tf-fair: it has no {SCHEMA_FILE}.")
    with reading(path):
        return Manifest.from_dict(read_versioned_json(path, FORMAT_VERSION))
