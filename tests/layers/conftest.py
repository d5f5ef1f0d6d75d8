import numpy as np
import pandas as pd
import pytest

from tf_fair.data import Schema, Task


@pytest.fixture(scope="session")
def schema_of():
    """The schema of a table with these feature columns."""

    def infer(columns, **options):
        frame = pd.DataFrame(columns)
        rows = np.arange(len(frame))
        frame = frame.assign(hired=rows % 7 < 3, sex=np.where(rows % 11 < 4, "f", "m"))
        return Schema.infer(frame, Task("hired", "sex", **options))

    return infer
