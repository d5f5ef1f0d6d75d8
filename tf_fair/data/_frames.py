"""Takes a table of polars, Arrow or any library that speaks Arrow's C stream, as a pandas DataFrame."""

from typing import Protocol, TypeAlias, TypeGuard

import pandas as pd
import pyarrow as pa

from tf_fair.data.files._conversion import Spelling
from tf_fair.data.files._reading import from_arrow
from tf_fair.errors import InputError


class ArrowStream(Protocol):
    """What the tables of pandas, polars and Arrow have in common."""

    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


Frame: TypeAlias = pd.DataFrame | ArrowStream


def is_table(value: object) -> TypeGuard[Frame]:
    """A single column speaks the stream too, and its shape gives it away."""
    return hasattr(type(value), "__arrow_c_stream__") and len(getattr(value, "shape", ())) == 2


def as_frame(table: Frame, argument: str = "frame") -> pd.DataFrame:
    """A DataFrame as it is, and any other table as its Parquet file would be read."""
    if isinstance(table, pd.DataFrame):
        return table
    if not is_table(table):
        raise InputError(
            f"`{argument}` must be a table of pandas, polars or Arrow, not {type(table).__name__}."
        )
    return from_arrow(pa.table(table), Spelling.of())
