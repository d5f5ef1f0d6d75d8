"""Reorders lists so that each prefix holds each group's minimum share. Unlike a model, it reads the group."""

from collections.abc import Hashable, Mapping, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tf_fair.data._messages import listing, notify, quote
from tf_fair.data.schema._groups import match_groups
from tf_fair.errors import InputError
from tf_fair.metrics._arrays import as_numbers, as_vector, check_same_rows


def rerank(
    scores: ArrayLike, groups: ArrayLike, min_shares: Mapping[Any, float], queries: ArrayLike | None = None
) -> np.ndarray:
    """Ranks from 1 within each list, in the order of the scores as far as the minimum shares allow.

    For every k, the first k rows of a list hold at least `floor(share * k)` rows of each group in
    `min_shares`, or all that the list has. This is the constraint of DetConstSort (Geyik, Ambler and
    Kenthapadi, 2019). Each group keeps its own order, and of all rankings that meet the constraint this one
    has the highest discounted sum of scores, so a list that meets it already does not change.

    Args:
        scores: A higher score ranks earlier. Of two equal ones the earlier row comes first.
        groups: Each row's group. A row of an unknown or unnamed group takes up a place, counts toward no
            share and is never moved up.
        min_shares: The share of some or all groups. Together they may not exceed 1.
        queries: Each row's list. Without it all rows are one list, as are the rows that lack one.

    Example:
        >>> rerank([4, 3, 2, 1], ["large", "large", "large", "small"], {"small": 0.5}).tolist()
        [1, 3, 4, 2]
    """
    shares = exact_shares(min_shares)
    if not np.size(scores):
        return np.zeros(0, np.int64)
    check_same_rows(scores=scores, groups=groups, queries=queries)
    values = as_numbers(scores, "scores")
    rows = len(values)
    lists = (
        np.zeros(rows, int) if queries is None else pd.factorize(as_vector(queries, "queries", rows))[0] + 1
    )
    order = np.lexsort((-values, lists))
    lists, members = lists[order], pd.Series(as_vector(groups, "groups", rows)[order])

    # Places are counted through all lists, from 1. Each row is due by the end of its list, or earlier.
    starts, due = np.searchsorted(lists, lists, "left"), np.searchsorted(lists, lists, "right")
    for group, share in shares.items():
        (index,) = np.nonzero(members.isin([group]).to_numpy())
        if not len(index) and isinstance(group, str):
            notify(f"No row is in the group {quote(group)}, so its minimum share changes nothing.")
        if share:
            nth = np.arange(1, len(index) + 1) - np.searchsorted(index, starts[index])
            due[index] = np.minimum(due[index], starts[index] - (-nth * share.denominator // share.numerator))
    ranks = np.empty(rows, np.int64)
    ranks[order] = _latest_free_places(due.tolist()) - starts
    return ranks


def _latest_free_places(due: list[int]) -> np.ndarray:
    """From the worst row to the best, each takes the last free place by which it is due (Smith's rule)."""
    free, places = list(range(len(due) + 1)), []  # A taken place points to an earlier one.
    for place in reversed(due):
        while free[place] != place:
            free[place] = free[free[place]]
            place = free[place]
        free[place] = place - 1
        places.append(place)
    return np.array(places[::-1])


def exact_shares(min_shares: Mapping[Any, float | str]) -> dict[Hashable, Fraction]:
    """As fractions, since in floating point 0.29 of 100 rounds down to 28."""
    if not isinstance(min_shares, Mapping) or not min_shares:
        raise InputError(
            f'`min_shares` must give groups their shares, as in {{"small": 0.3}}: {min_shares!r}.'
        )
    shares = {group: _exact(group, share) for group, share in min_shares.items()}
    if (total := sum(shares.values())) > 1:
        raise InputError(f"The minimum shares add up to {float(total):.7g}. Lower them to 1 or less in all.")
    return shares


def _exact(group: Any, share: float | str) -> Fraction:
    try:
        if 0 <= (exact := Fraction(str(share)).limit_denominator(10**6)) <= 1:
            return exact
    except (ValueError, ZeroDivisionError):
        pass
    raise InputError(
        f"The minimum share of {quote(group)} must be a number from 0 to 1, such as 0.3, not {quote(share)}."
    )


def shares_by_group(names: Sequence[str], min_shares: Mapping[Any, float | str]) -> dict[int, float]:
    """`min_shares` by index into `names`, which are matched as a table's cells are."""
    shares = exact_shares(min_shares)
    indices = match_groups(pd.DataFrame({"group": list(map(str, shares))}), ["group"], names, False).tolist()
    for group, index in zip(shares, indices, strict=True):
        if index < 0:
            raise InputError(f"--min-share names {quote(group)}, but the groups are {listing(names, 20)}.")
        if indices.count(index) > 1:
            raise InputError(f"--min-share names the group {quote(names[index])} twice.")
    return dict(zip(indices, map(float, shares.values()), strict=True))
