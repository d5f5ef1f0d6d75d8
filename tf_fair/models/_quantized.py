"""A representation whose leakage can be certified."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from tf_fair._checks import check_count, check_number
from tf_fair.data import Schema
from tf_fair.layers import QuantizedEncoder
from tf_fair.layers._weights import register
from tf_fair.models._base import FairModel
from tf_fair.models._constraints import RndConstraint
from tf_fair.models._heads import PairwiseHead
from tf_fair.training._rows import Rows


class CodeConstraint(RndConstraint):
    """Equal shares at every depth give every group the same codes, so rND's force serves here too."""

    metric = "code_gap"

    def measure(self, rows: Rows, scores: np.ndarray, decisions: np.ndarray | None) -> float:
        """The largest total variation distance between two groups' codes. Each code has its own score."""
        codes, groups = np.unique(scores, return_inverse=True)[1], rows.targets.groups
        shares = [
            np.bincount(codes[groups == group], minlength=codes.max() + 1) / np.sum(groups == group)
            for group in np.unique(groups[groups >= 0])
        ]
        return max(
            (np.abs(first - second).sum() / 2 for first, second in combinations(shares, 2)), default=np.nan
        )


@register
class QuantizedRanker(FairModel):
    """Gives each person one of a few ordered codes, trained to keep the label and lose the group.

    With finitely many codes, counts on untouched rows bound the statistical parity gap of any model built
    on them: see `tf_fair.metrics.certified_parity_gap`. `represent` returns the code.

    Args:
        code_count: The number of codes. More keep more of the label and loosen the certificate.
        code_gap: The total variation distance between groups' codes at which the training rows are held.
        hidden_units: The encoder's layers.
    """

    method = "quantized"

    def __init__(
        self,
        schema: Schema,
        *,
        code_count: int = 8,
        code_gap: float = 0.05,
        hidden_units: Sequence[int] = (32, 16),
        seed: int = 0,
        **options: Any,
    ) -> None:
        check_count("seed", seed, least=0)
        check_number("code_gap", code_gap, most=1.0)
        super().__init__(
            schema,
            QuantizedEncoder(code_count, hidden_units=hidden_units, seed=seed, name="encoder"),
            PairwiseHead(schema, pair_loss="logistic", list_size=32, seed=seed),
            seed=seed,
            **options,
        )
        # Held fixed, so that a higher code is always the better one.
        self.head.kernel.assign([[1.0]])
        self.head.trainable = False
        self.add_term(CodeConstraint(code_gap, len(schema.groups)))
        self.record_settings(code_count=code_count, code_gap=code_gap, hidden_units=hidden_units)
