"""What an export needs of a model, and what it says about it."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import tensorflow as tf

from tf_fair.budgets._rerank import shares_by_group
from tf_fair.budgets._selection import Selection
from tf_fair.data import Schema
from tf_fair.export._input_names import choose_input_names
from tf_fair.serving._manifest import Manifest


class Servable(Protocol):
    """Every model of `tf_fair.models` is one."""

    @property
    def method(self) -> str: ...

    @property
    def schema(self) -> Schema: ...

    @property
    def lookup_tables(self) -> Sequence[object]: ...

    @property
    def closed_columns(self) -> Sequence[str]:
        """Those in which the model refuses a value that it does not know."""

    @property
    def correction_names(self) -> Sequence[str]: ...

    @property
    def selection(self) -> Selection | None: ...

    def serve(self, inputs: Mapping[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        """Raw `[rows]` columns to `score` and whatever else the model gives."""


def describe(model: Servable, min_shares: Mapping[Any, float] | None = None) -> Manifest:
    schema = model.schema
    if min_shares:
        schema.check_groups_are_known()
    shares = {} if min_shares is None else shares_by_group(schema.groups, min_shares)
    sensitive = schema.task.sensitive if shares else ()
    input_names, (length_input, mask_input, *group_inputs) = choose_input_names(
        [feature.name for feature in schema.features], ["list_length", "mask", *sensitive]
    )
    return Manifest(
        schema,
        input_names,
        length_input,
        tuple(model.correction_names),
        mask_input=mask_input,
        selection=model.selection,
        min_shares={schema.groups[index]: share for index, share in shares.items()},
        group_inputs=dict(zip(sensitive, group_inputs, strict=True)),
    )
