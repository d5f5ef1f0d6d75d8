"""Finds rows that a user's own parts share. A model is not judged by rows that it has seen."""

import math

import numpy as np
import pandas as pd

from tf_fair.data import Schema
from tf_fair.data._messages import notify, quote
from tf_fair.data._names import get_column
from tf_fair.data.cells._distinct import Distinct
from tf_fair.data.cells._missing import blank
from tf_fair.data.cells._vectors import as_cells, hashable
from tf_fair.data.schema._targets import encode_persons
from tf_fair.errors import InputError

_STANDARD_ERRORS = 5
_FEW_ROWS = 3


def check_apart(schema: Schema, seen: pd.DataFrame, new: pd.DataFrame, seen_name: str, new_name: str) -> None:
    """Refuses `new` if it repeats more of `seen` than chance explains.

    Different people can have equal inputs. How often a row of `seen` has a twin in `seen` tells how often.
    """
    if (person := schema.task.person) is not None:
        known, met = (
            encode_persons(blank(get_column(part, person), schema.task.missing)) for part in (seen, new)
        )
        if shared := len(np.intersect1d(known[known >= 0], met)):
            raise InputError(
                f"{shared:,} persons in {quote(person)} have rows among both the {seen_name} and the "
                f"{new_name} rows, so they would flatter the model. Keep each person in one part."
            )
    seen_keys, new_keys = _keys(schema, seen), _keys(schema, new)
    shared = int(new_keys.isin(seen_keys).sum())
    chance = seen_keys.duplicated(keep=False).mean()
    expected = chance * len(new)
    noise = math.sqrt(2 * expected * (1 - chance) * (1 + len(new) / len(seen)))
    message = f"{shared:,} of the {len(new):,} {new_name} rows are also among the {seen_name} rows"
    is_copy = np.array_equal(np.sort(seen_keys), np.sort(new_keys))
    if is_copy or shared > expected + _STANDARD_ERRORS * noise + min(_FEW_ROWS, len(new) - 1):
        raise InputError(f"{message}, so they would flatter the model. Keep each row in one part.")
    if shared > expected + 2 * noise:
        notify(f"{message}. If they are the same people, keep each in one part.")
    if (query := schema.task.query) is not None:
        seen_lists, new_lists = (set(Distinct.of(get_column(part, query)).texts) for part in (seen, new))
        if both := seen_lists & new_lists:
            notify(
                f"{len(both):,} of the {len(new_lists):,} {new_name} queries in {quote(query)} are also "
                f"among the {seen_name} queries. If they are the same lists, keep each in one part."
            )


def check_no_copy(main: pd.DataFrame, new: pd.DataFrame, name: str) -> None:
    """Refuses `new` if it was cut from `main`. Whole rows show that even where the inputs are coarse."""
    shared = [header for header in main.columns if header in new.columns]
    if not shared:
        return
    old_keys, new_keys = (
        pd.util.hash_pandas_object(hashable(frame[shared]).astype(str), index=False) for frame in (main, new)
    )
    copies = int(new_keys.isin(old_keys).sum())
    is_same = np.array_equal(np.sort(old_keys), np.sort(new_keys))
    if is_same or copies > (0.5 + old_keys.duplicated(keep=False).mean()) * len(new) + _FEW_ROWS:
        raise InputError(
            f"{copies:,} of the {len(new):,} {name} rows are also in the main table, so they would flatter "
            "the model. Keep each row in one part."
        )


def _keys(schema: Schema, frame: pd.DataFrame) -> pd.Series:
    """Of the inputs as the model reads them, so that a file's format or another id hides no copy."""
    inputs = {name: as_cells(one) if one.ndim > 1 else one for name, one in schema.inputs(frame).items()}
    return pd.util.hash_pandas_object(hashable(pd.DataFrame(inputs)), index=False)
