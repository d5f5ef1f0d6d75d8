"""Names a table by its contents."""

import hashlib
import json

import pandas as pd

from tf_fair.data._frames import Frame, as_frame
from tf_fair.data.cells._vectors import hashable


def fingerprint(frame: Frame) -> str:
    """A SHA-256 of the column names and cells, in order. The index and the width of a dtype play no part."""
    frame = as_frame(frame)
    digest = hashlib.sha256(json.dumps([len(frame), *map(str, frame.columns)]).encode())
    for _, series in hashable(frame).items():
        if series.dtype.kind in "iuf" and not (series.abs() > 2**53).any():
            cells = series.astype("float64") + 0.0  # Adding zero turns -0.0 into 0.0.
        else:
            cells = series.astype(object).where(series.notna(), "")
            cells = cells if pd.api.types.infer_dtype(cells) == "string" else cells.map(str)
        digest.update(pd.util.hash_pandas_object(cells, index=False).to_numpy("<u8").tobytes())
    return digest.hexdigest()
