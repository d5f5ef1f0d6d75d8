"""A finite-sample bound on what any model can do with a finite representation."""

import numpy as np
from numpy.typing import ArrayLike

from tf_fair._checks import check_count
from tf_fair.errors import InputError
from tf_fair.metrics._arrays import as_groups, as_numbers, check_same_rows
from tf_fair.metrics._decisions import cross_count


def certified_parity_gap(
    codes: ArrayLike, groups: ArrayLike, *, code_count: int, confidence: float = 0.95
) -> float:
    """An upper bound on the statistical parity gap of any model that sees only the codes.

    The largest gap that such a model can have between two groups is the total variation distance between
    their distributions of codes. The bound is the largest, over two groups of m and n rows, of

        observed distance + sqrt(ln(1 / (1 - confidence)) * (1 / m + 1 / n) / 2).

    The population's worst two groups, and its worst set of codes for them, do not depend on the sample.
    Hoeffding's inequality is thus needed for that one comparison only, whose observed gap is at most the
    observed distance. No union over sets or groups is paid; more codes loosen the bound only by raising
    the observed distance.

    It holds if the rows are independent draws from the population that the model will meet, and played no
    part in training or choosing the encoder. It covers the groups that occur in the rows.

    Args:
        codes: Each row's code, a whole number from 0 to `code_count - 1`.
        groups: Each row's group.
        code_count: How many codes the encoder can give.
        confidence: The share of samples for which the bound is to hold.

    >>> round(certified_parity_gap([0, 1] * 1000, ["a"] * 1000 + ["b"] * 1000, code_count=2), 3)
    0.055
    """
    check_count("code_count", code_count)
    if not 0 < confidence < 1:
        raise InputError(f"`confidence` must lie between 0 and 1, such as 0.95, but is {confidence!r}.")
    check_same_rows(codes=codes, groups=groups)
    values = as_numbers(codes, "codes")
    wrong = (values < 0) | (values >= code_count) | (values != np.floor(values))
    if wrong.any():
        raise InputError(
            f"`codes` must be whole numbers from 0 to {code_count - 1}, but one is {values[wrong][0]:g}."
        )
    group_codes, names = as_groups(groups, len(values))
    used, dense = np.unique(values, return_inverse=True)
    counts = cross_count(dense, len(used), group_codes, len(names))
    sizes = counts.sum(axis=0)
    shares = counts / sizes
    distances = np.array([np.abs(shares - share[:, None]).sum(axis=0) / 2 for share in shares.T])
    margins = np.sqrt(-np.log1p(-confidence) * np.add.outer(1 / sizes, 1 / sizes) / 2)
    return min(1.0, float((distances + margins)[np.triu_indices(len(names), 1)].max()))
