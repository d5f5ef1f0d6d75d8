"""Who is selected: a top share, several of them, or a top k."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from tf_fair._checks import check_count
from tf_fair.budgets.samples._decisions import Decisions
from tf_fair.budgets.samples._sample import Sample
from tf_fair.errors import InputError
from tf_fair.metrics._exposure import chance_of_top

_MOST_SHARES = 20
# A threshold lies in a gap at least this wide, so that rounding on another machine moves nobody across.
_CLEAR_GAP = 2e-6


@dataclass(frozen=True)
class Selection:
    """The cuts at which a ranking becomes decisions. With queries, each list is cut by itself."""

    shares: tuple[float, ...] = ()
    top_k: int | None = None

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

    def places(self, sizes: np.ndarray) -> list[np.ndarray]:
        """For each cut, how many are selected from lists of these sizes. A share is rounded up."""
        if self.top_k is not None:
            return [np.minimum(sizes, self.top_k)]
        return [np.ceil(np.round(share * sizes, 6)) for share in self.shares]

    def thresholds(self, scores: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """For each share, the score from which about that share of these rows is selected."""
        order = np.argsort(-scores)
        falling = scores[order].astype(np.float64)
        above = np.cumsum(np.ones(len(order)) if weights is None else weights[order])
        shares = np.array(self.as_shares(len(scores)))
        gaps = np.flatnonzero(-np.diff(falling) > _CLEAR_GAP * np.maximum(np.abs(falling[1:]), 1))
        if not len(gaps):
            return np.full(len(shares), falling[0], np.float32)
        nearest = gaps[np.abs(above[gaps] / above[-1] - shares[:, None]).argmin(axis=1)]
        return ((falling[nearest] + falling[nearest + 1]) / 2).astype(np.float32)

    def cut(self, sample: Sample, thresholds: Sequence[float] | np.ndarray | None = None) -> Sample:
        """The sample with each cut's decisions, by a model's stored `thresholds` or else by place."""
        if thresholds is None or not len(thresholds):
            ranked = [chance_of_top(sample.ranking, top) for top in self.places(sample.ranking.places)]
        else:
            ranked = [sample.scores >= threshold for threshold in thresholds]
        cuts = []
        for top, in_order in zip(self.titles, ranked, strict=True):
            chances = np.empty(len(in_order))
            chances[sample.rows] = in_order
            rule = f"a place in the {top}" + " of their list" * sample.has_queries
            cuts.append(Decisions.selecting(sample.population, chances, rule))
        return sample.deciding(*cuts)

    @property
    def titles(self) -> list[str]:
        """Such as `top 10%`."""
        if self.top_k is not None:
            return [f"top {self.top_k:,}"]
        return [
            f"top {np.format_float_positional(100 * share, 3, fractional=False, trim='-')}%"
            for share in self.shares
        ]
