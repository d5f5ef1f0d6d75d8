"""Who is selected: a top share, several of them, or a top k."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np

from tf_fair._checks import check_count
from tf_fair.errors import InputError

_MOST_SHARES = 20
_FAR, _ERRORS_OF_LUCK = 0.1, 4


def is_far_from(asked: float, found: float, rows: float) -> bool:
    """Whether a selected share misses the one asked for by over a tenth, and by more than luck would."""
    luck = _ERRORS_OF_LUCK * (asked * (1 - asked) / rows) ** 0.5 + 1 / rows
    return abs(found - asked) > max(_FAR * min(asked, 1 - asked), luck)


@dataclass(frozen=True)
class Selection:
    """The cuts at which a ranking becomes decisions. With queries, each list is cut by itself.

    A share is one of the rows' weight, unless it stands for a top k and so `is_of_rows`.
    """

    shares: tuple[float, ...] = ()
    top_k: int | None = None
    is_of_rows: bool = field(default=False, repr=False)  # Stored searches know a selection by its repr.

    @classmethod
    def of(cls, top_share: Any = None, top_k: int | None = None) -> "Selection | None":
        """Checks a user's arguments. None if neither is given."""
        shares = (
            [] if top_share is None else list(top_share) if isinstance(top_share, Iterable) else [top_share]
        )
        if isinstance(top_share, str) or not all(
            isinstance(one, Real) and 0 < float(one) < 1 for one in shares
        ):
            raise InputError(
                f"`top_share` must lie between 0 and 1, such as 0.1 for the top 10%, not {top_share!r}."
            )
        if len(shares) > _MOST_SHARES:
            raise InputError(f"There are {len(shares)} top shares, and the limit is {_MOST_SHARES}.")
        if top_k is None:
            return cls(tuple(dict.fromkeys(map(float, shares)))) if shares else None
        if shares:
            raise InputError("Give only one of --top-share and --top-k.")
        check_count("top_k", top_k)
        return cls(top_k=int(top_k))

    def as_shares(self, rows: int) -> tuple[float, ...]:
        """The cuts as shares of one list of so many rows."""
        if self.top_k is not None and self.top_k >= rows:
            raise InputError(f"--top-k {self.top_k:,} selects all of {rows:,} rows. Choose fewer.")
        return self.shares if self.top_k is None else (self.top_k / rows,)

    def among(self, rows: int) -> "Selection":
        """The cuts that select as many of so many rows, and a like share of any others."""
        return Selection(self.as_shares(rows), is_of_rows=self.counts_rows)

    @property
    def counts_rows(self) -> bool:
        """Whether each row takes one place, whatever its weight."""
        return self.is_of_rows or self.top_k is not None

    def places(self, sizes: np.ndarray) -> list[np.ndarray]:
        """For each cut, how many are selected from lists of these sizes. A share is rounded up."""
        if self.top_k is not None:
            return [np.minimum(sizes, self.top_k)]
        return [np.ceil(np.round(share * sizes, 6)) for share in self.shares]

    @property
    def titles(self) -> list[str]:
        """Such as `top 10%`."""
        if self.top_k is not None:
            return [f"top {self.top_k:,}"]
        return [
            f"top {np.format_float_positional(100 * share, 3, fractional=False, trim='-')}%"
            for share in self.shares
        ]
