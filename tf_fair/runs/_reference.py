"""What a run remembers of its table, for `monitor`."""

import contextlib
import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd

from tf_fair.budgets import Budget
from tf_fair.errors import DataWarning, InputError
from tf_fair.monitoring._reference import Reference
from tf_fair.runs._parts import Parts


def describe_rows(
    parts: Parts, budget: Budget | None, predict: Callable[[pd.DataFrame], np.ndarray]
) -> Reference:
    """A log holds everyone, so rows that were left out for lack of a label count too, if readable."""
    seen, test = parts.seen, parts.test
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        if parts.left_out is not None and len(parts.left_out):
            as_many = parts.left_out.sample(frac=len(test) / (len(seen) + len(test)), random_state=0)
            with contextlib.suppress(InputError):
                everyone, scored = (
                    pd.concat(rows, ignore_index=True) for rows in ([seen, parts.left_out], [test, as_many])
                )
                return Reference.describe(parts.schema, budget, everyone, scored, predict(scored))
        return Reference.describe(parts.schema, budget, seen if len(seen) else test, test, predict(test))
