"""Another system's scores as a feature. Only their order counts."""

from dataclasses import dataclass, fields, replace

import numpy as np
import pandas as pd

from tf_fair.data._messages import quote
from tf_fair.data.schema._columns import NumericColumn, describe_numbers
from tf_fair.errors import InputError

_KNOT_COUNT = 2_048
# The share of the rows that 32 bits may newly tie with any one score. Among many, two may meet by luck.
_MOST_NEWLY_TIED = 1e-5


@dataclass(frozen=True)
class ScoreColumn(NumericColumn):
    """A column of scores, which a model reads as their ranks among the training rows.

    Any rising function of the scores thus gives the same model. A row without a score counts as `median`.
    Its `dtype` is "float64" if 32 bits would tie scores that differ.

    Attributes:
        knots: Rising training scores: all, or a few thousand, which lie closest at both ends of the list.
        ranks: For each knot, the share of the training scores below it and half of those equal to it.
    """

    knots: tuple[float, ...] = ()
    ranks: tuple[float, ...] = ()

    def filled(self, series: pd.Series) -> np.ndarray:
        """The scores as a model takes them, as float64."""
        return np.nan_to_num(self.read(series).astype(np.float64), nan=self.median)

    def as_numeric(self) -> NumericColumn:
        return NumericColumn(**{field.name: getattr(self, field.name) for field in fields(NumericColumn)})


def describe_scores(name: str, scores: np.ndarray) -> ScoreColumn:
    """`scores` has NaN where a row has none."""
    dtype = "float32" if _fit_32_bits(scores[~np.isnan(scores)]) else "float64"
    scores = scores.astype(dtype).astype(np.float64)
    values, counts = np.unique(scores[~np.isnan(scores)], return_counts=True)
    if len(values) < 2:
        raise InputError(f"Column {quote(name)} has fewer than two different scores, so it ranks no one.")
    ranks = (counts.cumsum() - counts / 2) / counts.sum()
    kept = _knot_places(ranks)
    # A mean of the middle two scores would depend on their scale.
    median = float(np.nanquantile(scores, 0.5, method="lower"))
    return ScoreColumn(
        **vars(replace(describe_numbers(name, scores), median=median, dtype=dtype)),
        knots=tuple(values[kept].tolist()),
        ranks=tuple(ranks[kept].tolist()),
    )


def _fit_32_bits(scores: np.ndarray) -> bool:
    values, limits = np.unique(scores), np.finfo(np.float32)
    sizes = np.abs(values[values != 0])
    # TensorFlow reads what is below `tiny` as zero. Near `max`, a later score may well pass it.
    if ((sizes < limits.tiny) | (sizes > np.sqrt(limits.max))).any():
        return False
    rounded, merged = np.unique(values.astype(np.float32), return_counts=True)
    rows = np.bincount(rounded.searchsorted(scores.astype(np.float32)))
    return bool(rows[merged > 1].max(initial=0) <= min(2, len(values) / 100) + _MOST_NEWLY_TIED * len(scores))


def _knot_places(ranks: np.ndarray) -> np.ndarray:
    """Where the rank passes each of `_KNOT_COUNT` levels. A large tie keeps the scores on both its sides."""
    levels = np.arcsin(np.sqrt(ranks)) * (2 / np.pi) * _KNOT_COUNT
    passes = np.diff(np.floor(levels), prepend=-np.inf) > 0
    return np.flatnonzero(passes | (np.diff(levels, append=np.inf) > 1))
