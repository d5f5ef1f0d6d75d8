"""What the remedies that solve for a few stops share: the steps between them, and how near they come."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np

from tf_fair.budgets import Budget, Limit


def between(stops: np.ndarray, counts: Sequence[int]) -> np.ndarray:
    """The first stop, and then so many even steps to each of the next ones."""
    legs = [
        np.linspace(start, end, count + 1)[1:]
        for (start, end), count in zip(itertools.pairwise(stops), counts, strict=True)
        if (start != end).any()
    ]
    return np.concatenate([stops[:1], *legs])


def shortfall(doing: str, figures: Sequence[Mapping[Limit, float]], budget: Budget) -> list[str]:
    """Says how near the nearest stop comes on the training rows, if none keeps the budget there."""

    def excess(found: Mapping[Limit, float]) -> float:
        return max(
            np.nan_to_num(limit.excess(found[limit], value), nan=np.inf)
            for limit, value in budget.rules.items()
        )

    nearest = min(figures, key=excess)
    missed = [
        f"the {limit.title} goes from {figures[0][limit]:.2f} to {nearest[limit]:.2f} at best, "
        f"for a limit of {value:g}"
        for limit, value in budget.rules.items()
        if limit.excess(nearest[limit], value) > 0
    ]
    return (
        [f"{doing} did not reach the limit even on the training rows: {', and '.join(missed)}."]
        if missed
        else []
    )
