"""Notices a run that replaces one which was judged on the same people. Each further look can pass by luck."""

import contextlib
import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from tf_fair._files import RUN_MARKER
from tf_fair.data.cells._vectors import hashable

_REMEMBERED_ROWS, _LEAST_OVERLAP = 64, 0.05


class Looks(NamedTuple):
    """What a run keeps of its held-out rows.

    Attributes:
        number: How many runs in its folder have been judged on overlapping rows, itself included.
        row_hashes: The smallest 32-bit hashes of those rows, which are a random sample of them.
        fingerprint: Of the whole table.
    """

    number: int
    row_hashes: list[int]
    fingerprint: str

    @classmethod
    def after(cls, folder: Path, held_out: pd.DataFrame, fingerprint: str) -> "Looks":
        """For a run that is about to replace whatever is in `folder`."""
        hashes = pd.util.hash_pandas_object(hashable(held_out).astype(str), index=False) // 2**32
        count = 1
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):  # A damaged run may be replaced.
            earlier = _stored(folder)
            shared = np.isin(earlier.row_hashes, hashes).sum()
            if earlier.fingerprint == fingerprint or shared > _LEAST_OVERLAP * len(earlier.row_hashes):
                count += earlier.number
        # Rows with twins would be found among new people too.
        return cls(
            count, hashes.drop_duplicates(keep=False).nsmallest(_REMEMBERED_ROWS).tolist(), fingerprint
        )

    def caution(self, confidence: float) -> list[str]:
        if self.number == 1:
            return []
        return [
            f"This run replaces one that was judged on some of the same rows, which makes {self.number} "
            "looks at them. The confidence holds for one look. Retrying until a run passes raises the "
            f"chance of a false proof to as much as {min(self.number * (1 - confidence), 1):.0%}, so confirm "
            "it on new rows."
        ]


def _stored(folder: Path) -> Looks:
    description = json.loads((folder / RUN_MARKER).read_bytes())
    if "looks" in description:
        return Looks(**description["looks"])
    return Looks(1, [], json.loads((folder / "report.json").read_bytes())["model_card"]["data_fingerprint"])
