"""Hands what a model reveals of some rows to the probes."""

import numpy as np
import pandas as pd

from tf_fair.audit.leakage._strongest import Revealed, Strongest, strongest_probe
from tf_fair.budgets import Budget
from tf_fair.models._base import FairModel
from tf_fair.training._rows import Rows


def probe_model(
    model: FairModel,
    seen: Rows | pd.DataFrame,
    tested: Rows | pd.DataFrame,
    budget: Budget,
    *,
    is_quick: bool = False,
) -> Strongest:
    """The probes get the score too, which a shift or a lack of noise can let past the representation."""

    def revealed(rows: Rows | pd.DataFrame) -> Revealed:
        x, targets = (
            (rows.columns, rows.targets) if isinstance(rows, Rows) else (rows, model.schema.targets(rows))
        )
        return Revealed(np.column_stack([model.represent(x), model.predict(x)]), targets)

    return strongest_probe(
        model.schema, revealed(seen), revealed(tested), budget, seed=model.seed, is_quick=is_quick
    )
